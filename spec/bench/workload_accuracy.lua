-- The model's error on recorded workloads that nothing was fitted on. Needs no card.
local format = require "gpuexec.format"
local random = require "spec.workloads.random"
local recording = require "spec.workloads.recording"

local rows, heading = recording.load(arg[1] or recording.fresh_path)
recording.score(rows)

local function line(family)
  local s = recording.summary(rows, family)
  return { family or "all", s.count, format.percent(s.mean), format.percent(s.median), format.percent(s.worst),
    s.within_tenth, format.percent(s.time_mean) }
end

local lines = {}
for index, family in ipairs(random.families) do
  lines[index] = line(family)
end
lines[#lines + 1] = line()
print(("Error in cycles against %s, driver %s, %s (targets: mean 2%%, worst 10%%)"):format(heading.card, heading.driver,
  heading.date))
local header = { "family", "workloads", "mean", "median", "worst", "within 10%", "mean in time" }
print(format.table(lines, { indent = "  ", header = header }))
for _, row in ipairs(rows) do
  if math.abs(row.error) > 0.1 then
    print(("  seed %d (%s): %s"):format(row.seed, row.family, format.percent(row.error, true)))
  end
end
