-- Measures the constants of the memory system and of block dispatch on the live card, one mechanism at a time.
-- docs/memory-model.md says what each one means.
local buffer = require "gpuexec.buffer"
local gpu = require "gpuexec.gpu"
local kernel = require "gpuexec.kernel"
local source = require "gpuexec.calibrate.memory_probes"

local memory = {}

local SECTOR, LINE = 32, 128
-- An empty kernel loads one constant, on a unit that takes a warp every other cycle, and exits.
local EMPTY_BLOCK_CYCLES, EMPTY_WARP_CYCLES = 4, 2
local SHORT_CHASE, LONG_CHASE = 100, 400
local LOAD, STORE, REDUCE, EXCHANGE, STORE_HALF = 0, 1, 2, 3, 4

---@class gpuexec.MemoryBench
---@field card table the live card's properties
---@field large integer bytes far beyond L2
---@field small integer bytes well within L2
---@field dirty_bytes? number that L2 holds back from DRAM
---@field constants table<string, number>
---@field words fun(bytes: integer, seed?: integer): gpuexec.Buffer non-zero data
---@field time fun(name: string, launch: table, cache?: string): number, number seconds and SM cycles

---@param index? integer
---@return gpuexec.MemoryBench
local function new_bench(index)
  local card = gpu.require(index)
  local bench = { card = card, constants = {} }
  bench.large = math.min(16 * card.l2_bytes + (64 << 20), card.memory_bytes // 8) >> 20 << 20
  bench.small = card.l2_bytes // 8 >> 14 << 14
  function bench.words(bytes, seed)
    return buffer.new("u32", bytes // 4, { fill = "random", seed = seed or 1, min = 1, max = 1 << 30 })
  end

  function bench.time(name, launch, cache)
    local measured = kernel.new { source = source, name = name }:configure(launch)
      :measure { gpu = card.index, cache = cache or "cold", min_samples = 7, max_seconds = 0.03 }
    for _, argument in ipairs(launch.args or {}) do
      if buffer.is(argument) then
        argument:close()
      end
    end
    return measured.seconds, measured.seconds * measured.clock_mhz * 1e6
  end

  return bench
end

---Seconds and cycles for each unit by which a probe's size grows, which leaves out all that it costs once.
---@param short integer
---@param long integer
---@param time fun(size: integer): number, number
---@return number seconds
---@return number cycles
local function slope(short, long, time)
  local short_seconds, short_cycles = time(short)
  local long_seconds, long_cycles = time(long)
  return (long_seconds - short_seconds) / (long - short), (long_cycles - short_cycles) / (long - short)
end

---@param bench gpuexec.MemoryBench
local function dispatch(bench)
  local card, found = bench.card, bench.constants
  found.block_interval_ns = 1e9 * slope(20000, 120000, function(blocks)
    return bench.time("nothing", { grid = blocks, block = 32 })
  end)

  -- With room for one block on an SM, each wave costs a turnover and what even an empty kernel executes.
  local function turnover(warps)
    local _, cycles = slope(50, 350, function(waves)
      local launch = { grid = waves * card.sms, block = 32 * warps, shared = card.shared_per_block_optin }
      return bench.time("nothing", launch)
    end)
    return cycles - EMPTY_BLOCK_CYCLES - warps * EMPTY_WARP_CYCLES
  end
  local one, sixteen = turnover(1), turnover(16)
  found.warp_turnover = math.max(0, (sixteen - one) / 15)
  found.block_turnover = math.max(0, one - found.warp_turnover)
end

---@param bench gpuexec.MemoryBench
local function latency(bench)
  local found, sms = bench.constants, bench.card.sms
  -- On every SM, so that these are the farthest one's.
  local function chase(name, bytes, threads, lanes, cache)
    return select(2, slope(SHORT_CHASE, LONG_CHASE, function(steps)
      local args = { bench.words(bytes), bytes // (4 * lanes), lanes, steps }
      return bench.time(name, { grid = sms, block = threads, args = args }, cache)
    end))
  end
  local l1 = chase("chase<true>", LINE, 32, 32, "warm")
  local l2 = chase("chase<false>", bench.small, 32, 32, "warm")
  found.l2_latency, found.dram_latency = l2 - l1, chase("chase<false>", bench.large, 32, 32, "cold") - l2

  -- The slowest of 8 exponential delays exceeds their mean by 1/2 + 1/3 + ... + 1/8 of it.
  local function spread(bytes, cache)
    return math.max(0, chase("chase<false>", bytes, 8, 1, cache) - chase("chase<false>", bytes, 1, 1, cache)) / 1.718
  end
  found.l2_spread = spread(bench.small, "warm")
  found.dram_spread = math.max(0, spread(bench.large, "cold") - found.l2_spread)
  -- The last SM was also unlucky, by 2.5 standard deviations of the sum of its delays. The model adds that itself.
  found.dram_latency = found.dram_latency - 2.5 * found.dram_spread * (math.sqrt(LONG_CHASE) - math.sqrt(SHORT_CHASE))
    / (LONG_CHASE - SHORT_CHASE)

  -- All that the least of real kernels takes beyond its one load and the dispatch of its blocks.
  local args = { bench.words(sms * LINE), bench.words(sms * LINE, 2) }
  local seconds, cycles = bench.time("copy_once", { grid = sms, block = 32, args = args })
  local load_seconds = (l1 + found.l2_latency + found.dram_latency) * seconds / cycles
  found.launch_us = math.max(0, 1e6 * (seconds - load_seconds) - 1e-3 * sms * found.block_interval_ns)
end

---@param bench gpuexec.MemoryBench
local function dram_bandwidth(bench)
  local found, card = bench.constants, bench.card
  local function stream(name)
    return slope(bench.large // 4, bench.large, function(bytes)
      return bench.time(name, { grid = bytes >> 14, block = 256, args = { bench.words(bytes), bench.words(bytes, 2) } })
    end)
  end
  local read_seconds, read_cycles = stream "stream<true, false>"
  local copy_seconds, copy_cycles = stream "stream<true, true>"
  found.dram_gb_per_s = 1e-9 / read_seconds
  found.dram_mix_loss = math.max(0, copy_seconds / (2 * read_seconds) - 1)

  -- A warm copy has to write back what the one before left behind, and a cold one doesn't.
  local function copy(cache)
    local bytes = 2 * card.l2_bytes >> 14 << 14
    local args = { bench.words(bytes), bench.words(bytes, 2) }
    return (bench.time("stream<true, true>", { grid = bytes >> 14, block = 256, args = args }, cache))
  end
  bench.dirty_bytes = math.max(0, copy "warm" - copy "cold") / (copy_seconds / 2)

  -- Below saturation a queue adds a constant times u / (1 - u) to the latency.
  local function in_step(name, warps)
    local lines = card.sms * warps
    local most = bench.large // (lines * LINE)
    local _, cycles = slope(math.min(most, 400) // 4, math.min(most, 400), function(steps)
      local bytes = lines * LINE * steps
      local args = { bench.words(bytes), bench.words(bytes, 2), steps }
      return bench.time(name, { grid = lines // 4, block = 128, args = args })
    end)
    return cycles, lines * LINE
  end
  local function queueing(name, cycles_a_byte, warps)
    local idle = in_step(name, 4)
    local loaded, bytes = in_step(name, warps)
    local use = math.min(0.9, bytes * cycles_a_byte / loaded)
    return math.max(0, loaded - idle) * (1 - use) / use
  end
  found.dram_read_queue = queueing("stream_in_step<false>", read_cycles, card.max_threads_per_sm // 32)
  found.dram_mixed_queue = queueing("stream_in_step<true>", copy_cycles, card.max_threads_per_sm // 256 * 4)
end

---Seconds of the whole card, and cycles of one SM's share, for each group of lanes.
---@param bench gpuexec.MemoryBench
---@param access integer
---@param lanes integer
---@param bytes integer
---@return number seconds
---@return number cycles
local function scattered(bench, access, lanes, bytes)
  local blocks = 4 * bench.card.sms
  local seconds, cycles = slope(32 * (1 + lanes // 8), 128 * (1 + lanes // 8), function(steps)
    local launch = { grid = blocks, block = 256, args = { bench.words(bytes), bytes // (4 * lanes), steps } }
    return bench.time(("scattered<%d, %d>"):format(access, lanes), launch)
  end)
  local groups = blocks * 256 // lanes
  return seconds / groups, cycles * bench.card.sms / groups
end

---@param bench gpuexec.MemoryBench
local function random_access(bench)
  local found, l2_bytes = bench.constants, bench.card.l2_bytes
  local sector_seconds = SECTOR / (found.dram_gb_per_s * 1e9)
  -- Two sizes tell the cost of a miss and the capacity apart: time = cost * (1 - capacity / size).
  local near_size = 2 * l2_bytes
  local far, near = scattered(bench, LOAD, 1, bench.large), scattered(bench, LOAD, 1, near_size)
  local cost = (far * bench.large - near * near_size) / (bench.large - near_size)
  found.l2_usable = math.max(0.25, math.min(1, (1 - near / cost) * near_size / l2_bytes))
  found.l2_dirty = math.min(1, bench.dirty_bytes / (found.l2_usable * l2_bytes))
  found.dram_read_opening = math.max(0, cost / sector_seconds - 2)
  local write = scattered(bench, STORE, 8, bench.large) / (1 - l2_bytes / bench.large)
  found.dram_write_opening = math.max(0, write / sector_seconds - 1)
end

---@param bench gpuexec.MemoryBench
local function l2_bandwidth(bench)
  local found = bench.constants
  local function cycles(access, lanes)
    return (select(2, scattered(bench, access, lanes, bench.small)))
  end
  found.l2_read_line, found.l2_read_sector = cycles(LOAD, 1), cycles(LOAD, 32) / 4
  found.l2_partial_sector = cycles(STORE_HALF, 32) / 4
  found.l2_write_line, found.l2_write_sector = cycles(STORE, 1), cycles(STORE, 32) / 4
  found.l2_reduction_line, found.l2_reduction_sector = cycles(REDUCE, 1), cycles(REDUCE, 32) / 4
  found.l2_atomic_line, found.l2_atomic_sector = cycles(EXCHANGE, 1), cycles(EXCHANGE, 32) / 4
end

---@param bench gpuexec.MemoryBench
local function contention(bench)
  local function cycles(name, type)
    return select(2, slope(128, 1024, function(blocks)
      return bench.time(name, { grid = blocks, block = 128, args = { buffer.new(type, 1), 0 } })
    end)) / 128
  end
  bench.constants.atomic_serial = cycles("one_address<unsigned>", "u32")
  bench.constants.atomic_serial_float = cycles("one_address<float>", "f32")
end

---@param options? { gpu: integer? }
---@return table<string, number> constants
function memory.measure(options)
  local bench = new_bench(options and options.gpu)
  for _, probe in ipairs { dispatch, latency, dram_bandwidth, random_access, l2_bandwidth, contention } do
    probe(bench)
  end
  return bench.constants
end

return memory
