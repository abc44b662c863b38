-- JSON that is repeatable and exact: keys are sorted, and a number reads back as the same number of the same type.
local core = require("gpuexec.core").json
local failure = require "gpuexec.failure"

local json = {}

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

---Reads exactly one JSON value, as plain tables. A byte-order mark may come first.
---@param text string
---@param shared? table give one table to many calls, and equal tables two or more levels down may be one and the same
---@return any value nil where the text isn't JSON
---@return string? message
function json.decode(text, shared)
  text = text:find "^\u{FEFF}" and text:sub(4) or text
  -- With a decimal comma in force, cjson would read [1,2] as one number.
  local ok, value = pcall(system.in_c_locale, parser.decode, core.set_numbers_aside(text, numbers))
  if ok then
    return core.restore_numbers(value, numbers, shared)
  end
  failure.pass_interrupt(value)
  local lenient, with_true_position = pcall(system.in_c_locale, parser.decode, text)
  return nil, "not JSON: " .. (lenient and value or with_true_position)
end

return json
