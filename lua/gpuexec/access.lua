-- What one warp instruction's memory access costs. The rules are in src/memory/access_*.c.
local check = require "gpuexec.check"
local core = require("gpuexec.core").access ---@type gpuexec.core.access
local device = require "gpuexec.device"
local locale = require "gpuexec.locale"

local access = {}

---@class gpuexec.AccessQuery
---@field device gpuexec.DeviceLike
---@field address fun(lane: integer): integer? the byte address of a lane from 0 to 31; nil for an inactive one
---@field bytes? integer for each lane: 1, 2, 4 (the default), 8 or 16
---@field store? boolean
---@field l1? boolean for coalesce on 2.x to 5.x: whether loads are cached in L1
---@field bank_bytes? integer for bank_conflicts on 3.x: the bank mode, 4 (the default) or 8

---@param query gpuexec.AccessQuery
---@param name string
---@param own_key string
---@return gpuexec.Device dev
---@return table<integer, integer> addresses
---@return integer bytes
---@return boolean store
local function read(query, name, own_key)
  check.type(query, "the argument of " .. name, "table")
  check.keys(query, name, { "device", "address", "bytes", "store", own_key })
  local dev = device.resolve(query.device)
  local bytes = check.choice(check.default(query.bytes, 4), "bytes", { 1, 2, 4, 8, 16 }) | 0
  local store = check.type(check.default(query.store, false), "store", "boolean")
  check.type(query.address, "address", "function")
  local addresses = {}
  for lane = 0, 31 do
    local address = query.address(lane)
    if address ~= nil then
      addresses[lane] = check.integer(address, ("the address of lane %d"):format(lane), 0, math.maxinteger)
      if addresses[lane] % bytes ~= 0 then
        check.fail("the address of lane %d must be a multiple of bytes (%d), not %d: the card faults on such an access",
          lane, bytes, addresses[lane])
      end
    end
  end
  return dev, addresses, bytes, store
end

---@param count integer
---@param noun string
---@return string
local function counted(count, noun)
  return ("%d %s%s"):format(count, noun, count == 1 and "" or "s")
end

---@class gpuexec.Coalescing
---@field device string
---@field requests integer the parts that the warp is cut into
---@field transactions integer
---@field bytes_moved integer
---@field bytes_used integer distinct bytes that the lanes asked for
---@field efficiency number used over moved
---@field sectors integer distinct 32-byte sectors
---@field lines integer distinct 128-byte lines
---@field wavefronts integer cycles for which it holds L1, if it hits

local printable_coalescing = {
  ---@param r gpuexec.Coalescing
  __tostring = function(r)
    return locale.format("%s: %s, %s, %d bytes moved for %d used (%.1f%%)", r.device, counted(r.requests, "request"),
      counted(r.transactions, "transaction"), r.bytes_moved, r.bytes_used, 100 * r.efficiency)
  end,
}

---The transactions that a warp's access to global memory becomes.
---@param query gpuexec.AccessQuery
---@return gpuexec.Coalescing
function access.coalesce(query)
  local dev, addresses, bytes, store = read(query, "coalesce", "l1")
  local rules = dev.coalescing
  if query.l1 ~= nil then
    check.type(query.l1, "l1", "boolean")
    if rules == "lines" or rules == "cached_in_l2" then
      rules = query.l1 and "lines" or "cached_in_l2"
    elseif query.l1 and dev.major == 1 then
      check.fail("l1 must be false on %s, not true: compute capability %s has no L1", dev.name, dev.capability)
    end
  end
  local r = core.coalesce(rules, addresses, bytes, store)
  r.device, r.efficiency = dev.name, r.bytes_moved > 0 and r.bytes_used / r.bytes_moved or 1.0
  return setmetatable(r, printable_coalescing)
end

---@class gpuexec.BankConflicts
---@field device string
---@field ways integer the worst conflict among lanes that are served together; 1 is none
---@field wavefronts integer passes through the banks
---@field conflicts integer the wavefronts that are due to conflicts
---@field cycles integer for which it holds the pipe; more than the wavefronts for a wide access with idle lanes

local printable_conflicts = {
  ---@param r gpuexec.BankConflicts
  __tostring = function(r)
    return ("%s: %s, %s"):format(r.device, r.ways > 1 and r.ways .. "-way bank conflict" or "no bank conflict",
      counted(r.wavefronts, "wavefront"))
  end,
}

---The passes that a warp's access to shared memory takes.
---@param query gpuexec.AccessQuery
---@return gpuexec.BankConflicts
function access.bank_conflicts(query)
  local dev, addresses, bytes, store = read(query, "bank_conflicts", "bank_bytes")
  local wide = check.choice(check.default(query.bank_bytes, 4), "bank_bytes on compute capability " .. dev.capability,
    dev.banking == "kepler" and { 4, 8 } or { 4 }) == 8
  local r = core.bank_conflicts(wide and "kepler_wide" or dev.banking, addresses, bytes, store)
  r.device = dev.name
  return setmetatable(r, printable_conflicts)
end

return access
