-- type-report.lua FOUND.json FILE...: prints what lua-language-server found in those files, and fails if anything.
local report <close> = assert(io.open(arg[1]))
local found = require("cjson").decode(report:read "a")

local clean = true
for index = 2, #arg do
  local ending = "/" .. arg[index]
  for uri, problems in pairs(found) do
    local path = uri:gsub("%%(%x%x)", function(hex) return string.char(tonumber(hex, 16)) end)
    for _, problem in ipairs(path:sub(- #ending) == ending and problems or {}) do
      clean = false
      print(("%s:%d: %s [%s]"):format(arg[index], problem.range.start.line + 1, problem.message, problem.code))
    end
  end
end
os.exit(clean)
