-- Takes a sweep's rows in order and gives them back in order, with much of the work done beside the script:
--   ahead, threads call a copy of `experiment`, only to fill the cache with what it compiles;
--   at its turn, the script's own `experiment` builds the point, and its check runs;
--   behind, a thread predicts a copy of that experiment, and other cards take their samples.
-- So the script is called once for each point, in order, and no row depends on a rehearsal.
local Crew = require "gpuexec.parallel.crew"
local SharedState = require "gpuexec.sweep.shared_state"
local cache = require "gpuexec.cache"
local failure = require "gpuexec.failure"
local library = require "gpuexec.parallel.library"
local now = require("gpuexec.core").system.now
local portable = require "gpuexec.parallel.portable"
local turns = require "gpuexec.measure.turns"

local WAIT_SLICE_SECONDS, SHARED_WAIT_SECONDS = 0.05, 0.002
-- Threads help once predictions have taken this long each, beyond what starting them takes.
local WORTH_A_THREAD_SECONDS, STARTING_SECONDS = 0.002, 0.03
-- The threads give way to the script and the worker that measure, and leave them cores where there are enough.
local NICENESS_BESIDE_A_CARD, CORES_THAT_MEASURE = 5, 2

---@class gpuexec.PipelineItem
---@field row gpuexec.SweepRow
---@field position integer
---@field verbs gpuexec.Verbs
---@field final boolean
---@field rehearsal? gpuexec.Job
---@field visit? gpuexec.Visit
---@field image? gpuexec.StateImage as it was after its turn
---@field problem? { error: any } that ends the sweep once the rows before it are done

---@class gpuexec.Pipeline
---@field window integer how many rows it is worth pushing before the first is popped
---@field unprepared? string why a point could not be rehearsed
---@field package runner gpuexec.SweepRunner
---@field package points gpuexec.Space
---@field package jobs integer
---@field package derive fun(row: gpuexec.SweepRow)
---@field package items gpuexec.PipelineItem[]
---@field package first integer the oldest item
---@field package begun integer the last that has had its turn
---@field package last integer
---@field package crew? gpuexec.Crew|false false once it has failed to start
---@field package working? boolean the row whose turn it is has reached a verb
---@field package observing table
---@field package rehearses? boolean
---@field package shared? gpuexec.SharedState|false false where rows must finish at their own turn
---@field package cards table<integer, gpuexec.Turn> the last measurement on each
---@field package timed { count: integer, seconds: number } predictions made here
local Pipeline = {}
Pipeline.__index = Pipeline

function Pipeline:__close()
  local _ <close> = self.observing
  for _, turn in pairs(self.cards) do
    turns.cancel(turn)
  end
  if self.crew then
    self.crew:close()
  end
end

---@param self gpuexec.Pipeline
---@param item gpuexec.PipelineItem
local function rehearse(self, item)
  if self.crew and self.rehearses and item.verbs ~= "refine" then
    item.rehearsal = self.crew:rehearse(self.points.ordinal(item.position), item.verbs)
  end
end

---@param self gpuexec.Pipeline
---@param rehearses boolean whether the points compile
local function start_crew(self, rehearses)
  local verbs = self.items[self.begun].verbs
  local measures = verbs ~= "predict" and self.runner.gpus[1]
  local size = self.jobs - (measures and math.min(self.jobs // 4, CORES_THAT_MEASURE) or 0)
  -- With one job, a thread is only for gathering listings, while the script waits for it.
  local is_serial = self.jobs == 1 and (measures or not rehearses)
  if self.crew ~= nil or is_serial or self.begun >= self.points.count or verbs == "refine" then
    return
  end
  local ok, crew = pcall(Crew.new, {
    size = size, niceness = measures and NICENESS_BESIDE_A_CARD or 0, cards = self.runner:known_cards(),
    rehearse = rehearses and self.runner:rehearsal(self.points.at) or nil,
  })
  failure.pass_interrupt(crew)
  self.crew, self.rehearses, self.unprepared = ok and crew, rehearses, not ok and tostring(crew) or nil
  for index = self.begun + 1, self.last do
    rehearse(self, self.items[index])
  end
end

---@param runner gpuexec.SweepRunner
---@param points gpuexec.Space
---@param jobs integer
---@param derive fun(row: gpuexec.SweepRow) called for each row as it finishes
---@return gpuexec.Pipeline pipeline to be closed
function Pipeline.new(runner, points, jobs, derive)
  local self = setmetatable({
    runner = runner, points = points, jobs = jobs, derive = derive, window = 32 + 4 * jobs,
    items = {}, first = 1, begun = 0, last = 0, cards = {}, timed = { count = 0, seconds = 0 },
  }, Pipeline)
  -- Any kind of experiment shows here that it compiles.
  self.observing = cache.observe(function(missing)
    if (missing or self.working) and self.items[self.begun] then
      start_crew(self, true)
    end
  end)
  return self
end

---Called before a verb that the journal can't answer, to start the threads as soon as they would help.
---@param visit gpuexec.Visit
function Pipeline:expect_work(visit)
  local timed = self.timed
  self.working = true
  if visit.is_kernel then
    start_crew(self, true)
  elseif timed.seconds > WORTH_A_THREAD_SECONDS * timed.count + STARTING_SECONDS then
    start_crew(self, visit.verbs ~= "predict")
  end
end

---Makes a prediction here and now.
---@param experiment gpuexec.Experiment
---@param ... any the arguments of predict
---@return gpuexec.Outcome
function Pipeline:predict_now(experiment, ...)
  local started = now()
  local ok, value = pcall(experiment.predict, experiment, ...)
  if library.owns(experiment.predict) then
    self.timed.count, self.timed.seconds = self.timed.count + 1, self.timed.seconds + now() - started
  end
  return { done = true, ok = ok, value = value }
end

---The experiment as it is now, for a prediction that comes later; nil if it can't be copied or there is no call for it.
---@param experiment gpuexec.Experiment
---@return gpuexec.Portable?
function Pipeline:freeze(experiment)
  if (self.crew or self.runner.gpus[2]) and library.owns(experiment.predict) then
    local ok, frozen = pcall(portable.pack, experiment)
    failure.pass_interrupt(frozen)
    return ok and frozen or nil
  end
  return nil
end

---@param frozen gpuexec.Portable
---@param ... any
---@return gpuexec.Result
function Pipeline.predict_frozen(frozen, ...)
  return portable.unpack(frozen):predict(...)
end

---@param visit gpuexec.Visit with a frozen experiment
---@param ... any the arguments of predict
---@return gpuexec.Outcome
function Pipeline:predict_later(visit, ...)
  local call = table.pack(Pipeline.predict_frozen, visit.frozen, ...)
  local packable, packed = pcall(portable.pack, call)
  failure.pass_interrupt(packed)
  local outcome = self.crew and packable and self.crew:call(packed, visit.rehearsal) or { done = true } --[[@as table]]

  function outcome.again()
    self.unprepared = self.unprepared or outcome.value and tostring(outcome.value)
    return pcall(table.unpack(call, 1, call.n))
  end

  return outcome
end

---@param self gpuexec.Pipeline
---@return integer? gpu
local function free_card(self)
  for _, gpu in ipairs(self.runner.gpus) do
    if not self.cards[gpu] or self.cards[gpu].done then
      return gpu
    end
  end
  return nil
end

---Measures on a card that is free. Unless the caller `waits`, the samples are taken beside the next points.
---@param experiment gpuexec.Experiment
---@param options table
---@param waits boolean
---@return gpuexec.Outcome
function Pipeline:measure(experiment, options, waits)
  local gpu = self.runner.gpus[2] and free_card(self)

  ---@return gpuexec.Result
  local function measure()
    options.gpu = gpu or options.gpu
    local measured = experiment:measure(options)
    if gpu and type(measured) == "table" then
      measured.gpu = gpu
    end
    return measured
  end

  if gpu and not waits and library.owns(experiment.measure) then
    self.cards[gpu] = turns.start(measure)
    return self.cards[gpu] --[[@as gpuexec.Outcome]]
  end
  local ok, value = pcall(measure)
  return { done = true, ok = ok, value = value }
end

---@param row gpuexec.SweepRow
---@param position integer in the space
---@param verbs gpuexec.Verbs
---@param final boolean false if the row may be visited again
function Pipeline:push(row, position, verbs, final)
  self.last = self.last + 1
  self.items[self.last] = { row = row, position = position, verbs = verbs, final = final }
  rehearse(self, self.items[self.last])
end

---@param self gpuexec.Pipeline
---@return gpuexec.SharedState|false
local function shared_state(self)
  if self.shared == nil then
    local options, late = self.runner.options, {}
    for _, derive in pairs(options.derive or {}) do
      late[#late + 1] = derive
    end
    local shared = SharedState.new(late, { options.experiment, options.measure or {}, options.device })
    self.shared = shared:is_small() and shared
  end
  return self.shared
end

---The first row finishes alone if deriving it may change the script's state, so that no turn need be taken back.
---@param self gpuexec.Pipeline
---@return boolean
local function may_begin_next(self)
  local item, previous = self.items[self.begun + 1], self.items[self.begun]
  local overlaps = not previous or previous.image and not previous.problem
    and (self.first > 1 or not self.shared.may_be_written)
  return item and overlaps and (not item.rehearsal or item.rehearsal.done)
    and (item.verbs == "predict" or not self.runner.gpus[2] or free_card(self)) and true or false
end

---@param self gpuexec.Pipeline
local function begin_next(self)
  self.begun = self.begun + 1
  self.working = false
  local item = self.items[self.begun]
  local rehearsal = item.rehearsal
  if rehearsal and not rehearsal.ok and not failure.status(rehearsal.value) then
    self.unprepared = self.unprepared or tostring(rehearsal.value)
  end
  local _ <close> = rehearsal and cache.use_ledger(rehearsal.ledger)
  local ok, visit = pcall(self.runner.begin, self.runner, item, self)
  failure.pass_interrupt(visit)
  item.visit, item.problem = ok and visit or nil, not ok and { error = visit } or nil
  if ok and (visit.outcome or self.begun > self.first) then
    item.image = shared_state(self) and self.shared:image() or nil
  end
end

---@param self gpuexec.Pipeline
---@param seconds number
local function wait(self, seconds)
  local measuring = false
  for _, turn in pairs(self.cards) do
    measuring = measuring or not turn.done
  end
  if measuring then
    turns.wait(self.crew and math.min(seconds, SHARED_WAIT_SECONDS) or seconds)
  end
  if self.crew then
    self.crew:poll(measuring and 0 or seconds)
  end
  for index = self.first, self.begun do
    local visit = self.items[index].visit
    if visit and visit.outcome then
      self.runner:advance(visit, self)
    end
  end
end

---Gives the later rows their turns again, since they were built before the script's state had changed.
---@param self gpuexec.Pipeline
local function take_back_turns(self)
  for index = self.first, self.begun do
    local item = self.items[index]
    while item.visit and item.visit.outcome do
      wait(self, WAIT_SLICE_SECONDS)
    end
    local row = item.row
    row.status, row.reason, row.predicted, row.measured, row.occupancy = "ok", nil, nil, nil, nil
    item.visit, item.image, item.problem = nil, nil, nil
  end
  self.begun = self.first - 1
end

---@param self gpuexec.Pipeline
---@param item gpuexec.PipelineItem
local function derive_as_at_its_turn(self, item)
  local shared = item.image and self.shared
  if not shared then
    return self.derive(item.row)
  end
  local latest = shared:image()
  shared:restore(item.image)
  self.derive(item.row)
  local derived = shared:image()
  local changed = shared:restore(item.image)
  shared:restore(changed and derived or latest)
  if changed then
    self.shared = false
    take_back_turns(self)
  end
end

---@return integer rows pushed and not yet popped
function Pipeline:count()
  return self.last - self.first + 1
end

---Gives the first row its turn, and says whether it is, or failed to become, a kernel's launch.
---@return boolean
function Pipeline:starts_with_kernel()
  begin_next(self)
  local visit = self.items[self.first].visit
  return visit ~= nil and (visit.is_kernel or visit.row.status == "compile")
end

---Finishes the oldest row.
---@return boolean worked whether anything was done that the journal couldn't answer
function Pipeline:pop()
  local item = self.items[self.first]
  while not item.problem and (not item.visit or item.visit.outcome) do
    local begins = may_begin_next(self)
    if begins then
      begin_next(self)
    end
    if self.crew or self.runner.gpus[2] then
      wait(self, begins and 0 or WAIT_SLICE_SECONDS)
    end
  end
  if item.problem then
    error(item.problem.error, 0)
  end
  self.items[self.first], self.first = nil, self.first + 1
  self.runner:record(item.visit, item.final)
  derive_as_at_its_turn(self, item)
  return item.visit.worked
end

return Pipeline
