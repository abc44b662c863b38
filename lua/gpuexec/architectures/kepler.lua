-- 3.x: estimates.

---@type gpuexec.Architecture
return {
  base = "maxwell",
  constants = {
    fp32_latency = 11, int32_latency = 11, fp64_latency = 11, sfu_latency = 18, shared_latency = 47, l1_latency = 35,
    branch_latency = 16, barrier_latency = 24,
  },
}
