-- Files of what a card measured, each with the version of its format.
local json = require "gpuexec.json"

local recordings = {}

function recordings.save(recorded, path)
  local file <close> = assert(io.open(path, "w"))
  assert(file:write(json.encode(recorded, { indent = true }), "\n"))
end

function recordings.load(path, format)
  local file <close> = assert(io.open(path))
  local recorded = assert(json.decode(file:read "a"))
  assert(recorded.format == format, "unknown format of recording")
  return recorded
end

return recordings
