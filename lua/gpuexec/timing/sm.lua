-- The SM's timing constants, in cycles, for each generation as a change from Hopper's.
local sm = {}

-- Measured on an H200 by gx.calibrate; docs/model.md names the few that come from other probes.
local hopper = {
  fp32_latency = 4,
  int32_latency = 4,
  fp64_latency = 8,
  sfu_latency = 17,
  shuffle_latency = 26,
  shared_latency = 23,
  l1_latency = 32,
  constant_latency = 24,
  constant_cycles = 2,
  constant_replay_cycles = 11,
  wide_multiply_freeze = 2,
  mma_latency = 24,
  mma_peak_share = 2 / 3,
  fp64_after_mma = 2,
  branch_latency = 10,
  far_branch_latency = 21,
  l0_instructions = 400,
  wgmma_drain = 41,
  mma_switch_cycles = 2,
  arrive_latency = 13,
  first_block_delay = 900,
  tensor_clock_mhz = 1800,
  memory_queue = 9,
  access_queue = 16,
  register_read_cycles = 2,
  warp_wavefront_cycles = 2,
  wavefront_cycles = 1,
  barrier_latency = 11,
  barrier_arrival_cycles = 2,
  wgmma_latency = 45,
  wgmma_queue = 5,
  wgmma_slot_cycles = 4,
  wgmma_sfu_cycles = 3,
}

-- Estimates. The arithmetic latencies up to 6.x are the CUDA Programming Guide's.
local unpipelined = { register_read_cycles = 0, warp_wavefront_cycles = 0, l0_instructions = 100000 }
local generations = {
  { unpipelined, fp32_latency = 24, int32_latency = 24, fp64_latency = 48, sfu_latency = 40, shared_latency = 38,
    branch_latency = 32, wavefront_cycles = 2, barrier_latency = 36 },
  { unpipelined, fp32_latency = 22, int32_latency = 22, fp64_latency = 22, sfu_latency = 40, shared_latency = 50,
    l1_latency = 80, branch_latency = 32, wavefront_cycles = 2, barrier_latency = 36 },
  { unpipelined, fp32_latency = 11, int32_latency = 11, fp64_latency = 11, sfu_latency = 18, shared_latency = 47,
    l1_latency = 35, branch_latency = 16, barrier_latency = 24 },
  [5] = { unpipelined, fp32_latency = 6, int32_latency = 18, fp64_latency = 48, sfu_latency = 14, shared_latency = 28,
    l1_latency = 82 },
  [6] = { unpipelined, fp32_latency = 6, int32_latency = 18, fp64_latency = 8, sfu_latency = 14, shared_latency = 24,
    l1_latency = 82 },
  [7] = { shared_latency = 19, l1_latency = 28, mma_latency = 32, mma_peak_share = 1 },
  [8] = { mma_latency = 25, mma_peak_share = 1 },
  [10] = { mma_peak_share = 1 / 4 },
  [11] = { mma_peak_share = 1 / 4 },
  [12] = { mma_latency = 35, mma_peak_share = 1 },
}

---@param device gpuexec.Device
---@return table<string, number>
function sm.constants(device)
  local generation, constants = generations[device.major] or {}, {}
  for _, layer in ipairs { hopper, generation[1] or {}, generation } do
    for name, value in pairs(layer) do
      constants[name] = type(name) == "string" and value or nil
    end
  end
  -- A what-if with a faster clock drops by the same share.
  local lowered = math.max(constants.tensor_clock_mhz, device.clock_mhz * 10 / 11)
  constants.tensor_clock_mhz = device.major == 9 and lowered or 1e5
  return constants
end

return sm
