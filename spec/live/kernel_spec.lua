local gx = require "gpuexec"
local support = require "spec.support"

describe("on the card, a kernel", function()
  it("receives every kind of argument as the script gave it", function()
    support.need "gpu"
    local kernel = gx.kernel { name = "ns::echo<float>", source = [[
      #include <cuda_fp16.h>
      #include <cuda_bf16.h>
      enum Mode { off, on = 9 };
      struct Base { char tag; };
      struct Record : Base { const float *data; half2 pair; int low : 3, high : 12; short grid[2][2]; };
      struct alignas(64) Wide { double value; };
      struct Large { int words[2000]; };
      namespace ns {
      template <class T>
      __global__ void echo(double *out, T a, bool b, half h, __nv_bfloat16 bf, Mode mode, size_t z, Record r, Wide w,
                           float4 v, const int *none, const __grid_constant__ Large large) {
        double all[] = {a, double(b), double(float(h)), double(float(bf)), double(mode), double(z >> 32), double(r.tag),
                        *r.data, double(float(r.pair.y)), double(r.low), double(r.high), double(r.grid[1][0]), w.value,
                        v.w, double(none == nullptr), double(large.words[1999])};
        for (int i = 0; i < 16; i++) out[i] = all[i];
      }}]] }
    local out, data = gx.buffer("f64", 16), gx.buffer("f32", 3, { fill = { 1, 2, 3 } })
    local record = { tag = -7, data = { data, offset = 2 }, pair = { 1, 0.25 }, low = -3, high = 1000,
      grid = { { 1, 2 }, { 3, 4 } } }
    kernel:configure { grid = 1, block = 1, args = {
      out, 2, true, 1.5, -0.5, "on", "0xffffffff00000000", record, { 0.1 }, { 1, 2, 3, 4 }, "null",
      { ("\1\0\0\0"):rep(2000) },
    } }:launch()
    assert.same({ 2, 1, 1.5, -0.5, 9, 0xffffffff, -7, 3, 0.25, -3, 1000, 3, 0.1, 4, 1, 1 }, out:read())
  end)

  it("sees each run's own constants over the source's values", function()
    support.need "gpu"
    local kernel = gx.kernel { source = [[
      __constant__ int taps[3] = {1, 2, 3};
      namespace { __constant__ int gain = 1; }
      __global__ void k(int *out) { out[threadIdx.x] = gain * taps[threadIdx.x]; }]] }
    local out = gx.buffer("i32", 3)
    local set = kernel:configure { grid = 1, block = 3, args = { out }, constants = { taps = { 7, 8 }, gain = 10 } }
    local unset = kernel:configure { grid = 1, block = 3, args = { out } }
    for _ = 1, 2 do
      set:launch()
      assert.same({ 70, 80, 30 }, out:read())
      unset:launch()
      assert.same({ 1, 2, 3 }, out:read())
    end
  end)

  it("runs in three dimensions, with as much shared memory as is said to fit", function()
    support.need "gpu"
    local kernel = gx.kernel { source = [[
      __global__ void k(unsigned *count, int last) {
        __shared__ volatile char fixed[16];
        extern __shared__ volatile char dynamic[];
        fixed[threadIdx.z] = dynamic[last] = 1;
        __syncthreads();
        atomicAdd(count + blockIdx.z, fixed[threadIdx.z] * dynamic[last]);
      }]] }
    for _, shared in ipairs { 49152, gx.gpu().shared_per_block_optin - 16 } do
      local count = gx.buffer("u32", 2)
      kernel:configure { grid = { 4, 3, 2 }, block = { 8, 4, 2 }, shared = shared,
        args = { count, shared - 1 } }:launch()
      assert.same({ 768, 768 }, count:read())
    end
  end)

  it("synchronizes the largest cooperative grid that is said to fit", function()
    support.need "gpu"
    local card, out = gx.gpu(), gx.buffer("i32", 2)
    local kernel = gx.kernel { source = [[
      #include <cooperative_groups.h>
      __global__ void k(int *out) {
        if (threadIdx.x == 0) atomicAdd(out, 1);
        cooperative_groups::this_grid().sync();
        if (blockIdx.x + threadIdx.x == 0) out[1] = atomicAdd(out, 0);
      }]] }
    local grid = card.sms * kernel:occupancy { device = card, threads = 256 }.blocks
    kernel:configure { grid = grid, block = 256, cooperative = true, args = { out } }:launch()
    assert.same({ grid, grid }, out:read())
  end)

  it("has the occupancy that the driver gives it", function()
    support.need "gpu"
    local card = gx.gpu()
    local source = [[
      __global__ void k(volatile float *p) {
        __shared__ volatile char s[BYTES];
        float v[LIVE];
        _Pragma("unroll") for (int i = 0; i < LIVE; i++) v[i] = p[i];
        s[threadIdx.x % BYTES] = 1;
        __syncthreads();
        _Pragma("unroll") for (int i = 0; i < LIVE; i++) p[i] = v[LIVE - 1 - i] + s[0];
      }]]
    for _, defines in ipairs { { BYTES = 16, LIVE = 1 }, { BYTES = 12288, LIVE = 1 }, { BYTES = 1024, LIVE = 70 } } do
      for _, block in ipairs { 32, 96, 512 } do
        local run = gx.kernel { source = source, defines = defines }:configure { grid = 1, block = block,
          args = { "null" } }
        assert.equal(require("gpuexec.launch").driver_occupancy(run:plan(card)), run:occupancy(card).blocks)
      end
    end
  end)

  it("runs from PTX, from a cubin and from a whole program", function()
    support.need("gpu", "g++")
    local ptx = [[
      .version 7.8
      .target sm_75
      .address_size 64
      .visible .entry k(.param .u64 p, .param .f32 v) {
        .reg .b64 a; .reg .f32 f;
        ld.param.u64 a, [p]; ld.param.f32 f, [v]; st.f32 [a], f;
        ret;
      }]]
    local program = "#include <vector>\nstatic __global__ void k(float *p, float v) { *p = v; }\n"
      .. "int main() { k<<<1, 1>>>(0, 0); }"
    for i, kernel in ipairs {
      gx.kernel { ptx = ptx, signature = "float *, float" },
      gx.kernel { cubin = gx.kernel { ptx = ptx }:compiled(gx.gpu()).cubin, signature = { "f32*", "f32" } },
      gx.kernel { source = program, name = "k" },
    } do
      local out = gx.buffer("f32", 1)
      kernel:configure { grid = 1, block = 1, args = { out, i } }:launch()
      assert.same({ i }, out:read())
    end
  end)

  it("is held to the check of its run, or to the one given to measure", function()
    support.need "gpu"
    local y = gx.buffer("f32", 256, { fill = 1 })
    local run = gx.kernel { file = support.root .. "/examples/saxpy.cu" }:configure {
      grid = 1, block = 256, args = { 2, gx.buffer("f32", 256, { fill = 3 }), y, 256 },
      check = function(read) return read(y):compare(7) end,
    }
    assert.is_true(run:measure { max_samples = 5 }.checked)
    assert.is_false(run:measure { max_samples = 5, check = false }.checked)
    assert.error_matches(function() run:measure { check = function(read) return read(y):compare(8) end } end,
      "check failed")
    assert.equal(1, y:get(1))
  end)
end)
