-- 5.x: estimates.

---@type gpuexec.Architecture
return {
  base = "pascal",
  constants = { fp64_latency = 48, shared_latency = 28 },
}
