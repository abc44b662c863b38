-- The journal file: a header line, then one JSON line for each finished point. It is only ever appended to, so a
-- crash can spoil nothing but the line being written, which readers skip.
local check = require "gpuexec.check"
local format = require "gpuexec.format"
local json = require "gpuexec.json"

local journal = {}

local version = 1
local header = json.encode { format = "gpuexec-journal", version = version } .. "\n"
local no_such_file = 2
local LARGE_BYTES, RECORDS_BETWEEN_COLLECTIONS = 16 << 20, 100

---@class gpuexec.JournalRecord
---@field index integer the point's place in the whole sweep
---@field params table<string, any>
---@field status string
---@field reason? string
---@field device? string
---@field experiment? string digest of the experiment's description and the parameters
---@field card? table the card, driver and compiler of a measurement
---@field date? string of a measurement
---@field keys table<string, string> for "predicted" and "measured", a digest of all that the result depends on
---@field failed? string which of the two failed
---@field predicted? table
---@field measured? table
---@field occupancy? table
---@field variant? string tells apart points whose parameters and device have the same names
---@field run integer when the run that wrote it began, in milliseconds; 0 before journals said so
---@field origin? string the mode, and a digest of the script and options
---@field source? string the name of the kernel's file, and a digest of it and its headers

---Withdraws a point's records up to a run. They are listed in a header line, which every release passes over.
---@alias gpuexec.Retirement { params: table, device: string?, variant: string?, run: integer }

---@param value any
---@return boolean
local function is_header(value)
  return type(value) == "table" and value.format == "gpuexec-journal"
end

local numbers_of = {
  predicted = { "seconds" }, measured = { "seconds" }, occupancy = { "blocks", "warps", "occupancy" },
}

---Whether a decoded value has all that tables and pictures take from a row.
---@param value any
---@return boolean
function journal.is_row(value)
  if type(value) ~= "table" or type(value.params) ~= "table" or value.params[1] ~= nil then
    return false
  end
  for side, fields in pairs(numbers_of) do
    local result = value[side]
    for index = 1, result ~= nil and #fields or 0 do
      if type(result) ~= "table" or type(result[fields[index]]) ~= "number" then
        return false
      end
    end
  end
  return type(value.index) == "number" and value.index % 1 == 0 and type(value.status) == "string"
    and type(value.reason or "") == "string" and (not value.occupancy or type(value.occupancy.limited_by) == "table")
end

---@param value any
---@return boolean
local function is_record(value)
  if not journal.is_row(value) or type(value.keys) ~= "table" or not math.tointeger(value.run or 0) then
    return false
  elseif type(value.origin or "") ~= "string" or type(value.source or "") ~= "string" then
    return false
  end
  for side in pairs(value.keys) do
    if not value[side] and value.failed ~= side then
      return false
    end
  end
  return true
end

---@param start string the first bytes of a file
---@return boolean
local function starts_journal(start)
  return is_header((json.decode(start:match "^[\xEF\xBB\xBF%s]*([^\n]*)")))
end

---@param path string
---@return boolean
function journal.is_journal(path)
  local file <close> = io.open(path, "rb")
  return file ~= nil and starts_journal(file:read(1024) or "")
end

---@class gpuexec.JournalContents
---@field records gpuexec.JournalRecord[] oldest first
---@field retired gpuexec.Retirement[]
---@field has_old_records? boolean of release 0.1.0
---@field damaged integer lines that were cut short or aren't records
---@field repair string what must be appended before the next line

---Left alone, the collector lets the heap reach twice what a large journal needs. A line's garbage dies young, so
---until the value is closed, only young objects are collected, and only when it is called.
---@return function|table
local function young_collector()
  local running, mode = collectgarbage "isrunning", collectgarbage "generational"
  collectgarbage "stop"
  return setmetatable({}, {
    __call = function() collectgarbage "step" end,
    __close = function()
      collectgarbage(mode)
      collectgarbage(running and "restart" or "stop")
    end,
  })
end

---@param contents gpuexec.JournalContents
---@param line table
---@param path string
local function read_header(contents, line, path)
  if line.version ~= version then
    check.fail("%s is a journal of version %s, and this gpuexec reads version %d: upgrade gpuexec",
      path, check.show(line.version), version)
  end
  for _, point in ipairs(type(line.retired) == "table" and line.retired or {}) do
    contents.retired[#contents.retired + 1] = type(point) == "table" and type(point.run) == "number" and point or nil
  end
end

---@param contents gpuexec.JournalContents
---@param file file*
---@param path string
local function read_lines(contents, file, path)
  local collect <close> = file:seek "end" > LARGE_BYTES and young_collector() or nil
  -- A collection looks at all of any list that has grown, so the lists are short until the end.
  local batches, records, decode, newest = {}, {}, json.sharing_decoder(), 0
  file:seek "set"
  for line in file:lines "L" do
    local value = decode(line)
    if is_header(value) then -- again wherever journals were joined end to end
      read_header(contents, value, path)
      newest = value.retired and newest or 0
    elseif is_record(value) then
      value.run = math.tointeger(value.run) or newest -- what release 0.1.0 added is as new as the lines before it
      contents.has_old_records = contents.has_old_records or not value.origin
      records[#records + 1], newest = value, math.max(newest, value.run)
      if collect and #records == RECORDS_BETWEEN_COLLECTIONS then
        batches[#batches + 1], records = records, {}
        collect()
      end
    elseif line:find "[^\xEF\xBB\xBF%s]" then
      contents.damaged = contents.damaged + 1
    end
    contents.repair = line:byte(-1) == 10 and "" or "\n"
  end
  batches[#batches + 1] = records
  for _, batch in ipairs(batches) do
    table.move(batch, 1, #batch, #contents.records + 1, contents.records)
  end
end

---@param path string
---@param may_be_missing? boolean
---@return gpuexec.JournalContents
function journal.read(path, may_be_missing)
  local contents = { records = {}, retired = {}, damaged = 0, repair = header }
  local file <close>, message, code = io.open(path, "rb")
  if not file then
    if not (may_be_missing and code == no_such_file) then
      check.fail("can't read the journal %s", message)
    end
    return contents
  end
  local start, failure = file:read(1024)
  if failure then
    check.fail("can't read the journal %s: %s", path, failure)
  end
  start = start or ""
  if #start < #header and header:sub(1, #start) == start then
    contents.repair = header:sub(#start + 1)
    return contents
  elseif not starts_journal(start) then
    check.fail("%s is not a gpuexec journal, whose first line is %s; it was left as it is", path, header:sub(1, -2))
  end
  read_lines(contents, file, path)
  return contents
end

---A result may quote a source file that isn't UTF-8, which other readers of JSON refuse. Parameters tell points apart,
---so they stay exact.
---@param record gpuexec.JournalRecord
---@return string
local function line_of(record)
  local line = json.encode(record) .. "\n"
  return not utf8.len(line) and utf8.len(json.encode(record.params)) and format.valid_utf8(line) or line
end

---@class gpuexec.JournalWriter
---@field append fun(record: gpuexec.JournalRecord)
---@field retire fun(points: gpuexec.Retirement[])
---@field sync fun() waits for the disk

---@param path string
---@param repair string from journal.read
---@return gpuexec.JournalWriter writer to be closed
function journal.writer(path, repair)
  local file, message = io.open(path, "ab")
  if not file then
    check.fail("can't write the journal %s", message)
  end
  ---@cast file -nil
  file:setvbuf "no" -- each line is one append, which a kill can't leave behind in a buffer

  ---@param _ any
  ---@param failure? string
  local function confirm(_, failure)
    if failure then
      check.fail("can't write the journal %s: %s; it keeps earlier points, and a rerun does the rest", path, failure)
    end
  end

  confirm(file:write(repair))
  return setmetatable({
    append = function(record) confirm(file:write(line_of(record))) end,
    retire = function(points)
      if points[1] then
        confirm(file:write(json.encode { format = "gpuexec-journal", version = version, retired = points } .. "\n"))
      end
    end,
    sync = function() confirm(require("gpuexec.core").system.fsync(file)) end,
  }, { __close = function() file:close() end })
end

return journal
