-- The constants of L2, DRAM and block dispatch. docs/memory-model.md has the probe behind each.
local memory = {}

---Measured on an H200. Other cards take these too, as estimates.
---@param device gpuexec.Device
---@return table<string, number>
function memory.constants(device)
  return {
    launch_us = 1.92,
    block_interval_ns = 0.601,
    block_turnover = 280,
    warp_turnover = 0,
    l2_counted_mhz = device.clock_mhz,
    l2_latency = 275,
    l2_spread = 15.7,
    l2_read_sector = 0.949,
    l2_read_line = 1.63,
    l2_write_sector = 1.74,
    l2_partial_sector = 2.15,
    l2_write_line = 3.37,
    l2_reduction_sector = 2.13,
    l2_reduction_line = 2.46,
    l2_atomic_sector = 3.74,
    l2_atomic_line = 3.28,
    l2_usable = 0.573,
    l2_dirty = 0.427,
    atomic_serial = 1.45,
    atomic_serial_float = 3.47,
    dram_latency = 417,
    dram_spread = 123,
    dram_gb_per_s = 0.9854 * device.memory_gb_per_s,
    dram_mix_loss = 0.158,
    dram_read_queue = 58.8,
    dram_mixed_queue = 211,
    dram_read_opening = 1.47,
    dram_write_opening = 4.08,
  }
end

return memory
