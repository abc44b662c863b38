-- The CUDA source of one product kernel: its constants, then the code that all of them share.
local cuda_files = require "gpuexec.cuda_files"

local source = {}

---@param constants table<string, integer>
---@return string
function source.declare(constants)
  local lines = {}
  for name, value in pairs(constants) do
    lines[#lines + 1] = ("constexpr int %s = %d;\n"):format(name, value)
  end
  table.sort(lines)
  return table.concat(lines)
end

source.instructions = cuda_files.read "gemm/instructions.cu"
source.algorithm = table.concat({
  cuda_files.read "gemm/tiles.cu",
  cuda_files.read "gemm/roles.cu",
  cuda_files.read "gemm/regimes.cu",
}, "\n")

---@param constants table<string, integer>
---@return string
function source.of(constants)
  return table.concat({ source.declare(constants), source.instructions, source.algorithm }, "\n")
end

return source
