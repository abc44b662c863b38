-- From a kernel's input to a cubin and the entry in it, through the disk cache.
local backends = require "gpuexec.kernel.backends"
local cache = require "gpuexec.cache"
local core = require "gpuexec.core"
local failure = require "gpuexec.failure"
local names = require "gpuexec.kernel.names"
local toolkit = require "gpuexec.kernel.toolkit"

local compiler = {}

-- Raise it when the same input would be compiled or stored differently.
local CACHE_FORMAT = "3"
local MAX_LOG_LINES = 60

---@class gpuexec.KernelInput
---@field language "cuda"|"ptx"|"cubin"
---@field path string
---@field name? string
---@field code? string the PTX or cubin
---@field source? gpuexec.Source
---@field settings gpuexec.CompileOptions
---@field compiler? "nvrtc"|"nvcc"

---@class gpuexec.Build
---@field code string
---@field entry string
---@field log string
---@field compiler string

---@param code string a cubin or PTX
---@return string[]
local function entries_of(code)
  local entries, cubin = {}, core.compiler.read_cubin(code)
  for _, symbol in ipairs(cubin and cubin.symbols or {}) do
    entries[#entries + 1] = symbol.kind == "kernel" and symbol.name or nil
  end
  for name in (cubin and "" or code):gmatch "%.entry%s+([%w_$]+)%s*%b()%s*[^;%s]" do -- not forward declarations
    entries[#entries + 1] = name
  end
  return entries
end

---@param input gpuexec.KernelInput
---@param log string
local function raise(input, log)
  local lines = {}
  for line in log:gmatch "[^\n]+" do
    lines[#lines + 1] = line
  end
  if #lines > MAX_LOG_LINES then
    -- The first error must survive the cut, however many warnings come before it.
    local first = select(2, (log:match "^(.-)[^\n]*: [%a ]*error" or ""):gsub("[^\n]+", "")) + 1
    lines = table.move(lines, first, first + MAX_LOG_LINES - 1, 1, {})
    lines[#lines + 1] = "..."
  end
  for _, define in ipairs(input.settings.defines) do
    if define:find "^%S+ %d+%.0$" then
      lines[#lines + 1] = ("note: #define %s is floating-point; Lua's // and << give integers"):format(define)
    end
  end
  failure.raise("compile", table.concat(lines, "\n"))
end

---Compilers only warn, and go on with the source's value: a sweep over that define would time one kernel throughout.
---@param input gpuexec.KernelInput
---@param log string
local function refuse_overridden_defines(input, log)
  for _, define in ipairs(input.settings.defines) do
    local name = define:match "^[%w_]+"
    local line = log:match('[^\n]*redefinition of macro "' .. name .. '"')
      or log:match('[^\n]*"' .. name .. '" redefined')
    if line then
      raise(input, ("%s\nThat overrides defines.%s: put #ifndef %s around it"):format(line, name, name))
    end
  end
end

---@param input gpuexec.KernelInput
---@param output gpuexec.CompilerOutput
---@param made_by string
---@return gpuexec.Build
local function finish(input, output, made_by)
  if not output.code or output.code == "" then
    raise(input, output.log ~= "" and output.log or "the options leave no machine code")
  end
  refuse_overridden_defines(input, output.log)
  local entries = entries_of(output.code)
  local entry, message = names.choose_kernel(output.lowered_name or input.name, entries, input.path)
  if not entry then
    raise(input, message .. (output.log ~= "" and "\n" .. output.log or ""))
  end
  return { code = output.code, entry = entry, log = output.log, compiler = made_by }
end

---Where C++ doesn't know the name as it is written, it is matched with the kernels that the source turns out to have.
---@param backend fun(job: gpuexec.CompileJob): gpuexec.CompilerOutput
---@param job gpuexec.CompileJob
---@return gpuexec.CompilerOutput
local function compile_named(backend, job)
  local output = backend(job)
  local first_error = not output.code and output.log:match "[^\n]*%(%d+%): [%a ]*error[^\n]*"
  if not (first_error and first_error:find(backends.NAME_LOOKUP, 1, true)) then
    return output
  end
  local unnamed = backend { source = job.source, settings = job.settings, target = job.target, debug = job.debug }
  if unnamed.code and #names.matching(job.expression, entries_of(unnamed.code)) == 0 then
    unnamed.log = first_error:match "error.*"
  end
  return unnamed
end

---NVRTC is ten times as quick, but takes no host code, none of the host's headers and fewer options.
---@param input gpuexec.KernelInput
---@param job gpuexec.CompileJob
---@return gpuexec.Build
local function compile_source(input, job)
  local chosen = input.compiler or "nvrtc"
  local output = compile_named(backends[chosen], job)
  local log = output.log
  local lacks_host = log:find "not allowed in JIT mode" or log:find "cannot open source file"
    or log:find "unrecognized option"
  local may_lack_host = log:find "is undefined" or log:find "has no member" or log:find "must be a class or namespace"
  if not output.code and not input.compiler and (lacks_host or may_lack_host) and toolkit.program "nvcc" then
    local second = compile_named(backends.nvcc, job)
    if second.code then
      return finish(input, second, "nvcc")
    elseif lacks_host then
      output.log = second.log:find(input.path, 1, true) and second.log or log .. second.log
    end
  end
  return finish(input, output, chosen)
end

---@param input gpuexec.KernelInput
---@param target string
---@return gpuexec.Build
local function assemble(input, target)
  local output = backends.ptxas(input.code, target, input.settings.flags)
  output.log = output.log:gsub("ptxas /dev/stdin, line (%d+); ", input.path:gsub("%%", "%%%%") .. "(%1): ")
  return finish(input, output, "ptxas")
end

---Data that depends only on the input and `variant`, from the disk cache if it is there.
---@param input gpuexec.KernelInput
---@param variant string
---@param make fun(): string
---@return string
function compiler.cached(input, variant, make)
  local snapshot, settings = input.source, input.settings
  if snapshot and snapshot.computed then
    return make()
  end
  local kit = toolkit.require()
  return cache.fetch("kernels", {
    CACHE_FORMAT, variant, kit.identity, cache.key(kit.folders), cache.key(settings.folders), input.language,
    input.compiler or "", input.path, input.name or "", snapshot and snapshot.digest or input.code,
    cache.key(snapshot and snapshot.headers or {}), cache.key(settings.defines), cache.key(settings.flags),
    toolkit.programs_identity(),
  }, make)
end

---PTX with debug information, which names every type. Not cached: what is read from it is.
---@param input gpuexec.KernelInput
---@param target string
---@return gpuexec.Build
function compiler.debug_ptx(input, target)
  return compile_source(input,
    { source = input.source, settings = input.settings, target = target, expression = input.name, debug = true })
end

---@param input gpuexec.KernelInput
---@param target string
---@return gpuexec.Build
function compiler.cubin(input, target)
  if input.language == "cubin" then
    return finish(input, { code = input.code, log = "" }, "none")
  end
  local code, entry, log, made_by = string.unpack("<s4s4s4s4", compiler.cached(input, "cubin " .. target, function()
    local build = input.language == "ptx"
      and assemble(input, target)
      or compile_source(input,
        { source = input.source, settings = input.settings, target = target, expression = input.name })
    return string.pack("<s4s4s4s4", build.code, build.entry, build.log, build.compiler)
  end))
  return { code = code, entry = entry, log = log, compiler = made_by }
end

return compiler
