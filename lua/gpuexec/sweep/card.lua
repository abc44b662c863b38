-- The card behind a sweep's measurements: the live one, or the one in a recording.
local check = require "gpuexec.check"
local json = require "gpuexec.json"
local live_cards = require "gpuexec.gpu"
local store = require "gpuexec.sweep.store"

local card = {}

---@param gpu? integer
---@return gpuexec.Device
function card.live(gpu)
  local device, message = require("gpuexec.device").live(gpu)
  if not device then
    check.fail("%s", message)
  end
  return device --[[@as gpuexec.Device]]
end

---What a journal says of the live card. Two cards of one kind give the same, so their shards join into one sweep.
---@param gpu? integer
---@return table
function card.describe(gpu)
  local device = card.live(gpu)
  return {
    name = device.name,
    capability = device.capability,
    sms = device.sms,
    clock_mhz = device.clock_mhz,
    memory_gb_per_s = device.memory_gb_per_s,
    l2_bytes = device.l2_bytes,
    driver = require("gpuexec.gpu").properties(gpu).driver,
    compiler = store.compiler(),
  }
end

---The cards to measure on, which must be of one kind.
---@param wanted any the sweep's `gpus`
---@param measure table its options for measuring
---@return integer[]
function card.chosen(wanted, measure)
  if wanted == nil then
    return { measure.gpu or live_cards.selected() }
  elseif measure.gpu or not measure.isolate then
    check.fail "gpus needs a worker for each card, so it can't go with measure = { gpu = ... } or isolate = false"
  elseif wanted == "all" then
    wanted = require("gpuexec.sweep.space").range(0, math.max(live_cards.count() - 1, 0))
  elseif type(wanted) ~= "table" or #check.list(wanted, "gpus") == 0 then
    check.fail('gpus must be "all" or a list of cards\' indices, as in { 0, 1 }, not %s', check.show(wanted))
  end
  local indices, seen = {}, {}
  for place, value in ipairs(wanted) do
    local index = check.integer(value, ("gpus[%d]"):format(place), 0, 1 << 16)
    if seen[index] then
      check.fail("gpus has card %d twice, and two measurements on one card would time each other", index)
    elseif json.encode(card.describe(index)) ~= json.encode(card.describe(indices[1] or index)) then
      check.fail("gpus must be cards of one kind, but %d is %s and %d is %s: list those to use",
        indices[1], card.live(indices[1]).name, index, card.live(index).name)
    end
    indices[place], seen[index] = index, true
  end
  return indices
end

---What the driver says of those of these cards that are there.
---@param indices integer[]
---@return table<integer, gpuexec.GpuProperties>
function card.properties(indices)
  local known = {}
  for _, index in ipairs(indices) do
    known[index] = live_cards.properties(index)
  end
  return known
end

---Today's model of a card that a journal describes.
---@param described table
---@return gpuexec.Device
function card.recorded(described)
  local resolve = require("gpuexec.device").resolve
  local known, listed = pcall(resolve, described.name)
  local what_if = {
    base = known and listed.capability == described.capability and listed or described.capability,
    name = described.name,
    sms = described.sms,
    clock_mhz = described.clock_mhz,
    memory_gb_per_s = described.memory_gb_per_s,
    l2_bytes = described.l2_bytes,
  }
  return resolve(what_if)
end

return card
