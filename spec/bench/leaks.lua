-- Host and card memory over many rounds that each create, launch and drop a kernel and its buffers.
local gpu = require "gpuexec.gpu"
local gx = require "gpuexec"
local live = require "spec.support.live"

local ROUNDS = math.tointeger(arg[1]) or 10000
local SMALLEST_ALLOCATION = 32

live.begin_benchmark "Creating and dropping"
local cubin = live.kernel "ticket":compiled(gx.gpu()).cubin

local function rounds(count)
  for round = 1, count do
    local out, spare = gx.buffer("i32", 4096), gx.buffer("f32", 4096, { fill = "random" })
    local kernel = gx.kernel { cubin = cubin, name = "ticket", signature = "int *out" }
    local constants = { scale = string.pack("i4", round) } -- a new module on the card each time
    local run = kernel:configure { grid = 1, block = 1, args = { out }, constants = constants }
    run:launch()
    spare:on_card(gpu.card())
    assert(out:get(1) == round)
    if round % 2 == 1 then
      out:close()
    end
    if round % 100 == 0 then
      run:measure { max_samples = 3 }
    end
  end
  collectgarbage()
  collectgarbage()
  local status <close> = assert(io.open "/proc/self/status")
  local resident = tonumber(status:read "a":match "VmRSS:%s*(%d+)") * 1024
  return { heap = require "spec.heap" (), resident = resident, card = -gpu.card().context:free_bytes() }
end

-- The driver's pools and malloc's arena grow in steps until they have seen the peak, so there are two spells of rounds.
local before, growth = rounds(1000), {}
for spell = 1, 2 do
  local after = rounds(ROUNDS)
  for key, bytes in pairs(after) do
    growth[key] = bytes - before[key]
  end
  print(("  spell %d of %d rounds: allocated on the host %+d bytes, resident %+d, on the card %+d"):format(spell,
    ROUNDS, growth.heap, growth.resident, growth.card))
  before = after
end
live.verdict(growth.card <= 0 and growth.heap < SMALLEST_ALLOCATION * ROUNDS / 2, "no leak")
