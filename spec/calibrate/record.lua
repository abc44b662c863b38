-- Times calibration's probes on the live card: lua5.4 spec/calibrate/record.lua spec/calibrate/CARD.json
local probes = require "gpuexec.calibrate.probes"
local recording = require "spec.calibrate.recording"

local path, card = assert(arg[1], "name the file to write"), require("gpuexec.experiment").live_card()
recording.save(recording.new(card, probes.measure(probes.list(card), card)), path)
