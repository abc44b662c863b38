---@meta

---@class gpuexec.core.Machine: userdata

---@class gpuexec.Span
---@field warp integer unique on the SM
---@field block integer
---@field id integer within the block
---@field scheduler integer
---@field role? string
---@field from integer
---@field to integer the cycle after its last
---@field state string
---@field operation? string where the state is "selected"
---@field starts_clock? boolean a workload's timed part begins here
---@field unit? string the pipe
---@field unit_index? integer
---@field unit_cycles? integer

---@class gpuexec.core.Simulation
---@field cycles number
---@field total_cycles number
---@field instructions number
---@field simulated_instructions number
---@field warp_cycles number
---@field l1_cycles number
---@field l2_cycles number
---@field dram_cycles number
---@field states table<string, number> cycles of all warps
---@field schedulers table<string, number>[] cycles on each pipe, issuing and frozen
---@field warps { block: integer, id: integer, scheduler: integer, cycles: integer, role: string? }[]
---@field spans? gpuexec.Span[]

---@class gpuexec.core.model
---@field machine fun(description: table): gpuexec.core.Machine
---@field workload fun(machine: gpuexec.core.Machine, workload: table): gpuexec.core.Simulation?, string?
---@field streams fun(machine: gpuexec.core.Machine, warps: table): gpuexec.core.Simulation?, string?
