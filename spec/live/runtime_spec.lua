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
end)
