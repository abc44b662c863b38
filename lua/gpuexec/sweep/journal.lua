-- The journal file: a header line, then one JSON line for each finished point. It is only ever appended to, so a
-- crash can spoil nothing but the line being written, which readers skip.
local check = require "gpuexec.check"
local format = require "gpuexec.format"
local json = require "gpuexec.json"

local journal = {}

local version = 1
local header = json.encode { format = "gpuexec-journal", version = version } .. "\n"
local no_such_file = 2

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
    for _, field in ipairs(value[side] ~= nil and fields or {}) do
      if type(value[side]) ~= "table" or type(value[side][field]) ~= "number" then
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
  if not journal.is_row(value) or type(value.keys) ~= "table" then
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
---@field damaged integer lines that were cut short or aren't records
---@field repair string what must be appended before the next line

---@param path string
---@param may_be_missing? boolean
---@return gpuexec.JournalContents
function journal.read(path, may_be_missing)
  local contents = { records = {}, damaged = 0, repair = header }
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
  file:seek "set"
  for line in file:lines "L" do
    local value = json.decode(line)
    if is_header(value) then -- again wherever journals were joined end to end
      if value.version ~= version then
        check.fail(
          "%s is a journal of version %s, and this gpuexec reads version %d: upgrade gpuexec",
          path, check.show(value.version), version
        )
      end
    elseif is_record(value) then
      contents.records[#contents.records + 1] = value
    elseif line:find "[^\xEF\xBB\xBF%s]" then
      contents.damaged = contents.damaged + 1
    end
    contents.repair = line:sub(-1) == "\n" and "" or "\n"
  end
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

  ---@param text string
  ---@param durable? any waits for the disk, which only a measurement is worth
  local function write(text, durable)
    local ok, failure = file:write(text)
    if ok and durable then
      failure = select(2, require("gpuexec.core").system.fsync(file))
    end
    if failure then
      check.fail("can't write the journal %s: %s; it keeps earlier points, and a rerun does the rest", path, failure)
    end
  end

  write(repair)
  return setmetatable({
    append = function(record) write(line_of(record), record.measured) end,
  }, { __close = function() file:close() end })
end

---What tells one row of a loaded journal from another.
---@param record gpuexec.JournalRecord
---@return string
function journal.point(record)
  return json.encode { record.params, record.device }
end

---What tells one outcome of a point from another.
---@param record gpuexec.JournalRecord
---@return string
function journal.outcome(record)
  local predicted, measured = record.predicted or {}, record.measured or {}
  return json.encode {
    keys = record.keys, status = record.status, predicted = predicted.seconds, measured = measured.seconds,
    of = record.experiment or { record.params, record.reason and format.valid_utf8(record.reason) },
  }
end

return journal
