-- The constants of L2, DRAM and block dispatch. docs/memory-model.md has the probe behind each.
local memory = {}

---Measured on an H200. Other cards take these too, as estimates.
---@param device gpuexec.Device
---@return table<string, number>
function memory.constants(device)
  return {
    launch_us = 1.84,
    block_interval_ns = 0.6,
    block_turnover = 281,
    warp_turnover = 0,
    l2_counted_mhz = device.clock_mhz,
    l2_latency = 270,
    l2_spread = 17.3,
    l2_read_sector = 0.942,
    l2_read_line = 1.63,
    l2_write_sector = 1.74,
    l2_partial_sector = 2.16,
    l2_write_line = 3.37,
    l2_reduction_sector = 2.13,
    l2_reduction_line = 2.46,
    l2_atomic_sector = 3.72,
    l2_atomic_line = 3.26,
    l2_usable = 0.551,
    l2_dirty = 0.455,
    atomic_serial = 1.45,
    atomic_serial_float = 3.48,
    dram_latency = 405,
    dram_spread = 116,
    dram_gb_per_s = 0.968 * device.memory_gb_per_s,
    dram_mix_loss = 0.131,
    dram_read_queue = 66.5,
    dram_mixed_queue = 215,
    dram_read_opening = 1.73,
    dram_write_opening = 3.99,
  }
end

return memory
