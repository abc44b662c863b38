-- Runs product kernels on the CPU, through emulator.hpp, under AddressSanitizer.
local design = require "gpuexec.gemm.design"
local gx = require "gpuexec"
local layout = require "gpuexec.gemm.layout"
local problem = require "gpuexec.gemm.problem"
local source = require "gpuexec.gemm.source"
local support = require "spec.support"

local PERSISTENT_BLOCKS = 2

-- Each case is a gx.gemm table with a `device`; `edit` may change the source. Returns what support.run does.
return function(cases, edit)
  local kernels, calls = {}, {}
  for i, case in ipairs(cases) do
    local spec = {}
    for key, value in pairs(case) do
      spec[key] = key ~= "device" and value or nil
    end
    -- With one SM, a small batch gets the design of a large one.
    local p, device = problem.read(spec), gx.device(case.device or { base = "H200", sms = 1 })
    local chosen = design.choose(p, device)
    local constants, shared = layout.constants(p, chosen)
    local grid = p.regime == "latency" and 1 or layout.tiles(p, chosen)
    grid = chosen.persistent and math.min(grid, PERSISTENT_BLOCKS) or grid
    local products = p.regime == "memory" and p.batch or math.min(p.batch, grid * chosen.group)
    local algorithm = source.algorithm:gsub('extern "C"', "")
    kernels[i] = ("namespace case%d {\nconstexpr bool HAS_ASYNC_COPY = %s;\n%s%s}\n"):format(i, device.major >= 8,
      source.declare(constants), edit and edit(algorithm) or algorithm)
    calls[i] = ("std::puts(%q); test(case%d::gemm, %s);\n"):format(tostring(gx.gemm(spec)), i,
      table.concat({ p.m, p.n, p.k, p.batch, products, grid, constants.THREADS, shared }, ", "))
  end
  local folder <close> = support.scratch()
  local main = ('#include "emulator.hpp"\n%sint main() {\n%sstd::puts("all agree");\n}\n'):format(
    table.concat(kernels), table.concat(calls))
  support.succeeded(support.run({
    "g++", "-std=c++17", "-w", "-fsanitize=address,alignment", "-fno-sanitize-recover=all",
    "-I", support.root .. "/spec/gemm", folder:write("main.cpp", main), "-o", folder.path .. "/main",
  }, { timeout = 600 }))
  return support.run({ folder.path .. "/main" }, { timeout = 600, env = { ASAN_OPTIONS = "detect_leaks=0" } })
end
