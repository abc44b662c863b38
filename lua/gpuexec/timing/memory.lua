-- The constants of L2, DRAM and block dispatch. docs/memory-model.md has the probe behind each.
local memory = {}

---Measured on an H200. Other cards take these too, as estimates.
---@param _ gpuexec.Device
---@return table<string, number>
function memory.constants(_)
  return {
    block_interval_ns = 0.602,
    block_turnover = 330,
    warp_turnover = 3.5,
    launch_us = 1.4,
    l2_latency = 254,
    l2_spread = 20,
    l2_read_sector = 0.96,
    l2_read_line = 1.62,
    l2_write_sector = 1.8,
    l2_write_line = 3.37,
    l2_usable = 0.55,
    dram_latency = 388,
    dram_spread = 80,
    dram_gb_per_s = 0.969 * _.memory_gb_per_s,
    dram_read_queue = 65,
    dram_read_opening = 1.73,
    dram_write_opening = 4.04,
  }
end

return memory
