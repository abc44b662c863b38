local failure = require "gpuexec.failure"
local gx = require "gpuexec"
local support = require "spec.support"
local toy = require "spec.support.toy"

local column = require("spec.support.sweeps").column

local function sweep(options)
  options.params = options.params or { a = { 1, 2, 3 } }
  options.experiment = options.experiment or function(p) return toy.new { seconds = p.a * 1e-6 } end
  options.device = options.device or "H100"
  return gx.sweep(options)
end

local function status(row)
  return row.status
end

describe("ranges", function()
  it("include both ends", function()
    assert.same({ 0, 1, 2 }, gx.range(0, 2))
    assert.same({ 8, 5, 2 }, gx.range(8, 1, -3))
    assert.same({ 4 }, gx.range(4, 4))
    assert.same({ 0, 0.1, 0.2, 0.3 }, gx.range(0, 0.3, 0.1))
    assert.same({ 32, 64, 128 }, gx.powers(20, 128))
    assert.equal("integer", math.type(gx.range(1.0, 2 ^ 3)[8]))
  end)

  it("refuse what is empty or endless", function()
    assert.error_matches(function() gx.range(8, 1) end, "needs a step below 0")
    assert.error_matches(function() gx.range(1, 8, 0) end, "needs a step above 0")
    assert.error_matches(function() gx.range(1, 0 / 0) end, "not NaN")
    assert.error_matches(function() gx.range(1, 1e12) end, "1,000,000,000,000 values; the limit is 10,000,000")
    assert.error_matches(function() gx.range(0, 1, 1e-320) end, "the limit is")
    assert.error_matches(function() gx.powers(5, 7) end, "no power of two from 5 to 7")
  end)
end)

describe("a sweep", function()
  before_each(toy.reset)

  it("nests parameters by sorted name, filters, and builds each experiment as its turn comes", function()
    local turns = {}
    local t = sweep {
      params = { b = { "y", "x" }, a = { 2, 1 } },
      where = function(p) return p.a > 1 or p.b == "x" end,
      experiment = function(p)
        turns[#turns + 1], p.a = toy.calls.predict, 99
        return toy.new { seconds = 1 }
      end,
    }
    assert.same({ "2y", "2x", "1x" }, column(t, function(row) return row.params.a .. row.params.b end))
    assert.same({ 0, 1, 2 }, turns)
    assert.equal("predicted", t.rows[1].predicted.kind)
    assert.is_nil(t.rows[1].measured)
  end)

  it("takes false, tables and devices as values", function()
    local t = gx.sweep {
      params = { flag = { false, true }, warps = { { 0, 4 } }, device = { gx.device "A100", "T4" } },
      experiment = function(p) return toy.new { seconds = p.flag and 1 or 2 } end,
    }
    assert.same({ "A100", "A100", "T4", "T4" }, column(t, function(row) return row.predicted.device end))
    assert.matches('\nA100,false,"%[0,4%]",2,', t:render "csv")
    assert.is_true(t:best().params.flag)
  end)

  it("measures in the worker, and predicts for the card at the clock and cache it saw", function()
    local _ <close> = toy.card()
    local experiment = function(p) return toy.new { seconds = p.a * 1.1, real = 4 - p.a } end
    local t = sweep { mode = "compare", experiment = experiment, measure = { cache = "warm" } }
    assert.same({ isolate = true, cache = "warm" }, toy.options)
    local predicted = t.rows[1].predicted
    assert.same({ "H200", 1755, "warm" }, { predicted.device, predicted.clock_mhz, predicted.cache })
    assert.equal(3, t:best().params.a)
    local summary = t:model_error()
    assert.near((1.9 / 3 + 0.1 + 2.3) / 3, summary.mean, 1e-12)
    assert.near(1.9 / 3, summary.median, 1e-12)
    assert.same({ 3, 3 }, { summary.points, summary.worst_row.params.a })
    t = sweep { mode = "measure", experiment = experiment, measure = { isolate = false } }
    assert.is_false(toy.options.isolate)
    assert.is_nil(t.rows[1].predicted)
    assert.is_nil(t:model_error())
  end)

  it("says so when a live sweep has no card", function()
    if gx.gpu() then
      return pending "this machine has a card"
    end
    assert.error_matches(function() sweep { mode = "compare" } end, select(2, gx.gpu()), 1, true)
  end)

  it("turns each kind of failure into a row and goes on", function()
    local _ <close> = toy.card()
    local t = sweep {
      mode = "compare",
      params = { how = { "unfit", "compile", "fault", "timeout", "check", "unsupported", "ok" } },
      experiment = function(p)
        if p.how == "unfit" then
          failure.raise("unfit", "too many registers")
        end
        local verb = p.how == "unsupported" and "predict" or "measure"
        return toy.new { seconds = #p.how, fails = p.how ~= "ok" and { [verb] = p.how } or nil }
      end,
    }
    assert.same(column(t, "how"), column(t, status))
    assert.equal("too many registers", t.rows[1].reason)
    assert.equal(11, t.rows[6].measured.seconds)
    assert.equal("ok", t:best().status)
    assert.matches("Failed: 1 check, 1 compile, 1 fault", tostring(t))
  end)

  it("stops at a mistake in the script, and names the point", function()
    assert.error_matches(function()
      sweep { experiment = function(p) return toy.new { seconds = 1 + (p.a < 2 and 1 or nil) } end }
    end, "attempt to perform arithmetic.*%(at a = 2%)")
  end)

  it("refuses bad options before any work", function()
    for message, options in pairs {
      ['unknown key "jornal"'] = { jornal = "x" },
      ["mode must be one of predict, measure, compare"] = { mode = "fast" },
      ["params.a must be a list of values, not 3"] = { params = { a = 3 } },
      ["params.a must have at least one value"] = { params = { a = {} } },
      ["params.a%[2%] must be a number.*not NaN"] = { params = { a = { 1, 0 / 0 } } },
      ["params.a%[1%] must be.*not a function"] = { params = { a = { print } } },
      ["params must name each list"] = { params = { { 1 } } },
      ["i in shard = { i, n } must be an integer from 1 to 4, not 0"] = { shard = { 0, 4 } },
      ["derive.a has the name of a parameter"] = { derive = { a = print } },
      ["experiment must return an experiment.*not nil %(at a = 1%)"] = { experiment = function() end },
      ["has 1,000,000,000 points before any filter; the limit is 1,000,000"] = {
        params = { a = gx.range(1, 1000), b = gx.range(1, 1000), c = gx.range(1, 1000) },
      },
      ["takes no shard"] = { mode = "search", shard = { 1, 2 } },
    } do
      assert.error_matches(function() sweep(options) end, message)
    end
    assert.error_matches(function()
      gx.sweep { params = {}, experiment = function() return toy.new {} end }
    end, "needs a device")
    assert.equal(0, toy.calls.predict)
  end)

  it("derives, sorts stably, filters and picks", function()
    local t = sweep {
      params = { a = { 3, 1, 2, 4 } },
      experiment = function(p) return toy.new { seconds = p.a, fails = p.a == 1 and { predict = "unfit" } or nil } end,
      derive = { odd = function(row) return row.predicted.seconds % 2 end },
    }
    assert.same({ 2, 3, 4, 1 }, column(t:sort(), "a"))
    assert.same({ 3, 2, 4, 1 }, column(t:sort("odd", "descending"), "a"))
    assert.equal(4, t:best("a", "descending").params.a)
    assert.same({ 2, 4 }, column(t:filter(function(row) return row.params.a % 2 == 0 end), "a"))
    assert.error_matches(function() t:sort "speed" end, "the column must be one of a, predicted_seconds")
  end)

  it("has no best row when it has no rows", function()
    local t = sweep { where = function() return false end }
    assert.is_nil(t:best())
    assert.matches("0 points", tostring(t))
  end)

  it("splits into shards that cover every point once", function()
    local seen = {}
    for shard = 1, 8 do
      local t = sweep { params = { a = gx.range(1, 10) }, where = function(p) return p.a > 4 end, shard = { shard, 8 } }
      for _, row in ipairs(t.rows) do
        seen[row.index] = (seen[row.index] or 0) + row.params.a
      end
    end
    assert.same({ 5, 6, 7, 8, 9, 10 }, seen)
  end)

  it("runs over occupancy", function()
    local params = { threads = { 224, 256, 2048 }, registers = { 92 } }
    local t = gx.sweep { mode = "occupancy", device = "8.0", params = params }
    assert.same({ "ok", "ok", "unfit" }, column(t, status))
    assert.equal(14, t.rows[1].occupancy.warps)
    assert.equal(256, t:best().params.threads)
    local by_hand = gx.sweep {
      params = params,
      experiment = function(p) return gx.occupancy { device = "8.0", threads = p.threads, registers = p.registers } end,
    }
    assert.equal(t:render "csv", by_hand:render "csv")
  end)

  it("shows progress on a terminal and nothing in a pipe", function()
    support.need "script"
    local dir <close> = support.scratch()
    local path = dir:write("quiet.lua", [[
      local toy, now = require "spec.support.toy", require("gpuexec.core").system.now
      require("gpuexec").sweep { params = { a = { 1, 2, 3 } }, device = "H100", experiment = function()
        local done = now() + 0.11
        repeat until now() > done
        return toy.new { seconds = 1 }
      end }
    ]])
    assert.equal("", support.lua({ path }, { cwd = support.root }).output)
    local command = support.interpreter .. " " .. support.quote(path)
    local shown = support.run({ "script", "-qec", command, "/dev/null" },
      { cwd = support.root, env = { TERM = "xterm" } })
    assert.matches("predicting %[#+%-+%] 2/3, %d+ s left", shown.stdout)
  end)
end)

describe("a search", function()
  -- The model knows the valley, but not that one value of c is a fifth faster than it thinks, and another slower.
  local function experiment(p)
    local seconds = 1 + ((p.a - 7) ^ 2 + (p.b - 4) ^ 2) / 200 + p.c * 0.04
    return toy.new { seconds = seconds, real = seconds * (p.c == 4 and 0.8 or p.c == 1 and 1.2 or 1) }
  end
  local params = { a = gx.range(1, 10), b = gx.range(1, 8), c = gx.range(1, 4) }

  it("measures a tenth of the points, and learns where the model is wrong", function()
    local _ <close> = toy.card()
    toy.reset()
    local t = gx.sweep { mode = "search", params = params, experiment = experiment }
    assert.same({ predict = 320, measure = 32 }, toy.calls)
    assert.same({ a = 7, b = 4, c = 1 }, t:best("predicted_seconds").params)
    assert.same({ a = 7, b = 4, c = 4 }, t:best().params)
    assert.matches("320 points, modeled for H200 and 32 measured on H200", tostring(t))
  end)

  it("predicts only so many where it is told to, and still finds the best", function()
    local _ <close> = toy.card()
    toy.reset()
    local t = gx.sweep {
      mode = "search", params = params, predictions = 64, budget = 16,
      experiment = function(p)
        local e = toy.new { seconds = experiment(p).real }
        e.fails = p.a == 1 and { predict = "unfit" } or nil
        return e
      end,
    }
    assert.same({ 64, 16 }, { #t:filter(function(row) return row.predicted end).rows, toy.calls.measure })
    assert.same({ a = 7, b = 4, c = 4 }, t:best().params)
    local skipped = #t:filter(function(row) return row.status == "skipped" end).rows
    assert.equal(320 - toy.calls.predict, skipped)
    assert.matches(("Failed: %%d+ unfit%%.\nSkipped by the search: %d points"):format(skipped), tostring(t))
    assert.not_matches("expected it to be slow", tostring(t) .. t:render "md")
  end)

  it("keeps to a budget, failures included", function()
    local _ <close> = toy.card()
    for _, budget in ipairs { 3, 150 } do
      toy.reset()
      local t = gx.sweep {
        mode = "search", params = params, budget = budget,
        experiment = function(p)
          local e = experiment(p)
          e.fails = p.a == 7 and p.b == 4 and { measure = "check" } or nil
          return e
        end,
      }
      assert.equal(budget, toy.calls.measure)
      assert.equal("ok", t:best().status)
      assert.is_table(t:best().measured)
    end
  end)
end)

describe("a sweep's mistakes", function()
  it("include a parameter named device that would only be a label", function()
    local params = { a = { 1 }, device = { "T4", "A100" } }
    assert.error_matches(function() sweep { params = params } end, "both a device and a parameter named device")
    assert.error_matches(function() sweep { params = params, mode = "measure" } end, "uses one card")
  end)

  it("in a derived column show at the first point", function()
    toy.reset()
    assert.error_matches(function() sweep { derive = { x = function(row) return row.typo.x end } } end, "typo")
    assert.equal(1, toy.calls.predict)
  end)

  it("leave a search with no best if every measurement failed", function()
    local _ <close> = toy.card()
    local function faulty(p) return toy.new { seconds = p.a, fails = { measure = "fault" } } end
    assert.is_nil(sweep { mode = "search", experiment = faulty }:best())
  end)
end)

describe("text that isn't ASCII", function()
  it("lines up in a terminal, and is UTF-8 in every file", function()
    local t = sweep { params = { a = { 1 }, name = { "日本", "abcd", "caf\xE9" } } }
    assert.matches("\n1  日本  ( +1.000)[^\n]*\n1  abcd  %1", tostring(t))
    for _, format in ipairs { "txt", "md", "csv", "json" } do
      assert.matches("caf\u{FFFD}", t:render(format))
    end
  end)
end)
