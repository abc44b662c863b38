-- A kernel's machine code, through nvdisasm.
local cache = require "gpuexec.cache"
local core = require "gpuexec.core"
local failure = require "gpuexec.failure"
local toolkit = require "gpuexec.kernel.toolkit"

local program = {}

local OPTIONS = { "--print-instruction-encoding", "--print-line-info-inline" }
local TIMEOUT_SECONDS = 600
local REMEMBERED = 16

---@return string? path
---@return string? message
function program.disassembler()
  local chosen = os.getenv "GPUEXEC_NVDISASM"
  if chosen and chosen ~= "" then
    local status = core.system.stat(chosen)
    if not (status and status.kind == "file" and status.executable) then
      return nil, ("GPUEXEC_NVDISASM is %q, which is not a program"):format(chosen)
    end
    return chosen
  end
  local path = toolkit.program "nvdisasm"
  return path, not path and "predicting a kernel needs nvdisasm, which is neither in the CUDA toolkit nor on PATH: "
    .. "install it (`make run` does; so does `pip install nvidia-cuda-nvdisasm`), and set GPUEXEC_NVDISASM to its path"
    or nil
end

---Every nvdisasm that can read a cubin gives the same instructions, so the cubin alone is the cache's key.
---@param cubin string
---@return string
function program.listing(cubin)
  return cache.fetch("sass", { table.concat(OPTIONS, " "), cubin }, function()
    local path, missing = program.disassembler()
    if not path then
      failure.raise("unsupported", missing --[[@as string]])
    end
    local argv = { path, table.unpack(OPTIONS) }
    argv[#argv + 1] = "/dev/stdin"
    local run, message = core.system.run(argv, { input = cubin, timeout = TIMEOUT_SECONDS })
    if not run or run.status ~= 0 or not run.stdout:find(".text.", 1, true) then
      message = run and (run.timed_out and "it timed out" or run.stderr:match "^%s*(.-)%s*$") or message
      failure.raise("unsupported", ("%s could not disassemble the kernel: %s"):format(path, message))
    end
    return run --[[@as gpuexec.ProgramResult]].stdout
  end)
end

---@type { cubin: string, entry: string, program: gpuexec.core.Program }[]
local recent = {}

---@param cubin string
---@param entry string
---@return gpuexec.core.Program
function program.load(cubin, entry)
  for _, known in ipairs(recent) do
    if known.entry == entry and known.cubin == cubin then
      return known.program
    end
  end
  local code, problem = core.sass.read(program.listing(cubin), entry)
  if not code then
    failure.raise("unsupported", problem --[[@as gpuexec.core.SassProblem]].message)
  end
  table.insert(recent, 1, { cubin = cubin, entry = entry, program = code })
  recent[REMEMBERED + 1] = nil
  return code --[[@as gpuexec.core.Program]]
end

return program
