-- How a tile's outputs are shared among tensor warps or CUDA-core threads: the cheapest of all ways, by a rough count
-- of instructions and shared-memory wavefronts. The counts only rank; predictions come from the machine code.
local layout = require "gpuexec.gemm.layout"

local ceil_div, round_up = layout.ceil_div, layout.round_up

local shares = {}

---@class gpuexec.GemmGoal
---@field depth integer the k that a tile covers
---@field hurry boolean whether one product's latency counts, rather than the card's throughput
---@field whole_k? boolean forbids lanes to divide k, whose shuffles take shared memory's time
---@field most_sums integer accumulators for a thread
---@field most_threads integer for one product

---@class gpuexec.GemmWarpTile
---@field transposed boolean
---@field warp_m integer
---@field warp_n integer
---@field down integer
---@field across integer
---@field cost number

local MMA_CYCLES, SCHEDULERS, STORE_CYCLES, SHUFFLE_CYCLES = 6, 4, 4, 24

---@param transposed boolean
---@return integer rows of the tensor instruction's tile
---@return integer columns
function shares.tensor_tile(transposed)
  return transposed and 8 or 16, transposed and 16 or 8
end

---@param tile gpuexec.GemmWarpTile
---@param height integer
---@param width integer
---@param goal gpuexec.GemmGoal
---@return number
local function tensor_cost(tile, height, width, goal)
  local warps, outputs = tile.down * tile.across, tile.warp_m * tile.warp_n
  local loads = warps * (tile.warp_m + tile.warp_n) * goal.depth / 64
  local wavefronts = loads + round_up(height, tile.transposed and 8 or 4) * width / 32
  local mma = outputs * goal.depth / 2048 * MMA_CYCLES
  local stores = outputs / (tile.transposed and 32 or 64) * STORE_CYCLES
  if goal.hurry then
    return wavefronts + 0.75 * ceil_div(warps, SCHEDULERS) * (mma + stores)
  end
  local busy = warps / SCHEDULERS
  return math.max(wavefronts, busy * mma) + 0.2 * (math.min(wavefronts, busy * mma) + busy * stores)
end

---@param height integer
---@param width integer
---@param orientations boolean[] the values of `transposed` to try
---@param goal gpuexec.GemmGoal
---@return gpuexec.GemmWarpTile? best nil if the threads can't hold the outputs
function shares.tensor(height, width, orientations, goal)
  local best
  for _, transposed in ipairs(orientations) do
    local unit_m, unit_n = shares.tensor_tile(transposed)
    for down = 1, math.min(ceil_div(height, unit_m), goal.most_threads // 32) do
      for across = 1, math.min(ceil_div(width, unit_n), goal.most_threads // 32 // down) do
        local tile = { transposed = transposed, down = down, across = across }
        tile.warp_m, tile.warp_n = round_up(ceil_div(height, down), unit_m), round_up(ceil_div(width, across), unit_n)
        tile.cost = tensor_cost(tile, height, width, goal)
        if tile.warp_m * tile.warp_n <= 32 * goal.most_sums and (not best or tile.cost < best.cost) then
          best = tile
        end
      end
    end
  end
  return best
end

---The cycles for which one thread's work holds its scheduler. Converting an operand takes two.
---@param thread gpuexec.GemmThreadTile
---@param depth integer
---@return number
local function thread_cycles(thread, depth)
  local sums, steps = thread.rows * thread.columns, depth / thread.split
  local loads = steps + thread.rows * depth / 8
  return steps * (sums + 2 * (thread.rows + thread.columns)) + 4 * loads
    + thread.split // 2 * (SHUFFLE_CYCLES + 4 * sums)
end

---@param height integer
---@param width integer
---@param goal gpuexec.GemmGoal
---@return gpuexec.GemmThreadTile? best nil if the threads can't hold the outputs
function shares.cuda(height, width, goal)
  local best, least
  for _, split in ipairs(goal.hurry and not goal.whole_k and { 1, 2, 4 } or { 1 }) do
    for _, columns in ipairs { 2, 4, 8 } do
      for rows = 1, math.min(height, goal.most_sums // columns) do
        local thread = { rows = rows, columns = columns, split = split }
        local team = layout.team(thread, height, width)
        local taken = team > 64 and round_up(team, 32) or 128 / (128 // team) -- with its share of idle lanes
        local cost = thread_cycles(thread, goal.depth) * (goal.hurry and ceil_div(team, 32 * SCHEDULERS) or taken)
        if team <= goal.most_threads and (not best or cost < least) then
          best, least = thread, cost
        end
      end
    end
  end
  return best
end

return shares
