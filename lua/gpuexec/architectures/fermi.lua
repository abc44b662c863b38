-- 2.x: estimates.

---@type gpuexec.Architecture
return {
  base = "kepler",
  constants = {
    fp32_latency = 22, int32_latency = 22, fp64_latency = 22, sfu_latency = 40, shared_latency = 50, l1_latency = 80,
    branch_latency = 32, wavefront_cycles = 2, barrier_latency = 36,
  },
}
