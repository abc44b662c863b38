-- The constants of L2, DRAM and block dispatch. docs/memory-model.md has the probe behind each.
local memory = {}

---Measured on an H200. Other cards take these too, as estimates.
---@param device gpuexec.Device
---@return table<string, number>
function memory.constants(device)
  return {
    launch_us = 1.4,
    block_interval_ns = 0.602,
    block_turnover = 330,
    warp_turnover = 3.5,
    l2_latency = 280,
    l2_spread = 15,
    l2_read_sector = 0.95,
    l2_read_line = 1.62,
    l2_write_sector = 1.73,
    l2_partial_sector = 2.1,
    l2_write_line = 3.37,
    l2_reduction_sector = 2.13,
    l2_reduction_line = 2.47,
    l2_atomic_sector = 3.76,
    l2_atomic_line = 3.28,
    l2_usable = 0.55,
    l2_dirty = 0.35,
    atomic_serial = 1.45,
    atomic_serial_float = 3.48,
    dram_latency = 400,
    dram_spread = 130,
    dram_gb_per_s = 0.969 * device.memory_gb_per_s,
    dram_mix_loss = 0.133,
    dram_read_queue = 65,
    dram_mixed_queue = 224,
    dram_read_opening = 1.73,
    dram_write_opening = 4.04,
  }
end

return memory
