-- Names for the functions and classes of this package and of Lua's library, by which another state finds its own.
-- A name is the way there from a module, through fields and upvalues, so no module has to list what it has. Lists
-- are no part of any way: a module keeps there the functions that it is handed as it runs.
local locale = require "gpuexec.locale"

local library = {}

library.STANDARD = { "coroutine", "debug", "io", "math", "os", "package", "string", "table", "utf8" }

local package_prefix = debug.getinfo(1, "S").source:match "^(.*)parallel/library%.lua$"

---Whether a value is a function written in this package.
---@param value any
---@return boolean
function library.owns(value)
  return type(value) == "function" and debug.getinfo(value, "S").source:find(package_prefix or "\0", 1, true) == 1
end

---@param value any
---@return boolean
function library.is_c_function(value)
  return type(value) == "function" and debug.getinfo(value, "S").what == "C"
end

---@type table<function, function>
local originals = {}

---Replaces a function of this package, without losing the names that lead through it.
---@param module table
---@param name string
---@param replacement function
function library.replace(module, name, replacement)
  originals[replacement], module[name] = module[name], replacement
end

---A table of functions, or a metatable: the same in every state, unlike a cache.
---@param value any
---@return boolean
local function is_class(value)
  for key, field in next, type(value) == "table" and value or {} do
    if type(key) == "string" and (type(field) == "function" or key:find "^__") then
      return true
    end
  end
  return false
end

---@param parent table|function
---@return table<string, any> by the step that leads to each
local function children_of(parent)
  local children = {}
  for key, value in next, type(parent) == "table" and parent or {} do
    if type(key) == "string" then
      children["." .. key] = value
    end
  end
  for index = 1, library.owns(parent) and debug.getinfo(parent --[[@as function]], "u").nups or 0 do
    children[tostring(index)] = select(2, debug.getupvalue(parent --[[@as function]], index))
  end
  return children
end

---@param modules string[]
---@return table<any, string>
local function name_all(modules)
  local names, queue = { [_G] = "" }, {}

  ---@param value any
  ---@param name string
  ---@param leads_on boolean
  local function reach(value, name, leads_on)
    if not names[value] then
      names[value], queue[#queue + 1] = name, leads_on and value or nil
    end
  end

  for _, module in ipairs(modules) do
    reach(package.loaded[module], module, true)
  end
  for _, module in ipairs { "_G", table.unpack(library.STANDARD) } do
    reach(package.loaded[module] or _G, module, false)
    for key, value in next, package.loaded[module] or {} do
      if type(key) == "string" and library.is_c_function(value) then
        reach(value, module .. "\0." .. key, false)
      end
    end
  end
  for _, parent in ipairs(queue) do
    for step, child in pairs(children_of(originals[parent] or parent)) do
      if library.owns(child) or library.is_c_function(child) or is_class(child) then
        reach(child, names[parent] .. "\0" .. step, true)
      end
    end
  end
  names[_G] = nil
  return names
end

local known, module_count = {}, 0

---The name of each function and class that is loaded now.
---@return table<any, string>
function library.names()
  local count = 0
  for _ in next, package.loaded do
    count = count + 1
  end
  if count ~= module_count then
    local modules = {}
    for name, module in next, package.loaded do
      local is_ours = type(name) == "string" and (name .. "."):find "^gpuexec%." and module ~= true
      modules[#modules + 1] = is_ours and name or nil
    end
    known, module_count = name_all(locale.sort(modules)), count
  end
  return known
end

---@param name string
---@return any
function library.find(name)
  local value = require(name:match "^[^\0]*")
  for step in name:gmatch "\0([^\0]*)" do
    value = value and children_of(originals[value] or value)[step]
  end
  return value or error(("this state lacks %s"):format((name:gsub("\0", " "))), 0)
end

---The words in a function's code, among them the globals that it uses.
---@param code string as string.dump gives it
---@return fun(): string?
function library.words(code)
  return code:gmatch "[A-Za-z_][A-Za-z0-9_]*"
end

---The table from which an environment has a global, without running any of its code.
---@param environment table
---@param name string
---@return table
function library.holder(environment, name)
  local parent = rawget(debug.getmetatable(environment) or {}, "__index")
  if rawget(environment, name) == nil and type(parent) == "table" and parent ~= environment then
    local holder = library.holder(parent, name)
    return rawget(holder, name) ~= nil and holder or environment
  end
  return environment
end

return library
