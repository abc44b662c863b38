-- Measures every case on the card: lua5.4 spec/gemm/record.lua [file]
local recording = require "spec.gemm.recording"

require("spec.support.recordings").save(recording.make(require("spec.gemm.cases").all()), arg[1] or recording.path)
