// Stands in for a GPU so that the product kernels' indexing can be tested without one. Each thread of a block is a
// coroutine. Shared memory starts as NaN, and an asynchronous copy lands only when its thread waits for it.
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <functional>
#include <ucontext.h>
#include <vector>

#define DEVICE inline
#define __device__
#define __global__
#define __launch_bounds__(threads, blocks)

struct Index {
  unsigned x;
} threadIdx, blockIdx, gridDim;
char *pool;

struct Copy {
  int offset, bytes;
  const void *from;
};
struct Thread {
  ucontext_t context;
  std::vector<char> stack = std::vector<char>(1 << 16);
  std::deque<std::vector<Copy>> copies{1};
  bool done = false;
};
struct Meeting {
  unsigned arrived = 0, round = 0;
};
std::vector<Thread> threads;
ucontext_t scheduler;
Meeting block_meeting, warp_meetings[32];
unsigned posted[1024][6];
unsigned long meetings;

[[noreturn]] void fail(const char *why) {
  std::printf("%s\n", why);
  std::exit(1);
}

void meet(Meeting &meeting, size_t expected) {
  const unsigned round = meeting.round;
  if (++meeting.arrived == expected) meeting = {0, round + 1}, meetings++;
  while (meeting.round == round)
    swapcontext(&threads[threadIdx.x].context, &scheduler);
}
void block_barrier() {
  meet(block_meeting, threads.size());
}
void __syncwarp() {
  meet(warp_meetings[threadIdx.x / 32], 32);
}

// Shows this lane's words to its warp, and lets `read` look at any lane's.
template <typename Read> void exchange(const unsigned *words, int count, Read read) {
  std::memcpy(posted[threadIdx.x], words, 4 * count);
  __syncwarp();
  read(posted + threadIdx.x / 32 * 32, threadIdx.x % 32);
  __syncwarp();
}
template <typename T> T __shfl_sync(unsigned, T value, unsigned from) {
  exchange((unsigned *)&value, 1, [&](auto lanes, int) { std::memcpy(&value, lanes[from], 4); });
  return value;
}
float __shfl_xor_sync(unsigned mask, float value, int by) {
  return __shfl_sync(mask, value, threadIdx.x % 32 ^ by);
}
unsigned __funnelshift_r(unsigned low, unsigned high, int by) {
  return ((uint64_t)high << 32 | low) >> by;
}

float half_to_float(unsigned pair, int which) {
  const unsigned bits = pair >> 16 * which, exponent = bits >> 10 & 31;
  const float size = exponent == 31 ? NAN : exponent ? std::ldexp(1024.f + (bits & 1023), (int)exponent - 25) : 0;
  return bits & 0x8000 ? -size : size;
}

template <int BYTES> void copy_async(char *place, const void *from) {
  const int offset = place - pool;
  if (offset % BYTES || (uintptr_t)from % BYTES) fail("misaligned asynchronous copy");
  std::memset(pool + offset, 0xff, BYTES);
  threads[threadIdx.x].copies.back().push_back({offset, BYTES, from});
}
void commit_copies() {
  threads[threadIdx.x].copies.emplace_back();
}
template <int PENDING> void await_copies() {
  for (auto &copies = threads[threadIdx.x].copies; copies.size() > PENDING + 1; copies.pop_front())
    for (const Copy &copy : copies.front())
      std::memcpy(pool + copy.offset, copy.from, copy.bytes);
}

template <int COUNT, bool TRANSPOSE> void load_matrices(unsigned *to, char *place) {
  const int offset = place - pool;
  if (offset % 16) fail("misaligned ldmatrix");
  exchange((unsigned *)&offset, 1, [&](auto lanes, int lane) {
    for (int q = 0; q < COUNT; q++) {
      unsigned banks = 0;
      for (int row = 0; row < 8; row++)
        banks |= 1 << lanes[8 * q + row][0] / 16 % 8;
      if (banks != 255) fail("bank conflict in ldmatrix");
      auto at = [&](int row, int column) { return (unsigned)((uint16_t *)(pool + lanes[8 * q + row][0]))[column]; };
      const int y = lane / 4, x = lane % 4 * 2;
      to[q] = TRANSPOSE ? at(x, y) | at(x + 1, y) << 16 : at(y, x) | at(y, x + 1) << 16;
    }
  });
}

template <int CHUNKS> void mma(float *sum, const unsigned *wide, const unsigned *narrow) {
  unsigned words[6] = {};
  std::memcpy(words, wide, 8 * CHUNKS);
  std::memcpy(words + 4, narrow, 4 * CHUNKS);
  exchange(words, 6, [&](auto lanes, int lane) {
    for (int i = 0; i < 4; i++)
      for (int k = 0; k < 8 * CHUNKS; k++)
        sum[i] += half_to_float(lanes[lane / 4 * 4 + k % 8 / 2][k / 8 * 2 + i / 2], k % 2) *
                  half_to_float(lanes[(lane % 4 * 2 + i % 2) * 4 + k % 8 / 2][4 + k / 8], k % 2);
  });
}

std::function<void()> body;

// Each warp runs as far ahead of the next as the barriers let it, which exposes a missing one.
void run_block(int size, int shared) {
  std::vector<char> memory(shared, -1);
  pool = memory.data();
  threads = std::vector<Thread>(size);
  for (Thread &thread : threads) {
    getcontext(&thread.context);
    thread.context.uc_stack = {thread.stack.data(), 0, thread.stack.size()};
    thread.context.uc_link = &scheduler;
    makecontext(
        &thread.context, [] { body(), threads[threadIdx.x].done = true, meetings++; }, 0);
  }
  for (unsigned long before = meetings - 1; before != meetings;) {
    before = meetings;
    for (int warp = 0; warp < size; warp += 32)
      for (unsigned long last = meetings - 1; last != meetings;) {
        last = meetings;
        for (threadIdx.x = warp; threadIdx.x < warp + 32u; threadIdx.x++)
          if (!threads[threadIdx.x].done) swapcontext(&scheduler, &threads[threadIdx.x].context);
      }
  }
  for (const Thread &thread : threads)
    if (!thread.done) fail("deadlock");
}

// Runs a kernel and compares the first `products` results with a float64 product.
template <typename Kernel>
void test(Kernel kernel, int m, int n, int k, int batch, int products, int grid, int block, int shared) {
  auto random = [](size_t count) {
    std::vector<uint16_t> values(count + count % 2);
    for (uint16_t &value : values)
      value = 0x3400 + (std::rand() & 0x87ff);
    return values;
  };
  const auto a = random(products * m * k), b = random(products * k * n);
  std::vector<float> c(products * m * n, NAN);
  body = [&] { kernel(a.data(), b.data(), c.data(), batch); };
  for (gridDim.x = grid, blockIdx.x = 0; blockIdx.x < gridDim.x; blockIdx.x++)
    run_block(block, shared);
  for (int i = 0; i < products * m * n; i++) {
    double sum = 0;
    for (int d = 0; d < k; d++)
      sum += (double)half_to_float(a[i / n * k + d], 0) * half_to_float(b[(i / (m * n) * k + d) * n + i % n], 0);
    if (!(std::fabs(c[i] - sum) < 1e-3)) fail("wrong result");
  }
}
