// The instructions that the product kernels need and CUDA C++ has no words for.

#define DEVICE __device__ __forceinline__
extern __shared__ __align__(128) char pool[];

DEVICE unsigned pool_address(char *place) {
  return (unsigned)__cvta_generic_to_shared(place);
}

// Unlike __syncthreads, this may be reached at a different place by each role.
DEVICE void block_barrier() {
  asm volatile("bar.sync 0;" ::: "memory");
}

DEVICE float half_to_float(unsigned pair, int which) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"((unsigned short)(pair >> 16 * which)));
  return value;
}

#if __CUDA_ARCH__ >= 800
constexpr bool HAS_ASYNC_COPY = true;

template <int BYTES> DEVICE void copy_async(char *place, const void *from) {
  if constexpr (BYTES == 16)
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(pool_address(place)), "l"(from));
  else
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(pool_address(place)), "l"(from), "n"(BYTES));
}
DEVICE void commit_copies() {
  asm volatile("cp.async.commit_group;" ::: "memory");
}
template <int PENDING> DEVICE void await_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
}
#else
constexpr bool HAS_ASYNC_COPY = false;

template <int BYTES> DEVICE void copy_async(char *, const void *) {}
DEVICE void commit_copies() {}
template <int PENDING> DEVICE void await_copies() {}
#endif

// clang-format off
#define LDMATRIX(shape, operands, ...)                                                                               \
  if constexpr (TRANSPOSE)                                                                                           \
    asm volatile("ldmatrix.sync.aligned.m8n8." shape ".trans.shared.b16 " operands                                   \
                 : __VA_ARGS__ : "r"(pool_address(place)) : "memory");                                               \
  else                                                                                                               \
    asm volatile("ldmatrix.sync.aligned.m8n8." shape ".shared.b16 " operands                                         \
                 : __VA_ARGS__ : "r"(pool_address(place)) : "memory")
// clang-format on

// Loads COUNT 8x8 matrices; lanes 8q to 8q + 7 give the rows of matrix q.
template <int COUNT, bool TRANSPOSE> DEVICE void load_matrices(unsigned *to, char *place) {
  if constexpr (COUNT == 4) {
    LDMATRIX("x4", "{%0, %1, %2, %3}, [%4];", "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3]));
  } else if constexpr (COUNT == 2) {
    LDMATRIX("x2", "{%0, %1}, [%2];", "=r"(to[0]), "=r"(to[1]));
  } else {
    LDMATRIX("x1", "{%0}, [%1];", "=r"(to[0]));
  }
}

// sum (16x8) += wide (16 x 8 CHUNKS) * narrow (8 CHUNKS x 8). Capability 7.5 has only the shallow form.
template <int CHUNKS> DEVICE void mma(float *sum, const unsigned *wide, const unsigned *narrow) {
  if constexpr (CHUNKS == 2 && __CUDA_ARCH__ >= 800) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
        : "r"(wide[0]), "r"(wide[1]), "r"(wide[2]), "r"(wide[3]), "r"(narrow[0]), "r"(narrow[1]));
  } else {
#pragma unroll
    for (int i = 0; i < CHUNKS; i++)
      asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
          : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
          : "r"(wide[2 * i]), "r"(wide[2 * i + 1]), "r"(narrow[i]));
  }
}
