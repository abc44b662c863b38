-- The disk cache of compiled and disassembled kernels. It only ever saves time: an entry that is damaged, or can't be
-- written, is a miss.
local failure = require "gpuexec.failure"
local system = require("gpuexec.core").system

local cache = {}

local SIZE_LIMIT = 1 << 30
local PRUNE_EVERY_SECONDS = 3600
local DIGEST_LENGTH = 64
local MEMOIZED_ANSWERS = 256

---@param name string
---@return string?
local function variable(name)
  local value = os.getenv(name)
  return value ~= "" and value or nil
end

---$GPUEXEC_CACHE, else gpuexec in $XDG_CACHE_HOME or ~/.cache; nil where none of them is set.
---@return string?
function cache.folder()
  local base = variable "XDG_CACHE_HOME" or variable "HOME" and variable "HOME" .. "/.cache"
  return variable "GPUEXEC_CACHE" or base and base .. "/gpuexec"
end

---A digest that differs for any two different lists of strings.
---@param parts string[]
---@return string
function cache.key(parts)
  local framed = {}
  for i, part in ipairs(parts) do
    framed[i] = string.pack("<s8", part)
  end
  return system.digest(table.concat(framed))
end

---@param kind string
---@param key string
---@return string?
local function path_of(kind, key)
  local folder = cache.folder()
  return folder and ("%s/%s/%s"):format(folder, kind, key)
end

---@param kind string a subfolder, such as "cubin"
---@param key string from cache.key
---@return string? data
function cache.get(kind, key)
  local path = path_of(kind, key)
  local entry = path and system.read_file(path)
  local data = entry and entry:sub(DIGEST_LENGTH + 1)
  if path and entry and entry:sub(1, DIGEST_LENGTH) == system.digest(key .. data) then
    system.touch(path)
    return data
  end
  return nil
end

---Removes the least recently used entries of one kind beyond `limit` bytes, and what killed writers left. The folder
---is the user's choice, so only files named as ours are touched.
---@param kind string
---@param limit integer
function cache.prune(kind, limit)
  local folder = ("%s/%s/"):format(cache.folder(), kind)
  local entries = {}
  for _, name in ipairs(system.list(folder) or {}) do
    local status = system.stat(folder .. name)
    if status and #name == DIGEST_LENGTH and not name:find "%X" then
      entries[#entries + 1] = { path = folder .. name, size = status.size, used = status.modified }
    elseif status and name:find "^%.gpuexec%-.*%.tmp$" and os.time() - status.modified > PRUNE_EVERY_SECONDS then
      os.remove(folder .. name)
    end
  end
  table.sort(entries, function(a, b) return a.used > b.used end)
  for _, entry in ipairs(entries) do
    limit = limit - entry.size
    if limit < 0 then
      os.remove(entry.path)
    end
  end
end

---@param kind string
---@param key string
---@param data string
---@return boolean stored
function cache.put(kind, key, data)
  local folder = cache.folder() and cache.folder() .. "/" .. kind
  if not folder or not system.mkdir(folder) then
    return false
  end
  local pruned = system.stat(folder .. "/.pruned")
  if not pruned or os.time() - pruned.modified > PRUNE_EVERY_SECONDS then
    system.write_file(folder .. "/.pruned", "", false)
    cache.prune(kind, SIZE_LIMIT)
  end
  return system.write_file(folder .. "/" .. key, system.digest(key .. data) .. data, false) == true
end

---Keeps a function's recent answers in memory, by its first argument.
---@generic F: function
---@param compute F
---@return F
function cache.memoized(compute)
  local answers, count = {}, 0
  return function(key, ...)
    local answer = answers[key]
    if answer == nil then
      answer = compute(key, ...)
      answers, count = count % MEMOIZED_ANSWERS == 0 and {} or answers, count + 1
      answers[key] = answer
    end
    return answer
  end
end

---What a piece of work has for another thread, by key, beyond the disk: failures, and what couldn't be written.
---@alias gpuexec.Ledger table<string, { data: string?, failure: string? }>

---@type gpuexec.Ledger?
local ledger

---Until the value is closed, `fetch` looks in this ledger first, and writes in it what it can't store.
---@param entries gpuexec.Ledger?
---@return table
function cache.use_ledger(entries)
  local outer = ledger
  ledger = entries or outer
  return setmetatable({}, { __close = function() ledger = outer end })
end

---@type (fun(missing: string?))[]
local observers = {}

---Until the value is closed, `fetch` tells this function of each use, with the key of an entry that it is about to
---make.
---@param observe fun(missing: string?)
---@return table
function cache.observe(observe)
  table.insert(observers, observe)
  return setmetatable({}, { __close = function() table.remove(observers) end })
end

---@param kind string
---@param parts string[]
---@return boolean
function cache.has(kind, parts)
  local key = cache.key(parts)
  return ledger and ledger[key] ~= nil or system.stat(path_of(kind, key) or "") ~= nil
end

---The entry for `parts`, made and stored first if there is none.
---@param kind string
---@param parts string[] everything that the data depends on
---@param make fun(): string
---@return string
function cache.fetch(kind, parts, make)
  local key = cache.key(parts)
  local entry = ledger and ledger[key] or { data = cache.get(kind, key) }
  local missed = not entry.data and not entry.failure
  if observers[1] then
    observers[#observers](missed and key or nil)
  end
  if missed then
    local ok, made = pcall(make)
    if not ok and not failure.status(made) then
      error(made, 0)
    end
    entry = ok and { data = made } or { failure = made }
    if not (ok and cache.put(kind, key, made)) and ledger then
      ledger[key] = entry
    end
  end
  return entry.data or error(entry.failure, 0)
end

return cache
