-- Predicts a launch from its kernel's machine code.
local check = require "gpuexec.check"
local experiment = require "gpuexec.experiment"
local explain = require "gpuexec.explain"
local format = require "gpuexec.format"
local hot = require "gpuexec.sass.hot"
local program = require "gpuexec.sass.program"
local result = require "gpuexec.result"
local shape = require "gpuexec.kernel.shape"
local timing = require "gpuexec.timing"
local wording = require "gpuexec.sass.wording"

local sass = {}

local DEFAULT_BUDGET, MOST_BUDGET = 3000000, 100000000

---@param plan gpuexec.Plan
---@return gpuexec.Buffer[] buffers each once
---@return gpuexec.Recipe[] recipes
---@return table[] pointers
local function number_buffers(plan)
  local buffers, recipes, pointers, numbers = {}, {}, {}, {}
  for i, pointer in ipairs(plan.pointers) do
    if not numbers[pointer.buffer] then
      buffers[#buffers + 1], recipes[#buffers + 1] = pointer.buffer, pointer.buffer:recipe()
      numbers[pointer.buffer] = #buffers
    end
    pointers[i] = { offset = pointer.offset, buffer = numbers[pointer.buffer], byte_offset = pointer.byte_offset }
  end
  return buffers, recipes, pointers
end

---With no preference, the driver takes the least carve-out that holds the resident blocks.
---@param plan gpuexec.Plan
---@param occupancy gpuexec.Occupancy
---@param device gpuexec.Device
---@return integer
local function l1_bytes(plan, occupancy, device)
  local shared = plan.carveout and occupancy.shared_per_sm or occupancy.blocks * occupancy.allocated_shared
  return math.max(0, device.l1_bytes - shared)
end

---@param modeled gpuexec.core.ModeledLaunch
---@param plan gpuexec.Plan
---@param code gpuexec.core.Program
---@param device gpuexec.Device
---@return table
local function present(modeled, plan, code, device)
  local predicted = explain.simulation(modeled.simulation, device) --[[@as table]]
  predicted.kernel, predicted.device, predicted.validation = plan.name, device.name, timing.validation(device)
  predicted.cycles, predicted.seconds = modeled.cycles, modeled.seconds
  predicted.instructions, predicted.memory, predicted.sampled = modeled.instructions, modeled.memory, modeled.sampled
  predicted.active_lanes = modeled.thread_instructions / modeled.instructions
  predicted.sampled.simulated = modeled.simulation.simulated_instructions
  predicted.hot_lines, predicted.hot_instructions = hot.spots(modeled.spent, code, plan.sources)
  predicted.assumptions = wording.assumptions(modeled.assumed, code)
  if modeled.sampled.uneven then
    table.insert(predicted.assumptions, 1, ("Blocks differ, and %d of the %s stand for all.")
      :format(modeled.sampled.blocks, format.count(1.0 * plan.grid[1] * plan.grid[2] * plan.grid[3])))
  end
  return predicted
end

---@param plan gpuexec.Plan
---@param code gpuexec.core.Program
---@param device gpuexec.Device
---@param options gpuexec.PredictOptions
---@param budget integer
---@param clock_mhz number
---@return gpuexec.Result
local function predict_at(plan, code, device, options, budget, clock_mhz)
  local occupancy = shape.occupancy(plan, plan.resources, device)
  local buffers, recipes, pointers = number_buffers(plan)
  local modeled, problem = code:model({
    grid = plan.grid, block = plan.block, parameters = plan.params, parameter_base = plan.parameter_base,
    shared_base = plan.shared_base, static_shared = plan.resources.shared, dynamic_shared = plan.shared,
    buffers = recipes, pointers = pointers, constants = plan.constants,
    clock_mhz = clock_mhz, budget = budget, exact = options.exact, timeline = options.timeline,
    sms = device.sms, resident_blocks = occupancy.blocks, warm = options.cache == "warm",
    l1_bytes = l1_bytes(plan, occupancy, device), l2_bytes = device.l2_bytes,
  }, timing.machine(device, clock_mhz))
  if not modeled then
    wording.raise(problem --[[@as gpuexec.core.SassProblem]], plan, code, buffers)
  end
  ---@cast modeled -?
  local predicted = present(modeled, plan, code, device)
  predicted.bottleneck = wording.bottleneck(modeled, predicted.bottleneck, plan, device, clock_mhz)
  predicted.clock_mhz, predicted.cache, predicted.occupancy = clock_mhz, options.cache, occupancy
  predicted.timeline = options.timeline and { cycles = options.timeline, spans = modeled.simulation.spans }
  return result.predicted(predicted)
end

---@param plan gpuexec.Plan
---@param device gpuexec.Device
---@param given? table the options of predict, and `budget`
---@return gpuexec.Result
function sass.predict(plan, device, given)
  local options = experiment.predict_options(given, device, "budget")
  local budget = check.integer(check.default((given or {}).budget, DEFAULT_BUDGET), "budget", 1, MOST_BUDGET)
  local code = program.load(plan.cubin, plan.entry)
  -- A card lowers its clock for a kernel that uses the tensor cores, which only executing it can show.
  if not options.clock_given and code:has_tensor_instructions() then
    local predicted = predict_at(plan, code, device, options, budget, timing.tensor_clock(device))
    if predicted.pipes.tensor > 0 then
      return predicted
    end
  end
  return predict_at(plan, code, device, options, budget, options.clock_mhz)
end

return sass
