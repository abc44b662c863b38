-- Fills in one row: builds the point's experiment, then applies the verbs that the journal hasn't answered.
local buffer = require "gpuexec.buffer"
local card = require "gpuexec.sweep.card"
local check = require "gpuexec.check"
local experiments = require "gpuexec.experiment"
local failure = require "gpuexec.failure"
local fingerprint = require "gpuexec.sweep.fingerprint"
local json = require "gpuexec.json"
local result = require "gpuexec.result"
local space = require "gpuexec.sweep.space"
local store = require "gpuexec.sweep.store"

---@class gpuexec.SweepRunner
---@field options gpuexec.SweepOptions
---@field store? gpuexec.Store
---@field recording? gpuexec.Recording
---@field card? table
---@field target? gpuexec.Device what every point is predicted for, when that is the measured card
---@field measure_options table
---@field predict_options table
---@field model? string
---@field compiler? string|false
---@field worked boolean whether the last visit did anything that the journal couldn't answer
local Runner = {}
Runner.__index = Runner

---@param source? table
---@return table
local function copy(source)
  local fields = {}
  for key, value in pairs(source or {}) do
    fields[key] = value
  end
  return fields
end

---Records an experiment's own failure in its row. Any other error is the script's, and ends the sweep.
---@param row gpuexec.SweepRow
---@param err any
local function fail(row, err)
  local status, reason = failure.status(err)
  if type(err) == "string" and err:find "interrupted!$" then -- Ctrl-C, even if it was taken for a failure on the way
    error(err, 0)
  elseif status then
    row.status, row.reason = status, reason
  elseif type(err) == "string" and next(row.params) then
    error(("%s (at %s)"):format(err, space.describe(row.params)), 0)
  else
    error(err, 0)
  end
end

---What all the points of a run have in common, as far as that shows with no point in hand.
---@param mode gpuexec.SweepMode
---@return string
function Runner:origin(mode)
  local script = fingerprint.script(self.options.experiment, self.options.params)
  local conditions = self.card and { self.card, self:measure_conditions() } or { self.model, self.predict_options }
  return ("%s %s"):format(self.card and "measure" or mode, json.digest { script, conditions }:sub(1, 16))
end

---The options of a measurement as plain data.
---@param experiment? gpuexec.Experiment
---@return table
function Runner:measure_conditions(experiment)
  local options = copy(self.measure_options)
  local verify = experiment and (options.check or rawget(experiment, "check"))
  options.gpu, options.check = nil, type(verify) == "function" and fingerprint.check(verify) or nil
  return options
end

---@param options gpuexec.SweepOptions
---@param mode gpuexec.SweepMode
---@return gpuexec.SweepRunner runner to be closed
function Runner.new(options, mode)
  local self = setmetatable({
    options = options,
    measure_options = copy(options.measure),
    predict_options = copy(options.predict),
    worked = false, searched = {},
  }, Runner)
  local measure, predict = self.measure_options, self.predict_options
  measure.isolate = check.default(measure.isolate, true)
  local own_model = predict.device and require("gpuexec.device").resolve(predict.device)
  predict.device, self.target = nil, own_model
  if mode == "measure" or mode == "compare" or mode == "search" then
    if options.recorded then
      self.recording = store.recording(options.recorded, options.device, measure.cache)
      self.card = self.recording.card
    elseif options.journal then
      self.card = card.describe(measure.gpu)
    end
    if mode ~= "measure" then
      predict.cache = check.default(predict.cache, measure.cache)
      self.target = own_model or self.recording and card.recorded(self.card) or card.live(measure.gpu)
    end
  elseif options.device ~= nil and type(options.device) ~= "function" then
    self.target = own_model or require("gpuexec.device").resolve(options.device)
  end
  if options.journal then
    self.model = experiments.model_version()
    self.store = store.open(options.journal, self:origin(mode))
  end
  return self
end

function Runner:__close()
  local _ <close> = self.store
  self.store, self.recording = nil, nil -- the rows outlive the run, and needn't keep a second copy of the journal
end

---@param params table
---@return gpuexec.Device
function Runner:device(params)
  if self.target then
    return self.target
  end
  local chosen = self.options.device and self.options.device(copy(params)) or params.device
  if chosen == nil then
    check.fail('a sweep that predicts needs a device, as in device = "H100", or a parameter named device')
  end
  return require("gpuexec.device").resolve(chosen --[[@as any]])
end

---Takes one side of a row, or its failure, from a journal's record.
---@param row gpuexec.SweepRow
---@param side "predicted"|"measured"
---@param record gpuexec.JournalRecord
local function recall(row, side, record)
  if record.failed == side then
    row.status, row.reason = record.status, record.reason
  else
    row[side] = result[side](record[side])
  end
end

---@param row gpuexec.SweepRow
---@param entry? gpuexec.JournalRecord what the journal will be told
---@param side "predicted"|"measured"
---@param verb function
---@param ... any the verb's arguments
function Runner:apply(row, entry, side, verb, ...)
  local record = entry and self.store and self.store.find(entry.keys[side])
  -- "unsupported" may mean a missing tool or permission, which no key records.
  if record and not (record.failed == side and (self.options.retry or record.status == "unsupported")) then
    recall(row, side, record)
  else
    local ok, outcome = pcall(verb, ...)
    if not ok then
      fail(row, outcome)
    elseif type(outcome) ~= "table" or type(outcome.seconds) ~= "number" then
      check.fail("a %s result must have seconds (at %s)", side, space.describe(row.params))
    else
      row[side] = outcome
    end
    self.worked = true
  end
  if entry and row.status ~= "ok" then
    entry.failed = side
  end
end

---@param row gpuexec.SweepRow
---@param entry? gpuexec.JournalRecord
---@param experiment gpuexec.Experiment
---@param kind? string
function Runner:predict(row, entry, experiment, kind)
  local device, options = self:device(row.params), self.predict_options
  if row.measured then
    options = copy(options)
    options.clock_mhz, options.cache = row.measured.clock_mhz, row.measured.cache
  end
  if entry and self.store then
    -- A workload's prediction doesn't go through the compiler.
    if kind ~= "workload" and self.compiler == nil then
      self.compiler = store.compiler()
    end
    local compiler = kind ~= "workload" and self.compiler
    entry.keys.predicted = json.digest { entry.experiment, space.device_digest(device), self.model, compiler, options }
  end
  self:apply(row, entry, "predicted", experiment.predict, experiment, device, options)
end

---@param row gpuexec.SweepRow
---@param entry? gpuexec.JournalRecord
---@param experiment gpuexec.Experiment
function Runner:measure(row, entry, experiment)
  if entry then
    entry.device, entry.card = self.card.name, self.card
  end
  if entry and self.recording then
    local record = self.recording.find(entry.experiment)
    if record then
      recall(row, "measured", record)
      entry.card, entry.date, entry.keys.measured = record.card, record.date, record.keys.measured
      entry.failed = record.failed == "measured" and "measured" or nil
    else
      row.status, row.reason = "missing", "the recording has no measurement of this experiment"
    end
    return
  elseif entry then
    local conditions = self:measure_conditions(experiment)
    entry.keys.measured = json.digest { entry.experiment, self.card, require("gpuexec").version, conditions }
    local earlier = self.store.find(entry.keys.measured)
    entry.date = earlier and earlier.measured and earlier.date or os.date "!%Y-%m-%d" --[[@as string]]
  end
  self:apply(row, entry, "measured", experiment.measure, experiment, self.measure_options)
end

---The experiment or occupancy of a point, or nil if building it failed.
---@param row gpuexec.SweepRow
---@return table?
function Runner:build(row)
  local ok, built = pcall(self.options.experiment, copy(row.params))
  if not ok then
    self.worked = true
    return fail(row, built)
  elseif type(built) ~= "table" or not (built.predict or built.measure or built.limited_by) then
    check.fail(
      "experiment must return an experiment or the result of gx.occupancy, not %s (at %s)",
      check.show(built), space.describe(row.params)
    )
  end
  return built
end

---@param row gpuexec.SweepRow
---@param verbs "predict"|"measure"|"compare"|"refine" the last measures a row that has its prediction
---@param final? boolean false when the row may be visited again
function Runner:visit(row, verbs, final, variant)
  local _ <close> = buffer.seed_scope() -- a point's random data must not depend on which points came before
  self.worked = false
  local built, entry, kind = self:build(row), nil, nil
  if self.store or self.recording then
    entry = { index = row.index, params = space.plain_params(row.params), keys = { predicted = self.searched[row] }, status = "ok" }
    local device = not self.card and (self.target or not (built and built.limited_by)
      and select(2, pcall(self.device, self, row.params)))
    entry.device = self.card and self.card.name or type(device) == "table" and device.name or nil
    variant = variant .. space.what_if(device)
    entry.variant = variant ~= "" and json.digest(variant):sub(1, 16) or nil
  end
  if built and not built.predict and not built.measure then
    if verbs ~= "predict" then
      check.fail("occupancy is calculated, so a sweep can't %s it; leave mode out", verbs)
    end
    row.occupancy, self.worked = built, true
    if built.blocks == 0 then
      row.status, row.reason = "unfit", built.reason
    end
    if entry then
      entry.experiment = json.digest { entry.params, built }
    end
  elseif built then
    if entry then
      local description = copy(built:describe())
      if type(rawget(built, "check")) == "function" then
        description.check = nil -- it bears only on the measurement, whose key has a steadier fingerprint of it
      end
      entry.experiment, kind = json.digest { entry.params, description }, description.kind
      local input = kind == "kernel" and built.kernel.input
      entry.source = input and input.path:find "^/" and input.path:match "[^/]*$" .. " " .. description.kernel.digest:sub(1, 16) or nil
    end
    if verbs ~= "predict" then
      self:measure(row, entry, built)
    end
    if verbs ~= "measure" and verbs ~= "refine" and row.status == "ok" then
      self:predict(row, entry, built, kind)
    end
  end
  if entry and self.store and row.status ~= "missing" then
    entry.status, entry.reason, entry.occupancy = row.status, row.reason, row.occupancy
    self.searched[row] = final == false and entry.keys.predicted or nil
    entry.predicted, entry.measured = row.predicted, row.measured
    self.store.save(entry, final ~= false)
  end
end

---A row's prediction again, with more options: reports ask for the timeline this way.
---@param row gpuexec.SweepRow
---@param extra table
---@return gpuexec.Result
function Runner:explain(row, extra)
  local _ <close> = buffer.seed_scope()
  local options = copy(self.predict_options)
  if row.measured then
    options.clock_mhz, options.cache = row.measured.clock_mhz, row.measured.cache
  end
  for key, value in pairs(extra) do
    options[key] = value
  end
  return self.options.experiment(copy(row.params)):predict(self:device(row.params), options)
end

return Runner
