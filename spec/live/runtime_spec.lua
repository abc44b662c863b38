local cases = require "spec.support.runtime_cases"
local support = require "spec.support"

describe("on the card, gpuexec", function()
  for _, case in ipairs(cases) do
    it(case.title, function()
      support.need "gpu"
      support.succeeded(support.lua(case.script, { env = case.env, timeout = 60 }))
    end)
  end

  it("times a kernel of known length, sees the clock, and tells cold from warm", function()
    support.need "gpu"
    support.succeeded(support.lua(cases.script [[
      local card, result = gpu.require(), live.single("spin", 1e-3):measure()
      assert.near(1e-3, result.seconds, 6e-6)
      assert(result.clock_mhz > 0.3 * card.clock_mhz and result.clock_mhz < 1.3 * card.clock_mhz)
      local run = live.saxpy(card.l2_bytes // 32)
      assert(run:measure { cache = "warm" }.seconds < 0.97 * run:measure().seconds)
    ]]))
  end)

  it("sees the clock that a kernel ran at, tensor instructions or not", function()
    support.need "gpu"
    support.succeeded(support.lua(cases.script [[
      for _, operation in ipairs { "fp32", "mma" } do
        local role = { warps = 4, iterations = 10000, body = { { operation, count = 32, chains = 8 } } }
        local result = gx.workload { roles = { role } }:measure()
        assert.near(result.cycles / result.seconds / 1e6, result.clock_mhz, 0.025 * result.clock_mhz)
      end
    ]]))
  end)

  it("shows what kernels print, restores a static variable, and reports a failed assert", function()
    support.need "gpu"
    local printed = support.succeeded(support.lua(cases.script [[
      local kernel = gx.kernel { source = [=[
        __global__ void speak(int limit) {
          static int calls = 4;
          printf("call %d\n", ++calls);
          assert(calls <= limit);
        }]=] }
      local good, bad = kernel:configure { grid = 1, block = 1, args = { 5 } },
        kernel:configure { grid = 1, block = 1, args = { 0 } }
      good:measure { isolate = true, max_samples = 3 }
      assert.equal("fault", (live.failure(bad.measure, bad, { isolate = true })))
      print "last"
      good:launch()
    ]]))
    assert.matches("^call 5\n.*last\ncall 5\n$", printed)
  end)

  it("launches a cooperative grid, and refuses one that can't be resident", function()
    support.need "gpu"
    support.succeeded(support.lua(cases.script [[
      local kernel = gx.kernel { source = [=[
        #include <cooperative_groups.h>
        __global__ void census(int *seen) {
          atomicAdd(seen + gridDim.x, 1);
          cooperative_groups::this_grid().sync();
          seen[blockIdx.x] = seen[gridDim.x];
        }]=] }
      local function count(blocks)
        local seen = gx.buffer("i32", blocks + 1)
        local plan = kernel:configure { grid = blocks, block = 1, args = { seen } }:plan(gx.gpu())
        plan.cooperative = true
        return measure.run(plan, nil, { check = function(read) return read(seen):compare(blocks) end })
      end
      assert(count(gpu.require().sms).gated)
      assert.equal("unfit", (live.failure(count, 1 << 20)))
    ]]))
  end)

  it("launches and measures in several threads at once", function()
    support.need "gpu"
    support.succeeded(support.lua [[
      require "spec.threads" [=[
        local run, x, y = require("spec.support.live").saxpy(100000)
        x:fill(1); y:fill(0)
        for _ = 1, 200 do run:launch() end
        assert(y:compare(400) and run:measure { max_seconds = 0.05 }.checked)
      ]=]
    ]])
  end)

  it("measures from a host program that has a context of its own, and leaves it current", function()
    support.need "gpu"
    support.succeeded(support.lua(cases.script [[
      local is_still_current = require "spec.host_context"
      local run, _, y = live.saxpy(1000)
      run:launch()
      assert(y:read() and run:measure() and run:measure { isolate = true })
      y:close()
      assert(is_still_current())
    ]]))
  end)
end)
