-- The doctor command: what this machine has, what each thing is for, and how to get what is missing.
local format = require "gpuexec.format"
local gnuplot = require "gpuexec.report.gnuplot"
local gx = require "gpuexec"
local system = require("gpuexec.core").system
local toolkit = require "gpuexec.kernel.toolkit"

local commands = {}

---@alias gpuexec.DoctorProbe fun(): string?, string? what was found, or nil and why not

---@type gpuexec.DoctorProbe
local function driver()
  local card, message = gx.gpu()
  local names = {}
  for index, other in ipairs(card and gx.gpus() or {}) do
    names[index] = other.name
  end
  return card and ("%s, with %s"):format(card.driver, table.concat(names, ", ")), message
end

---@type gpuexec.DoctorProbe
local function nvrtc()
  local kit, message = toolkit.find()
  if kit and #kit.include == 0 then
    return nil, ("NVRTC %s is here, but the toolkit's headers are not"):format(kit.version)
  end
  return kit and ("%s, for sm_%d to sm_%d"):format(kit.version, kit.targets[1], kit.targets[#kit.targets]), message
end

---@type gpuexec.DoctorProbe
local function nvdisasm()
  local path = require("gpuexec.sass.program").disassembler()
  local ran = path and system.run({ path, "--version" }, { timeout = 20 })
  if ran and ran.status == 0 then
    return ("%s, at %s"):format(ran.stdout:match "release ([%d.]+)" or "unknown version", path)
  end
  return nil, path and path .. " doesn't run" or os.getenv "GPUEXEC_NVDISASM" and "GPUEXEC_NVDISASM names no program"
    or "not in the toolkit or on PATH"
end

---Only reading them shows whether the system allows it.
---@type gpuexec.DoctorProbe
local function counters()
  if not gx.gpu() then
    return nil, "there is no card to read them from"
  end
  local run = gx.kernel { source = "__global__ void idle() {}" }:configure { grid = 1, block = 32 }
  run:measure { counters = "instructions", isolate = true, max_samples = 1 }
  return "readable through CUPTI"
end

---@type gpuexec.DoctorProbe
local function plotter()
  return gnuplot.version(), "not on PATH"
end

---@type any[][] the name, the probe, what it is for, and how to get it
local needs = {
  { "driver", driver, "measure, compare and calibrate",
    "Install NVIDIA's driver, so that nvidia-smi lists the card; a container also needs docker run --gpus all." },
  { "nvrtc", nvrtc, "compiling kernels, to predict or to run",
    "Install the CUDA toolkit (https://developer.nvidia.com/cuda-downloads), set CUDA_HOME, and rebuild gpuexec." },
  { "nvdisasm", nvdisasm, "predicting your own kernels",
    "Install cuda-nvdisasm, from NVIDIA or conda-forge, and put it on PATH or name it in GPUEXEC_NVDISASM." },
  { "counters", counters, "measure --counters",
    "They need a card, the toolkit's CUPTI, and root or the driver option NVreg_RestrictProfilingToAdminUsers=0." },
  { "gnuplot", plotter, "pictures in reports", "On Debian and Ubuntu: apt install gnuplot-nox" },
}

---Missing tools are findings, not failures: occupancy and the model of workloads need none of them.
---@return gpuexec.Answer
function commands.doctor()
  ---@type table<string, any>
  local findings = { version = gx.version }
  local lines = { ("gpuexec %s. Occupancy and the model of workloads need none of these."):format(gx.version) }
  for _, need in ipairs(needs) do
    local name, probe, purpose, advice = table.unpack(need)
    local ran, found, why = pcall(probe)
    if not ran then
      found, why = nil, tostring(found):gsub("^[^\n]-:%d+: ", "")
    end
    local detail = tostring(found or why)
    findings[name] = {
      found = found ~= nil, detail = detail, needed_for = purpose, advice = not found and advice or nil,
    }
    lines[#lines + 1] = ("%-9s %-8s %s"):format(name, found and "found" or "missing", format.printable(detail))
    if not found then
      lines[#lines + 1] = ("%19sNeeded for %s.\n%19s%s"):format("", purpose, "", advice)
    end
  end
  return { value = findings, text = table.concat(lines, "\n") }
end

return commands
