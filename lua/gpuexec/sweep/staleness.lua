-- Which rows a finished run has outdated without visiting them. Their experiments are not built again, so the evidence
-- is what became of the points that it did visit, and of the script and the kernel's file.
local staleness = {}

---@class gpuexec.Evidence
---@field origins table<string, boolean> for each that a visited point has had, whether a result has changed since
---@field last_changed integer the newest run with a changed result that its origin doesn't explain
---@field devices table<string, true>
---@field sources table<string, true> as in records
---@field files table<string, true> their names alone

---@param old gpuexec.JournalRecord
---@param new gpuexec.JournalRecord
---@return boolean
local function has_changed(old, new)
  if old.experiment ~= new.experiment then
    return old.experiment ~= nil
  elseif old.keys.measured or new.keys.measured then
    return old.keys.measured ~= nil and new.keys.measured ~= nil and old.keys.measured ~= new.keys.measured
  end
  return old.keys.predicted ~= new.keys.predicted
end

---@param record gpuexec.JournalRecord
---@return string
local function device_of(record)
  return ("%s %s"):format(record.device, record.variant)
end

---@param history gpuexec.History
---@param visited table<string, gpuexec.JournalRecord>
---@param origin string
---@return gpuexec.Evidence
local function gather(history, visited, origin)
  local evidence = { origins = {}, last_changed = -1, devices = {}, sources = {}, files = {} }
  for point, new in pairs(visited) do
    evidence.devices[device_of(new)] = true
    if new.source then
      evidence.sources[new.source], evidence.files[new.source:match "^(.*) "] = true, true
    end
    local old = history.latest[point]
    while old do
      if old.origin and old.origin ~= origin then
        evidence.origins[old.origin] = evidence.origins[old.origin] or has_changed(old, new)
      elseif has_changed(old, new) then
        evidence.last_changed = math.max(evidence.last_changed, old.run)
      end
      old = history.earlier[old]
    end
  end
  return evidence
end

---@param record gpuexec.JournalRecord
---@param evidence gpuexec.Evidence
---@param origin string
---@return boolean
local function is_stale(record, evidence, origin)
  local edited = record.source and evidence.files[record.source:match "^(.*) " or ""]
    and not evidence.sources[record.source]
  if edited or record.run <= evidence.last_changed or evidence.origins[record.origin] then
    return true
  end
  -- Another script in the same mode on the same device, with no point in common to vouch for it.
  return record.origin ~= nil and record.origin ~= origin and evidence.origins[record.origin] == nil
    and record.origin:match "^%a*" == origin:match "^%a*" and evidence.devices[device_of(record)] == true
end

---@param history gpuexec.History
---@param visited table<string, gpuexec.JournalRecord> this run's records by point
---@param origin string this run's
---@param is_elsewhere fun(params: table): boolean? whether a point is another shard's
---@return gpuexec.Retirement[]
function staleness.retirements(history, visited, origin, is_elsewhere)
  local retirements, evidence = {}, nil
  for _, point in ipairs(history.points) do
    local record = not visited[point] and history:current(point)
    if record then
      evidence = evidence or gather(history, visited, origin)
      if is_stale(record, evidence, origin) and not is_elsewhere(record.params) then
        table.insert(retirements,
          { params = record.params, device = record.device, variant = record.variant, run = record.run })
      end
    end
  end
  return retirements
end

return staleness
