-- Host and card memory over many rounds that each create, launch and drop a kernel and its buffers.
local gpu = require "gpuexec.gpu"
local gx = require "gpuexec"
local live = require "spec.support.live"

local ROUNDS = math.tointeger(arg[1]) or 10000
local ALLOWED_BYTES_A_ROUND = 100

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
  return tonumber(status:read "a":match "VmRSS:%s*(%d+)") * 1024, collectgarbage "count" * 1024,
    gpu.card().context:free_bytes()
end

local resident, heap, free = rounds(1000)
local resident_after, heap_after, free_after = rounds(ROUNDS)
print(("  after %d rounds: resident %+d bytes, Lua's heap %+.0f, the card %+d"):format(ROUNDS,
  resident_after - resident, heap_after - heap, free - free_after))
live.verdict(free_after >= free and resident_after - resident <= ALLOWED_BYTES_A_ROUND * ROUNDS, "no growth")
