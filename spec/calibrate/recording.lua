-- The times of calibration's probes on one card, with its name, figures and driver, to be fitted anywhere.
local gx = require "gpuexec"
local json = require "gpuexec.json"
local probes = require "gpuexec.calibrate.probes"

local recording = {}

local FORMAT = 1

function recording.new(card, times)
  return {
    format = FORMAT, card = card.name, driver = card.driver, date = os.date "!%Y-%m-%d",
    compiler = require("gpuexec.kernel.toolkit").find().identity,
    device = {
      base = card.card or card.capability, sms = card.sms, clock_mhz = card.clock_mhz,
      memory_gb_per_s = card.memory_gb_per_s, l2_bytes = card.l2_bytes,
    },
    times = times,
  }
end

function recording.save(recorded, path)
  local file <close> = assert(io.open(path, "w"))
  assert(file:write(json.encode(recorded, { indent = true }), "\n"))
end

function recording.load(path)
  local file <close> = assert(io.open(path))
  local recorded = assert(json.decode(file:read "a"))
  assert(recorded.format == FORMAT, "unknown format of recording")
  return recorded
end

--- Fits today's model to the recorded times, for all probes or those that `choose` leaves. Returns as probes.fit does.
function recording.replay(recorded, choose)
  local card = gx.device(recorded.device)
  local list = probes.list(card)
  local times = setmetatable({}, {
    __index = function(_, id)
      return recorded.times[id] or error(("the recording of %s lacks %s: record it again"):format(recorded.card, id), 0)
    end,
  })
  return probes.fit(choose and choose(list) or list, times, card)
end

return recording
