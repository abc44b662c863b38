-- A quick sample of spec/bench/shortcuts.lua, on shorter launches.
local shortcuts = require "spec.kernels.shortcuts"
local support = require "spec.support"

describe("on generated kernels", function()
  local rows = {}
  local function each_row()
    support.need("toolkit", "nvdisasm")
    for seed = #rows + 1, 16 do
      rows[seed] = shortcuts.row(seed, 1.5e6)
    end
    return ipairs(rows)
  end

  it("the default is near the reference", function()
    local sum = 0
    for _, row in each_row() do
      assert.near(0, row.error, 0.15, row.name)
      sum = sum + math.abs(row.error)
    end
    assert.near(0, sum / #rows, 0.03)
  end)

  it("padding, pooling and flattening change little", function()
    local sum = 0
    for _, row in each_row() do
      sum = sum + row.layout_change
    end
    assert.near(0, sum / #rows, 0.02)
  end)

  it("no launch beats a limit of the hardware", function()
    for _, row in each_row() do
      assert.is_true(row.closest_limit <= 1, row.name)
    end
  end)
end)
