-- 7.x: estimates.

---@type gpuexec.Architecture
return {
  base = "ampere",
  constants = { shared_latency = 19, l1_latency = 28, mma_latency = 32 },
}
