-- Options of sweeps of any size, for benchmarks, and a way to read their rows.
local gx = require "gpuexec"

local sweeps = {}

-- One FP32 warp beside three to seven tensor warps. `points` is a multiple of 100.
function sweeps.workloads(points)
  return {
    params = {
      iterations = gx.range(200, 199 + points // 100), tensor = gx.range(3, 7), chains = { 1, 2, 4, 8 },
      fp32 = gx.powers(16, 256),
    },
    device = "H200",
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

-- `points` is a multiple of 2,500.
function sweeps.occupancies(points)
  return {
    mode = "occupancy", device = "H100",
    params = {
      threads = gx.range(32, 800, 32), registers = gx.range(16, 115),
      shared = gx.range(0, 64 * (points // 2500 - 1), 64),
    },
  }
end

-- Of each row, the parameter of that name or what that function gives.
function sweeps.column(t, get)
  local values = {}
  for index, row in ipairs(t.rows) do
    values[index] = type(get) == "string" and row.params[get] or get(row)
  end
  return values
end

return sweeps
