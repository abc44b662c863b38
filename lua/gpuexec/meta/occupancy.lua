---@meta

---@class gpuexec.core.Capacity: userdata what one SM can hold

---@alias gpuexec.core.OccupancySearch fun(sm: gpuexec.core.Capacity, threads: integer, registers: integer,
---  shared: integer, barriers: integer, carveout: integer, goal: integer): integer

---@class gpuexec.core.occupancy
---@field best_block_size gpuexec.core.OccupancySearch the goal is shared bytes for each thread; 0 if nothing launches
---@field max_registers gpuexec.core.OccupancySearch the goal is resident blocks; -1 if it is out of reach
---@field max_shared gpuexec.core.OccupancySearch the goal is resident blocks; -1 if it is out of reach
local occupancy = {}

---@param device gpuexec.Device
---@param registers_by_block boolean
---@param overflow_to_largest boolean
---@return gpuexec.core.Capacity
function occupancy.capacity(device, registers_by_block, overflow_to_largest) end

---Reads a query that has only known keys and integers in range; returns nothing for any other.
---@param query any
---@return any device
---@return integer threads
---@return integer registers
---@return integer shared
---@return integer barriers
---@return integer carveout
function occupancy.plain_query(query) end

---A limit is nil where the block takes none of the resource.
---@param sm gpuexec.core.Capacity
---@param threads integer
---@param registers integer
---@param shared integer
---@param barriers integer
---@param carveout integer
---@return integer blocks
---@return integer warps
---@return integer by_warps
---@return integer? by_registers
---@return integer? by_shared
---@return integer by_blocks
---@return integer? by_barriers
---@return integer registers_allocated
---@return integer shared_allocated
---@return integer shared_configured
---@return integer registers_checked
function occupancy.calculate(sm, threads, registers, shared, barriers, carveout) end

---@param grid_blocks integer
---@param blocks_per_sm integer
---@param sms integer
---@return integer waves
---@return integer blocks_per_wave
---@return integer tail_blocks
function occupancy.waves(grid_blocks, blocks_per_sm, sms) end

return occupancy
