-- Makes the state of a thread safe for a copy of the user's script: it can read, compile and predict, and what it
-- prints or logs is dropped. Anything else that would show outside raises an error.
local cache = require "gpuexec.cache"
local core = require "gpuexec.core"
local library = require "gpuexec.parallel.library"
local portable = require "gpuexec.parallel.portable"

local sandbox = {}

---@param name string
---@return function
local function refusal(name)
  return function() error(("it calls %s"):format(name), 0) end
end

---@type table<string, true>
local temporary = {}
local remove = os.remove

---@param module table
---@param name string a function of a path
local function confine(module, name)
  local real = module[name]
  module[name] = function(path, ...)
    local folder = cache.folder()
    local is_ours = temporary[path] or folder and tostring(path):find(folder .. "/", 1, true) == 1
    return (is_ours and real or refusal(name))(path, ...)
  end
end

---Reading a pipe or a terminal would take what the script itself is to read.
---@param real function
---@return function
local function reading_files(real)
  return function(path, ...)
    local status = type(path) == "string" and (core.system.stat(path) or { kind = "file" })
    return (status and status.kind == "file" and real or refusal "for input")(path, ...)
  end
end

local function close_files()
  local open, tmpname = reading_files(io.open), os.tmpname
  rawset(io, "open", function(path, mode)
    if mode and mode:find "^ab?$" then
      return portable.sink()
    end
    return (mode and not mode:find "^rb?$" and refusal "io.open to write" or open)(path, mode)
  end)
  rawset(os, "tmpname", function()
    local path = tmpname()
    temporary[path] = true
    return path
  end)
  for module, names in pairs { [io] = { "lines" }, [_G] = { "dofile", "loadfile" } } do
    for _, name in ipairs(names) do
      module[name] = reading_files(module[name])
    end
  end
  for name, value in pairs {
    stdin = portable.sink(), stdout = portable.sink(), stderr = portable.sink(),
    write = portable.sink, flush = portable.sink, output = portable.sink,
  } do
    rawset(io, name, value)
  end
  confine(os, "remove")
  for _, name in ipairs { "write_file", "mkdir", "touch" } do
    confine(core.system, name)
  end
end

---@param cards table<integer, gpuexec.GpuProperties> known already, so that the driver isn't asked again
function sandbox.enter(cards)
  core.compiler.compile = require "gpuexec.parallel.nvrtc"
  close_files()
  for module, names in pairs {
    [os] = { "execute", "exit", "rename", "setlocale" }, [io] = { "popen", "read", "input", "close" },
    [package] = { "loadlib" }, [core.cuda] = { "open", "start_worker" }, [core.threads] = { "pool" },
  } do
    for _, name in ipairs(names) do
      module[name] = refusal(name)
    end
  end
  for _, name in ipairs { "print", "warn" } do
    _G[name] = function() end
  end
  package.searchers[3], package.searchers[4] = nil, nil -- those of C modules
  library.replace(require "gpuexec.launch", "prepare", function() return function() end end)
  local properties = core.cuda.properties
  core.cuda.properties = function(index) return cards[index] or properties(index) end
end

---Removes the temporary files that a task left.
function sandbox.tidy()
  for path in pairs(temporary) do
    temporary[path] = nil
    remove(path)
  end
end

return sandbox
