-- The card behind a sweep's measurements: the live one, or the one in a recording.
local check = require "gpuexec.check"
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
