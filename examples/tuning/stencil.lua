-- Which block shape and work for each thread make a 5 x 5 stencil over 4096 x 4096 pixels fastest?
--   gpuexec sweep examples/tuning/stencil.lua --mode search --top 10
--   gpuexec sweep examples/tuning/stencil.lua --device h200 --top 10     (the model alone)
local gx = require "gpuexec"

local file = debug.getinfo(1, "S").source:match "^@(.*)%.lua$" .. ".cu"
local n = 4096
local input = gx.buffer("f32", (n + 4) * (n + 4), { fill = "random", seed = 1 })
local output = gx.buffer("f32", n * n)

local function reference_row(y)
  local pixels, row = input:read(y * (n + 4) + 1, (y + 5) * (n + 4)), {}
  for x = 1, n do
    row[x] = 0
    for place = 0, 24 do
      row[x] = row[x] + (place + 1) / 325 * pixels[place // 5 * (n + 4) + x + place % 5]
    end
  end
  return gx.buffer("f64", n, { fill = row })
end

-- Whole rows: the first, the last, and some at each place within a thread's rows.
local expected = {}
local function check(read)
  for _, y in ipairs { 0, 129, 1026, 2043, 2564, 3005, 3582, n - 1 } do
    expected[y] = expected[y] or reference_row(y)
    assert(read(output):compare(expected[y], { first = y * n + 1, last = y * n + n, relative = 1e-5 }))
  end
end

return {
  title = "Shapes of a 5 x 5 stencil over 4096 x 4096 pixels",
  params = { BX = gx.powers(16, 256), BY = gx.powers(1, 16), TX = { 1, 2 }, TY = gx.powers(1, 8), STAGED = { 0, 1 } },
  where = function(p) return p.BX * p.BY >= 128 and p.BX * p.BY <= 512 end,
  experiment = function(p)
    return gx.kernel { file = file, defines = p }:configure {
      grid = { n // (p.BX * p.TX), n // (p.BY * p.TY) }, block = { p.BX, p.BY }, args = { input, output, n },
      check = check,
    }
  end,
  measure = { max_seconds = 0.03 },
  derive = {
    ["measured GB/s"] = function(row) return row.measured and 8 * n * n / row.measured.seconds / 1e9 end,
  },
}
