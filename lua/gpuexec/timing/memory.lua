-- The constants of L2, DRAM and block dispatch. docs/memory-model.md has the probe behind each.
local memory = {}

---Measured on an H200. Other cards take these too, as estimates.
---@param device gpuexec.Device
---@return table<string, number>
function memory.constants(device)
  return {
    launch_us = 1.86,
    block_interval_ns = 0.602,
    block_turnover = 318,
    warp_turnover = 3.28,
    l2_counted_mhz = device.clock_mhz,
    l2_latency = 272,
    l2_spread = 17.3,
    l2_read_sector = 0.956,
    l2_read_line = 1.62,
    l2_write_sector = 1.75,
    l2_partial_sector = 2.16,
    l2_write_line = 3.38,
    l2_reduction_sector = 2.13,
    l2_reduction_line = 2.46,
    l2_atomic_sector = 3.74,
    l2_atomic_line = 3.29,
    l2_usable = 0.581,
    l2_dirty = 0.389,
    atomic_serial = 1.45,
    atomic_serial_float = 3.48,
    dram_latency = 422,
    dram_spread = 121,
    dram_gb_per_s = 0.988 * device.memory_gb_per_s,
    dram_mix_loss = 0.162,
    dram_read_queue = 55.4,
    dram_mixed_queue = 225,
    dram_read_opening = 1.5,
    dram_write_opening = 4.09,
  }
end

return memory
