-- gx.sweep: one experiment over a grid of parameters.
local Runner = require "gpuexec.sweep.runner"
local Sweep = require "gpuexec.sweep.rows"
local check = require "gpuexec.check"
local progress = require "gpuexec.sweep.progress"
local search = require "gpuexec.sweep.search"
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
---@field predictions? integer|"all" how many it predicts; of kernels, a fifth by default
---@field jobs? integer by default, the cores that the process may use
---@field gpus? integer[]|"all" cards of one kind to measure on at once
---@field journal? string
---@field retry? boolean does the journal's failed points again
---@field recorded? string a journal whose measurements stand where the card's would
---@field shard? integer[] { i, n }: every nth point, from the ith
---@field title? string
---@field progress? boolean by default, only on a terminal
---@field max_points? integer

local MOST_JOBS = 1024

local keys = {
  "params", "experiment", "where", "mode", "device", "derive", "predict", "measure", "budget", "journal", "retry",
  "recorded", "shard", "title", "progress", "max_points", "predictions", "jobs", "gpus",
}
local types = {
  experiment = "function", derive = "table", predict = "table", measure = "table", journal = "string",
  retry = "boolean", recorded = "string", title = "string", progress = "boolean",
}
local labels = {
  predict = "predicting", search = "predicting", measure = "measuring", compare = "comparing",
  occupancy = "calculating",
}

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
  if options.predictions ~= nil and options.predictions ~= "all" then
    check.integer(options.predictions, 'predictions, unless it is "all",', 1, 1 << 40)
  end
  if options.jobs ~= nil then
    check.integer(options.jobs, "jobs", 1, MOST_JOBS)
  end
  if mode == "search" and options.shard then
    check.fail 'a search chooses among all points, so it takes no shard; shard its predictions with mode = "predict"'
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

---@class gpuexec.SweepRun
---@field t gpuexec.Sweep
---@field options gpuexec.SweepOptions
---@field points gpuexec.Space
---@field pipeline gpuexec.Pipeline

---@param run gpuexec.SweepRun
---@param position integer
---@return gpuexec.SweepRow
local function row_at(run, position)
  if not run.t.rows[position] then
    local params, index = run.points.point(position)
    run.t.rows[position] = { params = params, index = index, status = "ok" }
  end
  return run.t.rows[position]
end

---@param run gpuexec.SweepRun
---@param bar gpuexec.Progress
local function finish_row(run, bar)
  local worked = run.pipeline:pop()
  run.t.reused = run.t.reused + (worked and 0 or 1)
  bar.step(not worked)
end

---@param run gpuexec.SweepRun
---@param verbs gpuexec.Verbs
local function visit_all(run, verbs)
  local pipeline, pushed = run.pipeline, run.pipeline:count()
  local bar <close> = progress.new(labels[run.t.mode], run.points.count, run.options.progress)
  for _ = 1, run.points.count do
    while pushed < run.points.count and pipeline:count() < pipeline.window do
      pushed = pushed + 1
      pipeline:push(row_at(run, pushed), pushed, verbs, run.t.mode ~= "search")
    end
    finish_row(run, bar)
  end
end

---@param run gpuexec.SweepRun
---@param budget integer of measurements
local function predict_for_search(run, budget)
  local total, pipeline, wanted = run.points.count, run.pipeline, run.options.predictions
  local count = math.tointeger(wanted) or total
  if wanted == nil and total > search.FEWEST_PREDICTIONS then
    pipeline:push(row_at(run, 1), 1, "predict", false)
    count = pipeline:starts_with_kernel() and math.max(search.FEWEST_PREDICTIONS, total // 5, 2 * budget) or total
  end
  if count >= total then
    return visit_all(run, "predict")
  end
  for position = 1, total do
    row_at(run, position)
  end
  local bar <close>, has_first = progress.new(labels.predict, count, run.options.progress), pipeline:count() > 0

  ---@param row gpuexec.SweepRow
  local function ask(row)
    if row.index > 1 or not has_first then
      pipeline:push(row, row.index, "predict", false)
    end
  end

  for _, row in ipairs(search.survey(run.t.rows, run.t.names, count, ask, function() finish_row(run, bar) end)) do
    row.status, row.reason = "skipped", "the search expected it to be slow"
  end
end

---@param run gpuexec.SweepRun
local function search_for_best(run)
  local budget, predicted = math.tointeger(run.options.budget) or math.max(run.points.count // 10, 1), {}
  predict_for_search(run, budget)
  for _, row in ipairs(run.t.rows) do
    predicted[#predicted + 1] = row.predicted and row or nil
  end
  budget = math.min(budget, #predicted)
  local bar <close> = progress.new(labels.measure, budget, run.options.progress)
  search.run(predicted, run.t.names, budget, function(row)
    run.pipeline:push(row, row.index, "refine", true)
    bar.step(not run.pipeline:pop())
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
  local runner <close> = Runner.new(options, mode, points)
  local jobs = math.tointeger(options.jobs) or require("gpuexec.parallel.crew").cores()
  local pipeline <close> = require("gpuexec.sweep.pipeline").new(runner, points, math.min(jobs, MOST_JOBS),
    function(row)
      derive_row(row, t, options)
    end)
  local run = { t = t, options = options, points = points, pipeline = pipeline }
  if mode == "search" then
    search_for_best(run)
  else
    visit_all(run, mode == "occupancy" and "predict" or mode --[[@as gpuexec.Verbs]])
  end
  if runner.store then
    runner.store.finish(points.is_elsewhere)
  end
  t.reused = options.journal and not options.recorded and t.reused or 0
  t.recorded, t.seconds, t.unprepared = options.recorded, now() - started, pipeline.unprepared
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
