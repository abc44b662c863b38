-- What the three verbs return: plain tables that print as readable text.
local result = {}

---@class gpuexec.Result
---@field kind "predicted"|"measured"
---@field device string
---@field seconds number the whole launch
---@field cycles? number from the first warp's start to the last warp's end on the busiest SM
---@field clock_mhz number
---@field [string] any

---@class gpuexec.Comparison
---@field predicted gpuexec.Result
---@field measured gpuexec.Result
---@field error number (predicted - measured) / measured, on seconds
---@field cycles_error? number

local printable = {
  __tostring = function(r)
    return ("%s on %s: %.4g s"):format(r.kind, r.device, r.seconds)
  end,
}

---@param fields table
---@return gpuexec.Result
function result.predicted(fields)
  fields.kind = "predicted"
  return setmetatable(fields, printable)
end

---@param fields table
---@return gpuexec.Result
function result.measured(fields)
  fields.kind = "measured"
  return setmetatable(fields, printable)
end

---@param predicted gpuexec.Result
---@param measured gpuexec.Result
---@return gpuexec.Comparison
function result.comparison(predicted, measured)
  local cycles = predicted.cycles and measured.cycles
  return {
    predicted = predicted,
    measured = measured,
    error = (predicted.seconds - measured.seconds) / measured.seconds,
    cycles_error = cycles and (predicted.cycles - cycles) / cycles,
  }
end

return result
