-- Measurements on several cards at once. Each runs in a coroutine. Until its check has passed it uses the script's
-- buffers and functions, so it has the caller to itself; its samples are then taken whenever anything waits here.
local core = require "gpuexec.core"

local turns = {}

local now = core.system.now
-- A measurement must get to look at its timeout even if its worker says nothing.
local LONGEST_SLEEP_SECONDS = 0.1

---@class gpuexec.Turn
---@field done? boolean
---@field ok? boolean
---@field value? any or the error
---@field package thread thread
---@field package released? boolean
---@field package worker? gpuexec.core.Worker that it waits for
---@field package resumed number

---@type table<thread, gpuexec.Turn>
local active = {}
local away, left = 0, 0

---@param turn gpuexec.Turn
local function resume(turn)
  turn.worker, turn.resumed = nil, now()
  local ok, value = coroutine.resume(turn.thread)
  if coroutine.status(turn.thread) == "dead" then
    turns.cancel(turn)
    turn.done, turn.ok, turn.value = true, ok, value
  end
end

---@param turn gpuexec.Turn
function turns.cancel(turn)
  active[turn.thread] = nil
  coroutine.close(turn.thread)
end

---Runs a measurement until its check has passed, or it ends.
---@param measure fun(): gpuexec.Result
---@return gpuexec.Turn
function turns.start(measure)
  local turn = { thread = coroutine.create(measure), resumed = 0 }
  active[turn.thread] = turn
  resume(turn)
  return turn
end

---Says that the running measurement needs nothing more of the script.
function turns.release()
  local turn = active[coroutine.running()]
  if turn then
    turns.wait(0)
    turn.released = true
  end
end

---A clock that stands still while the script keeps measurements waiting, so that they get all their samples.
---@return number
function turns.now()
  return now() - away
end

---Lets measurements go on until one has moved, `own` has something to receive, or the time is up.
---@param seconds number
---@param own? gpuexec.core.Worker
---@return boolean is_ready whether `own` has
function turns.wait(seconds, own)
  local running = active[coroutine.running()]
  if own and not next(active) then
    return own:is_ready(seconds)
  elseif own and running and running.released then
    running.worker = own
    coroutine.yield()
    return own:is_ready(0)
  end
  local workers, waiting = { own }, {}
  for _, turn in pairs(active) do
    workers[#workers + 1], waiting[#waiting + 1] = turn.worker, turn.worker and turn or nil
  end
  away = away + (waiting[1] and now() - left or 0)
  core.cuda.await_workers(workers, math.min(seconds, LONGEST_SLEEP_SECONDS))
  for _, turn in ipairs(waiting) do
    if turn.worker:is_ready(0) or now() - turn.resumed >= LONGEST_SLEEP_SECONDS then
      resume(turn)
    end
  end
  left = now()
  return own ~= nil and own:is_ready(0)
end

return turns
