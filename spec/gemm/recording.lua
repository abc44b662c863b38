-- Measurements of products with the copy rate of the same run, and how they compare with the floor and the model.
local cases = require "spec.gemm.cases"
local format = require "gpuexec.format"
local gx = require "gpuexec"
local recordings = require "spec.support.recordings"

local recording = { path = "spec/gemm/h200.json" }

local FORMAT = 1
local COPY_BYTES = 1 << 29
local SAMPLING = { min_samples = 9, max_seconds = 0.03 }

--- Bytes read plus bytes written, per second, by the driver's device-to-device copy.
local function copy_rate()
  local pointers = {}
  for i = 1, 2 do
    local buffer = gx.buffer("f32", COPY_BYTES // 4, { fill = "random", seed = i })
    pointers[i] = { offset = 8 * (i - 1), buffer = buffer, byte_offset = 0 }
  end
  local plan = { library = "copy", params = string.pack("I8I8I8", 0, 0, COPY_BYTES), pointers = pointers }
  return 2 * COPY_BYTES / require("gpuexec.measure").run(plan, { min_samples = 25 }).seconds
end

function recording.make(list)
  local card = assert(gx.gpu())
  local recorded = {
    format = FORMAT, card = card.name, driver = card.driver, date = os.date "!%Y-%m-%d", cache = "cold",
    compiler = require("gpuexec.kernel.toolkit").find().identity, copy_bytes_per_second = copy_rate(), rows = {},
  }
  for _, case in ipairs(list) do
    local ok, result = pcall(case.gemm.measure, case.gemm, SAMPLING)
    if ok then
      recorded.rows[case.id] = {
        seconds = result.seconds, overhead_seconds = result.overhead_seconds, digest = cases.digest(case, card),
      }
    else
      io.stderr:write(case.id, ": ", tostring(result), "\n")
    end
  end
  return recorded
end

function recording.load(path)
  return recordings.load(path or recording.path, FORMAT)
end

--- The best of our strategies on a shape from memory: its time over the floor, and cuBLAS's time over its own.
function recording.best(recorded, shape)
  local least = math.huge
  for _, strategy in ipairs(cases.strategies) do
    least = math.min(least, recorded.rows[cases.new(shape, "memory", strategy).id].seconds)
  end
  local cublas = cases.new(shape, "memory", "cublas")
  return least * recorded.copy_bytes_per_second / cublas.gemm:bytes(), recorded.rows[cublas.id].seconds / least
end

--- Each strategy's time as a multiple of the floor.
function recording.floor_table(recorded, shapes, variants)
  local rows, header = {}, nil
  for i, shape in ipairs(shapes) do
    local list = cases.from_memory({ shape }, variants)
    local floor = list[1].gemm:bytes() / recorded.copy_bytes_per_second
    rows[i] = { table.concat(shape, "x"), format.count(shape.batch), format.seconds(floor) }
    header = { "shape", "batch", "floor" }
    for _, case in ipairs(list) do
      table.insert(header, case.variant or case.strategy)
      table.insert(rows[i], ("%.2f"):format(recorded.rows[case.id].seconds / floor))
    end
    table.insert(header, "speed over cuBLAS")
    table.insert(rows[i], ("%.2f"):format(select(2, recording.best(recorded, shape))))
  end
  return format.table(rows, { header = header })
end

--- Predicts each modeled case as a user would, with no clock given, and adds `measured`, `predicted` and `error`.
function recording.score(recorded, list)
  local scored = {}
  for _, case in ipairs(list) do
    if case.modeled then
      case.measured = recorded.rows[case.id].seconds
      case.predicted = case.gemm:predict(recorded.card, { cache = recorded.cache }).seconds
      case.error, scored[#scored + 1] = case.predicted / case.measured - 1, case
    end
  end
  return scored
end

--- Of the pairs of strategies that the card sets more than 5% apart: how many, and those that the model gets wrong.
function recording.upsets(scored)
  local decided, wrong = 0, {}
  for _, winner in ipairs(scored) do
    for _, loser in ipairs(scored) do
      if winner.contest == loser.contest and loser.measured > 1.05 * winner.measured then
        decided = decided + 1
        wrong[#wrong + 1] = loser.predicted <= winner.predicted and winner.id .. " beats " .. loser.strategy or nil
      end
    end
  end
  return decided, wrong
end

return recording
