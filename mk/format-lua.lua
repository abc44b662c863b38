-- format-lua.lua write|check FILE...: lua-language-server runs this, since its formatter has no command of its own.
local formatter = require "code_format"

local root = arg[0]:match "^(.*)/mk/"
assert(formatter.update_config(1, root, root .. "/.editorconfig"))

local function first_difference(text, formatted)
  local number, next_line = 0, formatted:gmatch "[^\n]*\n?"
  for line in text:gmatch "[^\n]*\n?" do
    number = number + 1
    if line ~= next_line() then
      break
    end
  end
  return number
end

local clean = true
for index = 2, #arg do
  local path = arg[index]
  local source <close> = assert(io.open(path, "rb"))
  local text = source:read "a"
  local parsed, formatted = formatter.format(root .. "/" .. path .. ".lua", text, {})
  if not parsed then
    clean = false
    print(path .. ": the formatter can't parse this")
  elseif formatted ~= text and arg[1] == "write" then
    local target <close> = assert(io.open(path, "wb"))
    assert(target:write(formatted))
  elseif formatted ~= text then
    clean = false
    print(("%s:%d: not formatted; run make format"):format(path, first_difference(text, formatted)))
  end
end
os.exit(clean)
