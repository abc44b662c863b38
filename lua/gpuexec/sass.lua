-- Predicts a launch from its kernel's machine code.
local check = require "gpuexec.check"
local program = require "gpuexec.sass.program"
local shape = require "gpuexec.kernel.shape"
local wording = require "gpuexec.sass.wording"

local sass = {}

local DEFAULT_BUDGET = 3000000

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

function sass.predict(plan, device, options)
  options = check.options(options, "predict's options", { "clock_mhz", "cache", "exact", "budget" })
  local occupancy = shape.occupancy(plan, plan.resources, device)
  local code = program.load(plan.cubin, plan.entry)
  local buffers, recipes, pointers = number_buffers(plan)
  local modeled, problem = code:model {
    grid = plan.grid, block = plan.block, parameters = plan.params, parameter_base = plan.parameter_base,
    shared_base = plan.shared_base, static_shared = plan.resources.shared, dynamic_shared = plan.shared,
    buffers = recipes, pointers = pointers, constants = plan.constants,
    clock_mhz = device.clock_mhz, budget = options.budget or DEFAULT_BUDGET, exact = options.exact,
    sms = device.sms, resident_blocks = occupancy.blocks,
    l1_bytes = device.l1_bytes - occupancy.shared_per_sm, l2_bytes = device.l2_bytes, warm = options.cache == "warm",
  }
  if not modeled then
    wording.raise(problem, plan, code, buffers)
  end
  modeled.assumptions = wording.assumptions(modeled.assumed, code)
  return modeled
end

return sass
