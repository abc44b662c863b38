-- gx.sweep: one experiment over a grid of parameters.
local Runner = require "gpuexec.sweep.runner"
local Sweep = require "gpuexec.sweep.rows"
local check = require "gpuexec.check"
local progress = require "gpuexec.sweep.progress"
local space = require "gpuexec.sweep.space"

local sweep = { range = space.range, powers = space.powers }

---@alias gpuexec.SweepMode "predict"|"measure"|"compare"|"search"|"occupancy"

---@class gpuexec.SweepOptions
---@field params table<string, any[]> a list of values for each name
---@field experiment? fun(p: table): table returns an experiment, or the result of gx.occupancy
---@field where? fun(p: table): any keeps the points for which it is true
---@field mode? gpuexec.SweepMode "predict" by default
---@field device? any what to predict for, or a function of the point that says
---@field derive? table<string, fun(row: gpuexec.SweepRow): number|string|boolean?> more columns
---@field predict? table options for each prediction
---@field measure? table options for each measurement
---@field budget? integer how many points a search measures; a tenth by default
---@field journal? string
---@field retry? boolean does the journal's failed points again
---@field recorded? string a journal whose measurements stand where the card's would
---@field shard? integer[] { i, n }: every nth point, from the ith
---@field title? string
---@field progress? boolean by default, only on a terminal
---@field max_points? integer

local keys = {
  "params", "experiment", "where", "mode", "device", "derive", "predict", "measure", "budget", "journal", "retry",
  "recorded", "shard", "title", "progress", "max_points",
}
local types = {
  experiment = "function", derive = "table", predict = "table", measure = "table", journal = "string",
  retry = "boolean", recorded = "string", title = "string", progress = "boolean",
}
local labels = { predict = "predicting", measure = "measuring", compare = "comparing", occupancy = "calculating" }

---@param options gpuexec.SweepOptions
---@return gpuexec.SweepMode
local function check_options(options)
  check.keys(options, "sweep", keys)
  for key, expected in pairs(types) do
    if options[key] ~= nil then
      check.type(options[key], key, expected)
    end
  end
  local modes = { "predict", "measure", "compare", "search", "occupancy" }
  local mode = check.choice(check.default(options.mode, "predict"), "mode", modes)
  if mode ~= "occupancy" then
    check.type(options.experiment, "experiment", "function")
  end
  if options.budget ~= nil then
    check.integer(options.budget, "budget", 1, 1 << 40)
  end
  if mode == "search" and options.shard then
    check.fail 'a search needs every point, so it takes no shard; shard its predictions with mode = "predict"'
  elseif options.recorded and (mode == "predict" or mode == "occupancy") then
    check.fail('recorded needs mode = "measure", "compare" or "search", not %s', check.show(mode))
  end
  if type(options.params) == "table" and options.params.device then
    if mode ~= "predict" and mode ~= "occupancy" then
      check.fail("mode = %s uses one card, so it can't vary the parameter device", check.show(mode))
    elseif options.device ~= nil and type(options.device) ~= "function" or (options.predict or {}).device then
      check.fail "the sweep has both a device and a parameter named device; keep one of them"
    end
  end
  return mode
end

---Derives as each row finishes, so that a mistake shows at the first point and not after hours of measuring.
---@param row gpuexec.SweepRow
---@param t gpuexec.Sweep
---@param options gpuexec.SweepOptions
local function derive_row(row, t, options)
  row.derived = nil
  for _, name in ipairs(t.derived) do
    Sweep.derive_row(row, name, options.derive[name])
  end
end

---Options whose experiment hands the point itself to gx.occupancy.
---@param options gpuexec.SweepOptions
---@return gpuexec.SweepOptions
local function over_occupancy(options)
  local calculate, device = require("gpuexec.occupancy").calculate, options.device
  if device ~= nil and type(device) ~= "function" then
    device = require("gpuexec.device").resolve(device)
  end
  return setmetatable({
    experiment = function(point)
      point.device = type(device) == "function" and device(point) or device or point.device
      return calculate(point)
    end,
  }, { __index = options })
end

---@param t gpuexec.Sweep
---@param runner gpuexec.SweepRunner
---@param options gpuexec.SweepOptions
local function measure_most_promising(t, runner, options, points)
  local predicted = {}
  for _, row in ipairs(t.rows) do
    predicted[#predicted + 1] = row.predicted and row or nil
  end
  local budget = math.min(math.tointeger(options.budget) or math.max(#t.rows // 10, 1), #predicted)
  local bar <close> = progress.new(labels.measure, budget, options.progress)
  require("gpuexec.sweep.search").run(predicted, t.names, budget, function(row)
    runner:visit(row, "refine", true, points.variant(row.index))
    derive_row(row, t, options)
    bar.step(not runner.worked)
  end)
end

---Runs an experiment at every point of a grid.
---@param options gpuexec.SweepOptions
---@return gpuexec.Sweep
function sweep.run(options)
  local mode, now = check_options(options), require("gpuexec.core").system.now
  local started, points = now(), space.new(options)
  local t = Sweep.new({}, points.names, mode, options.title)
  for name, derive in pairs(options.derive or {}) do
    t:derive(name, derive)
  end
  if mode == "occupancy" and not options.experiment then
    options = over_occupancy(options)
  end
  local runner <close> = Runner.new(options, mode)
  local verbs = (mode == "search" or mode == "occupancy") and "predict" or mode --[[@as "measure"|"compare"]]
  do
    local bar <close> = progress.new(labels[mode] or labels.predict, points.count, options.progress)
    for position = 1, points.count do
      local params, index = points.point(position)
      t.rows[position] = { params = params, index = index, status = "ok" }
      runner:visit(t.rows[position], verbs, mode ~= "search", (options.journal or options.recorded) and points.variant(position))
      derive_row(t.rows[position], t, options)
      t.reused = t.reused + (runner.worked and 0 or 1)
      bar.step(not runner.worked)
    end
  end
  if mode == "search" then
    measure_most_promising(t, runner, options, points)
  end
  if runner.store then
    runner.store.finish(points.is_elsewhere)
  end
  t.reused = options.journal and not options.recorded and t.reused or 0
  t.recorded, t.seconds = options.recorded, now() - started
  t.runner = runner
  return t
end

---The rows of one or more journals, with no GPU and no script.
---@param paths string|string[]
---@param options? { stale: boolean? } `stale` keeps the rows that a later run has outdated
---@return gpuexec.Sweep
function sweep.load_journal(paths, options)
  return require("gpuexec.sweep.load").journals(paths, options)
end

---Adds to the journal `into` what the others hold and it lacks.
---@param paths string[]
---@param into string
---@return gpuexec.Sweep rows all that `into` then holds
function sweep.merge_journals(paths, into)
  return require("gpuexec.sweep.load").merge(paths, into)
end

return sweep
