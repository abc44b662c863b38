-- The cost of sweeps on one core, and how it grows with the number of points.
local format = require "gpuexec.format"
local gx = require "gpuexec"

local function workloads(points, journal)
  return gx.sweep {
    params = {
      iterations = gx.range(200, 199 + points // 100), tensor = gx.range(3, 7), chains = { 1, 2, 4, 8 },
      fp32 = gx.powers(16, 256),
    },
    device = "H200", journal = journal,
    experiment = function(p)
      return gx.workload {
        roles = {
          { name = "cuda", warps = { 0 }, iterations = p.iterations,
            body = { { "fp32", count = p.fp32, chains = p.chains } } },
          { name = "tensor", warps = p.tensor, iterations = 128, body = { { "mma", count = 32, chains = 8 } } },
        },
      }
    end,
  }
end

local function occupancies(points)
  return gx.sweep {
    mode = "occupancy", device = "H100",
    params = {
      threads = gx.range(32, 800, 32), registers = gx.range(16, 115),
      shared = gx.range(0, 64 * (points // 2500 - 1), 64),
    },
  }
end

local rows, met = {}, true

local function time(name, run, points, target, ...)
  collectgarbage()
  local memory, started = collectgarbage "count", os.clock()
  local t = run(points, ...)
  local seconds = os.clock() - started
  assert(#t.rows == points)
  collectgarbage()
  local bytes = (collectgarbage "count" - memory) * 1024
  met = met and seconds <= (target or math.huge)
  rows[#rows + 1] = {
    name, format.count(#t.rows), format.seconds(seconds), target and format.seconds(target) or "",
    format.seconds(seconds / points), format.bytes(bytes // points),
  }
end

time("occupancy", occupancies, 10000)
time("occupancy", occupancies, 100000, 2)
time("occupancy", occupancies, 1000000)
time("workloads", workloads, 1000)
time("workloads", workloads, 10000, 10)
local journal = os.tmpname()
time("workloads, writing a journal", workloads, 1000, nil, journal)
time("workloads, all from the journal", workloads, 1000, nil, journal)
os.remove(journal)
local header = { "sweep", "points", "CPU time", "target", "a point", "memory a point" }
print(format.table(rows, { header = header, align = "lrrrrr" }))
os.exit(met, true)
