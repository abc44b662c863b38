-- Tells a changed check from an unchanged one, so that a journal doesn't vouch for a check that never ran.
local json = require "gpuexec.json"

---@type table<function, string>
local texts = setmetatable({}, { __mode = "k" })

---A function's own lines, which stay the same when it moves within its file; without a file, its bytecode.
---@param fn function
---@return string
local function text_of(fn)
  if not texts[fn] then
    local info, lines, number = debug.getinfo(fn, "S"), {}, 0
    local source = info.source:sub(1, 1) == "@" and require("gpuexec.core").system.read_file(info.source:sub(2))
    for line in ((source or "") .. "\n"):gmatch "([^\n]*)\n" do
      number = number + 1
      lines[#lines + 1] = number >= info.linedefined and number <= info.lastlinedefined and line:match "%S.*%S" or nil
    end
    texts[fn] = #lines > 0 and table.concat(lines, "\n") or info.what == "C" and "C" or string.dump(fn, true)
  end
  return texts[fn]
end

---The function's text, with the numbers, strings and functions that it captures and doesn't assign.
---@param fn function
---@param seen? table<function, boolean>
---@return string
local function fingerprint(fn, seen)
  seen = seen or {}
  seen[fn] = true
  local parts = { text_of(fn) }
  for index = 1, debug.getinfo(fn, "u").nups do
    local name, value = debug.getupvalue(fn, index)
    local kind, assigned = type(value), name:find "^[%w_]+$" and parts[1]:find("\n" .. name .. " *=[^=]")
    if kind == "function" and not seen[value] then
      parts[#parts + 1] = fingerprint(value, seen)
    elseif (kind == "number" or kind == "string" or kind == "boolean") and not assigned then
      parts[#parts + 1] = json.encode(value)
    end
  end
  return table.concat(parts, "\0")
end

return fingerprint
