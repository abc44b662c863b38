-- Experiments that follow the verbs' protocol with times from a formula, to test sweeps apart from any model or card.
local failure = require "gpuexec.failure"
local gx = require "gpuexec"
local result = require "gpuexec.result"

local toy = { calls = { predict = 0, measure = 0 } }

local Toy = {}
Toy.__index = Toy

-- `fails` maps a verb to the status that it fails with.
function toy.new(fields)
  return setmetatable(fields, Toy)
end

function toy.reset()
  toy.calls = { predict = 0, measure = 0 }
end

local function enter(self, verb)
  toy.calls[verb] = toy.calls[verb] + 1
  if self.fails and self.fails[verb] then
    failure.raise(self.fails[verb], self.why or "as asked")
  end
end

function Toy:describe()
  return { kind = "toy", seconds = self.seconds, real = self.real, fails = self.fails }
end

function Toy:predict(device, options)
  enter(self, "predict")
  local spans = {
    { warp = 0, role = self.role, scheduler = 0, from = 0, to = 3, state = "selected" },
    { warp = 0, role = self.role, scheduler = 0, from = 3, to = 9, state = "wait" },
  }
  return result.predicted {
    device = device.name, seconds = self.seconds, cycles = self.seconds * 1e9,
    clock_mhz = options.clock_mhz or device.clock_mhz, cache = options.cache or "cold",
    occupancy = gx.occupancy { device = device, threads = 256, registers = 64 },
    bottleneck = self.why or "The toy is the limit.", pipes = { fp32 = 0.5, tensor = 0.25 },
    stalls = { selected = 0.3, wait = 0.7 }, timeline = options.timeline and { cycles = 9, spans = spans },
  }
end

function Toy:measure(options)
  enter(self, "measure")
  toy.options = options
  return result.measured {
    device = "H200", seconds = self.real or self.seconds, clock_mhz = 1755, cache = options.cache or "cold",
  }
end

-- Until the value is closed, the sweep sees a live card with these properties.
function toy.card(driver)
  local device, gpu = require "gpuexec.device", package.loaded["gpuexec.gpu"]
  local live = device.live
  device.live = function() return gx.device "H200" end
  package.loaded["gpuexec.gpu"] = { properties = function() return { driver = driver or "toy" } end }
  return setmetatable({}, {
    __close = function()
      device.live, package.loaded["gpuexec.gpu"] = live, gpu
    end,
  })
end

return toy
