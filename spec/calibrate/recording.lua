-- The times of calibration's probes on one card, with its name, figures and driver, to be fitted anywhere.
local gx = require "gpuexec"
local probes = require "gpuexec.calibrate.probes"
local profile = require "gpuexec.profile"
local recordings = require "spec.support.recordings"

local recording = { save = recordings.save }

local FORMAT = 1

function recording.new(card, times)
  return {
    format = FORMAT, card = card.name, driver = card.driver, date = os.date "!%Y-%m-%d",
    compiler = require("gpuexec.kernel.toolkit").find().identity, device = profile.figures(card), times = times,
  }
end

function recording.load(path)
  return recordings.load(path, FORMAT)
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
