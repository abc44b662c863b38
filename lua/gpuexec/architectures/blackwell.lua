-- 10.x and 11.x: estimates. Their own tensor path is four times as fast as mma.sync.

---@type gpuexec.Architecture
return {
  base = "hopper",
  constants = { mma_peak_share = 1 / 4, tensor_clock_mhz = 1e5 },
}
