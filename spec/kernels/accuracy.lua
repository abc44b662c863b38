-- Sets predictions beside recorded measurements, with a roofline as the baseline.
local gx = require "gpuexec"
local timing = require "gpuexec.timing"

local accuracy = {}

--- The launch's cost plus the longer of two times: its DRAM bytes at the measured bandwidth, and the work of its
--- busiest arithmetic unit at the peak rate. Both counts come from the model, which flatters the baseline.
local function roofline(predicted, device)
  local constants, arithmetic = timing.constants(device), 0
  local launch = constants.launch_us * 1e-6
  for _, pipe in ipairs { "fp32", "int32", "alu", "fp64", "sfu", "tensor" } do
    arithmetic = math.max(arithmetic, predicted.pipes[pipe] * (predicted.seconds - launch))
  end
  return launch + math.max(arithmetic, predicted.memory.dram_bytes / (constants.dram_gb_per_s * 1e9))
end

--- One row: the case with measured, predicted and roofline seconds and the last two's relative errors.
function accuracy.row(case, recorded)
  local measured = assert(recorded.rows[case.id], "not recorded: " .. case.id)
  assert(measured.digest == case.digest, "changed since it was recorded: " .. case.id)
  local device = gx.device(recorded.card)
  local predicted = case.build():predict(device, { cache = recorded.cache })
  local row = { case = case, measured = measured.seconds, predicted = predicted.seconds, result = predicted }
  row.roofline = roofline(predicted, device)
  row.error, row.roofline_error = row.predicted / row.measured - 1, row.roofline / row.measured - 1
  return row
end

function accuracy.rows(recorded)
  local rows = {}
  for index, case in ipairs(require("spec.kernels").cases()) do
    rows[index] = accuracy.row(case, recorded)
  end
  return rows
end

--- The mean, median and worst size of the rows' errors under `key`, and the share of them within 15%.
function accuracy.summary(rows, key)
  local sizes, sum, close = {}, 0, 0
  for i, row in ipairs(rows) do
    sizes[i] = math.abs(row[key])
    sum, close = sum + sizes[i], close + (sizes[i] <= 0.15 and 1 or 0)
  end
  table.sort(sizes)
  return { mean = sum / #rows, median = sizes[(#rows + 1) // 2], worst = sizes[#rows], within_15 = close / #rows }
end

return accuracy
