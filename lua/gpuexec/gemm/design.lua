-- Chooses a kernel's design from the shape, the regime and the card's limits.
local check = require "gpuexec.check"
local failure = require "gpuexec.failure"
local format = require "gpuexec.format"
local layout = require "gpuexec.gemm.layout"
local occupancy = require "gpuexec.occupancy"
local shares = require "gpuexec.gemm.shares"

local ceil_div, round_up = layout.ceil_div, layout.round_up

local design = {}

-- Part of every gemm's description: raise it with any change to the rules, so that journals measure again.
design.REVISION = 1

local LONGEST_SIDE, SHORTEST_SIDE, OVERHANG = 128, 32, 16
local DEEP = 256 -- from this k on, arithmetic outweighs the traffic of a large tile
local MOST_SUMS = 144 -- the accumulators that fit in a thread's registers beside its operands
local BLOCK_BYTES = 8192 -- the traffic that repays the start of a block

---The part that tensor tiles cover, and the orientations of the tile that cover it.
---@param problem gpuexec.GemmProblem
---@return integer main_m
---@return integer main_n
---@return boolean[] orientations empty where CUDA cores do everything
local function tensor_part(problem)
  local m, n = problem.m, problem.n
  if problem.strategy ~= "hybrid" then
    return m, n, problem.strategy == "padded" and { false, true } or {}
  end
  local most, orientations = 0, {}
  for _, transposed in ipairs { false, true } do
    local unit_m, unit_n = shares.tensor_tile(transposed)
    local main_m, main_n = problem.m // unit_m * unit_m, problem.n // unit_n * unit_n
    if main_m * main_n > most then
      m, n, most, orientations = main_m, main_n, main_m * main_n, { transposed }
    elseif most > 0 and main_m == m and main_n == n then
      orientations[2] = transposed
    end
  end
  return m, n, orientations
end

---@param size integer
---@param side integer
---@return integer length of equal pieces of about `side`
local function cut(size, side)
  if size <= side + OVERHANG then
    return size
  end
  return round_up(ceil_div(size, size <= 2 * side + OVERHANG and 2 or ceil_div(size, side)), 8)
end

---Large tiles for arithmetic, half as large for traffic, and smaller ones still if SMs would be left with none.
---@param problem gpuexec.GemmProblem
---@param d gpuexec.GemmDesign
---@param sms integer
local function cut_tiles(problem, d, sms)
  local side_m, side_n = LONGEST_SIDE, LONGEST_SIDE
  local function halve()
    -- Rows first, unless that would part a hybrid's leftover rows from most of the tiles.
    if side_m > side_n or side_m == side_n and d.main_m == problem.m then
      side_m = side_m // 2
    else
      side_n = side_n // 2
    end
  end
  if problem.k < DEEP then
    halve()
  end
  repeat
    d.tile_m, d.tile_n = cut(d.main_m, side_m), cut(d.main_n, side_n)
    halve()
  until layout.tiles(problem, d) >= sms or math.min(side_m, side_n) < SHORTEST_SIDE
end

---All of k at once where three blocks still fit on an SM, else steps through a ring of buffers.
---@param problem gpuexec.GemmProblem
---@param d gpuexec.GemmDesign
---@param device gpuexec.Device
local function cut_depth(problem, d, device)
  local bytes_per_k = 2 * (round_up(d.tile_m, 16) + round_up(d.tile_n, 16))
  if problem.k > DEEP or bytes_per_k * d.tile_k > device.shared_per_sm // 3 then
    local longest = math.max(16, math.min(128, device.shared_per_sm // 7 // bytes_per_k // 16 * 16))
    d.tile_k = round_up(ceil_div(problem.k, ceil_div(problem.k, longest)), 16)
    d.stages = math.min(device.major >= 8 and 3 or 2, ceil_div(problem.k, d.tile_k))
  end
end

---The cheapest sharing within the goal; more accumulators, then more threads, are allowed only if the tile needs them.
---@generic T
---@param goal gpuexec.GemmGoal
---@param share fun(): T?
---@return T
local function within(goal, share)
  local best = share()
  while not best do
    if goal.most_sums < MOST_SUMS then
      goal.most_sums = goal.most_sums + 16
    else
      goal.most_threads = 2 * goal.most_threads
    end
    best = share()
  end
  return best
end

---Many accumulators spare shared memory and conversions; few leave room for more warps to wait on global memory.
---@param problem gpuexec.GemmProblem
---@param d gpuexec.GemmDesign
---@param tensor boolean
---@param hurry boolean
---@return integer
local function most_sums(problem, d, tensor, hurry)
  local streams, has_strips = problem.regime == "memory", d.main_m < problem.m or d.main_n < problem.n
  if not tensor then
    return streams and problem.k < 32 and 40 or 72
  elseif streams and problem.k < DEEP then
    return 24
  elseif problem.regime == "latency" or hurry and not streams and not has_strips then
    return MOST_SUMS
  end
  return (has_strips or streams and (problem.k | problem.n) & 1 == 1) and 64 or 128
end

---@param problem gpuexec.GemmProblem
---@param d gpuexec.GemmDesign
---@param orientations boolean[]
---@param hurry boolean
---@return integer threads that one product's tile takes, without a hybrid's strips
local function share_tile(problem, d, orientations, hurry)
  local goal = { depth = round_up(problem.k, 8), hurry = hurry, most_threads = 512 }
  if problem.regime == "memory" then
    goal.most_threads = 256
  end
  goal.most_sums = most_sums(problem, d, #orientations > 0, hurry)
  if #orientations == 0 then
    d.below = within(goal, function()
      return shares.cuda(d.tile_m, d.tile_n, goal)
    end)
    d.tile_n = round_up(d.tile_n, 8)
    return layout.team(d.below, layout.live(problem, d))
  end
  local warp = within(goal, function()
    return shares.tensor(d.tile_m, d.tile_n, orientations, goal)
  end)
  d.transposed, d.warp_m, d.warp_n = warp.transposed, warp.warp_m, warp.warp_n
  d.tile_m, d.tile_n = warp.down * warp.warp_m, warp.across * warp.warp_n
  return 32 * warp.down * warp.across
end

---A hybrid's leftover rows and columns finish as early as they can: on a warp for each scheduler where latency
---counts, else on half as many threads as the tensor warps have.
---@param problem gpuexec.GemmProblem
---@param d gpuexec.GemmDesign
---@param tensor_threads integer for one product
local function share_strips(problem, d, tensor_threads)
  local threads = problem.regime == "latency" and 128 or math.max(32 // d.group, math.min(tensor_threads // 2, 128))
  local goal = { depth = round_up(problem.k, 8), hurry = true, most_sums = 32, most_threads = threads }
  goal.whole_k = problem.regime == "on_chip" and problem.k <= 64 -- a longer k repays the shuffles
  if problem.m > d.main_m then
    d.below = within(goal, function()
      return shares.cuda(problem.m - d.main_m, select(2, layout.live(problem, d)), goal)
    end)
  end
  if problem.n > d.main_n then
    d.beside = within(goal, function()
      return shares.cuda(d.tile_m, problem.n - d.main_n, goal)
    end)
  end
end

---@param d gpuexec.GemmDesign
---@return integer registers that a thread should manage with
local function registers(d)
  local most = d.warp_m and d.warp_m * d.warp_n // 32 + (d.warp_m + d.warp_n) // 4 + 24 or 0
  for _, thread in pairs { d.below, d.beside } do
    most = math.max(most, thread.rows * thread.columns + 4 * thread.rows + 40)
  end
  return math.min(round_up(most + (d.persistent and 32 or 0), 8), 255)
end

---@param problem gpuexec.GemmProblem
---@param device gpuexec.Device
---@param bytes integer
local function check_room(problem, device, bytes)
  if bytes <= device.shared_per_block_optin then
    return
  end
  failure.raise("unfit", ("%dx%dx%d needs %s bytes of shared memory %s, and a block on %s may have %s"):format(
    problem.m, problem.n, problem.k, format.count(bytes),
    problem.regime == "memory" and "for its tiles"
    or ('to stay on chip in the %s regime (regime = "memory" takes any size)'):format(problem.regime),
    device.name, format.count(device.shared_per_block_optin)))
end

---Small blocks, one for each tile, keep memory busiest. Only those too small to repay their start stay for more.
---@param problem gpuexec.GemmProblem
---@param d gpuexec.GemmDesign
---@param device gpuexec.Device
---@param threads integer for one product
---@param most integer products for a block
local function arrange_stream(problem, d, device, threads, most)
  local live_m, live_n = layout.live(problem, d)
  local bytes, tuning = 2 * problem.k * (live_m + live_n) + 4 * live_m * live_n, problem.tuning
  d.group = math.max(1, math.min(math.max(64 // threads, ceil_div(BLOCK_BYTES, bytes)), 256 // threads, most))
  d.persistent = check.default(tuning.persistent, 2 * d.group * bytes < BLOCK_BYTES and most > 2 * d.group)
  d.stages = tuning.stages or math.max(d.stages, d.persistent and (d.group * bytes < BLOCK_BYTES and 4 or 2) or 1)
  d.staged = check.default(tuning.staged, 4 * d.group * live_m * live_n <= device.shared_per_sm // 3)
end

---@param problem gpuexec.GemmProblem
---@param device gpuexec.Device
---@return gpuexec.GemmDesign
function design.choose(problem, device)
  local m, n, k, streams = problem.m, problem.n, problem.k, problem.regime == "memory"
  if problem.strategy ~= "cuda" and (device.tensor.f16 == 0 or 10 * device.major + device.minor < 75) then
    failure.raise("unsupported", ('strategy "%s" needs tensor cores of capability 7.5 or newer, which %s lacks'):format(
      problem.strategy, device.name))
  elseif not streams then
    check_room(problem, device, 2 * k * (m + n) + 4 * m * n)
  end
  local main_m, main_n, orientations = tensor_part(problem)
  ---@type gpuexec.GemmDesign
  local d = {
    main_m = main_m, main_n = main_n, tile_m = main_m, tile_n = main_n, tile_k = round_up(k, 8),
    group = 1, stages = 1, staged = not streams, persistent = not streams, min_blocks = 1,
  }
  if streams then
    cut_tiles(problem, d, device.sms)
    cut_depth(problem, d, device)
  end

  -- The tiles that an SM can work on at once: with few, each must be spread over the schedulers.
  local at_once = problem.regime == "latency" and 1 or ceil_div(layout.tiles(problem, d), device.sms)
  at_once = math.min(at_once, device.shared_per_sm // select(2, layout.constants(problem, d)))
  local threads = share_tile(problem, d, orientations, at_once <= 4)
  if streams then
    arrange_stream(problem, d, device, threads, math.min(at_once // 3, problem.batch))
  else
    d.group = math.max(1, math.min(128 // threads, at_once // 3))
  end
  if d.warp_m then
    share_strips(problem, d, threads)
  end

  local constants, shared = layout.constants(problem, d)
  check_room(problem, device, shared)
  if constants.THREADS > device.max_threads_per_block then
    failure.raise("unfit", ('%dx%dx%d needs %d threads to stay in one block, and the limit is %d (regime = "memory" '
      .. "takes any size)"):format(m, n, k, constants.THREADS, device.max_threads_per_block))
  end
  if problem.regime ~= "latency" then
    local block = { device = device, threads = constants.THREADS, registers = registers(d), shared = shared }
    d.min_blocks = math.max(1, occupancy.calculate(block).blocks)
  end
  return d
end

return design
