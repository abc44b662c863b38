-- The CUDA toolkit on this machine: its compilers, headers and targets.
local check = require "gpuexec.check"
local core = require "gpuexec.core"
local failure = require "gpuexec.failure"

local system = core.system
local toolkit = {}

---@class gpuexec.Toolkit
---@field version string such as "13.0"
---@field has_own_cache boolean NVRTC does from 12.9 on, and starts the driver to reach it
---@field library string the path of NVRTC
---@field identity string changes with any release, patches too
---@field targets integer[] 75 for sm_75, ascending
---@field include string[]
---@field folders string[] best first

---@type gpuexec.Toolkit?
local found

---@param folders string[]
---@return string[]
local function include_folders(folders)
  for _, folder in ipairs(folders) do
    if system.stat(folder .. "/include/cuda_fp16.h") then
      local include = system.realpath(folder .. "/include") --[[@as string]]
      return { include, system.realpath(include .. "/cccl") }
    end
  end
  return {}
end

---@return gpuexec.Toolkit? toolkit
---@return string? message
function toolkit.find()
  if not found then
    local nvrtc, message = core.compiler.nvrtc()
    if not nvrtc then
      return nil, message
    end
    -- The headers that go with the loaded compiler are the ones beside it.
    local folders = core.compiler.toolkit_folders()
    table.insert(folders, 1, (nvrtc.path:match "^(.*)/[^/]*/[^/]*$" or folders[1]))
    local version, library = ("%d.%d"):format(nvrtc.major, nvrtc.minor), system.stat(nvrtc.path)
    found = {
      version = version,
      library = nvrtc.path,
      has_own_cache = 100 * nvrtc.major + nvrtc.minor >= 1209,
      identity = ("NVRTC %s (%d bytes)"):format(version, library and library.size or 0),
      targets = nvrtc.targets,
      include = include_folders(folders),
      folders = folders,
    }
  end
  return found
end

---@return gpuexec.Toolkit
function toolkit.require()
  local kit, message = toolkit.find()
  if not kit then
    check.fail("%s", message)
  end
  return kit --[[@as gpuexec.Toolkit]]
end

---The path of one of the toolkit's programs, looked for in its folders and then on PATH.
---@param name string such as "ptxas"
---@return string?
function toolkit.program(name)
  local kit, folders = toolkit.find(), {}
  for i, folder in ipairs(kit and kit.folders or core.compiler.toolkit_folders()) do
    folders[i] = folder .. "/bin"
  end
  for folder in (os.getenv "PATH" or ""):gmatch "[^:]+" do
    folders[#folders + 1] = folder
  end
  for _, folder in ipairs(folders) do
    local status = system.stat(folder .. "/" .. name)
    if status and status.executable then
      return folder .. "/" .. name
    end
  end
  return nil
end

-- What nvcc, ptxas and the preprocessor read from the environment.
local STEERING_VARIABLES = {
  "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN", "PTXAS_FLAGS", "CPATH", "CPLUS_INCLUDE_PATH",
}

---Whether the environment gives nvcc options of its own.
---@return boolean
function toolkit.is_steered()
  return (os.getenv "NVCC_PREPEND_FLAGS" or "") .. (os.getenv "NVCC_APPEND_FLAGS" or "") ~= ""
end

---Changes with nvcc and ptxas, which need not be of NVRTC's release, and with the variables that steer them.
---@return string
function toolkit.programs_identity()
  local parts = {}
  for _, name in ipairs { "nvcc", "ptxas" } do
    local path = toolkit.program(name)
    local status = path and system.stat(path)
    parts[#parts + 1] = status and status.size .. " " .. path or ""
  end
  for _, name in ipairs(STEERING_VARIABLES) do
    parts[#parts + 1] = os.getenv(name) or ""
  end
  return table.concat(parts, "\0")
end

---Cards from 9.0 on get the "a" target, which has the instructions that only their own architecture runs.
---@param sm integer
---@return string
function toolkit.target_name(sm)
  return ("sm_%d%s"):format(sm, sm >= 90 and "a" or "")
end

---@param device gpuexec.Device
---@return string target
function toolkit.target(device)
  local kit, sm, known = toolkit.require(), 10 * device.major + device.minor, {}
  for i, target in ipairs(kit.targets) do
    if target == sm then
      return toolkit.target_name(sm)
    end
    known[i] = ("%d.%d"):format(target // 10, target % 10)
  end
  return failure.raise("unsupported", ("%s has compute capability %d.%d, and CUDA %s compiles only for %s"):format(
    device.name, device.major, device.minor, kit.version, table.concat(known, ", "))) --[[@as string]]
end

return toolkit
