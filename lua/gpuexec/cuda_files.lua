-- Reads the CUDA files that are installed among this package's modules.
local check = require "gpuexec.check"
local system = require("gpuexec.core").system

local cuda_files = {}

---A file's folder, made absolute since the host may change its working folder later.
---@param file any
---@return string?
local function folder_of(file)
  local path = type(file) == "string" and file:match "^(.*/)[^/]*$"
  return path and (system.realpath(path)) or nil
end

-- require passes a module its file's path. A host with a loader of its own may only name the chunk, or do neither.
local folder = folder_of((select(2, ...)))
  or folder_of(debug.getinfo(1, "S").source:match "^@(.*)")
  or folder_of((package.searchpath("gpuexec.cuda_files", package.path)))

---@param relative_name string a path under the package's folder, such as "gemm/tiles.cu"
---@return string
function cuda_files.read(relative_name)
  if not folder then
    check.fail("can't find gpuexec's %s: add the folder that holds gpuexec/ to package.path", relative_name)
  end
  local text, message = system.read_file(folder .. "/" .. relative_name)
  if not text then
    check.fail("gpuexec's installation is incomplete: %s", message)
  end
  return text --[[@as string]]
end

return cuda_files
