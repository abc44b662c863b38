local gx = require "gpuexec"
local support = require "spec.support"

-- Keeps VALUES numbers alive across its barriers, so that it uses as many registers as it is allowed.
local source = [[
extern "C" __global__ void hungry(volatile float *data) {
  float values[VALUES];
#pragma unroll
  for (int i = 0; i < VALUES; i++) values[i] = data[i];
#if STATIC
  __shared__ volatile char bytes[STATIC];
  bytes[threadIdx.x % STATIC] = values[0];
  values[0] = bytes[STATIC - 1];
#endif
#if BARRIERS
  asm volatile("bar.sync %0;" ::"n"(BARRIERS - 1));
#endif
#pragma unroll
  for (int i = 0; i < VALUES; i++) data[i] = values[VALUES - 1 - i];
}
]]

describe("the live card", function()
  it("is described as the catalog describes it", function()
    support.need "gpu"
    local card = assert(gx.gpu())
    local reported, sm = require("gpuexec.gpu").properties(), gx.device(card.capability)
    for _, field in ipairs { "max_threads_per_sm", "max_blocks_per_sm", "registers_per_sm", "shared_per_sm",
      "shared_per_block_optin", "reserved_shared" } do
      assert.equal(reported[field], sm[field], field)
    end
    if card.card then
      local listed = gx.device(card.card)
      assert.same({ listed.sms, listed.l2_bytes }, { card.sms, card.l2_bytes })
      assert.near(1, card.clock_mhz / listed.clock_mhz, 0.15) -- boards differ
      assert.equal(listed.memory_gb_per_s, card.memory_gb_per_s)
    end
    assert.equal(card, gx.gpus()[card.index + 1])
    assert.same({ nil, "string" }, { gx.gpu(999), type(select(2, gx.gpu(999))) })
  end)

  it("has the occupancy that its driver works out, for real kernels", function()
    support.need "gpu"
    local card, launch = assert(gx.gpu()), require "gpuexec.launch"
    local data <close> = gx.buffer("f32", 256)
    local cases, register_counts, bound = 0, {}, {}
    math.randomseed(1)
    for i, values in ipairs { 1, 2, 4, 8, 12, 16, 22, 27, 33, 41, 50, 59, 66, 77, 90, 105, 122, 140, 165, 200, 250 } do
      local kernel = gx.kernel { source = source, max_registers = math.max(24, values + 5), defines = {
        VALUES = values, BARRIERS = 11 * i % 17, STATIC = i % 2 == 0 and 0 or (49152 >> i % 7) - 37 * (i // 2),
      } }
      local plan = kernel:configure { grid = 1, block = 32, args = { data } }:plan(card)
      local used = plan.resources
      register_counts[used.registers] = true
      for _, carveout in ipairs { false, 0, 100, math.random(1, 15), math.random(15, 50), math.random(50, 99) } do
        plan.carveout = carveout or nil
        for _ = 1, 800 do
          plan.block = { math.random(math.random(1024)), 1, 1 }
          plan.shared = math.random(0, card.shared_per_block_optin - used.shared) >> math.random(0, 9)
          local r = gx.occupancy { device = card, threads = plan.block, registers = used.registers,
            shared = used.shared + plan.shared, barriers = used.barriers, carveout = plan.carveout }
          local blocks = launch.driver_occupancy(plan)
          if blocks ~= r.blocks then
            error(("the driver says %d for %s, %d dynamic bytes and carve-out %s, not:\n%s"):format(blocks, used,
              plan.shared, carveout, r))
          end
          cases, bound[r.limited_by[1]] = cases + 1, true
        end
      end
    end
    local distinct = 0
    for _ in pairs(register_counts) do
      distinct = distinct + 1
    end
    assert.same({ 100800, true }, { cases, distinct >= 15 })
    assert.is_true(bound.warps and bound.registers and bound.shared and (bound.barriers or card.major < 9))
  end)
end)
