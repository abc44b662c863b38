-- Text that is the same whatever locale the host has set. Lua's own sorting, formats and cases follow that locale, and
-- would change the order of a sweep's points, a kernel's digest and the meaning of a comma.
local system = require("gpuexec.core").system

local locale = { precedes = system.precedes }

---string.format with a decimal point.
---@param pattern string
---@param ... any
---@return string
function locale.format(pattern, ...)
  return system.in_c_locale(string.format, pattern, ...)
end

---@param text string
---@return string
function locale.lower(text)
  return system.in_c_locale(string.lower, text)
end

---Sorts in place, by bytes.
---@param texts string[]
---@return string[] texts
function locale.sort(texts)
  table.sort(texts, system.precedes)
  return texts
end

---@param map table<string, any>
---@return string[]
function locale.sorted_keys(map)
  local keys = {}
  for key in pairs(map) do
    keys[#keys + 1] = key
  end
  return locale.sort(keys)
end

return locale
