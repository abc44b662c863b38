-- What commands are given: devices, kernel files and Lua files.
local check = require "gpuexec.check"
local gx = require "gpuexec"

local inputs = {}

---A name from the catalog, a profile's path, or with neither the live card.
---@param name? string
---@return gpuexec.Device
function inputs.device(name)
  if name then
    return gx.device(name:lower():find "%.json$" and { profile = name } or name)
  end
  return gx.gpu() or check.fail "there is no GPU here, so name a card with --device, as in --device h100" --[[@as any]]
end

---@param path string
---@return boolean
function inputs.is_script(path)
  return path:lower():find "%.lua$" ~= nil
end

---What a Lua file returns. It prints to standard error, so that standard output holds only the answer.
---@param path string
---@return any
function inputs.script(path)
  local environment = setmetatable({
    arg = { [0] = path },
    print = function(...)
      local texts = table.pack(...)
      for index = 1, texts.n do
        texts[index] = tostring(texts[index])
      end
      io.stderr:write(table.concat(texts, "\t"), "\n")
    end,
  }, { __index = _G })
  local chunk, message = loadfile(path, "t", environment)
  if not chunk then
    error(message, 0)
  end
  return chunk()
end

---@param args table
---@return table kernel
function inputs.kernel(args)
  local defines = {}
  for _, define in ipairs(args.define) do
    local name, value = define:match "^(.-)=(.*)$"
    defines[name or define] = value or 1
  end
  return gx.kernel {
    file = args.file, name = args.name, defines = defines, include = args.include, signature = args.signature,
  }
end

---Refuses a bad ending or folder now rather than after the work.
---@param paths string[]
function inputs.check_saves(paths)
  for _, path in ipairs(paths) do
    require("gpuexec.report").format_of(path)
    local folder = path:match "^(.*/)" or "."
    if (require("gpuexec.core").system.stat(folder) or {}).kind ~= "folder" then
      check.fail("can't write %s: there is no folder %s", path, folder)
    end
  end
end

return inputs
