-- What the default's shortcuts cost on a generated kernel.
local generated = require "spec.kernels.generated"

local shortcuts = {}

local function timed(case, run, exact)
  local start = os.clock()
  return run:predict(case.device, { cache = case.cache, exact = exact }), os.clock() - start
end

-- The largest share of any limit of the hardware that a prediction uses.
local function closest_limit(predicted, device)
  local most = predicted.memory.dram_bytes / predicted.seconds / (device.memory_gb_per_s * 1e9)
  for _, share in pairs(predicted.pipes) do
    most = math.max(most, share)
  end
  return math.max(most, predicted.achieved_occupancy)
end

-- Gives { name, error, layout_change, closest_limit, instructions, exact_seconds }: the default against the reference,
-- and the most that padding, pooling or flattening moves it.
function shortcuts.row(seed, instructions)
  local case = generated.case(seed, instructions)
  local run = case.run()
  local default = timed(case, run, false)
  local exact, exact_seconds = timed(case, run, true)
  local row = { name = case.name, error = default.seconds / exact.seconds - 1, layout_change = 0,
    closest_limit = math.max(closest_limit(default, case.device), closest_limit(exact, case.device)),
    instructions = exact.instructions, exact_seconds = exact_seconds }
  for _, layout in ipairs { "padded", "pooled", "flat" } do
    local change = timed(case, case.run(layout), false).seconds / default.seconds - 1
    row.layout_change = math.max(row.layout_change, math.abs(change))
  end
  return row
end

return shortcuts
