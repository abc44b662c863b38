-- The kernels of steering.cu, and for those that check themselves, what each thread should compute.
local gx = require "gpuexec"
local support = require "spec.support"

local steering = {}

steering.file = support.root .. "/spec/support/steering.cu"

local cubins = {}

--- All share one cubin for each device, so that it is compiled and disassembled once.
function steering.kernel(name, device)
  device = device or "H200"
  cubins[device] = cubins[device] or gx.kernel { file = steering.file, name = "upwards" }:compiled(device).cubin
  local signature = support.read(steering.file):match("KERNEL " .. name .. "%((.-)%)")
  return gx.kernel { cubin = cubins[device], name = name, signature = signature }
end

local function fibonacci(n)
  return n < 2 and n or fibonacci(n - 1) + fibonacci(n - 2)
end

local function collatz_steps(v)
  return v == 1 and 0 or 1 + collatz_steps(v % 2 == 1 and 3 * v + 1 or v // 2)
end

local function counting(type, count)
  local values = {}
  for i = 1, count do
    values[i] = i - 1
  end
  return gx.buffer(type, count, { fill = values })
end

steering.answers = {
  collatz = function(t)
    local long = 0
    for peer = t - t % 32, t - t % 32 + 31 do
      long = long + (collatz_steps(peer + 1) > 20 and 1 or 0)
    end
    return collatz_steps(t + 1) + 1000 * long
  end,
  calls = function(t) return t % 2 == 0 and fibonacci(t % 12) or (t % 12) * (t % 12) end,
  cases = function(t)
    local results = { t ^ 2, fibonacci(t % 5), (t + 1) ^ 2, ((t * t + 8) % 7) ^ 2, (t % 7) ^ 2, -t ^ 2, t ^ 4, t }
    return math.tointeger(results[t % 8 + 1])
  end,
  tables = function(t) return 5 + t % 4 + 10 * (t % 3 + 1) + 30 end,
  spaces = function(t) return (t % 3 == 2 and t % 40 * t or 63 - t % 40) + 13 end,
  atomics = function(t) return ({ 22, 21, 21, 63 })[t % 4 + 1] + 32 end,
  matrices = function(t)
    local row, column = t % 4 * 2, t % 32 // 4
    return 8 * row + column + 1000 * (64 + 8 * (row + 1) + column)
  end,
  handshake = function() return 42 end,
  phases = function(t) return 63 - t + 3 end,
}

--- `wrong` names a thread whose expected value is to be off by one.
function steering.self_checking(name, device, wrong)
  local values = {}
  for t = 0, 63 do
    values[t + 1] = steering.answers[name](t) + (t == wrong and 1 or 0)
  end
  local second = name == "spaces" and gx.buffer("i32", 64) or name == "matrices" and counting("i16", 512) or nil
  return steering.kernel(name, device):configure {
    grid = 1, block = 64, args = { gx.buffer("i32", 64, { fill = values }), second },
  }
end

return steering
