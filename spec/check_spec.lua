local check = require "gpuexec.check"

describe("argument checks", function()
  it("turns whole floats into integers and refuses the rest", function()
    assert.equal("integer", math.type(check.integer(2.0, "n", 0, 4)))
    for _, bad in ipairs { 1.5, -1, 5, 0 / 0, math.huge, "2", false, {} } do
      assert.error_matches(function() check.integer(bad, "n", 0, 4) end, "n must be an integer from 0 to 4, not ")
    end
  end)

  it("points at the caller's line and lists the allowed keys", function()
    local _, message = pcall(function() return (check.keys({ typo = 1 }, "options", { "a", "b" })) end)
    assert.matches('check_spec.lua:%d+: options has an unknown key "typo"; the keys are a, b', message)
  end)

  it("lists words as a sentence does", function()
    assert.same({ "a", "a, b and c" }, { check.series { "a" }, check.series { "a", "b", "c" } })
  end)

  it("refuses a list with a gap", function()
    assert.error_matches(function() check.list({ 1, nil, 3 }, "xs") end, "xs must be a list with no gaps")
  end)
end)
