local json = require "gpuexec.json"
local support = require "spec.support"

-- One child process counts everything, so that CUPTI is never loaded beside the other specs.
local SCRIPT = [==[
  local gx = require "gpuexec"
  local source = [[
    __global__ void stream(const float *x, float *y) {
      int i = blockIdx.x * blockDim.x + threadIdx.x;
      y[i] = x[i];
    }
    __global__ void conflicts(int *out, int stride) {
      __shared__ volatile int s[1024];
      *out = s[threadIdx.x * stride];
    }
    struct Lanes { int of[32]; };
    __device__ __noinline__ int own(const Lanes &lanes) { return lanes.of[threadIdx.x]; }
    __global__ void by_address(const __grid_constant__ Lanes lanes, int *out) { out[threadIdx.x] = own(lanes); }
    __global__ void countdown(int *left) {
      for (int i = *left; i > 0; i--) __nanosleep(0);
      *left += 1000;
    }
    __global__ void arithmetic(float *out, float a) {
      float v[8] = {a, a + 1, a + 2, a + 3, a + 4, a + 5, a + 6, a + 7};
      for (int i = 0; i < 200; i++) _Pragma("unroll") for (int j = 0; j < 256; j++) v[j % 8] = v[j % 8] * a + a;
      *out = v[0] + v[1] + v[2] + v[3] + v[4] + v[5] + v[6] + v[7];
    }]]
  local function count(name, grid, block, args, options)
    options.max_samples = 3
    local kernel = gx.kernel { source = source, name = name }
    return kernel:configure { grid = grid, block = block, args = args }:measure(options).counters
  end
  local x, y = gx.buffer("f32", 1 << 20, { fill = "random" }), gx.buffer("f32", 1 << 20)
  local ok, results = pcall(function() return {
    cold = count("stream", 4096, 256, { x, y }, { counters = true }),
    warm = count("stream", 4096, 256, { x, y }, { counters = "memory", cache = "warm" }),
    isolated = count("stream", 4096, 256, { x, y },
      { counters = { "instructions", "sm__ctas_launched.sum" }, isolate = true }),
    conflicts = count("conflicts", 1, 32, { gx.buffer("i32", 1), 8 }, { counters = "memory" }),
    by_address = count("by_address", 1, 32, { ("\0"):rep(128), gx.buffer("i32", 32) }, { counters = "memory" }),
    countdown = count("countdown", 1, 1, { gx.buffer("i32", 1) }, { counters = true }),
    typo = select(2, pcall(count, "stream", 1, 1, { x, y }, { counters = "dram__bites.sum" })),
    arithmetic = count("arithmetic", gx.gpu().sms, 512, { y, 0.5 }, { counters = true }),
    library = require("gpuexec.measure").run({
      library = "copy", params = string.pack("i8i8i8", 0, 0, y.bytes),
      pointers = { { offset = 0, buffer = y }, { offset = 8, buffer = x } },
    }, { counters = "memory", max_samples = 3 }).counters,
    resident = 16 / gx.gpu().max_warps_per_sm,
  } end)
  print(require("gpuexec.json").encode(ok and results or { failure = results }))
]==]

describe("on the card, hardware counters", function()
  local results

  local function counted(title, body)
    it(title, function()
      support.need "gpu"
      results = results or json.decode(support.succeeded(support.lua(SCRIPT, { timeout = 120 })))
      if results.failure and require("gpuexec.failure").status(results.failure) == "unsupported" then
        return pending(results.failure)
      end
      assert.is_nil(results.failure)
      body()
    end)
  end

  counted("count a stream's requests and sectors exactly", function()
    local memory = results.cold.memory
    assert.same({ 65536, 262144, 0 }, { memory.global_requests, memory.global_sectors, memory.shared_wavefronts })
    assert.near(262144, memory.l2_sectors, 2621)
    assert.equal(0, results.cold.instructions % 32768)
    assert.is_true(results.cold.stalls.long_scoreboard > 0.5)
  end)

  counted("count a parameter that is read through its address as a global load", function()
    assert.equal(2, results.by_address.memory.global_requests)
  end)

  counted("see the cache as the measurement does", function()
    assert.is_true(results.cold.memory.dram_bytes >= 4 << 20)
    assert.is_true(results.warm.memory.dram_bytes < 1 << 20)
  end)

  counted("are the same in a worker, and take metrics by name", function()
    assert.equal(results.cold.instructions, results.isolated.instructions)
    assert.same({ ["sm__ctas_launched.sum"] = 4096 }, results.isolated.metrics)
    assert.matches("does not have the metric dram__bites.sum", results.typo)
  end)

  counted("cover a library's call too", function()
    assert.is_true(results.library.memory.dram_bytes >= 4 << 20)
  end)

  counted("count an 8-way bank conflict", function()
    assert.same({ 8, 7 }, { results.conflicts.memory.shared_wavefronts, results.conflicts.memory.bank_conflicts })
  end)

  counted("give every pass the same inputs", function()
    assert.is_true(results.countdown.passes > 1)
    assert.is_true(results.countdown.instructions < 100 and results.countdown.stalls.sleeping == 0)
  end)

  counted("see a busy pipe and the resident warps", function()
    assert.near(1, results.arithmetic.pipes.fp32, 0.1)
    assert.near(0, results.arithmetic.pipes.tensor, 0.01) -- compilers load constants through it
    assert.near(results.resident, results.arithmetic.achieved_occupancy, 0.4 * results.resident)
  end)
end)
