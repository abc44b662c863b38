-- The default against the reference, on generated kernels. Needs no card, and a quarter of an hour.
--   lua5.4 spec/bench/shortcuts.lua [FIRST_SEED [COUNT]]
local bench = require "spec.support.bench"
local format = require "gpuexec.format"
local shortcuts = require "spec.kernels.shortcuts"

local first, count = math.tointeger(arg[1] or 1001), math.tointeger(arg[2] or 300)
local sum, worst, within, layout, moved, limit, instructions, seconds = 0, 0, 0, 0, 0, 0, 0, 0

bench.need_toolkit()
for seed = first, first + count - 1 do
  local row = shortcuts.row(seed)
  local size = math.abs(row.error)
  if size > 0.1 or row.layout_change > 0.02 then
    print(("  %s: %s; by its layout %s"):format(row.name, format.percent(row.error, true),
      format.percent(row.layout_change)))
  end
  sum, worst, within = sum + size, math.max(worst, size), within + (size <= 0.1 and 1 or 0)
  layout, moved = math.max(layout, row.layout_change), moved + (row.layout_change > 0.02 and 1 or 0)
  limit = math.max(limit, row.closest_limit)
  instructions, seconds = instructions + row.instructions, seconds + row.exact_seconds
  collectgarbage()
end

print(("%d kernels, of which %d are within 10%%, and %d move by over 2%% with their layout"):format(count, within,
  moved))
bench.figure("the default against the reference: mean", sum / count, format.percent, 0.02)
bench.figure("worst", worst, format.percent, 0.1)
bench.figure("padding, pooling or flattening: the largest change", layout, format.percent, 0.02)
bench.figure("the largest share of a limit of the hardware", limit, format.percent, 1)
bench.figure("the reference, for a million warp instructions", 1e6 * seconds / instructions, nil, 0.2)
bench.finish()
