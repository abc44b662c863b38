-- Holds the kernels and the predictor to what an H200 measured. spec/bench/gemm_model.lua scores every recorded row.
local cases = require "spec.gemm.cases"
local recording = require "spec.gemm.recording"
local support = require "spec.support"

local recorded = recording.load()

describe("the recorded products", function()
  it("are of today's kernels", function()
    for _, case in ipairs(cases.all()) do
      assert.equal(recorded.rows[case.id].digest, cases.digest(case, recorded.card),
        case.id .. " has changed: run spec/gemm/record.lua on a card")
    end
  end)

  it("come within 1.15 times the memory floor", function()
    for _, shape in ipairs(cases.shapes) do
      assert.is_true(recording.best(recorded, shape) <= 1.15)
    end
  end)

  for _, regime in ipairs(cases.regimes) do
    it("are predicted within 10% and in the right order: 34x32x32, " .. regime, function()
      support.need("toolkit", "nvdisasm")
      local list = {}
      for i, strategy in ipairs(cases.strategies) do
        list[i] = cases.new(cases.shapes[1], regime, strategy)
      end
      local scored = recording.score(recorded, list)
      for _, case in ipairs(scored) do
        assert.near(0, case.error, 0.1, case.id)
      end
      local decided, wrong = recording.upsets(scored)
      assert.is_true(decided >= 2)
      assert.same({}, wrong)
    end)
  end
end)
