-- Runs streams that are written out by hand, with the defaults that most specs want: the same block on every SM.
local core = require("gpuexec.core").model
local timing = require "gpuexec.timing"

local streams = {}

local is_global = { global_load = true, global_store = true, async_copy = true }

function streams.repeated(trips, ...)
  local stream = { { "loop_begin", trips = trips }, ... }
  stream[#stream + 1] = { "loop_end" }
  return stream
end

-- `blocks` counts those of one SM. Unless a global access says otherwise, all warps read one line through L1.
function streams.simulate(device, warps)
  local launch = { resident_blocks = 1, l1_bytes = 64 << 10 }
  for key, value in pairs(warps) do
    launch[key] = value
  end
  launch.blocks = (warps.blocks or 1) * device.sms
  for _, stream in ipairs(warps) do
    for _, instruction in ipairs(stream) do
      if is_global[instruction[1]] then
        instruction.slices, instruction.slice_rows = instruction.slices or 1, instruction.slice_rows or 1
        instruction.uses_l1 = instruction.uses_l1 ~= false
      end
    end
  end
  return core.streams(timing.machine(device), launch)
end

return streams
