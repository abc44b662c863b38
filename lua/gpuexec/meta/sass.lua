---@meta

---Machine code, read from nvdisasm's listing and executed for its timing.
---@class gpuexec.core.sass
---@field states string[] the names of a warp's states, in the simulator's order
local sass = {}

---@class gpuexec.core.SassProblem
---@field kind "memory"|"listing"|"unsupported"|"unknown"|"fault"|"budget"
---@field message string
---@field instruction? integer where it arose
---@field cause? integer the instruction whose result isn't known
---@field buffer? integer the one that an access missed; 0 for the __device__ variables
---@field block integer[]
---@field thread integer

---@class gpuexec.core.Instruction
---@field offset integer
---@field text string
---@field file? string
---@field line? integer
---@field stall integer
---@field yields boolean
---@field wait_mask integer
---@field reuse integer a bit for each source
---@field write_scoreboard? integer
---@field read_scoreboard? integer
---@field understood "yes"|"timing"|"no"

---@class gpuexec.core.ModeledLaunch
---@field simulation gpuexec.core.Simulation of the busiest SM
---@field cycles number
---@field seconds number
---@field ends_with "sm"|"longest_block"|"memory"|"atomics"
---@field instructions number
---@field thread_instructions number
---@field memory table<string, number>
---@field sampled { blocks: integer, kinds: integer, instructions: integer, uneven: boolean, simulated: number? }
---@field assumed { kind: string, instruction: integer }[]
---@field spent { instruction: integer, stalls: table<string, number> }[]

---@class gpuexec.core.Program
---@operator len: integer
local Program = {}

---@param index integer from 0
---@return gpuexec.core.Instruction
function Program:instruction(index) end

---@return boolean
function Program:has_tensor_instructions() end

---@param launch table
---@param machine gpuexec.core.Machine
---@return gpuexec.core.ModeledLaunch?, gpuexec.core.SassProblem?
function Program:model(launch, machine) end

---@param listing string
---@param entry string the kernel's mangled name
---@return gpuexec.core.Program?, gpuexec.core.SassProblem?
function sass.read(listing, entry) end

return sass
