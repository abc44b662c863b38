-- The occupancy calculator and the questions that it answers backwards. The arithmetic is src/model/occupancy.c.
local check = require "gpuexec.check"
local core = require("gpuexec.core").occupancy ---@type gpuexec.core.occupancy
local failure = require "gpuexec.failure"
local resolve = require("gpuexec.device").resolve

local occupancy = {}

local math_type, next, setmetatable, calculate = math.type, next, setmetatable, core.calculate

local MOST_THREADS <const> = 1 << 20
local MOST_REGISTERS <const> = 1 << 16
local MOST_SHARED <const> = 1 << 30
local MOST_BARRIERS <const> = 16
local MOST_BLOCK_Z <const> = 64
local NO_LIMIT = math.huge

---@class gpuexec.OccupancyQuery
---@field device gpuexec.DeviceLike
---@field threads? integer|integer[] in a block; a number or { x, y, z }
---@field registers? integer for each thread; no limit by default
---@field shared? integer static and dynamic bytes of a block
---@field barriers? integer 1 by default
---@field carveout? integer the preferred percentage of shared memory; 100 by default

---@class gpuexec.Occupancy
---@field device string
---@field threads integer in a block
---@field blocks integer resident on an SM
---@field warps integer resident on an SM
---@field occupancy number resident warps over the most that the SM holds
---@field limited_by string[]
---@field limits table<string, number> the blocks that each resource alone allows; math.huge if none of it is used
---@field allocated_registers integer for a block, after rounding
---@field allocated_shared integer for a block, after rounding and with what the driver reserves
---@field shared_per_sm integer after the carve-out
---@field reason? string why blocks is 0
---@field note? string
---@field min_grid? integer from best_block_size: the blocks that fill the card

---@type table<gpuexec.Device, gpuexec.core.Capacity>
local capacities = setmetatable({}, {
  __mode = "k",
  __index = function(self, dev)
    self[dev] = core.capacity(dev, dev.register_allocation == "block", dev.carveout_overflow == "largest")
    return self[dev]
  end,
})

---@param r gpuexec.Occupancy
---@return string
local function occupancy_text(r)
  if r.reason then
    return ("%s can't launch this block: %s"):format(r.device, r.reason)
  end
  local limits = {}
  for _, name in ipairs { "warps", "registers", "shared", "blocks", "barriers" } do
    if r.limits[name] ~= NO_LIMIT then
      limits[#limits + 1] = ("%s %d"):format(name, r.limits[name])
    end
  end
  return ("%s: %d block%s of %d threads on each SM, %d warps, occupancy %.1f%%, limited by %s\n"):format(r.device,
    r.blocks, r.blocks == 1 and "" or "s", r.threads, r.warps, 100 * r.occupancy, table.concat(r.limited_by, " and "))
    .. "  blocks that each limit allows: " .. table.concat(limits, ", ")
    .. ("\n  each block is given %d registers and %d of the SM's %d bytes of shared memory"):format(
      r.allocated_registers, r.allocated_shared, r.shared_per_sm)
    .. (r.note and "\n  " .. r.note or "")
end

local printable = { __tostring = occupancy_text }

---@param dev gpuexec.Device
---@param r gpuexec.Occupancy
---@param registers integer
---@param shared integer
---@param registers_checked integer
---@return string
local function refusal(dev, r, registers, shared, registers_checked)
  local causes = {}
  ---@param format string
  ---@param ... any
  local function add(format, ...)
    causes[#causes + 1] = format:format(...)
  end
  if r.limits.warps == 0 then
    add("a block has %d threads, and the limit is %d", r.threads,
      math.min(dev.max_threads_per_block, dev.max_threads_per_sm))
  end
  if registers > dev.register_ceiling then
    add("a thread needs %d registers, and the limit is %d", registers, dev.max_registers_per_thread)
  elseif r.limits.registers == 0 then
    add("%d threads with %d registers each need %d registers after rounding, and the limit for a block is %d",
      r.threads, registers, registers_checked, dev.registers_per_block)
  end
  if r.limits.shared == 0 then
    add("a block needs %d bytes of shared memory, and the limit is %d", shared, math.min(dev.shared_per_block_optin,
      dev.shared_per_sm // dev.shared_unit * dev.shared_unit - dev.reserved_shared))
  end
  if r.limits.barriers == 0 then
    add("a block needs more barriers than the SM's %d", dev.barriers_per_sm)
  end
  return table.concat(causes, "; ")
end

---@param dev gpuexec.Device
---@param threads integer
---@param registers integer
---@param shared integer
---@param barriers integer
---@param carveout integer
---@return gpuexec.Occupancy
local function evaluate(dev, threads, registers, shared, barriers, carveout)
  local blocks, warps, by_warps, by_registers, by_shared, by_blocks, by_barriers, allocated_registers,
    allocated_shared, shared_per_sm, registers_checked =
    calculate(capacities[dev], threads, registers, shared, barriers, carveout)
  local limited_by, count = { "" }, 0
  if by_warps == blocks then
    count, limited_by[count + 1] = count + 1, "warps"
  end
  if by_registers == blocks then
    count, limited_by[count + 1] = count + 1, "registers"
  end
  if by_shared == blocks then
    count, limited_by[count + 1] = count + 1, "shared"
  end
  if by_blocks == blocks then
    count, limited_by[count + 1] = count + 1, "blocks"
  end
  if by_barriers == blocks then
    limited_by[count + 1] = "barriers"
  end
  local r = setmetatable({
    device = dev.name, threads = threads, blocks = blocks, warps = warps, occupancy = warps / dev.max_warps_per_sm,
    limited_by = limited_by,
    limits = { warps = by_warps, registers = by_registers or NO_LIMIT, shared = by_shared or NO_LIMIT,
      blocks = by_blocks, barriers = by_barriers or NO_LIMIT },
    allocated_registers = allocated_registers, allocated_shared = allocated_shared, shared_per_sm = shared_per_sm,
  }, printable)
  if blocks == 0 then
    r.reason = refusal(dev, r, registers, shared, registers_checked)
  elseif registers > dev.max_registers_per_thread then
    r.note = ("this is the toolkit's answer, but code for this card can't use more than %d registers"):format(
      dev.max_registers_per_thread)
  end
  return r
end

---The product of a number or of { x, y, z }.
---@param value any
---@param field string
---@param most integer
---@param most_z integer
---@return integer
local function volume(value, field, most, most_z)
  if type(value) ~= "table" then
    return check.integer(value, field, 1, most)
  end
  local axes = value.x ~= nil and { "x", "y", "z" } or { 1, 2, 3 }
  check.keys(value, field, axes)
  local product = 1
  for i, axis in ipairs(axes) do
    local size = check.default(value[axis], i > 1 and 1 or nil)
    size = check.integer(size, ("%s %s"):format(field, ("xyz"):sub(i, i)), 1, i == 3 and most_z or most)
    if size > most // product then
      check.fail("%s must come to at most %d in all", field, most)
    end
    product = product * size
  end
  return product
end

---@param keys string[]
---@return { list: string[], set: table<any, boolean> }
local function key_set(keys)
  local set = {}
  for _, key in ipairs(keys) do
    set[key] = true
  end
  return { list = keys, set = set }
end

---Checks a query. Plain integers in range are let through without a call, since sweeps ask by the million.
---@param query any
---@param name string
---@param keys { list: string[], set: table<any, boolean> }
---@param default_threads? integer
---@return gpuexec.Device dev
---@return integer threads
---@return integer registers
---@return integer shared
---@return integer barriers
---@return integer carveout
local function read(query, name, keys, default_threads)
  if type(query) ~= "table" then
    check.type(query, "the argument of " .. name, "table")
  end
  local allowed = keys.set
  for key in next, query do
    if not allowed[key] then
      check.keys(query, name, keys.list)
    end
  end
  local dev = resolve(query.device)
  local threads, registers, shared = query.threads, query.registers, query.shared
  local barriers, carveout = query.barriers, query.carveout
  if not threads or math_type(threads) ~= "integer" or threads < 1 or threads > MOST_THREADS then
    threads = volume(check.default(threads, default_threads), "threads", MOST_THREADS, MOST_BLOCK_Z)
  end
  if registers ~= nil and (math_type(registers) ~= "integer" or registers < 0 or registers > MOST_REGISTERS) then
    registers = check.integer(registers, "registers", 0, MOST_REGISTERS)
  end
  if shared ~= nil and (math_type(shared) ~= "integer" or shared < 0 or shared > MOST_SHARED) then
    shared = check.integer(shared, "shared", 0, MOST_SHARED)
  end
  if barriers ~= nil and (math_type(barriers) ~= "integer" or barriers < 0 or barriers > MOST_BARRIERS) then
    barriers = check.integer(barriers, "barriers", 0, MOST_BARRIERS)
  end
  if carveout ~= nil and (math_type(carveout) ~= "integer" or carveout < 0 or carveout > 100) then
    carveout = check.integer(carveout, "carveout", 0, 100)
  end
  return dev, threads, registers or 0, shared or 0, barriers or 1, carveout or 100
end

local calculate_keys = key_set { "device", "threads", "registers", "shared", "barriers", "carveout" }

---How many blocks an SM holds, and what stops it from holding more.
---@param query gpuexec.OccupancyQuery
---@return gpuexec.Occupancy
function occupancy.calculate(query)
  return evaluate(read(query, "occupancy", calculate_keys))
end

---@class gpuexec.BlockSizeQuery: gpuexec.OccupancyQuery
---@field max_threads? integer the kernel's own limit
---@field shared_per_thread? integer bytes that a block takes for each thread, on top of `shared`

local block_size_keys = key_set { "device", "registers", "shared", "shared_per_thread", "barriers", "carveout",
  "max_threads" }

---The occupancy of the largest block that keeps the most threads resident; its size is `threads`.
---@param query gpuexec.BlockSizeQuery
---@return gpuexec.Occupancy
function occupancy.best_block_size(query)
  local dev, most, registers, shared, barriers, carveout = read(query, "best_block_size", block_size_keys, MOST_THREADS)
  most = check.integer(check.default(query.max_threads, most), "max_threads", 1, MOST_THREADS)
  local per_thread = check.integer(check.default(query.shared_per_thread, 0), "shared_per_thread", 0, 1 << 20)
  local best = core.best_block_size(capacities[dev], most, registers, shared, barriers, carveout, per_thread)
  local threads = best > 0 and best or math.min(most, 32) -- the smallest block tried says why none launches
  local r = evaluate(dev, threads, registers, math.min(shared + per_thread * threads, MOST_SHARED), barriers, carveout)
  r.threads, r.min_grid = best, r.blocks * dev.sms
  return r
end

---@class gpuexec.BudgetQuery: gpuexec.OccupancyQuery
---@field blocks integer to keep resident on each SM

---@param name "max_registers"|"max_shared"
---@param query gpuexec.BudgetQuery
---@param keys { list: string[], set: table<any, boolean> }
---@return integer? most
---@return string? reason
local function budget(name, query, keys)
  local dev, threads, registers, shared, barriers, carveout = read(query, name, keys)
  local blocks = check.integer(query.blocks, "blocks", 1, 1 << 20)
  local most = core[name](capacities[dev], threads, registers, shared, barriers, carveout, blocks)
  if most >= 0 then
    return most
  end
  local least = evaluate(dev, threads, name == "max_registers" and 1 or registers, shared, barriers, carveout)
  return nil, least.reason or ("an SM of %s holds at most %d such blocks, not %d, limited by %s"):format(dev.name,
    least.blocks, blocks, table.concat(least.limited_by, " and "))
end

local register_keys = key_set { "device", "threads", "blocks", "shared", "barriers", "carveout" }

---The most registers for each thread that keep `blocks` blocks resident.
---@param query gpuexec.BudgetQuery
---@return integer? registers
---@return string? reason why no number of registers does
function occupancy.max_registers(query)
  return budget("max_registers", query, register_keys)
end

local shared_keys = key_set { "device", "threads", "blocks", "registers", "barriers", "carveout" }

---The most bytes of shared memory for each block, static and dynamic together, that keep `blocks` blocks resident.
---@param query gpuexec.BudgetQuery
---@return integer? bytes
---@return string? reason why no size does
function occupancy.max_shared(query)
  return budget("max_shared", query, shared_keys)
end

---@class gpuexec.WavesQuery: gpuexec.OccupancyQuery
---@field grid integer|integer[] blocks; a number or { x, y, z }

---@class gpuexec.Waves
---@field waves integer with a partial last one
---@field full_waves integer
---@field blocks_per_wave integer
---@field tail_blocks integer in the partial wave; 0 if there is none
---@field efficiency number the share of the waves' places that the grid fills
---@field occupancy gpuexec.Occupancy

local printable_waves = {
  ---@param w gpuexec.Waves
  __tostring = function(w)
    return ("%s: %d wave%s of %d blocks, %s; %.1f%% of the places are filled"):format(w.occupancy.device, w.waves,
      w.waves == 1 and "" or "s", w.blocks_per_wave,
      w.tail_blocks > 0 and ("the last with only %d"):format(w.tail_blocks) or "with no tail", 100 * w.efficiency)
  end,
}

local waves_keys = key_set { "device", "grid", "threads", "registers", "shared", "barriers", "carveout" }

---How a grid passes through the card.
---@param query gpuexec.WavesQuery
---@return gpuexec.Waves
function occupancy.waves(query)
  local dev, threads, registers, shared, barriers, carveout = read(query, "waves", waves_keys)
  local grid = volume(query.grid, "grid", 1 << 53, 65535)
  local r = evaluate(dev, threads, registers, shared, barriers, carveout)
  if r.reason then
    failure.raise("unfit", r.reason)
  end
  local waves, per_wave, tail = core.waves(grid, r.blocks, dev.sms)
  return setmetatable({
    waves = waves, full_waves = grid // per_wave, blocks_per_wave = per_wave, tail_blocks = tail,
    efficiency = grid / (waves * per_wave), occupancy = r,
  }, printable_waves)
end

return occupancy
