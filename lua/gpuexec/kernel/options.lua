-- Checks what gx.kernel is told about compiling: defines, include folders and compiler options.
local check = require "gpuexec.check"
local format = require "gpuexec.format"
local locale = require "gpuexec.locale"
local system = require("gpuexec.core").system

local options = {}

---@class gpuexec.CompileOptions
---@field defines string[] "NAME value", sorted
---@field flags string[]
---@field folders string[] absolute
---@field forced string[] headers included before the first line

local refused = {
  ["arch"] = "the target comes from the device",
  ["gpu-architecture"] = "the target comes from the device",
  ["gencode"] = "the target comes from the device",
  ["generate-code"] = "the target comes from the device",
  ["optf"] = "list the file's options instead",
  ["options-file"] = "list the file's options instead",
  ["dlto"] = "nothing is linked",
  ["dlink-time-opt"] = "nothing is linked",
  ["rdc"] = "nothing is linked",
  ["relocatable-device-code"] = "nothing is linked",
  ["dc"] = "nothing is linked",
  ["device-c"] = "nothing is linked",
}

-- Options whose value may be the next item, and the field that collects those which affect includes.
local valued = {
  I = "folders", ["include-path"] = "folders", isystem = "folders", ["system-include"] = "folders",
  include = "forced", ["pre-include"] = "forced",
  D = "flags", U = "flags", Xptxas = "flags", ["ptxas-options"] = "flags", std = "flags", maxrregcount = "flags",
}

---@param value any
---@param field string
---@return string
function options.line(value, field)
  if check.type(value, field, "string"):find "[\0\n\r]" or value == "" then
    check.fail("%s must be one line of text, not %s", field, check.show(value))
  end
  return value
end

---@param value any a list of strings, or one string
---@param field string
---@return string[]
local function lines(value, field)
  local list = {}
  for i, item in ipairs(type(value) == "string" and { value } or check.list(check.default(value, {}), field)) do
    list[i] = options.line(item, ("%s[%d]"):format(field, i))
  end
  return list
end

---@param text string
---@return boolean
local function runs_past_its_line(text)
  return (text:find "[\0\n\r]" or text:find "\\%s*$" or text:gsub("/%*.-%*/", ""):find "/%*") ~= nil
end

---@param value any
---@param field string
---@return string
local function macro_text(value, field)
  if type(value) == "boolean" then
    return value and "1" or "0"
  elseif type(value) == "number" and value - value == 0 then
    return format.exact(value)
  elseif type(value) ~= "string" or runs_past_its_line(value) then
    check.fail("%s must be a finite number, a boolean or one complete line of text, not %s", field, check.show(value))
  end
  return value
end

---@param defines any
---@return string[]
local function macros(defines)
  local list = {}
  for name, value in pairs(check.type(check.default(defines, {}), "defines", "table")) do
    if type(name) ~= "string" or not (name:find "^[%a_][%w_]*$" or name:find "^[%a_][%w_]*%([%w_,. ]*%)$") then
      check.fail("defines must have macro names for keys, as in { TILE = 32 }, not %s", check.show(name))
    end
    list[#list + 1] = name .. " " .. macro_text(value, "defines." .. name)
  end
  return locale.sort(list)
end

---@param settings gpuexec.CompileOptions
---@param flags string[]
local function add_flags(settings, flags)
  local i = 1
  while flags[i] do
    local flag = flags[i]
    local name, value = flag:match "^%-([IDU])%s*(.*)$"
    if not name then
      name, value = flag:match "^%-%-?([%w_-]+)[=%s]*(.*)$"
    end
    if not name or not valued[name] and flag:find "%s%-" then
      check.fail('options[%d] must be one compiler option, such as "--use_fast_math", not %s', i, check.show(flag))
    elseif refused[name] and value ~= "false" then
      check.fail("options[%d] is %s, which can't be used: %s", i, check.show(flag), refused[name])
    elseif valued[name] and value == "" then
      i = i + 1
      value = flags[i] or check.fail("options ends with %s, which needs a value", flag)
    end
    if valued[name] == "flags" then
      flag = (#name == 1 and "-%s%s" or flag:find "^%-%-" and "--%s=%s" or "-%s=%s"):format(name, value)
    end
    local field = valued[name] or "flags"
    table.insert(settings[field], field == "flags" and flag or value)
    i = i + 1
  end
end

---@param spec gpuexec.KernelSpec
---@return gpuexec.CompileOptions
function options.read(spec)
  local settings = { defines = macros(spec.defines), flags = {}, folders = lines(spec.include, "include"), forced = {} }
  add_flags(settings, lines(spec.options, "options"))
  if spec.max_registers ~= nil then
    table.insert(settings.flags, "--maxrregcount=" .. check.integer(spec.max_registers, "max_registers", 1, 255))
  end
  for i, folder in ipairs(settings.folders) do
    local status = system.stat(folder)
    if not status or status.kind ~= "folder" then
      check.fail("include must list folders, and %q is not one", folder)
    end
    settings.folders[i] = system.realpath(folder)
  end
  return settings
end

---`false` is defined as 0, which #ifdef would take for true.
---@param defines table<string, any>?
---@param snapshot gpuexec.Source
function options.check_false_defines(defines, snapshot)
  for name, value in pairs(defines or {}) do
    for path, text in pairs(value == false and name:find "^[%w_]+$" and snapshot.texts or {}) do
      if text:find("#%s*ifdef%s+" .. name .. "%f[^%w_]") or text:find("[^!]defined[%s(]+" .. name .. "%f[^%w_]") then
        check.fail("defines.%s is false, but %s asks whether it is defined: give nil to leave it out, or 0", name, path)
      end
    end
  end
end

return options
