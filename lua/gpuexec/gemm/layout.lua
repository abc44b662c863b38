-- What follows from a design: the warps of each role, the plan of shared memory, and the kernel's constants.
local layout = {}

---@class gpuexec.GemmThreadTile one CUDA-core thread's outputs
---@field rows integer
---@field columns integer 2, 4 or 8
---@field split integer lanes that divide k between them: 1, 2 or 4

---@class gpuexec.GemmDesign the free choices in a product kernel
---@field main_m integer the rows that are cut into tiles; a hybrid leaves the others to CUDA cores
---@field main_n integer
---@field tile_m integer
---@field tile_n integer
---@field tile_k integer
---@field transposed? boolean whether m runs along the 8-wide side of the tensor tile
---@field warp_m? integer a tensor warp's outputs; nil without tensor warps
---@field warp_n? integer
---@field below? gpuexec.GemmThreadTile for the rows under the tensor warps', or the whole tile without them
---@field beside? gpuexec.GemmThreadTile for the columns to their right
---@field group integer products that a block works on at once
---@field stages integer operand buffers
---@field staged boolean whether results pass through shared memory
---@field persistent boolean whether a block takes one tile after another
---@field min_blocks integer blocks for each SM that the compiler must leave registers for

local NO_THREADS = { rows = 1, columns = 2, split = 1 }

---@param a integer
---@param b integer
---@return integer
function layout.ceil_div(a, b)
  return (a + b - 1) // b
end

---The least number from `value` up that leaves `remainder` (default 0) when divided by `step`.
---@param value integer
---@param step integer
---@param remainder? integer
---@return integer
function layout.round_up(value, step, remainder)
  return value + ((remainder or 0) - value) % step
end

local ceil_div, round_up = layout.ceil_div, layout.round_up

---@param thread gpuexec.GemmThreadTile
---@param height integer
---@param width integer
---@return integer threads for one product's region of this size
function layout.team(thread, height, width)
  return ceil_div(height, thread.rows) * ceil_div(width, thread.columns) * thread.split
end

---The rows and columns of a tile that hold results.
---@param problem gpuexec.GemmProblem
---@param design gpuexec.GemmDesign
---@return integer, integer
function layout.live(problem, design)
  local extra_m, extra_n = problem.m - design.main_m, problem.n - design.main_n
  return extra_m > 0 and design.tile_m + extra_m or math.min(design.tile_m, problem.m),
    extra_n > 0 and design.tile_n + extra_n or math.min(design.tile_n, problem.n)
end

---@param problem gpuexec.GemmProblem
---@param design gpuexec.GemmDesign
---@return table<string, integer> constants
---@return integer shared bytes
function layout.constants(problem, design)
  local live_m, live_n = layout.live(problem, design)
  local group, tensor = design.group, design.warp_m ~= nil
  local below, beside = design.below or NO_THREADS, design.beside or NO_THREADS
  local below_top = tensor and design.tile_m or 0
  local below_height = design.below and live_m - below_top or 0
  local below_team = layout.team(below, below_height, live_n)
  local beside_team = design.beside and layout.team(beside, design.tile_m, problem.n - design.main_n) or 0

  local a_rows = math.max(below_top + round_up(below_height, below.rows), round_up(design.tile_m, beside.rows))
  local b_chunks = ceil_div(math.max(design.tile_n, live_n), 8)
  local a_bytes, b_bytes = 2 * a_rows * design.tile_k, 16 * b_chunks * design.tile_k
  if group > 1 and below_team % 32 + beside_team % 32 > 0 then
    -- A CUDA-core warp reads the same place of several products at once: start them on different banks.
    a_bytes = round_up(a_bytes, 32, 16)
    b_bytes = round_up(b_bytes, 128, design.below and 16 * b_chunks % 128 or 16)
  end

  local pairs_down = tensor and not design.transposed
  local c = {
    M = problem.m, N = problem.n, K = problem.k, MAIN_M = design.main_m, MAIN_N = design.main_n,
    TILE_M = design.tile_m, TILE_N = design.tile_n, TILE_K = design.tile_k,
    TRANSPOSED = design.transposed and 1 or 0, WARP_M = design.warp_m or 16, WARP_N = design.warp_n or 16,
    TENSOR_WARPS = tensor and group * (design.tile_m // design.warp_m) * (design.tile_n // design.warp_n) or 0,
    BELOW_WARPS = ceil_div(group * below_team, 32), BESIDE_WARPS = ceil_div(group * beside_team, 32),
    BELOW_ROWS = below.rows, BELOW_COLUMNS = below.columns, BELOW_SPLIT = below.split,
    BESIDE_ROWS = beside.rows, BESIDE_COLUMNS = beside.columns, BESIDE_SPLIT = beside.split,
    GROUP = group, STAGES = design.stages, STAGED = design.staged and 1 or 0, MIN_BLOCKS = design.min_blocks,
    RESIDENT = problem.regime ~= "memory" and 1 or 0, SERIAL = problem.regime == "latency" and 1 or 0,
    A_BYTES = a_bytes, B_BYTES = b_bytes, B_CHUNKS = b_chunks,
    -- The pitch at which the rows that a warp stores together fall on different banks.
    C_PITCH = pairs_down and round_up(live_n, 16, 8) or round_up(live_n, 8, 4),
  }
  local operands = group * design.stages * (a_bytes + b_bytes)
  c.PERSISTENT, c.C_START = design.persistent and 1 or 0, design.persistent and operands or 0
  c.THREADS = 32 * (c.TENSOR_WARPS + c.BELOW_WARPS + c.BESIDE_WARPS)
  return c, math.max(operands, design.staged and c.C_START + 4 * group * live_m * c.C_PITCH or 0)
end

---@param problem gpuexec.GemmProblem
---@param design gpuexec.GemmDesign
---@return integer tiles the units of work that the blocks share
function layout.tiles(problem, design)
  return ceil_div(problem.batch, design.group) * ceil_div(design.main_m, design.tile_m)
    * ceil_div(design.main_n, design.tile_n)
end

return layout
