-- The predictor against every recorded product, with no GPU: lua5.4 spec/bench/gemm_model.lua [recording]
local cases = require "spec.gemm.cases"
local format = require "gpuexec.format"
local recording = require "spec.gemm.recording"
local support = require "spec.support"

local missing = support.missing("toolkit", "nvdisasm")
if missing then
  print("Predicted against recorded products: skipped, " .. missing)
  os.exit(0, true)
end

local recorded = recording.load(arg[1])
print(("%s, driver %s, %s; copy %.0f GB/s"):format(recorded.card, recorded.driver, recorded.date,
  recorded.copy_bytes_per_second / 1e9))
print(recording.floor_table(recorded, cases.shapes, { "persistent", "direct" }))
print(recording.floor_table(recorded, cases.other_shapes))

local scored, rows, groups, order = recording.score(recorded, cases.all()), {}, {}, {}
for i, case in ipairs(scored) do
  local batch, name = case.gemm:describe().batch, case.set .. " " .. case.regime
  rows[i] = {
    case.id, format.seconds(case.measured / batch), format.seconds(case.predicted / batch),
    format.percent(case.error, true),
  }
  if not groups[name] then
    groups[name], order[#order + 1] = { count = 0, sum = 0, worst = 0, near = 0 }, name
  end
  local group, size = groups[name], math.abs(case.error)
  group.count, group.sum, group.worst = group.count + 1, group.sum + size, math.max(group.worst, size)
  group.near = group.near + (size <= 0.1 and 1 or 0)
end
print(format.table(rows, { header = { "each product", "measured", "predicted", "error" }, align = "lrrr" }))

rows = {}
for i, name in ipairs(order) do
  local group = groups[name]
  rows[i] = { name, group.count, group.near, format.percent(group.sum / group.count), format.percent(group.worst) }
end
print(format.table(rows, { header = { "cases", "count", "within 10%", "mean error", "worst" } }))
local decided, wrong = recording.upsets(scored)
print(("Of %d pairs more than 5%% apart, the model orders %d wrongly%s"):format(decided, #wrong,
  wrong[1] and ":\n  " .. table.concat(wrong, "\n  ") or "."))
