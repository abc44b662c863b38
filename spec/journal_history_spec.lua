-- Which rows a journal shows after many runs: none lost, and none stale.
local gx = require "gpuexec"
local json = require "gpuexec.json"
local support = require "spec.support"
local toy = require "spec.support.toy"

local function seconds(t)
  local list = {}
  for index, row in ipairs(t.rows) do
    list[index] = (row.measured or row.predicted or {}).seconds or row.status
  end
  return list
end

local function what_if(sms)
  return gx.device { base = "H100", name = "mine", sms = sms }
end

describe("a journal's rows", function()
  local dir, path
  before_each(function()
    dir = support.scratch()
    path = dir.path .. "/all.jsonl"
  end)
  after_each(function() dir:remove() end)

  -- A point takes scale * a seconds.
  local function run(scale, values, options)
    options = options or {}
    options.params, options.journal = { a = values }, options.journal or path
    options.device = options.device or "H100"
    options.experiment = options.experiment or function(p) return toy.new { seconds = scale * p.a } end
    toy.reset()
    return gx.sweep(options)
  end

  local function loaded(options)
    return seconds(gx.load_journal(path, options))
  end

  it("keep apart what-ifs, objects and repeats that share a name, also in shards", function()
    local function object() return setmetatable({}, { __tostring = function() return "same" end }) end
    local params = { device = { what_if(1), what_if(2), what_if(2) }, other = { object(), object() }, a = { 1, 1 } }
    local function sweep(shard)
      return gx.sweep { params = params, journal = path, shard = shard,
        experiment = function(p) return toy.new { seconds = p.device.sms } end }
    end
    sweep { 2, 2 }
    sweep { 1, 2 }
    local written = support.read(path)
    assert.equal(sweep():render "json", gx.load_journal(path):render "json")
    assert.same({ 12, written }, { #gx.load_journal(path).rows, support.read(path) })
  end)

  it("keep apart what-ifs of one name from run to run", function()
    run(1, { 1 }, { device = what_if(1) })
    run(1, { 1 }, { device = what_if(2) })
    run(1, { 1 }, { device = what_if(1) })
    assert.same({ 1, 1 }, loaded())
  end)

  it("leave out the points that a finished run of a changed experiment passed over, and say so", function()
    run(1, { 1, 2, 3 })
    run(10, { 2, 3 })
    assert.same({ 20, 30 }, loaded())
    assert.matches("Left out as stale: 1 point%.", tostring(gx.load_journal(path)))
    assert.same({ 1, 20, 30 }, loaded { stale = true })
    run(1, { 1, 2, 3 })
    assert.same({ 0, { 1, 2, 3 } }, { toy.calls.predict, loaded() })
  end)

  it("leave them out whatever changed, and with no point in common", function()
    run(1, { 1 })
    run(10, { 2 })
    assert.same({ 20 }, loaded())
    run(10, { 3 }, { predict = { cache = "warm" } })
    assert.same({ 30 }, loaded())
    local function from_file(p) return toy.new { seconds = tonumber(dir:read "scale") * p.a } end
    for scale, values in ipairs { { 1, 3, 4 }, { 4 } } do
      dir:write("scale", scale)
      run(nil, values, { experiment = from_file })
    end
    assert.same({ 8 }, loaded())
  end)

  it("leave them out after a kernel's file was edited", function()
    support.need "nvdisasm"
    local file = dir.path .. "/k.cu"
    local function kernel(p) return gx.kernel { file = file }:configure { grid = p.a, block = 32 } end
    for a, text in ipairs { "__global__ void k() {}", "__global__ void k() { __syncthreads(); }" } do
      dir:write("k.cu", text)
      run(nil, { a }, { experiment = kernel })
    end
    local t = gx.load_journal(path)
    assert.same({ 1, 2 }, { #t.rows, t.rows[1].params.a })
  end)

  it("leave them out on other devices too, and when the rerun was broken off and resumed", function()
    run(1, { 1, 2, 3 }, { device = "T4" })
    run(1, { 1, 2, 3 })
    assert.has_error(function() run(10, { 2, 3 }, { derive = { x = error } }) end)
    assert.equal(6, #loaded())
    run(10, { 2, 3 })
    assert.same({ 20, 30 }, loaded())
  end)

  it("keep the points of other grids, devices and modes while the experiment stays", function()
    local _ <close> = toy.card()
    run(1, { 1, 2 })
    run(1, { 3 })
    run(1, { 2 }, { experiment = function(p) return toy.new { seconds = p.a } end })
    run(1, { 4 }, { device = "T4" })
    run(1, { 5 }, { mode = "measure" })
    assert.same({ 1, 2, 3, 4, 5 }, seconds(gx.load_journal(path):sort "a"))
  end)

  it("keep the points of a loop of sweeps", function()
    for a = 1, 3 do
      run(nil, { a }, { experiment = function() return toy.new { seconds = a } end })
    end
    assert.same({ 1, 2, 3 }, loaded())
  end)

  it("follow an undone edit in a search", function()
    local _ <close> = toy.card()
    for _, scale in ipairs { 1, 10, 1 } do
      assert.same(seconds(run(scale, { 1, 2, 3 }, { mode = "search" })), loaded())
    end
  end)

  it("don't bring back a measurement that a later check refused", function()
    local _ <close> = toy.card()
    local e = toy.new { seconds = 2, real = 1 }
    e.describe = function() return { kind = "toy" } end
    local function same() return e end
    run(nil, { 1 }, { mode = "measure", experiment = same })
    e.fails = { measure = "check" }
    run(nil, { 1 }, { mode = "measure", experiment = same, measure = { check = print } })
    run(nil, { 1 }, { device = "H200", experiment = same })
    assert.same({ 2 }, loaded())
  end)

  it("replace a point that failed to build, where a function gives the device", function()
    local function device() return "T4" end
    run(1, { 1 }, { device = device, experiment = function() require("gpuexec.failure").raise("compile", "x") end })
    run(1, { 1 }, { device = device })
    assert.same({ 1 }, loaded())
  end)

  it("are the newest through a merge, in any order and after an undone edit", function()
    local part, other = dir.path .. "/part", dir.path .. "/other"
    for _, scale in ipairs { 1, 10, 1 } do
      run(scale, { 1, 2 }, { journal = part })
      assert.same({ scale, 2 * scale }, seconds(gx.merge_journals({ part }, path)))
    end
    run(100, { 1, 2 }, { journal = other })
    assert.same({ 100, 200 }, seconds(gx.load_journal { other, part }))
    assert.same({ 100, 200 }, seconds(gx.merge_journals({ other, part }, dir.path .. "/new")))
    run(5, { 2 })
    gx.merge_journals({ part, other }, path)
    assert.equal(10, gx.load_journal(path):best("a", "descending").predicted.seconds)
  end)

  it("stay stale through a merge, when shards were rerun on a narrower grid", function()
    local parts = { dir.path .. "/1", dir.path .. "/2" }
    for scale, values in ipairs { { 1, 2, 3, 4 }, { 2, 3, 4 } } do
      for shard, part in ipairs(parts) do
        run(scale, values, { journal = part, shard = { shard, 2 } })
      end
      gx.merge_journals(parts, path)
    end
    assert.same({ { 4, 6, 8 }, { 4, 6, 8 } }, { loaded(), seconds(gx.load_journal(parts)) })
  end)

  describe("from release 0.1.0", function()
    local old = support.read(support.root .. "/spec/recordings/release-0.1.0.jsonl")
    local lines = {}
    for line in old:gmatch "\n([^\n]+)" do
      lines[#lines + 1] = line
    end

    it("are all there, each as it was written, also after a merge", function()
      dir:write("all.jsonl", old)
      for _, t in ipairs { gx.load_journal(path), gx.merge_journals({ path }, dir.path .. "/merged") } do
        assert.same({ 10, 0, 0 }, { #t.rows, t.damaged, t.stale })
        local found = {}
        for _, row in ipairs(t.rows) do
          found[row.index .. json.encode(row.params)] = json.encode(row.predicted)
        end
        for _, line in ipairs(lines) do
          local record = json.decode(line)
          assert.equal(line:match '"predicted":({"a.*}),"status"', found[record.index .. json.encode(record.params)])
        end
      end
    end)

    it("follow an undone edit through a merge", function()
      local first = old:match "^[^\n]*\n" .. lines[10] .. "\n"
      local edited = lines[10]:gsub('"seconds":[^,]*', '"seconds":7.0')
      gx.merge_journals({ dir:write("part", first .. edited .. "\n") }, path)
      assert.same({ 7 }, loaded())
      gx.merge_journals({ dir:write("part", first .. edited .. "\n" .. lines[10] .. "\n") }, path)
      assert.same({ json.decode(lines[10]).predicted.seconds }, loaded())
    end)

    it("are replaced, not doubled, by a rerun", function()
      dir:write("all.jsonl", old)
      local devices = {}
      for latency = 4, 6 do
        devices[latency - 3] = gx.device { base = "H200", timing = { fp32_latency = latency } }
      end
      gx.sweep { params = { device = devices, warps = { 1, 32 }, label = { "é\u{2028}" } }, journal = path,
        experiment = function() return toy.new { seconds = 9 } end }
      local t = gx.load_journal(path)
      assert.same({ 10, 6 }, { #t.rows, #t:filter(function(row) return row.predicted.seconds == 9 end).rows })
    end)
  end)
end)
