-- Launching a plan on the buffers themselves, in this process.
local gpu = require "gpuexec.gpu"
local message = require "gpuexec.launch.message"

local launch = {}

---Loads the kernel and brings its buffers to the card.
---@param plan table
---@param elsewhere? fun(...) called instead, with the same arguments, once another card has been selected
---@return fun(...) launch enqueues it on the card that is selected now, and returns without waiting
function launch.prepare(plan, elsewhere)
  local card = gpu.card()
  local program = card:load(message.program(plan), plan.name)
  local packed, buffers = message.launch(plan)

  local function bind()
    local memories = {}
    for i, buffer in ipairs(buffers) do
      memories[i] = buffer:on_card(card)
    end
    return card:check(program:bind(packed, memories, plan.name))
  end

  local fire, index, selected = bind(), card.index, gpu.selected
  return function(...)
    if elsewhere and selected() ~= index then
      return elsewhere(...)
    end
    local launched, problem, code = fire()
    if not launched then
      if not problem then -- a buffer has been closed, filled anew or moved to another card
        fire = bind()
        launched, problem, code = fire()
      end
      if not launched then
        card:fail(problem, code, plan.name)
      end
    end
  end
end

-- Keeps the module loaded from one question to the next.
local asked = {}

---The driver's own count of the plan's blocks that one SM holds; 0 if it can't launch.
---@param plan table
---@param index? integer
---@return integer
function launch.driver_occupancy(plan, index)
  local card = gpu.card(index)
  local same_code = asked.cubin == plan.cubin and asked.entry == plan.entry
  if not same_code or asked.card ~= card or asked.carveout ~= plan.carveout then
    local largest = gpu.require(index).shared_per_block_optin - plan.resources.shared
    local program = card:load(message.program(plan, largest), plan.name or plan.entry)
    asked = { card = card, cubin = plan.cubin, entry = plan.entry, carveout = plan.carveout, program = program }
  end
  return card:check(asked.program:resident_blocks(message.threads(plan), plan.shared or 0))
end

return launch
