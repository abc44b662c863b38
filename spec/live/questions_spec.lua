local support = require "spec.support"

local function run(name)
  return support.succeeded(support.lua { "examples/" .. name .. ".lua" })
end

describe("the classic questions, on the card", function()
  it("count as many resident blocks as were calculated", function()
    support.need "gpu"
    local rows = 0
    for calculated, counted in run "threads_at_once":match "Blocks resident.-\n\n":gmatch "(%d+) +(%d+)\n" do
      assert.equal(calculated, counted)
      rows = rows + 1
    end
    assert.equal(6, rows)
  end)

  it("find the model's schedulers by contention", function()
    support.need "gpu"
    local output = run "thread_stays"
    local measured = assert(output:match "measured: contention group +([^\n]+)")
    assert.equal(output:match "modeled: scheduler +([^\n]+)", measured)
  end)
end)
