-- dkjson, made repeatable and exact: keys are sorted, and a number reads back as the same number of the same type.
local dkjson = require "dkjson"
local format = require "gpuexec.format"

local json = {}

local deepest = 200
local verbatim = { __tojson = function(number) return number[1] end }
local empty_object = setmetatable({}, { __jsontype = "object" })

---@param number number
---@return string
local function number_text(number)
  if number ~= number then
    return "null"
  elseif math.abs(number) == math.huge then
    return number > 0 and "1e999" or "-1e999"
  end
  return format.exact(number)
end

---@param value table
---@return boolean
local function is_list(value)
  local size = 0
  for _ in pairs(value) do
    size = size + 1
    if value[size] == nil then
      return false
    end
  end
  return true
end

---A copy that carries the key order and the digits for dkjson to write.
---@param value any
---@param depth integer
---@return any
local function prepare(value, depth)
  if math.type(value) == "float" then
    return setmetatable({ number_text(value) }, verbatim)
  elseif type(value) ~= "table" or value == empty_object then
    return value
  elseif depth > deepest then
    error(("a table that contains itself, or nests deeper than %d, can't be written as JSON"):format(deepest), 0)
  end
  local copy, keys = {}, {}
  if is_list(value) then
    for index, item in ipairs(value) do
      copy[index] = prepare(item, depth + 1)
    end
    return copy
  end
  for key, item in pairs(value) do
    if type(key) ~= "string" and type(key) ~= "number" then
      error(("a %s can't be a key in JSON"):format(type(key)), 0)
    end
    keys[#keys + 1] = tostring(key)
    copy[keys[#keys]] = prepare(item, depth + 1)
  end
  -- dkjson would take { n = 3 } for a list of three nulls.
  if type(copy.n) == "number" then
    copy.n = setmetatable({ number_text(value.n) }, verbatim)
  end
  table.sort(keys)
  return setmetatable(copy, { __jsonorder = keys })
end

---Stands for `{}`; a plain empty table is written as `[]`.
json.empty_object = empty_object

---Infinities are written as 1e999 and -1e999, NaN as null. A table that isn't a list has its keys turned into strings.
---@param value any
---@param options? { indent: boolean? }
---@return string
function json.encode(value, options)
  return dkjson.encode(prepare(value, 0), { indent = options and options.indent }) --[[@as string]]
end

---Reads exactly one JSON value, as plain tables.
---@param text string
---@return any value nil where the text isn't JSON
---@return string? message
function json.decode(text)
  local ok, value, position, message = pcall(dkjson.decode, text, 1, nil, nil)
  if not ok then
    if tostring(value):find "interrupted!$" then -- Ctrl-C says nothing about the text
      error(value, 0)
    end
    return nil, "not JSON: " .. tostring(value)
  elseif message then
    return nil, message
  elseif text:find("%S", position) then
    return nil, ("text follows the JSON value at byte %d"):format(position)
  end
  return value
end

return json
