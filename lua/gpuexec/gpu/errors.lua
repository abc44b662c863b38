-- What CUDA's error codes mean for an experiment.
local check = require "gpuexec.check"
local failure = require "gpuexec.failure"

local errors = {}

errors.OUT_OF_MEMORY = 2

---@type table<integer, gpuexec.FailureStatus>
local statuses = {
  [errors.OUT_OF_MEMORY] = "unfit",
  [209] = "unsupported", -- no binary for this GPU
  [222] = "unsupported", -- PTX newer than the driver
  [701] = "unfit", -- too many resources for the launch
  [702] = "timeout", -- a display's watchdog ended the kernel
  [720] = "unfit", -- a cooperative grid that can't be resident all at once
  [800] = "unsupported", -- not permitted
  [801] = "unsupported",
}
-- Illegal address, assert, stack, instruction, alignment, address space, program counter, trap, tensor memory leak.
for _, code in ipairs { 700, 710, 714, 715, 716, 717, 718, 719, 721 } do
  statuses[code] = "fault"
end

---Whether the error ends CUDA for the process that got it.
---@param code integer?
---@return boolean
function errors.is_fatal(code)
  return statuses[code] == "fault" or statuses[code] == "timeout"
end

---@param code integer?
---@param message string
function errors.raise(code, message)
  if statuses[code] then
    failure.raise(statuses[code], message)
  end
  check.fail("%s", message)
end

return errors
