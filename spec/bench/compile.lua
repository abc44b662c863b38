-- What compiling costs with no GPU: a cold sweep of small variants against nvcc, and a further kernel of a file.
local bench = require "spec.support.bench"
local format = require "gpuexec.format"
local median = require("gpuexec.measure.sampling").median

local COUNT, JOBS = 40, 2

local KERNEL = [[
__global__ void NAME(float a, const float *x, float *y, int n) {
  int first = blockIdx.x * blockDim.x * UNROLL + threadIdx.x;
#pragma unroll
  for (int i = 0; i < UNROLL; i++)
    if (first + i * blockDim.x < n) y[first + i * blockDim.x] += a * x[first + i * blockDim.x];
}
]]

local LAUNCH = [[:configure { grid = 64, block = 256,
  args = { 2, gx.buffer("f32", 1 << 20), gx.buffer("f32", 1 << 20), 1 << 20 } }]]

bench.need_toolkit()
print(("%d variants, predicted from an empty cache with %d jobs"):format(COUNT, JOBS))
local file, nvcc = bench.file("k.cu", KERNEL), 0
for unroll = 1, COUNT do
  nvcc = nvcc + bench.run { require("gpuexec.kernel.toolkit").program "nvcc", "-cubin", "-arch=sm_90a", "-DUNROLL="
  .. unroll,
    "-o", file .. "bin", file }
end
bench.figure("nvcc -cubin, one by one", nvcc)
local script = bench.file("sweep.lua", ([[
  local gx = require "gpuexec"
  return { params = { UNROLL = gx.range(1, %d) }, device = "H200", jobs = %d,
    experiment = function(p) return gx.kernel { file = %q, defines = p }%s end }]]):format(COUNT, JOBS, file, LAUNCH))
for _, way in ipairs {
  { "Lua", bench.lua(("assert(gx.sweep(dofile %q):best())"):format(script)) },
  { "command", bench.command { "sweep", script } },
} do
  bench.figure(("%s: the sweep took %s; over nvcc's time"):format(way[1], format.seconds(way[2])), way[2] / nvcc,
    format.number, 0.3)
end

print(("a file of %d kernels, each configured and predicted"):format(COUNT))
local kernels = {}
for i = 1, COUNT do
  kernels[i] = KERNEL:gsub("NAME", "k" .. i):gsub("UNROLL", i % 8 + 1)
end
file = bench.file("many.cu", table.concat(kernels))
local cache, from_lua, from_command = bench.folder(), {}, {}
for seconds in select(2, bench.lua(([[
  for i = 1, %d do
    local started = require("gpuexec.core").system.now()
    gx.kernel { file = %q, name = "k" .. i }%s:predict "H200"
    print(require("gpuexec.core").system.now() - started)
  end]]):format(COUNT, file, LAUNCH), cache)):gmatch "%S+" do
  from_lua[#from_lua + 1] = tonumber(seconds)
end
bench.figure("the first", table.remove(from_lua, 1))
bench.figure("Lua: a further one, at the median", median(from_lua), nil, 0.05)
for i = 2, COUNT do
  from_command[i - 1] = bench.command({ "predict", file, "--name", "k" .. i, "--device", "h200", "--grid", "64",
    "--block", "256",
    "--args", "2,f32:1M,f32:1M,1M" }, cache)
end
bench.figure("command: a further one, the whole process", median(from_command), nil, 0.05)
bench.finish()
