-- The timing constants of each architecture. Hopper's file explains them all, and the others change some.
local hopper = require "gpuexec.architectures.hopper"

local architectures = {}

---@class gpuexec.Architecture
---@field base string
---@field constants table<string, number>

local by_major = {
  "tesla", "fermi", "kepler", [5] = "maxwell", [6] = "pascal", [7] = "volta", [8] = "ampere", [9] = "hopper",
  [10] = "blackwell", [11] = "blackwell", [12] = "blackwell_rtx",
}

-- The chips whose L2 is in two halves.
local partitioned = { ["8.0"] = true, ["9.0"] = true, ["10.0"] = true, ["10.3"] = true }

---@param name string
---@param device gpuexec.Device
---@return table<string, number>
local function constants_of(name, device)
  if name == "hopper" then
    return hopper(device)
  end
  local architecture = require("gpuexec.architectures." .. name)
  local constants = constants_of(architecture.base, device)
  for key, value in pairs(architecture.constants) do
    constants[key] = value
  end
  return constants
end

---@param device gpuexec.Device
---@return table<string, number>
function architectures.constants(device)
  local constants = constants_of(by_major[device.major] or "hopper", device)
  if device.major == 9 then
    -- A what-if with faster DRAM gets a fabric that can carry the half which crosses it.
    constants.l2_fabric_gb_per_s = math.max(constants.l2_fabric_gb_per_s, 0.49 * device.memory_gb_per_s)
  else
    -- Until they are probed, the slices keep up with the SMs, and the fabric with DRAM, as on an H200.
    constants.l2_slices = math.max(2, device.sms * 96 // 132)
    constants.l2_partitions = partitioned[device.capability] and 2 or 1
    constants.l2_fabric_gb_per_s = 0.6 * device.memory_gb_per_s
    constants.leading_sms = 0
  end
  return constants
end

return architectures
