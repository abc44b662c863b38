-- Runs the barriers of random workloads warp by warp, as the hardware counts them, in random orders.
local parse = require "gpuexec.workload.parse"

local function random_roles()
  local roles = {}
  for index = 1, math.random(2, 4) do
    roles[index] = { warps = math.random(2), iterations = 6 * math.random(2), body = { { "fp32" } } }
  end
  for id = math.random(0, 1), math.random(3) do
    for _, role in ipairs(roles) do
      local turns = (id == 0 or math.random(4) > 1) and 12 // role.iterations or 0
      local count = math.random(math.max(1, turns))
      for _ = 1, turns // count do
        local entry = { "barrier", id = id, count = count, arrive = math.random(2) == 1 }
        table.insert(role.body, math.random(#role.body + 1), entry)
      end
    end
  end
  return roles
end

local function warps_of(program)
  local warps = {}
  for _, role in ipairs(program.roles) do
    local path = {}
    local function append(entries)
      for _, entry in ipairs(entries or {}) do
        for _ = 1, entry.id and entry.count or 0 do
          path[#path + 1] = entry
        end
      end
    end
    append(role.opening)
    append { { id = 0, count = 1, expected = program.warps } }
    for _, loop in ipairs(role.loops) do
      for _ = 1, loop.trips do
        append(loop.body)
      end
    end
    append(role.closing)
    for _ in ipairs(role.warps) do
      warps[#warps + 1] = { path = path, next = 1, haste = math.random() }
    end
  end
  return warps
end

local function hastiest_ready(warps)
  local best
  for _, warp in ipairs(warps) do
    local is_ready = warp.path[warp.next] and not (warp.awaited and warp.awaited.missing > 0)
    best = is_ready and (not best or warp.haste > best.haste) and warp or best
  end
  return best
end

local function completes(warps)
  local open = {}
  for warp in hastiest_ready, warps do
    local entry = warp.path[warp.next]
    local phase = open[entry.id] or { missing = entry.expected }
    if phase[warp] then
      return false
    end
    phase[warp], phase.missing = true, phase.missing - 1
    open[entry.id] = phase.missing > 0 and phase or nil
    warp.next, warp.awaited = warp.next + 1, not entry.arrive and phase
    warp.haste = math.random(10) == 1 and math.random() or warp.haste
  end
  return next(open) == nil
end

describe("barriers that a workload accepts", function()
  it("complete whichever warps run ahead, and no warp arrives twice in one phase", function()
    local accepted = 0
    for seed = 1, 1500 do
      math.randomseed(seed)
      local is_safe, program = pcall(parse, { roles = random_roles() })
      if is_safe then
        accepted = accepted + 1
        assert.is_true(completes(warps_of(program)), "seed " .. seed)
      else
        assert.matches("barrier", program)
      end
    end
    assert.is_true(accepted > 150)
  end)
end)
