-- 1.x: estimates.

---@type gpuexec.Architecture
return {
  base = "fermi",
  constants = { fp32_latency = 24, int32_latency = 24, fp64_latency = 48, shared_latency = 38, l1_latency = 32 },
}
