-- Which tiles make a 2048 x 2048 FP32 matrix product fastest?
--   gpuexec sweep examples/tuning/product.lua --mode search --top 10
--   gpuexec sweep examples/tuning/product.lua --device h200 --top 10     (the model alone)
local gx = require "gpuexec"

local file = debug.getinfo(1, "S").source:match "^@(.*)%.lua$" .. ".cu"
local n = 2048
local a = gx.buffer("f32", n * n, { fill = "random", seed = 1 })
local b = gx.buffer("f32", n * n, { fill = "random", seed = 2 })
local c = gx.buffer("f32", n * n)

-- Scattered elements of the product in double precision, worked out when the first check needs them.
local expected = {}
local function check(read)
  if #expected == 0 then
    local all_b = b:read()
    for sample = 1, 128 do
      local row, column, sum = sample * 1021 % n, sample * 523 % n, 0
      for k, value in ipairs(a:read(row * n + 1, row * n + n)) do
        sum = sum + value * all_b[(k - 1) * n + column + 1]
      end
      expected[sample] = { index = row * n + column + 1, value = sum }
    end
  end
  local result = read(c)
  for _, element in ipairs(expected) do
    assert(result:compare({ element.value }, { first = element.index, last = element.index, relative = 1e-5 }))
  end
end

local function threads(p)
  return (p.BM // p.TM) * (p.BN // p.TN)
end

return {
  title = "Tiles of a 2048 x 2048 FP32 product",
  params = {
    BM = gx.powers(32, 128), BN = gx.powers(32, 128), BK = gx.powers(8, 32), TM = { 2, 4, 8 }, TN = { 2, 4, 8 },
  },
  where = function(p) return threads(p) >= 32 and threads(p) <= 1024 end,
  experiment = function(p)
    return gx.kernel { file = file, defines = p }:configure {
      grid = { n // p.BN, n // p.BM }, block = threads(p), args = { a, b, c, n }, check = check,
    }
  end,
  measure = { max_seconds = 0.03 },
  derive = {
    ["measured TFLOP/s"] = function(row) return row.measured and 2 * n ^ 3 / row.measured.seconds / 1e12 end,
  },
}
