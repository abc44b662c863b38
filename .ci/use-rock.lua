-- use-rock.lua TREE TOOLKIT: uses the rock installed in TREE. TOOLKIT is empty if it was built without one.
local gx = require "gpuexec"
local tree, toolkit = ...

local core = assert(package.searchpath("gpuexec.core", package.cpath))
assert(core == tree .. "/lib/lua/5.4/gpuexec/core.so", core)
assert(package.searchpath("gpuexec", package.path) == tree .. "/share/lua/5.4/gpuexec/init.lua")
assert(os.execute(("test -x '%s/lib/lua/5.4/gpuexec/gpuexec-worker'"):format(tree)), "the worker is not executable")

assert(gx.occupancy { device = "8.0", threads = 224, registers = 92 }.blocks == 2)
assert(gx.gemm { m = 32, n = 32, k = 32 }:source "H200":find "__global__")
assert(gx.workload { roles = { { warps = 1, iterations = 1, body = { { "fp32" } } } } }:source():find "__global__")

local compiled, result = pcall(function()
  local kernel = gx.kernel { source = "__global__ void fill(float *x) { x[threadIdx.x] = 1; }", name = "fill" }
  return kernel:configure { grid = 1, block = 32, args = { gx.buffer("f32", 32) } }:predict "H200"
end)
if toolkit == "" then
  assert(not compiled and result:find "rebuild with the toolkit", tostring(result))
else
  assert(compiled and result.seconds > 0, result)
end
print("the installed rock works: version " .. gx.version)
