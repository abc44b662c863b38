-- How a workload launches on a device. Every verb asks here, so all of them refuse the same things.
local check = require "gpuexec.check"
local failure = require "gpuexec.failure"
local layout = require "gpuexec.workload.layout"
local occupancy = require "gpuexec.occupancy"

---@class gpuexec.WorkloadShape
---@field blocks integer
---@field threads integer
---@field registers integer that the kernel may use
---@field occupancy gpuexec.Occupancy

---@param entry gpuexec.Entry
---@param device gpuexec.Device
---@return string? missing
local function missing_feature(entry, device)
  local operation = entry.operation
  if operation == "wgmma" and device.capability ~= "9.0" then
    return "wgmma, which only compute capability 9.0 has"
  elseif operation == "mma" and device.major < 8 then
    return ("mma on %s, whose shape needs the tensor cores of compute capability 8.0 or later"):format(entry.type)
  elseif entry.type and device.tensor[entry.type] == 0 then
    return ("%s on %s, for which it has no unit"):format(operation, entry.type)
  elseif operation == "barrier" and device.major < 2 and (entry.arrive or entry.id ~= 0) then
    return "a named or one-way barrier, which needs compute capability 2.0 or later"
  end
  return device.lanes[operation] == 0 and operation .. ", for which it has no unit" or nil
end

---@param program gpuexec.Program
---@param device gpuexec.Device
---@return gpuexec.WorkloadShape
return function(program, device)
  for _, role in ipairs(program.roles) do
    for _, entry in ipairs(role.body) do
      local missing = missing_feature(entry, device)
      if missing then
        local message = "%s (compute capability %s) can't run role %s: it uses %s"
        failure.raise("unsupported", message:format(device.name, device.capability, check.show(role.name), missing))
      end
    end
  end
  local needed, hungriest = layout.registers(program, device)
  local most = program.registers or device.max_registers_per_thread
  if most > device.max_registers_per_thread then
    local message = "`registers` is %d, but a thread on %s can have at most %d"
    failure.raise("unfit", message:format(most, device.name, device.max_registers_per_thread))
  elseif needed > most then
    local limit = program.registers and "the workload's `registers` allows" or device.name .. " allows"
    local message = "role %s needs %d registers for each thread, but %s %d; use fewer chains or a smaller n"
    failure.raise("unfit", message:format(check.show(hungriest.name), needed, limit, most))
  end
  local shape = {
    blocks = program.blocks or device.sms,
    threads = 32 * program.warps,
    registers = program.registers or math.min(most, (needed + 7) // 8 * 8),
  }
  shape.occupancy = occupancy.calculate {
    device = device,
    threads = shape.threads,
    registers = shape.registers,
    shared = math.max(program.shared, (layout.shared(program))),
    barriers = program.barriers,
  }
  if shape.occupancy.blocks == 0 then
    local message = "a block of %d warps with %d registers for each thread can't launch on %s: %s"
    failure.raise("unfit", message:format(program.warps, shape.registers, device.name, shape.occupancy.reason))
  end
  return shape
end
