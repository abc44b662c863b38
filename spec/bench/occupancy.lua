-- A million occupancy calls from Lua, by device name. Target: 2 s of one core.
local gx = require "gpuexec"

local CALLS, TARGET_SECONDS = 1000000, 2

local function run()
  local start, blocks = os.clock(), 0
  for i = 1, CALLS do
    blocks = blocks + gx.occupancy { device = "H100", threads = 32 * (i % 32 + 1), registers = 16 + i % 97,
      shared = i % 49 * 1024, barriers = 1, carveout = 100 }.blocks
  end
  assert(blocks > CALLS)
  return os.clock() - start
end

local seconds = { run(), run(), run() }
table.sort(seconds)
print(("occupancy: a million calls take %.2f s (median of 3; target %d s)"):format(seconds[2], TARGET_SECONDS))
os.exit(seconds[2] <= TARGET_SECONDS, true)
