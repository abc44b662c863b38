-- What each thread of a workload's kernel must have computed.
local operations = require "gpuexec.workload.operations"

---@param role gpuexec.Role
---@return table<gpuexec.Entry, integer[]> steps that each chain of each entry takes in all
local function steps_of(role)
  local steps = {}
  for _, loop in ipairs(role.loops) do
    for _, entry in ipairs(loop.body) do
      local totals = steps[entry.original or entry] or {}
      for chain = 0, entry.chains - 1 do
        totals[chain + 1] = (totals[chain + 1] or 0) + loop.trips * ((entry.count - chain - 1) // entry.chains + 1)
      end
      steps[entry.original or entry] = totals
    end
  end
  return steps
end

---@param role gpuexec.Role
---@return string bytes the checksums of one warp's 32 lanes
return function(role)
  local steps, lanes = steps_of(role), {}
  for lane = 0, 31 do
    local sum = 0
    for _, entry in ipairs(role.body) do
      for chain, total in ipairs(steps[entry]) do
        sum = sum + operations[entry.operation].expected(entry, total, chain - 1, lane)
      end
    end
    lanes[lane + 1] = string.pack("<I4", sum & 0xffffffff)
  end
  return table.concat(lanes)
end
