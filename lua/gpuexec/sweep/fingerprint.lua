-- Tells a changed function from an unchanged one, so that a journal doesn't vouch for a check that never ran, nor show
-- rows of a script that has been edited since.
local element = require "gpuexec.buffer.element"
local locale = require "gpuexec.locale"
local system = require("gpuexec.core").system

local fingerprint = {}

---@class gpuexec.FingerprintWalk
---@field seen table<any, true>
---@field tables table<table, string> how each was described
---@field ignored table<string, any> names of variables

---@type table<function, string>
local texts = setmetatable({}, { __mode = "k" })

---A function's own lines, which stay the same when it moves within its file; without a file, its bytecode.
---@param fn function
---@return string
local function text_of(fn)
  if not texts[fn] then
    local info, lines, number = debug.getinfo(fn, "S"), {}, 0
    local source = info.source:sub(1, 1) == "@" and system.read_file(info.source:sub(2))
    for line in ((source or "") .. "\n"):gmatch "([^\n]*)\n" do
      number = number + 1
      lines[#lines + 1] = number >= info.linedefined and number <= info.lastlinedefined and line:match "%S.*%S" or nil
    end
    texts[fn] = #lines > 0 and table.concat(lines, "\n") or info.what == "C" and "C" or string.dump(fn, true)
  end
  return texts[fn]
end

---Tables count as they were when first seen, before any check ran: a check may fill one with what it works out.
---@type table<table, string>
local first_seen = setmetatable({}, { __mode = "k" })

---@param value table
---@return boolean
local function is_module(value)
  for _, module in pairs(package.loaded) do
    if rawequal(module, value) then
      return true
    end
  end
  return false
end

---@type fun(value: any, walk: gpuexec.FingerprintWalk): string
local describe

---@param value table
---@param walk gpuexec.FingerprintWalk
---@return string
local function describe_table(value, walk)
  local parts, count = {}, rawlen(value)
  local _, bytes = element.of_long_list(value)
  if bytes then
    return system.digest(bytes)
  end
  for index = 1, count do
    parts[index] = describe(rawget(value, index), walk)
  end
  local others = {}
  for key in next, value do
    if math.type(key) ~= "integer" or key < 1 or key > count then
      others[#others + 1] = { name = describe(key, { seen = {}, tables = walk.tables, ignored = walk.ignored }),
        key = key }
    end
  end
  table.sort(others, function(a, b) return locale.precedes(a.name, b.name) end)
  for _, other in ipairs(others) do
    parts[#parts + 1] = other.name .. "=" .. describe(rawget(value, other.key), walk)
  end
  return system.digest(table.concat(parts, "\0"))
end

---The function's text, with the variables that it uses and doesn't assign, captured or global.
---@param fn function
---@param walk gpuexec.FingerprintWalk
---@return string
local function describe_function(fn, walk)
  local text = text_of(fn)
  local parts = { text }

  ---@param name string
  ---@param value any
  local function add(name, value)
    if not (walk.ignored[name] or name:find "^[%w_]+$" and text:find("\n" .. name .. " *=[^=]")) then
      parts[#parts + 1] = describe(value, walk)
    end
  end

  for index = 1, debug.getinfo(fn, "u").nups do
    local name, value = debug.getupvalue(fn, index)
    if name ~= "_ENV" then
      add(name, value)
    elseif type(value) == "table" then
      for global in text:gmatch "%f[%w_.:][%a_][%w_]*" do
        local used = global ~= "arg" and rawget(value, global) or nil
        if used ~= nil and not (type(used) == "function" and text_of(used) == "C" or is_module(used)) then
          add(global, used)
        end
      end
    end
  end
  return table.concat(parts, "\0")
end

function describe(value, walk)
  local kind = type(value)
  if kind == "number" or kind == "string" or kind == "boolean" then
    return ("%q"):format(value)
  elseif kind ~= "function" and kind ~= "table" then
    return kind
  elseif walk.tables[value] or walk.seen[value] then
    return walk.tables[value] or kind
  end
  walk.seen[value] = true
  if kind == "function" then
    return describe_function(value, walk)
  end
  -- Objects hold caches and handles, which differ from run to run.
  walk.tables[value] = (getmetatable(value) or is_module(value)) and "object" or describe_table(value, walk)
  return walk.tables[value]
end

fingerprint.text_of = text_of

---@param verify function
---@return string
function fingerprint.check(verify)
  return describe(verify, { seen = {}, tables = first_seen, ignored = {} })
end

---@param experiment function
---@param params table<string, any> a variable with a parameter's name is taken to be the loop that sets it
---@return string
function fingerprint.script(experiment, params)
  return describe(experiment, { seen = {}, tables = {}, ignored = params })
end

return fingerprint
