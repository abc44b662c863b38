-- Hardware counters for a measurement.
local counters = {}

---@param option any measure's `counters`
---@param ask fun(request: string): string runs gx_counters_collect where the experiment is
---@param properties gpuexec.GpuProperties
---@return table
function counters.collect(option, ask, properties)
  return { ask(tostring(option) .. properties.name) }
end

return counters
