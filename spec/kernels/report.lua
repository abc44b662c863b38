-- Prints the suite's errors beside a roofline's, as Markdown, with no GPU: lua5.4 spec/kernels/report.lua
local accuracy = require "spec.kernels.accuracy"
local format = require "gpuexec.format"

local recorded = require("spec.kernels.recording").load()
local rows = accuracy.rows(recorded)

local function line(cells)
  print("| " .. table.concat(cells, " | ") .. " |")
end

print(("%s, driver %s, %s, %s\n"):format(recorded.card, recorded.driver, recorded.compiler, recorded.date))
line { "by", "rows", "mean", "median", "within 15%", "worst" }
line { "---", "--:", "--:", "--:", "--:", "--:" }
for _, method in ipairs { { "model", "error" }, { "roofline", "roofline_error" } } do
  local s = accuracy.summary(rows, method[2])
  line {
    method[1], #rows, format.percent(s.mean), format.percent(s.median), format.percent(s.within_15),
    format.percent(s.worst),
  }
end

print()
line { "kernel", "shape", "measured, µs", "predicted, µs", "error", "roofline's" }
line { "---", "---", "--:", "--:", "--:", "--:" }
for _, row in ipairs(rows) do
  line {
    row.case.name, row.case.shape, ("%.1f"):format(row.measured * 1e6), ("%.1f"):format(row.predicted * 1e6),
    format.percent(row.error, true), format.percent(row.roofline_error, true),
  }
end
