-- The cost of sweeps whose points are too quick for other cores, and how it grows with their number.
local bench = require "spec.support.bench"
local format = require "gpuexec.format"
local gx = require "gpuexec"
local sweeps = require "spec.support.sweeps"

local function time(kind, points, target)
  collectgarbage()
  local memory, started = collectgarbage "count", os.clock()
  local t = gx.sweep(sweeps[kind](points))
  local seconds = os.clock() - started
  collectgarbage()
  local bytes = format.bytes((collectgarbage "count" - memory) * 1024 // points)
  bench.figure(("%s %s, of %s each"):format(format.count(#t.rows), kind, bytes), seconds, nil, target)
end

print "CPU time"
time("workloads", 1000)
time("workloads", 10000, 10)
time("occupancies", 10000)
time("occupancies", 100000, 2)
time("occupancies", 1000000)
bench.finish()
