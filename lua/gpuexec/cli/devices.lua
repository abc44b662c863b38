-- The commands about cards: devices and calibrate.
local check = require "gpuexec.check"
local format = require "gpuexec.format"
local gx = require "gpuexec"
local inputs = require "gpuexec.cli.inputs"

local commands = {}

---@param args table
---@return gpuexec.Answer
function commands.devices(args)
  if #args.name > 0 then
    if args.live then
      check.fail "give either a name or --live, not both"
    end
    local device = inputs.device(table.concat(args.name, " "))
    return { value = device:describe(), text = tostring(device) }
  end
  local devices, described, rows = args.live and gx.gpus() or gx.devices(), {}, {}
  if #devices == 0 then
    check.fail("%s", select(2, gx.gpu()))
  end
  for index, device in ipairs(devices) do
    described[index] = device:describe()
    rows[index] = {
      device.name, device.capability, device.architecture, device.sms, format.count(device:concurrency().cuda_cores),
      format.count(device.clock_mhz), format.number(device.memory_gb_per_s),
    }
  end
  local header = { "name", "capability", "architecture", "SMs", "cores", "clock (MHz)", "memory (GB/s)" }
  return { value = described, text = format.table(rows, { header = header, align = "lrlrrrr" }) }
end

---@param args table
---@return gpuexec.Answer
function commands.calibrate(args)
  return { value = gx.calibrate { path = args.path, gpu = args.gpu } }
end

return commands
