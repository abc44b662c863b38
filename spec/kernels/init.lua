-- The accuracy suite of the machine-code predictor: kernels of every common kind, each at several launch shapes.
--
-- A family is a list of { name, source, shapes, launch }, where launch(shape) gives the arguments of configure
-- and a shape's upper-case keys are also the kernel's defines.
local gx = require "gpuexec"
local system = require("gpuexec.core").system

local suite = {}

local families = { "streaming", "access", "reductions", "stencils", "products", "tensor", "arithmetic", "control" }

local function label(shape)
  local parts = {}
  for key, value in pairs(shape) do
    parts[#parts + 1] = key:lower() .. "=" .. value
  end
  table.sort(parts)
  return table.concat(parts, " ")
end

local function defines_of(shape)
  local defines = {}
  for key, value in pairs(shape) do
    defines[key] = key:match "^%u" and value or nil
  end
  return defines
end

--- One row of the suite. `kernel()` compiles nothing until it is used, and `build()` gives the experiment.
function suite.case(entry, shape)
  local case = { name = entry.name, shape = label(shape), digest = system.digest(entry.source):sub(1, 12) }
  case.id = case.name .. " " .. case.shape
  function case.kernel()
    return gx.kernel { source = entry.source, name = entry.name, defines = defines_of(shape) }
  end

  function case.build()
    return case.kernel():configure(entry.launch(shape))
  end

  return case
end

--- All rows, each with name, shape, id, family and the digest of its source.
function suite.cases()
  local cases = {}
  for _, family in ipairs(families) do
    for _, entry in ipairs(require("spec.kernels.families." .. family)) do
      for _, shape in ipairs(entry.shapes) do
        local case = suite.case(entry, shape)
        case.family = family
        cases[#cases + 1] = case
      end
    end
  end
  return cases
end

return suite
