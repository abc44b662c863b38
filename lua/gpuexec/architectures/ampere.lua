-- 8.x: estimates, as changes from Hopper.

---@type gpuexec.Architecture
return {
  base = "hopper",
  constants = { mma_latency = 25, mma_peak_share = 1, tensor_clock_mhz = 1e5 },
}
