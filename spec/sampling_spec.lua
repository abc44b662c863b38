local measure = require "gpuexec.measure"
local sampling = require "gpuexec.measure.sampling"

-- A made-up card: `time(n)` and `clock(n)` describe its nth launch, and time passes only while it runs.
local function card(time, clock)
  local launches, spent = 0, 0
  return function()
    launches = launches + 1
    local seconds = time(launches)
    spent = spent + seconds
    return seconds, clock and clock(launches) or 1000
  end, function() return spent end
end

local function run(phase, options, time, clock)
  local take, elapsed = card(time, clock)
  return sampling[phase](take, measure.settings(options), elapsed)
end

local function steady() return 1e-4 end

describe("sampling", function()
  it("finds quartiles between samples, and leaves their order alone", function()
    local values = { 4, 1, 3, 2 }
    assert.same({ 1.75, 2.5, 3.25 }, { sampling.quartiles(values) })
    assert.same({ 4, 1, 3, 2 }, values)
    assert.same({ 7, 7, 7 }, { sampling.quartiles { 7 } })
  end)

  it("warms up until time and clock stop drifting, or its share of the time is gone", function()
    assert.equal(6, (run("warm_up", nil, steady)))
    assert.is_true(run("warm_up", nil, function(n) return 1e-4 * math.max(1, 3 - n / 20) end) > 40)
    assert.is_true(run("warm_up", nil, steady, function(n) return math.min(1900, 300 + 50 * n) end) > 32)
    assert.equal(1, (run("warm_up", nil, function() return 2 end)))
  end)

  it("takes more samples the noisier they are, and then knows the median", function()
    math.randomseed(1)
    local quiet = run("collect", nil, function(n) return n == 4 and 1e-2 or 1e-4 end)
    local noisy, _, converged = run("collect", nil, function() return 1e-4 * (0.98 + 0.04 * math.random()) end)
    assert.equal(15, #quiet)
    assert.is_true(converged and #noisy > 100 and #noisy < 1000)
    assert.near(1e-4, sampling.median(noisy), 1e-6)
  end)

  it("stops at its limits, and says that it didn't converge", function()
    local function wild(n) return n % 2 == 0 and 0.05 or 0.15 end
    local times, _, converged = run("collect", { max_seconds = 0.99 }, wild)
    assert.same({ 10, false }, { #times, converged })
    assert.equal(2, #run("collect", { max_samples = 2 }, wild))
    assert.equal(30, #run("collect", { min_samples = 30 }, wild))
    assert.equal(50, #run("collect", { precision = 0, max_samples = 50 }, steady))
  end)
end)

describe("measure's options", function()
  it("default to a cold cache in this process, and a timeout asks for the worker", function()
    assert.same({ "cold", false }, { measure.settings().cache, measure.settings().isolate })
    assert.is_true(measure.settings { timeout = 2 }.isolate)
  end)

  it("are refused by name before any card is needed", function()
    for message, options in pairs {
      ['unknown key "samples"'] = { samples = 3 },
      ["cache must be one of cold, warm"] = { cache = "hot" },
      ["timeout needs isolate"] = { timeout = 1, isolate = false },
      ["timeout must be a number"] = { timeout = 0 / 0 },
      ["isolate must be a boolean"] = { isolate = 1 },
      ["max_samples must be an integer from 9"] = { min_samples = 9, max_samples = 8 },
      ["gpu must be an integer"] = { gpu = -1 },
    } do
      assert.error_matches(function() measure.run({ name = "k" }, options) end, message, 1, true)
    end
  end)
end)
