-- Can CUDA cores and tensor cores work at the same time?
local format = require "gpuexec.format"
local gx = require "gpuexec"

local card, no_card = gx.gpu()
if card and card.major < 8 then
  card, no_card = nil, card.name .. " lacks the tensor instruction that this uses"
end
local device = card or gx.device "H200"
print(card and ("Modeled beside measured, on %s."):format(card.name)
  or ("This is the model of an H200 alone, and nothing is measured: %s"):format(no_card))

local function block(fp32_warps, tensor_warps, chains)
  return gx.workload {
    roles = {
      { name = "cuda", warps = fp32_warps, iterations = 64 * math.min(chains, 4),
        body = { { "fp32", count = 256, chains = chains } } },
      { name = "tensor", warps = tensor_warps, iterations = 128, body = { { "mma", count = 32, chains = 8 } } },
    },
  }
end

local function run(experiment)
  return card and experiment:compare() or { predicted = experiment:predict(device) }
end

local cases = {
  { "warp 0 on FP32, alone", run(block({ 0 }, 0, 8)) },
  { "warps 1-7 on tensor cores, alone", run(block(0, { 1, 2, 3, 4, 5, 6, 7 }, 8)) },
  { "both together", run(block({ 0 }, 7, 8)) },
}
local rows = {}
for index, case in ipairs(cases) do
  local r = case[2]
  rows[index] = { case[1], format.count(r.predicted.cycles), card and format.count(r.measured.cycles),
    card and format.percent(r.cycles_error, true) }
end
print("\nCan CUDA cores and tensor cores work at the same time?\n")
local header = { "", "modeled cycles", card and "measured cycles", card and "error" }
print(format.table(rows, { indent = "  ", header = header }))

local source = card and "measured" or "predicted"
local fp32, tensor, both = cases[1][2][source].cycles, cases[2][2][source].cycles, cases[3][2][source].cycles
local hidden = (fp32 + tensor - both) / math.min(fp32, tensor)
print(("\n%s: one after the other they would take %s cycles, and fully overlapped %s, "
    .. "so %s of the shorter one is hidden.")
  :format(hidden > 0.95 and "Yes" or hidden > 0.05 and "Partly" or "No", format.count(fp32 + tensor),
    format.count(math.max(fp32, tensor)), format.percent(hidden)))
print(("\n%s\n"):format(cases[3][2].predicted))

-- Warps four apart share a scheduler. More chains make the FP32 warp issue more densely: with 4 it fills every cycle.
local placements = { ["own scheduler"] = { 1, 2, 3, 5, 6, 7 }, ["beside warp 4"] = { 1, 2, 3, 4, 5, 6, 7 } }
print(gx.sweep {
  title = "FP32 warp 0, with and without a tensor warp on its scheduler; alone it always takes about as long",
  params = { placement = { "own scheduler", "beside warp 4" }, chains = { 1, 2, 3, 4, 8 } },
  experiment = function(p) return block({ 0 }, placements[p.placement], p.chains) end,
  mode = card and "compare" or "predict",
  device = device,
})
