---@meta

---@class gpuexec.core.access
local access = {}

---@param rules "in_order"|"segments"|"lines"|"cached_in_l2"|"sectors"
---@param addresses table<integer, integer> by lane, from 0; an inactive lane has none
---@param bytes integer
---@param store boolean
---@return gpuexec.Coalescing cost without the device and the efficiency
function access.coalesce(rules, addresses, bytes, store) end

---@param rules "half_warp"|"fermi"|"kepler"|"paired"|"kepler_wide"
---@param addresses table<integer, integer> by lane, from 0; an inactive lane has none
---@param bytes integer
---@param store boolean
---@return gpuexec.BankConflicts cost without the device
function access.bank_conflicts(rules, addresses, bytes, store) end

return access
