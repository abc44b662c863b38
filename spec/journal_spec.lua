local experiments = require "gpuexec.experiment"
local gx = require "gpuexec"
local store = require "gpuexec.sweep.store"
local support = require "spec.support"
local toy = require "spec.support.toy"

local function sweep(path, options)
  options = options or {}
  options.journal, options.device = path, options.device or "H100"
  options.params = options.params or { a = { 3, 1, 2 }, b = { 0.1, "x" } }
  options.experiment = options.experiment or function(p)
    local fails = p.a == 2 and p.b == "x" and { predict = "unfit", measure = "fault" } or nil
    return toy.new { seconds = p.a / 7e6, real = p.a / 9e6, fails = fails }
  end
  toy.reset()
  return gx.sweep(options)
end

local function replace(module, name, value)
  local before = module[name]
  module[name] = function() return value end
  return setmetatable({}, { __close = function() module[name] = before end })
end

-- A sweep in a process of its own: arg[1] is the journal, arg[2] and arg[3] the shard. It logs each prediction.
local script = [[
  local gx, toy, now = require "gpuexec", require "spec.support.toy", require("gpuexec.core").system.now
  local log = assert(io.open(arg[1] .. ".log", "a"))
  log:setvbuf "no"
  local t = gx.sweep {
    params = { a = gx.range(1, tonumber(os.getenv "POINTS")) }, device = "H100", journal = arg[1],
    shard = arg[2] and { tonumber(arg[2]), tonumber(arg[3]) },
    experiment = function(p)
      local e = toy.new { seconds = p.a / 7e6 }
      local predict = e.predict
      function e.predict(...)
        log:write(p.a .. "\n")
        local signal = os.getenv "SIGNAL"
        if signal and p.a >= tonumber(os.getenv "FROM") and not Sent then
          Sent = io.popen(("sleep %s; kill -%s $PPID"):format(os.getenv "DELAY", signal))
        end
        local done = now() + (Sent and 0.001 or 0)
        repeat until now() > done
        return predict(...)
      end
      return e
    end,
  }
  io.write(t:render "json")
]]

describe("a journal", function()
  local dir, path
  before_each(function()
    dir = support.scratch()
    path = dir.path .. "/a sweep.jsonl"
  end)
  after_each(function() local _ <close> = dir end)

  local function child(journal, env)
    return support.lua({ dir:write("child.lua", script), journal }, { cwd = support.root, env = env })
  end

  local function lines(text)
    return select(2, text:gsub("\n", ""))
  end

  it("gives back the same rows, failures included, with no work and no growth", function()
    local first = sweep(path)
    local written = support.read(path)
    assert.equal(7, lines(written))
    local again = sweep(path)
    assert.same({ 0, 6 }, { toy.calls.predict, again.reused })
    assert.equal(first:render "json", again:render "json")
    assert.equal(first:render "json", gx.load_journal(path):render "json")
    assert.equal(tostring(first.rows[1].predicted), tostring(again.rows[1].predicted))
    assert.equal(written, support.read(path))
    sweep(path, { retry = true })
    assert.equal(1, toy.calls.predict)
  end)

  it("tries an unsupported point again, since a tool may have been installed", function()
    local e = toy.new { seconds = 1, fails = { predict = "unsupported" } }
    e.describe = function() return { kind = "toy" } end
    assert.equal("unsupported", sweep(path, { experiment = function() return e end }).rows[1].status)
    e.fails = nil
    assert.equal("ok", sweep(path, { experiment = function() return e end }).rows[1].status)
    assert.equal("ok", gx.load_journal(path).rows[1].status)
  end)

  it("does only the new points of a larger grid, and loads them in order", function()
    sweep(path, { params = { a = { 1, 3 }, b = { 1 } } })
    sweep(path, { params = { a = { 1, 3 }, b = { 1, 2 } } })
    assert.equal(2, toy.calls.predict)
    assert.matches("\n1,1,.*\n1,2,.*\n3,1,.*\n3,2,", gx.load_journal(path):render "csv")
  end)

  it("never reuses a row after the experiment, device, options, compiler or model changed", function()
    sweep(path)
    local function redone(options)
      sweep(path, options)
      return toy.calls.predict
    end
    assert.equal(6, redone { experiment = function(p) return toy.new { seconds = p.a } end })
    assert.equal(3, gx.load_journal(path).rows[1].predicted.seconds)
    assert.equal(0, redone())
    assert.equal(3 / 7e6, gx.load_journal(path).rows[1].predicted.seconds)
    assert.equal(6, redone { device = { base = "H100", name = "H100", sms = 114 } })
    assert.equal(6, redone { predict = { cache = "warm" } })
    do
      local _ <close> = replace(store, "compiler", "another")
      assert.equal(6, redone())
    end
    local _ <close> = replace(experiments, "model_version", "another")
    assert.equal(6, redone())
  end)

  it("measures again for another driver, compiler or options, and only predicts again for another model", function()
    local function calls(driver, measure)
      local _ <close> = toy.card(driver)
      sweep(path, { mode = "compare", measure = measure })
      return { toy.calls.measure, toy.calls.predict }
    end
    assert.same({ 6, 5 }, calls "one")
    assert.same({ 0, 0 }, calls("one", { gpu = 1 }))
    assert.equal(6, calls("two")[1])
    assert.equal(6, calls("one", { cache = "warm" })[1])
    do
      local _ <close> = replace(store, "compiler", "another")
      assert.equal(6, calls("one")[1])
    end
    local _ <close> = replace(experiments, "model_version", "another")
    assert.same({ 0, 5 }, calls "one")
  end)

  it("measures again when a check changes, but not when it moves or counts", function()
    local _ <close> = toy.card()
    local function measured(name, above, tolerance, body)
      local source = "%slocal tolerance, runs = %s, %d\nreturn function()\n  runs = runs + 1\n  %s\nend"
      local verify = dofile(dir:write(name, source:format(above, tolerance, #above, body)))
      sweep(path, { mode = "measure", experiment = function() return toy.new { seconds = 1, check = verify } end })
      return toy.calls.measure
    end
    assert.equal(6, measured("a.lua", "", 0.1, "return runs < tolerance"))
    assert.equal(0, measured("b.lua", "-- a comment\n", 0.1, "return runs < tolerance"))
    assert.equal(6, measured("c.lua", "", 0.2, "return runs < tolerance"))
    assert.equal(6, measured("d.lua", "", 0.2, "return runs > tolerance"))
  end)

  it("measures again when a check's table or global changes, but not when the check fills one", function()
    local _ <close> = toy.card()
    local function measured(limit, scale)
      local source = "Scale = %s\nlocal limits, memo = { f32 = { %s } }, {}\n"
        .. "return function()\n  memo[#memo + 1] = math.random()\n  return Scale < limits.f32[1]\nend"
      local environment = setmetatable({}, { __index = _G })
      local verify = assert(loadfile(dir:write("check.lua", source:format(scale, limit)), "t", environment))()
      sweep(path, {
        mode = "measure",
        experiment = function(p)
          local _ = p.a ~= 3 and verify()
          return toy.new { seconds = 1, check = verify }
        end,
      })
      return toy.calls.measure
    end
    assert.same({ 6, 0, 6, 6 }, { measured(0.1, 1), measured(0.1, 1), measured(0.2, 1), measured(0.2, 2) })
  end)

  it("never keeps Ctrl-C as a point's failure", function()
    local function interrupted() return toy.new { fails = { predict = "compile" }, why = "k.lua:1: interrupted!" } end
    assert.error_matches(function() sweep(path, { experiment = interrupted }) end, "interrupted!$")
    assert.same({}, gx.load_journal(path).rows)
  end)

  it("stays UTF-8 when a reason quotes Latin-1, and keeps such parameters apart", function()
    local function broken() require("gpuexec.failure").raise("compile", "/my work/k.cu(1): error: caf\xE9") end
    assert.matches("compile +k.cu%(1%): error: caf\u{FFFD}", tostring(sweep(path, { experiment = broken })))
    local written = support.read(path)
    assert.truthy(utf8.len(written))
    sweep(path, { experiment = broken })
    assert.equal(written, support.read(path))
    local other = dir.path .. "/other.jsonl"
    sweep(other, { params = { a = { 1 }, b = { "\xE8", "\xE9" } } })
    assert.equal("\xE9", gx.load_journal(other).rows[2].params.b)
  end)

  it("says when a shard is left out", function()
    sweep(path, { shard = { 2, 2 } })
    assert.matches("Not in the journals: at least 3 points", tostring(gx.load_journal(path)))
    sweep(path, { shard = { 1, 2 } })
    assert.not_matches("Not in the journals", tostring(gx.load_journal(path)))
  end)

  it("picks one of several recorded cards by any of its names", function()
    do
      local _ <close> = toy.card()
      sweep(path, { mode = "measure" })
    end
    local text = support.read(path)
    local both = dir:write("both.jsonl", text .. text:gsub('"H200"', '"NVIDIA T4"'))
    assert.equal("NVIDIA T4", sweep(nil, { mode = "compare", recorded = both, device = "t4" }).rows[1].measured.device)
    assert.error_matches(function() sweep(nil, { mode = "compare", recorded = both }) end, "one of H200, NVIDIA T4")
  end)

  it("lends its measurements to a machine with no card", function()
    local live
    do
      local _ <close> = toy.card()
      live = sweep(path, { mode = "compare" })
    end
    local replayed = sweep(nil, { mode = "compare", recorded = path })
    assert.same({ measure = 0, predict = 5 }, toy.calls)
    assert.equal(live:render "csv", replayed:render "csv")
    assert.matches("recorded in a sweep.jsonl", tostring(replayed))
    local other = sweep(nil, { mode = "compare", recorded = path, experiment = function() return toy.new {} end })
    assert.equal("missing", other.rows[1].status)
    sweep(path, { device = "H200" })
    assert.equal(3 / 9e6, gx.load_journal(path).rows[1].measured.seconds)
  end)

  it("resumes a search with the same choices", function()
    local _ <close> = toy.card()
    local first = sweep(path, { mode = "search", budget = 2 })
    local written = support.read(path)
    assert.equal(first:render "json", sweep(path, { mode = "search", budget = 2 }):render "json")
    assert.same({ measure = 0, predict = 0 }, toy.calls)
    assert.equal(written, support.read(path))
    assert.equal(first:render "json", gx.load_journal(path):render "json")
  end)

  it("refuses any other file and leaves it untouched", function()
    for _, text in ipairs { "a,b\n1,2\n", '{"a":1}\n', "\0\1\2", "\n", '{"format":"gpuexec-journal","version":2}\n' } do
      dir:write("a sweep.jsonl", text)
      assert.error_matches(function() sweep(path) end, text:find "version" and "upgrade" or "not a gpuexec journal")
      assert.equal(text, support.read(path))
    end
    assert.error_matches(function() sweep(dir.path) end, "can't read the journal")
    assert.error_matches(function() sweep(dir.path .. "/no/such.jsonl") end, "can't write the journal")
    assert.error_matches(function() gx.load_journal(dir.path .. "/none") end, "can't read the journal")
    assert.equal(0, toy.calls.predict)
  end)

  it("can't be overwritten by a report", function()
    local t = sweep(dir.path .. "/rows.json")
    assert.error_matches(function() t:save(dir.path .. "/rows.json") end, "is a journal")
  end)

  it("recovers from a cut at any byte", function()
    local params = { a = { 1, 2 } }
    local whole, text = sweep(path, { params = params }):render "json", support.read(path)
    for size = 0, #text do
      if size < 50 or size % 37 == 0 or text:sub(size, size + 2):find "\n" then
        dir:write("a sweep.jsonl", text:sub(1, size))
        assert.equal(whole, sweep(path, { params = params }):render "json")
        assert.equal(math.min(2, 3 - lines(text:sub(1, size + 1))), toy.calls.predict)
        assert.equal(whole, gx.load_journal(path):render "json")
      end
    end
  end)

  it("reads the same with a byte-order mark, CRLF and blank lines", function()
    local whole = sweep(path):render "json"
    dir:write("a sweep.jsonl", "\xEF\xBB\xBF" .. support.read(path):gsub("\n", "\r\n\r\n"))
    assert.equal(whole, sweep(path):render "json")
    assert.same({ 0, 0 }, { toy.calls.predict, gx.load_journal(path).damaged })
  end)

  it("reads the same after a tool has written its whole numbers with a point", function()
    sweep(path)
    dir:write("a sweep.jsonl", (support.read(path):gsub('("run":%d+)', "%1.0"):gsub('("index":%d+)', "%1.0")))
    assert.same({ 6, 6 }, { #gx.load_journal(path).rows, sweep(path).reused })
  end)

  it("skips a line that was edited into nonsense, says so, and does that point again", function()
    local whole = sweep(path):render "json"
    dir:write("a sweep.jsonl", (support.read(path):gsub('"seconds":[^,}]*', '"seconds":"N/A"', 1)))
    assert.matches("\n5 points.*Skipped in the journal: 1 damaged line", tostring(gx.load_journal(path)))
    assert.equal(whole, sweep(path):render "json")
    assert.equal(1, toy.calls.predict)
  end)

  it("ends in the rows of an unbroken run after twenty kills at random moments", function()
    local points, killed = 400, 0
    math.randomseed(20)
    for turn = 1, 20 do
      local env = { POINTS = points, SIGNAL = "KILL", FROM = 1, DELAY = ("%.4f"):format(math.random() * 0.008) }
      env.SIGNAL = turn % 5 == 0 and "INT" or "KILL"
      killed = killed + (child(path, env).ok and 0 or 1)
    end
    assert.equal(20, killed)
    assert.is_true(#gx.load_journal(path).rows > 0)
    local resumed = support.succeeded(child(path, { POINTS = points }))
    assert.equal(support.succeeded(child(dir.path .. "/unbroken", { POINTS = points })), resumed)
    assert.is_true(lines(support.read(path .. ".log")) <= points + 20) -- at most the point in hand is done twice
  end)

  it("stops with a message when the disk is full, and loses nothing", function()
    local command = ("trap '' XFSZ; ulimit -f 16; %s %s %s"):format(
      support.interpreter, support.quote(dir:write("child.lua", script)), support.quote(path)
    )
    local full = support.run(command, { cwd = support.root, env = { POINTS = 60 } })
    assert.matches("can't write the journal .*a rerun does the rest", full.stderr)
    local resumed = support.succeeded(child(path, { POINTS = 60 }))
    assert.equal(61, lines(support.read(path .. ".log")))
    assert.equal(support.succeeded(child(dir.path .. "/unbroken", { POINTS = 60 })), resumed)
  end)

  it("joins shards that GNU parallel ran into the whole sweep", function()
    support.need "parallel"
    support.succeeded(support.run({
      "parallel", "--will-cite", "-q", support.interpreter, dir:write("child.lua", script),
      dir.path .. "/part{}", "{}", "3",
      ":::", "1", "2", "3",
    }, { cwd = support.root, env = { POINTS = 20, PARALLEL_HOME = dir.path } }))
    local parts = { dir.path .. "/part3", dir.path .. "/part1", dir.path .. "/part2" }
    local whole = support.succeeded(child(dir.path .. "/unbroken", { POINTS = 20 }))
    assert.equal(whole, gx.merge_journals(parts, path):render "json")
    local merged = support.read(path)
    gx.merge_journals({ path, parts[1] }, path)
    assert.equal(whole, support.succeeded(child(path, { POINTS = 20 })))
    assert.same({ merged, "" }, { support.read(path), support.read(path .. ".log") })
  end)
end)
