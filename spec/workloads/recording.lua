-- The committed measurements of workloads, and the model's errors on them.
local gx = require "gpuexec"
local json = require "gpuexec.json"

local recording = {}

local folder = debug.getinfo(1, "S").source:match "^@(.*)recording%.lua$"
-- The memory system's constants were fitted on the first, and nothing on the second.
recording.path, recording.fresh_path = folder .. "h200.jsonl", folder .. "h200-fresh.jsonl"

--- Returns the rows and the heading, which names the card, the driver and the date.
function recording.load(path)
  local rows = {}
  for line in io.lines(path or recording.path) do
    rows[#rows + 1] = json.decode(line)
  end
  local heading = table.remove(rows, 1)
  for _, row in ipairs(rows) do
    for _, role in ipairs(row.workload.roles) do
      for _, entry in ipairs(role.body) do
        entry[1], entry["1"] = entry[1] or entry["1"], nil -- JSON's keys are strings
      end
    end
  end
  return rows, heading
end

--- Adds each row's `error` in cycles and `time_error`, predicting for the catalog's H200.
function recording.score(rows)
  for _, row in ipairs(rows) do
    local predicted = gx.workload(row.workload):predict "H200"
    row.error, row.time_error = predicted.cycles / row.cycles - 1, predicted.seconds / row.seconds - 1
  end
  return rows
end

function recording.summary(rows, family)
  local errors, sum, time_sum, within = {}, 0, 0, 0
  for _, row in ipairs(rows) do
    if not family or row.family == family then
      local error = math.abs(row.error)
      errors[#errors + 1], sum, time_sum = error, sum + error, time_sum + math.abs(row.time_error)
      within = within + (error <= 0.1 and 1 or 0)
    end
  end
  table.sort(errors)
  local count = #errors
  return { count = count, mean = sum / count, median = errors[(count + 1) // 2], worst = errors[count],
    within_tenth = within, time_mean = time_sum / count }
end

return recording
