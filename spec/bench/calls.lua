-- Every public call that needs no card, on a small and a large input, in CPU time. Those that take thirty times as long
-- for each item of the large one have MISSED: caches explain less than that.
local bench = require "spec.support.bench"
local format = require "gpuexec.format"
local gx = require "gpuexec"
local sweeps = require "spec.support.sweeps"

local LEAST_SECONDS = 0.05

local function seconds_of(call)
  collectgarbage()
  local started, calls = os.clock(), 0
  repeat
    call()
    calls = calls + 1
  until os.clock() - started >= LEAST_SECONDS
  return (os.clock() - started) / calls
end

local function once(name, call)
  bench.figure(name, seconds_of(call))
end

-- `prepare(size)` gives the call.
local function growing(name, small, large, prepare)
  if not arg[1] or name:find(arg[1], 1, true) then
    local first = seconds_of(prepare(small))
    bench.figure(("%s: %s for %s; for %s"):format(name, format.seconds(first), format.count(small),
        format.count(large)),
      seconds_of(prepare(large)), nil, 30 * first * large / small)
  end
end

print "devices and calculators"
local query = { device = "H100", threads = 256, registers = 64 }
once("device", function() return gx.device "rtx 4090" end)
once("device, a what-if", function() return gx.device { base = "H100", sms = 114 } end)
once("device, unknown", function() return pcall(gx.device, "GeForce RTX 4091 Super") end)
once("devices", gx.devices)
once("device:describe", function() return gx.device "H100":describe() end)
once("occupancy", function() return gx.occupancy(query) end)
once("best_block_size", function() return gx.best_block_size { device = "H100", registers = 64 } end)
once("max_registers", function() return gx.max_registers { device = "H100", threads = 256, blocks = 4 } end)
once("max_shared", function() return gx.max_shared { device = "H100", threads = 256, blocks = 4 } end)
once("waves", function() return gx.waves { device = "H100", threads = 256, grid = 1 << 30 } end)
for _, name in ipairs { "coalesce", "bank_conflicts" } do
  local access = { device = "H100", bytes = 4, address = function(lane) return 36 * lane end }
  once(name, function() return gx[name](access) end)
end
growing("range", 100, 1e6, function(n) return function() return gx.range(1, n) end end)
growing("range, fractional", 100, 1e6, function(n) return function() return gx.range(0.5, n) end end)

print "buffers"
local function random(n)
  return gx.buffer("f32", n, { fill = "random", seed = 1 })
end
for _, case in ipairs {
  { "read", function(b) return b:read() end }, { "read_bytes", function(b) return b:read_bytes() end },
  { "compare with a buffer", function(b) return b:compare(b) end },
  { "compare with a number", function(b) return b:compare(0.5) end },
  { "write a buffer", function(b) return gx.buffer("f32", #b):write(b) end },
  { "write another type", function(b) return gx.buffer("f16", #b):write(b) end },
} do
  growing(case[1], 1000, 1 << 24, function(n) return function() return case[2](random(n)) end end)
end
growing("b[i]", 100, 1e5, function(n)
  local b = random(n)
  return function() for i = 1, n do local _ = b[i] end end
end)
growing("b[i] = x", 100, 1e5, function(n)
  local b = random(n)
  return function() for i = 1, n do b[i] = i end end
end)

print "workloads"
local function workload(entries)
  local body = {}
  for i = 1, entries do
    body[i] = { i % 2 == 0 and "fp32" or "int32", count = 4 }
  end
  return gx.workload { roles = { { warps = 8, iterations = 64, body = body } } }
end
growing("workload", 2, 32, function(n) return function() return workload(n) end end)
for _, method in ipairs { "source", "describe" } do
  growing("workload:" .. method, 2, 32, function(n)
    local w = workload(n)
    return function() return w[method](w) end
  end)
end
for _, method in ipairs { "text", "trace" } do
  growing("timeline:" .. method, 100, 20000, function(n)
    local timeline = workload(8):predict("H200", { timeline = n }).timeline
    return function() return timeline[method](timeline) end
  end)
end
local product = { m = 34, n = 32, k = 32, batch = 1e5, strategy = "hybrid" }
once("gemm:design", function() return gx.gemm(product):design "H200" end)

print "sweeps"
local swept = setmetatable({}, {
  __index = function(known, n) return rawset(known, n, gx.sweep(sweeps.workloads(n)))[n] end,
})
for _, case in ipairs {
  { "best", function(t) return t:best() end }, { "sort", function(t) return t:sort "fp32":sort() end },
  { "filter", function(t) return t:filter(next) end }, { "derive", function(t) return t:derive("x", rawlen) end },
  { "model_error", function(t) return t:model_error() end },
} do
  growing(case[1], 100, 20000, function(n) return function() return case[2](swept[n]) end, swept[n] end)
end
for _, kind in ipairs { "txt", "csv", "json", "md", require("gpuexec.report.gnuplot").version() and "html" or nil } do
  growing("render " .. kind, 100, 20000, function(n) return function() return swept[n]:render(kind) end, swept[n] end)
end
growing("merge_journals", 100, 20000, function(n)
  local options = sweeps.workloads(n)
  options.journal = bench.folder() .. "/j"
  gx.sweep(options)
  return function() return gx.merge_journals({ options.journal }, bench.folder() .. "/j") end
end)
growing("search's choices", 1500, 10000, function(n)
  local rows = {}
  for i = 1, n do
    rows[i] = { index = i, params = { a = i % 10, b = i // 10 % 10, c = i // 100 },
      predicted = { seconds = 1 + i % 97 } }
  end
  return function()
    require("gpuexec.sweep.search").run(rows, { "a", "b", "c" }, n // 10, function(row)
      row.measured = row.predicted
    end)
  end
end)

bench.need_toolkit()
print "kernels, compiled already"
local function kernel(functions, parameters)
  local lines = { "__constant__ float taps[8192];", "struct S { float x[512]; };" }
  for i = 1, functions do
    lines[#lines + 1] = ("// Helper %d.\n__device__ inline float f%d(float x) { return x * %d; }"):format(i, i, i)
  end
  lines[#lines + 1] = ("__global__ void k(%s) {}"):format(parameters or "float *x")
  return { source = table.concat(lines, "\n") }
end
local function warm(call)
  call()
  return call
end
for _, method in ipairs { "describe", "parameters", "resources" } do
  growing("kernel:" .. method, 10, 5000, function(n)
    local spec = kernel(n)
    return warm(function()
      local k = gx.kernel(spec)
      return k[method](k, method == "resources" and "H200" or nil)
    end)
  end)
end
growing("kernel:parameters, a new variant", 10, 5000, function(n)
  local spec, variant = kernel(n), 0
  return warm(function()
    variant = variant + 1
    return gx.kernel { source = spec.source .. "\n// " .. variant }:parameters()
  end)
end)
local k = gx.kernel(kernel(1))
once("kernel:occupancy", warm(function() return k:occupancy { device = "H200", threads = 256 } end))
growing("configure, constants", 8, 8192, function(n)
  local taps = gx.range(1, n)
  return function() return k:configure { grid = 1, block = 1, args = { "null" }, constants = { taps = taps } } end
end)
for _, method in ipairs { "describe", "plan" } do
  growing("run:" .. method .. ", written data", 1000, 1 << 24, function(n)
    local b = gx.buffer("f32", n):write(random(n))
    local run = k:configure { grid = 1, block = 1, args = { b } }
    return function() return b:write { 1 }, run[method](run, method == "plan" and "H200" or nil) end
  end)
end
bench.finish()
