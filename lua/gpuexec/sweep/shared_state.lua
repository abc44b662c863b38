-- The variables and tables that a sweep's `derive` shares with its `experiment`. A row may finish after later points
-- were built, and must then be derived with those as they were at its own turn.
local element = require "gpuexec.buffer.element"
local fingerprint = require "gpuexec.sweep.fingerprint"
local library = require "gpuexec.parallel.library"

local LARGEST_IMAGE = 10000

---@alias gpuexec.Variable { name: string, closure: function?, index: integer?, environment: table? }

---@class gpuexec.StateImage
---@field values any[] of the variables
---@field tables table<table, table> shallow copies
---@field size integer

---@class gpuexec.SharedState
---@field may_be_written boolean by the late functions, as far as their text shows
---@field package variables gpuexec.Variable[]
---@field package tables table[]
local SharedState = {}
SharedState.__index = SharedState

---@param variable table
---@return any
local function get(variable)
  if variable.closure then
    return (select(2, debug.getupvalue(variable.closure, variable.index)))
  end
  return rawget(variable.environment, variable.name)
end

---All the variables and tables that some values lead to.
---@param roots any[]
---@return table<any, gpuexec.Variable> variables
---@return table<any, true> objects
local function reach(roots)
  local variables, seen, names, waiting = {}, { [_G] = true }, library.names(), { table.unpack(roots) }
  while waiting[1] ~= nil do
    local value = table.remove(waiting)
    local kind = not names[value == value and value] and not seen[value == value and value] and type(value)
    if kind == "table" then
      seen[value], waiting[#waiting + 1] = true, debug.getmetatable(value)
      for key, field in next, element.of_long_list(value) and {} or value do
        waiting[#waiting + 1] = key
        waiting[#waiting + 1] = field
      end
    elseif kind == "function" and not library.is_c_function(value) then
      seen[value] = true
      for index = 1, debug.getinfo(value, "u").nups do
        local name, held = debug.getupvalue(value, index)
        if name == "_ENV" then
          for word in library.words(string.dump(value, true)) do
            local holder = library.holder(held, word)
            variables[("%p %s"):format(holder, word)] = { environment = holder, name = word }
            waiting[#waiting + 1] = rawget(holder, word)
          end
        else
          variables[debug.upvalueid(value, index)], waiting[#waiting + 1] = { name = name, closure = value,
            index = index }, held
        end
      end
    end
  end
  seen[_G] = nil
  return variables, seen
end

---@param late function[] called when a row finishes
---@param early any[] what is used at its turn
---@return gpuexec.SharedState
function SharedState.new(late, early)
  local self = setmetatable({ variables = {}, tables = {} }, SharedState)
  local late_variables, late_objects = reach(late)
  local early_variables, early_objects = reach(late[1] and early or {})
  for id, variable in pairs(late_variables) do
    self.variables[#self.variables + 1] = early_variables[id] and variable
  end
  for object in pairs(late_objects) do
    local text = type(object) == "function" and fingerprint.text_of(object) or ""
    for _, variable in ipairs(self.variables) do
      local assignment = "%f[%w_]" .. variable.name:gsub("%W", ".") .. "%f[^%w_][%w_, ]*=[^=]"
      self.may_be_written = self.may_be_written or text:find(assignment) ~= nil
    end
    self.tables[#self.tables + 1] = early_objects[object] and type(object) == "table" and object or nil
  end
  self.may_be_written = self.may_be_written or self.tables[1] ~= nil
  return self
end

---Whether it is small enough to be copied for every row.
---@return boolean
function SharedState:is_small()
  local size = 0
  for _, shared in ipairs(self.tables) do
    size = size + rawlen(shared)
  end
  return size <= LARGEST_IMAGE and self:image().size <= LARGEST_IMAGE
end

---@return gpuexec.StateImage
function SharedState:image()
  local image, names = { values = {}, tables = {}, size = 0 }, library.names()

  ---@param value any
  local function copy(value)
    if type(value) == "table" and not image.tables[value] and not names[value] and value ~= _G then
      image.tables[value] = {}
      for key, field in next, value do
        image.tables[value][key], image.size = field, image.size + 1
        copy(field)
      end
    end
  end

  for index, variable in ipairs(self.variables) do
    image.values[index] = get(variable)
    copy(image.values[index])
  end
  for _, shared in ipairs(self.tables) do
    copy(shared)
  end
  return image
end

---Makes all as it was in an image, and says whether anything had changed.
---@param image gpuexec.StateImage
---@return boolean
function SharedState:restore(image)
  local changed = false

  ---@param now any
  ---@param before any
  ---@return boolean
  local function differs(now, before)
    local same = rawequal(now, before) or type(now) == "number" and now ~= now and before ~= before
    changed = changed or not same
    return not same
  end

  for index, variable in ipairs(self.variables) do
    if differs(get(variable), image.values[index]) then
      local _ = variable.closure and debug.setupvalue(variable.closure, variable.index, image.values[index])
        or rawset(variable.environment, variable.name, image.values[index])
    end
  end
  for shared, copy in pairs(image.tables) do
    for _, keys in ipairs { shared, copy } do
      for key in next, keys do
        if differs(rawget(shared, key), copy[key]) then
          rawset(shared, key, copy[key])
        end
      end
    end
  end
  return changed
end

return SharedState
