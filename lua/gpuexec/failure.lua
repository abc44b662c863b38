-- Errors that say something about an experiment rather than about the script: a sweep records them and goes on.
-- They stay strings, so that they print and match like any other error.
local check = require "gpuexec.check"

local failure = {}

---@alias gpuexec.FailureStatus "compile"|"unfit"|"fault"|"timeout"|"check"|"unsupported"

local headings = {
  compile = "compilation failed",
  unfit = "does not fit",
  fault = "kernel fault",
  timeout = "timed out",
  check = "check failed",
  unsupported = "not supported",
}

---@param status gpuexec.FailureStatus
---@param message string
function failure.raise(status, message)
  check.fail("%s: %s", headings[status], message)
end

---@param err any what pcall returned
---@return gpuexec.FailureStatus? status nil for any other error
---@return string? message without the position and heading
function failure.status(err)
  if type(err) ~= "string" then
    return nil
  end
  local rest = err
  while rest do
    local heading, message = rest:match "^([%a ]+): (.*)$"
    for status, known in pairs(headings) do
      if heading == known then
        return status, message
      end
    end
    rest = rest:match "^[^\n]-:%d+: (.*)$"
  end
  return nil
end

---Raises Ctrl-C again, which no pcall may take for a failure of what it called.
---@param err any
function failure.pass_interrupt(err)
  if type(err) == "string" and err:find "interrupted!$" then
    error(err, 0)
  end
end

return failure
