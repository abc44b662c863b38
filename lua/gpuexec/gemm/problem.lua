-- Reads and checks what a script asks of gx.gemm.
local check = require "gpuexec.check"
local failure = require "gpuexec.failure"
local format = require "gpuexec.format"

local problem = {}

---@alias gpuexec.GemmStrategy "padded"|"hybrid"|"cuda"|"cublas"
---@alias gpuexec.GemmRegime "memory"|"latency"|"on_chip"

---@class gpuexec.GemmTuning overrides of the chosen design, in the memory regime
---@field persistent? boolean launch only the blocks that fit at once, each taking tile after tile
---@field stages? integer operand buffers in shared memory
---@field staged? boolean whether results pass through shared memory to be stored in whole lines

---@class gpuexec.GemmSpec
---@field m integer
---@field n integer
---@field k integer
---@field batch? integer the products that one launch computes
---@field strategy? gpuexec.GemmStrategy "padded" by default
---@field regime? gpuexec.GemmRegime "memory" by default
---@field seed? integer of the random operands
---@field verify? "sample"|"all" the products that a measurement checks
---@field tuning? gpuexec.GemmTuning

---@class gpuexec.GemmProblem
---@field m integer
---@field n integer
---@field k integer
---@field batch integer
---@field strategy gpuexec.GemmStrategy
---@field regime gpuexec.GemmRegime
---@field seed integer
---@field verify "sample"|"all"
---@field tuning gpuexec.GemmTuning

local MOST_SIDE, MOST_ELEMENTS, MOST_BATCH, MOST_BYTES = 1 << 20, 1 << 30, 1 << 30, 1 << 38

---The least that the memory regime must move: each operand in once, and each result out once.
---@param p gpuexec.GemmProblem
---@return integer
function problem.bytes_per_product(p)
  return 2 * p.k * (p.m + p.n) + 4 * p.m * p.n
end

---On chip, a power of two that keeps a large card busy for some hundreds of microseconds, to outweigh the launch.
---@param p gpuexec.GemmProblem
---@return integer
local function default_batch(p)
  local work = ({ memory = 0, latency = 1 << 29, on_chip = 1 << 36 })[p.regime]
  local batch = 1
  while 2 * batch * (p.m * p.n * p.k + (1 << 14)) <= work do
    batch = 2 * batch
  end
  return batch
end

---@param p gpuexec.GemmProblem
---@param given any
---@return gpuexec.GemmTuning
local function read_tuning(p, given)
  given = check.options(given, "tuning", { "persistent", "stages", "staged" })
  if next(given) and (p.regime ~= "memory" or p.strategy == "cublas") then
    check.fail('tuning is for our own strategies in regime "memory", not for %s in %s', p.strategy, p.regime)
  end
  local tuning = {}
  for key, value in pairs(given) do
    tuning[key] = key == "stages" and check.integer(value, "tuning.stages", 1, 8)
      or check.type(value, "tuning." .. key, "boolean")
  end
  return tuning
end

---@param p gpuexec.GemmProblem
local function check_size(p)
  local largest = math.max(p.m * p.k, p.k * p.n, p.m * p.n)
  if largest > MOST_ELEMENTS then
    failure.raise("unfit", ("%dx%dx%d has a matrix of %s elements, and the limit is %s"):format(p.m, p.n, p.k,
      format.count(largest), format.count(MOST_ELEMENTS)))
  elseif p.regime == "memory" and p.batch > MOST_BYTES // problem.bytes_per_product(p) then
    failure.raise("unfit", ("a batch of %s takes %s, and the limit is %s"):format(format.count(p.batch),
      format.bytes(1.0 * p.batch * problem.bytes_per_product(p)), format.bytes(MOST_BYTES)))
  end
end

---@param spec gpuexec.GemmSpec
---@return gpuexec.GemmProblem
function problem.read(spec)
  check.keys(spec, "gemm", { "m", "n", "k", "batch", "strategy", "regime", "seed", "verify", "tuning" })
  local p = {
    m = check.integer(spec.m, "m", 1, MOST_SIDE),
    n = check.integer(spec.n, "n", 1, MOST_SIDE),
    k = check.integer(spec.k, "k", 1, MOST_SIDE),
    strategy = check.choice(check.default(spec.strategy, "padded"), "strategy",
      { "padded", "hybrid", "cuda", "cublas" }),
    regime = check.choice(check.default(spec.regime, "memory"), "regime", { "memory", "latency", "on_chip" }),
    seed = check.integer(check.default(spec.seed, 0), "seed", 0, math.maxinteger // 2),
    verify = check.choice(check.default(spec.verify, "sample"), "verify", { "sample", "all" }),
  }
  p.batch = check.integer(check.default(spec.batch, default_batch(p)), "batch", 1, MOST_BATCH)
  p.tuning = read_tuning(p, spec.tuning)
  check_size(p)
  if p.strategy == "cublas" and p.regime ~= "memory" then
    failure.raise("unsupported", ('cuBLAS cannot keep operands on chip, as regime "%s" does: use regime "memory", '
      .. "where batch = 1 times a single call"):format(p.regime))
  end
  return p
end

return problem
