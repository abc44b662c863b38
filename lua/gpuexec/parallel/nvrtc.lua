-- NVRTC in a worker process. Within one process its front end serves one thread at a time, and can't be stopped.
local core = require "gpuexec.core"
local toolkit = require "gpuexec.kernel.toolkit"
local worker = require "gpuexec.measure.worker"

local WAIT_SLICE_SECONDS = 0.02

local start_worker = core.cuda.start_worker

---@type gpuexec.core.Worker?
local process

---@param list string[]
---@return string
local function pack_strings(list)
  return string.pack("i8", #list) .. table.concat(list, "\0") .. (list[1] and "\0" or "")
end

---Like core.compiler.compile, but raises what would have gone wrong only in the worker.
---@param request gpuexec.NvrtcRequest
---@return gpuexec.CompilerOutput
return function(request)
  local busy = process or assert(start_worker(worker.path(), "compile " .. toolkit.require().library))
  process = nil -- until it has answered
  local head = string.pack("i8zzz", request.ptx and 1 or 0, request.source, request.file_name, request.expression or "")
  local sent = busy:send(head .. pack_strings(request.options) .. pack_strings(request.header_names)
    .. pack_strings(request.header_texts))
  repeat until not sent or busy:is_ready(WAIT_SLICE_SECONDS)
  local reply = assert(busy:receive(), "the compiler's process ended")
  local outcome, log, lowered_name, code = string.unpack("i8zzs8", reply)
  process = busy
  assert(outcome > 0, log)
  return { code = outcome == 2 and code or nil, log = log, lowered_name = lowered_name ~= "" and lowered_name or nil }
end
