local gx = require "gpuexec"
local patterns = require "spec.access.patterns"
local probe = require "spec.access.probe"
local support = require "spec.support"

describe("memory access on the live card", function()
  it("takes the sectors, wavefronts and conflicts that the model says", function()
    support.need "gpu"
    for _, pattern in ipairs(patterns.random(4, 8)) do
      local ok, counted = pcall(probe.counted, pattern)
      if not ok and require("gpuexec.failure").status(counted) == "unsupported" then
        pending(counted)
      end
      assert.same(probe.modeled(pattern, gx.gpu()), counted, pattern.name)
    end
  end)
end)
