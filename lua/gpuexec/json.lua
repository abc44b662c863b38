-- JSON that is repeatable and exact: keys are sorted, and a number reads back as the same number of the same type.
local core = require("gpuexec.core").json
local failure = require "gpuexec.failure"

local json = {}

local MOST_REMEMBERED = 1024

local parser = require("cjson").new()
local system = require("gpuexec.core").system
parser.decode_invalid_numbers(false)

---Stands for `{}`; a plain empty table is written as `[]`.
json.empty_object = {}

---Infinities are written as 1e999 and -1e999, NaN as null. A table that isn't a list has its keys turned into strings.
---@param value any
---@param options? { indent: boolean? }
---@return string
function json.encode(value, options)
  return core.write(value, options and options.indent, json.empty_object)
end

---Equal for equal data.
---@param value any
---@return string
function json.digest(value)
  return system.digest(core.write(value, false, json.empty_object)):sub(1, 32)
end

local numbers = {}

---@param text string
---@return any
local function parse(text)
  return core.put_back(parser.decode((core.set_aside(text, numbers))), numbers)
end

---@param read fun(text: string): any
---@param text string
---@return any value
---@return string? message
local function decode_with(read, text)
  text = text:find "^\u{FEFF}" and text:sub(4) or text
  -- With a decimal comma in force, cjson would read [1,2] as one number.
  local ok, value = pcall(system.in_c_locale, read, text)
  if ok then
    return value
  end
  failure.pass_interrupt(value)
  local lenient, with_true_position = pcall(system.in_c_locale, parser.decode, text)
  return nil, "not JSON: " .. (lenient and value or with_true_position)
end

---Reads exactly one JSON value, as plain tables. A byte-order mark may come first.
---@param text string
---@return any value nil where the text isn't JSON
---@return string? message
function json.decode(text)
  return decode_with(parse, text)
end

---A json.decode for many similar texts. Equal objects that lie within two others may come out as one table.
---@return fun(text: string): any, string?
function json.sharing_decoder()
  local aside, sightings, recent, remembered = {}, core.sightings(), {}, 0

  ---@param text string
  ---@return any
  local function read(text)
    local outer, count = core.set_aside(text, aside, sightings)
    for index = 1, count do
      local inner = aside[index]
      if type(inner) == "string" then
        if not recent[inner] then
          recent, remembered = remembered % MOST_REMEMBERED == 0 and {} or recent, remembered + 1
          recent[inner] = parse(inner)
        end
        aside[index] = recent[inner]
      end
    end
    return core.put_back(parser.decode(outer), aside)
  end

  return function(text) return decode_with(read, text) end
end

return json
