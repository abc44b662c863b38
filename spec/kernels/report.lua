-- Prints the suite's errors beside a roofline's, as Markdown, with no GPU: lua5.4 spec/kernels/report.lua [development]
-- Give "development" while changing the model: it leaves the held-out kernels unseen.
local accuracy = require "spec.kernels.accuracy"
local format = require "gpuexec.format"

assert(arg[1] == nil or arg[1] == "development", 'the only argument is "development"')
local recorded = require("spec.kernels.recording").load()
local sets = { { title = "Development", held_out = false } }
if not arg[1] then
  table.insert(sets, 1, { title = "Held out", held_out = true })
end

local function line(cells)
  print("| " .. table.concat(cells, " | ") .. " |")
end

print(("%s, driver %s, %s, %s\n"):format(recorded.card, recorded.driver, recorded.compiler, recorded.date))
line { "set", "by", "rows", "mean", "median", "within 15%", "worst" }
line { "---", "---", "--:", "--:", "--:", "--:", "--:" }
for _, set in ipairs(sets) do
  set.rows = accuracy.rows(recorded, set.held_out)
  for _, method in ipairs { { "model", "error" }, { "roofline", "roofline_error" } } do
    local s = accuracy.summary(set.rows, method[2])
    line {
      set.title, method[1], #set.rows, format.percent(s.mean), format.percent(s.median), format.percent(s.within_15),
      format.percent(s.worst),
    }
  end
end

for _, set in ipairs(sets) do
  print("\n### " .. set.title .. "\n")
  line { "kernel", "shape", "measured, µs", "predicted, µs", "error", "roofline's" }
  line { "---", "---", "--:", "--:", "--:", "--:" }
  for _, row in ipairs(set.rows) do
    line {
      row.case.name, row.case.shape, ("%.1f"):format(row.measured * 1e6), ("%.1f"):format(row.predicted * 1e6),
      format.percent(row.error, true), format.percent(row.roofline_error, true),
    }
  end
end
