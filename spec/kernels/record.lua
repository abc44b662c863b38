-- Measures the suite on the live card: lua5.4 spec/kernels/record.lua [FILE]
local recording = require "spec.kernels.recording"

local cases = require("spec.kernels").cases()
local recorded = recording.make(cases)
recording.save(recorded, arg[1] or recording.path)
for _, case in ipairs(cases) do
  assert(recorded.rows[case.id], "the recording lacks " .. case.id)
end
