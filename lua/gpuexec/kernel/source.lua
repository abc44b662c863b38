-- A snapshot of a kernel's source and of the user's headers that it includes. The compiler is given the snapshot, so
-- what was hashed is what gets compiled, whatever happens to the files later.
local cache = require "gpuexec.cache"
local check = require "gpuexec.check"
local system = require("gpuexec.core").system

local source = {}

---The name under which a snapshot keeps the includes that options force.
source.FORCED = "<options>"

local MAX_FILE_BYTES = 256 << 20

---@class gpuexec.Source
---@field path string as errors and line information name it
---@field folders string[] where includes are looked for
---@field texts table<string, string> by path: the source and each header
---@field linked table<string, string> the same, with includes of those headers rewritten as absolute paths
---@field headers string[] their paths, in order of discovery
---@field own_names table<string, true> include names that turned out to be the user's files
---@field digest string of the contents alone, so it is the same in any folder
---@field computed boolean a macro names an include, or one is oddly spelled, so the snapshot may be incomplete
---@field tests_target boolean it may read differently for each architecture

---@param path string
---@param field string
---@return string
function source.read(path, field)
  local status, message = system.stat(path)
  if status and status.kind ~= "file" then
    check.fail("%s must be a regular file, and %s is not", field, path)
  elseif status and status.size > MAX_FILE_BYTES then
    check.fail("%s has %d bytes, and the limit for %s is %d", path, status.size, field, MAX_FILE_BYTES)
  end
  local bytes
  if status then
    bytes, message = system.read_file(path)
  end
  if not bytes then
    check.fail("cannot read %s %s", field, message)
  end
  return bytes --[[@as string]]
end

---Text as compilers want it: no byte-order mark, and lines that end in LF.
---@param text string
---@param name string
---@return string
function source.clean(text, name)
  if text:find "^\255\254" or text:find "^\254\255" then
    check.fail("%s is saved as UTF-16: save it as UTF-8", name)
  elseif text:find("\0", 1, true) then
    check.fail("%s is not text: it has a zero byte at offset %d", name, text:find("\0", 1, true) - 1)
  end
  text = text:sub(1, 3) == "\u{FEFF}" and text:sub(4) or text
  return text:find("\r", 1, true) and text:gsub("\r\n?", "\n") or text
end

---Resolves the folder only: a linked file keeps its own name and neighbours, as it does for a compiler.
---@param path string
---@return string
function source.absolute(path)
  local folder, name = path:match "^(.*/)(.*)$"
  return (assert(system.realpath(folder or ".")):gsub("/$", "")) .. "/" .. (name or path)
end

---@param name string
---@param first_folder string? where a quoted name is looked for first
---@param folders string[]
---@return string? path
local function locate(name, first_folder, folders)
  local searched = name:find "^/" and { "" } or first_folder and { first_folder, table.unpack(folders) } or folders
  for _, folder in ipairs(searched) do
    local status = system.stat(folder .. "/" .. name)
    if status and status.kind == "file" then
      return source.absolute(folder .. "/" .. name)
    end
  end
  return nil
end

---Whether an #include is spelled in a way that `link` doesn't find: across lines, around a comment, with a digraph.
---@type fun(text: string): boolean
local hides_include = cache.memoized(function(text)
  local function count(lines)
    return select(2, ("\n" .. lines):gsub("\n[ \t]*#[ \t]*include", ""))
  end
  local spelled_out = text:gsub("\\[ \t]*\n", ""):gsub("%%:", "#"):gsub("[\f\v]", " "):gsub("#[ \t]*/%*.-%*/", "#")
  return count(spelled_out) > count(text)
end)

---Conditions are ignored, so this finds every header that any target could include.
---@param snapshot gpuexec.Source
---@param path string
---@param folder string
---@param parts string[] for the digest
local function follow_includes(snapshot, path, folder, parts)
  local text = snapshot.texts[path]
  parts[#parts + 1] = text
  snapshot.tests_target = snapshot.tests_target or text:find("__CUDA_ARCH", 1, true) ~= nil

  ---@param before string
  ---@param operand string
  ---@return string?
  local function link(before, operand)
    local quoted, rest = operand:match '^"([^"]+)"(.*)$'
    local name = quoted
    if not name then
      name, rest = operand:match "^<([^>]+)>(.*)$"
    end
    snapshot.computed = snapshot.computed or not name
    local header = name and locate(name, quoted and folder, snapshot.folders)
    if not header then
      return nil
    end
    snapshot.own_names[name], snapshot.computed = true, snapshot.computed or header:find '["\n]' ~= nil
    if not snapshot.texts[header] then
      snapshot.texts[header] = source.clean(source.read(header, "the header"), header)
      table.insert(snapshot.headers, header)
      follow_includes(snapshot, header, header:match "^(.*)/", parts)
    end
    parts[#parts + 1] = name
    return ('%s"%s"%s'):format(before, header, rest)
  end

  snapshot.computed = snapshot.computed or hides_include(text)
  if text:find("include", 1, true) then
    text = ("\n" .. text):gsub("(\n[ \t]*#[ \t]*include[ \t]*)([^\n]*)", link)
      :gsub("(%*/[ \t]*#[ \t]*include[ \t]*)([^\n]*)", link)
      :gsub("(__has_include[ \t]*%([ \t]*)([^)\n]*)", link)
      :sub(2)
  end
  snapshot.linked[path] = text
end

---@param text string
---@param path string absolute, or a name for text that has no file
---@param folders string[] absolute
---@param forced string[] headers to include before the first line
---@return gpuexec.Source
function source.snapshot(text, path, folders, forced)
  local parts, lines, folder = {}, {}, path:match "^(.*)/" or "."
  local snapshot = {
    path = path, folders = folders, texts = { [path] = source.clean(text, path) },
    linked = {}, headers = {}, own_names = {}, digest = "", computed = false, tests_target = false,
  }
  for i, name in ipairs(forced) do
    lines[i] = ('#include "%s"\n'):format(name)
  end
  snapshot.texts[source.FORCED] = table.concat(lines)
  follow_includes(snapshot, source.FORCED, ".", parts)
  follow_includes(snapshot, path, folder, parts)
  snapshot.digest = cache.key(parts)
  return snapshot
end

---The first header that no longer reads as it did.
---@param snapshot gpuexec.Source
---@return string? path
function source.changed_header(snapshot)
  for _, path in ipairs(snapshot.headers) do
    local text = system.read_file(path)
    if not text or source.clean(text, path) ~= snapshot.texts[path] then
      return path
    end
  end
  return nil
end

return source
