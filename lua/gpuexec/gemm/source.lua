-- The CUDA source of one product kernel: its constants, then the code that all of them share.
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

source.instructions = require "gpuexec.gemm.cuda.instructions"
source.algorithm = table.concat({
  (require "gpuexec.gemm.cuda.tiles"),
  (require "gpuexec.gemm.cuda.roles"),
  (require "gpuexec.gemm.cuda.regimes"),
}, "\n")

---@param constants table<string, integer>
---@return string
function source.of(constants)
  return table.concat({ source.declare(constants), source.instructions, source.algorithm }, "\n")
end

return source
