-- For 34x32x32, are tensor cores on 32 rows plus CUDA cores on 2 faster than padding?
--   lua5.4 examples/padding_or_hybrid.lua [all]
-- With a card, each time is measured and predicted; without one, predicted for an H200. Every point compiles a kernel,
-- so without a card the sweep takes a few values of m in one regime, unless "all" asks for the whole of it.
local format = require "gpuexec.format"
local gx = require "gpuexec"

local N, K, MEMORY_BATCH, MARGIN = 32, 32, 131072, 1.05
local card = gx.gpu()
local device = card or gx.device "H200"
local whole_sweep = card or arg[1] == "all"
local meaning = {
  latency = "one product's latency", on_chip = "operands already on chip", memory = "a large batch from memory",
}

local function product(m, strategy, regime)
  local batch = regime == "memory" and MEMORY_BATCH or nil
  return gx.gemm { m = m, n = N, k = K, batch = batch, strategy = strategy, regime = regime }
end

local can_predict, why_not = pcall(function() return product(34, "padded", "latency"):predict(device) end)
if not can_predict then
  print("These products can't be predicted here: " .. why_not)
  return
end

-- A table cell, and the seconds for one product: measured if there is a card.
local function time(m, strategy, regime)
  local e = product(m, strategy, regime)
  if not card then
    local seconds = e:predict(device).seconds_per_product
    return format.seconds(seconds), seconds
  end
  local both = e:compare { max_seconds = 0.05 }
  local seconds = both.measured.seconds_per_product
  return ("%s (%s)"):format(format.seconds(seconds), format.seconds(both.predicted.seconds_per_product)), seconds
end

local function contest(m, regime)
  local padded_cell, padded = time(m, "padded", regime)
  local hybrid_cell, hybrid = time(m, "hybrid", regime)
  local ratio = math.max(padded / hybrid, hybrid / padded)
  local winner = ratio > MARGIN and (padded < hybrid and "padded" or "hybrid")
  return padded_cell, hybrid_cell, winner and ("%s, %.2f times as fast"):format(winner, ratio) or "a tie", winner
end

print(("Time for each 34x%dx%d product on %s: %s\n"):format(N, K, device.name,
  card and "measured (and predicted)" or "predicted only, since there is no card here"))
local rows = {}
for i, regime in ipairs { "latency", "on_chip", "memory" } do
  local padded, hybrid, verdict = contest(34, regime)
  rows[i] = { meaning[regime], padded, hybrid, (time(34, "cuda", regime)), verdict }
end
print(format.table(rows, { header = { "regime", "padded", "hybrid", "cuda", "padded or hybrid" } }))
if card then
  local ran, cublas = pcall(function() return product(34, "cublas", "memory"):measure() end)
  print("\ncuBLAS from memory: " .. (ran and format.seconds(cublas.seconds_per_product) .. ", measured" or cublas))
end

local sizes = { 32, 33, 34, 40, 41, 48 }
for m = 32, whole_sweep and 48 or 0 do
  sizes[m - 31] = m
end
for _, regime in ipairs(whole_sweep and { "latency", "on_chip", "memory" } or { "on_chip" }) do
  local turns = {}
  rows = {}
  for i, m in ipairs(sizes) do
    local padded, hybrid, verdict, winner = contest(m, regime)
    local leftover = m - product(m, "hybrid", regime):design(device).main_m
    rows[i] = { m, leftover, padded, hybrid, verdict }
    turns[#turns + 1] = winner == "hybrid" and m or nil
  end
  print(("\nm from 32 to 48, %s\n"):format(meaning[regime]))
  print(format.table(rows, { header = { "m", "rows on CUDA cores", "padded", "hybrid", "faster" } }))
  print(turns[1] and "The hybrid wins at m = " .. table.concat(turns, ", ") or "The hybrid wins at none of these.")
end
