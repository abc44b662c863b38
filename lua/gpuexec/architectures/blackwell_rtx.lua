-- 12.x: estimates.

---@type gpuexec.Architecture
return {
  base = "ampere",
  constants = { mma_latency = 35 },
}
