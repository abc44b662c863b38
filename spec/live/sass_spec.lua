local expressions = require "spec.support.expressions"
local gx = require "gpuexec"
local steering = require "spec.support.steering"
local support = require "spec.support"

describe("the executor, beside a card,", function()
  it("computes what the card computes", function()
    support.need("gpu", "nvdisasm")
    local card = gx.gpu()
    local selected = expressions.select(card.major * 10 + card.minor, true)
    local answers = expressions.empty_answers(selected)
    expressions.configure(selected, answers, true):launch()
    assert.is_nil(expressions.disagreement(selected, answers, card))
  end)

  for _, name in ipairs { "collatz", "calls", "cases", "spaces", "matrices", "phases" } do
    it("issues as many instructions in " .. name, function()
      support.need("gpu", "nvdisasm")
      local run = steering.self_checking(name, gx.gpu())
      local ok, measured = pcall(run.measure, run, { counters = "instructions", max_seconds = 0.05 })
      if not ok and measured:find "counters" then
        pending(measured)
      end
      assert(ok, measured)
      assert.near(1, run:predict(gx.gpu()).instructions / measured.counters.instructions, 0.05)
    end)
  end
end)
