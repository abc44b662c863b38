local expressions = require "spec.support.expressions"
local support = require "spec.support"

describe("the executor's arithmetic", function()
  for _, architecture in ipairs { 75, 86, 90, 120 } do
    it(("gives Lua's answers on sm_%d"):format(architecture), function()
      support.need("toolkit", "nvdisasm")
      local selected = expressions.select(architecture)
      assert.is_nil(expressions.disagreement(selected, expressions.answers(selected), "sm_" .. architecture))
    end)
  end

  it("is really checked: a wrong answer is found", function()
    support.need("toolkit", "nvdisasm")
    local selected = expressions.select(90)
    local answers = expressions.answers(selected)
    answers:write({ answers:get(256 + 70) + 1 }, 256 + 70)
    assert.equal("x * y + 7 (thread 5 of block (1, 0, 0))", expressions.disagreement(selected, answers, "sm_90"))
  end)
end)
