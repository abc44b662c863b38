-- The sweeps of examples/tuning, measured at every point and searched, each from an empty cache, as whole processes.
--   lua5.4 spec/bench/tuning.lua [--peer SECONDS] [product] [stencil]
-- With no card, only the search runs, against the measurements in spec/recordings.
local bench = require "spec.support.bench"
local format = require "gpuexec.format"
local gx = require "gpuexec"
local json = require "gpuexec.json"
local median = require("gpuexec.measure.sampling").median
local saved = require("gpuexec.sweep.load").saved

local parser = require "argparse" "tuning"
parser:argument("examples"):args "*"
parser:option("--peer", "What another tuner has just taken for the same points."):convert(tonumber)
local args = parser:parse()

local ways = {}

function ways.Lua(script, options, result, cache)
  return bench.lua(([[
    local options = dofile %q
    for key, value in pairs(require("gpuexec.json").decode %q) do options[key] = value end
    local t = gx.sweep(options):save %q
    assert(not t.unprepared, t.unprepared)]]):format(script, json.encode(options), result), cache)
end

function ways.command(script, options, result, cache)
  local words = { "sweep", script, "--save", result }
  for key, value in pairs(options) do
    words[#words + 1] = ("--%s=%s"):format(key, value)
  end
  return bench.command(words, cache)
end

local function sweep(way, name, options, cache)
  local result = bench.folder() .. "/sweep.json"
  local seconds = ways[way](("%s/examples/tuning/%s.lua"):format(bench.root, name), options, result, cache)
  return saved(result), seconds
end

local function count(t, side)
  return #t:filter(function(row) return row[side] end).rows
end

local function measure_all(way, name, cache)
  local t, seconds = sweep(way, name, { mode = "measure" }, cache)
  assert(count(t, "measured") == #t.rows, tostring(t))
  bench.figure(("%s: measuring and checking all %d points"):format(way, #t.rows), seconds)
  if args.peer then
    bench.figure(("%s: over the other tuner's %s"):format(way, format.seconds(args.peer)), seconds / args.peer,
      format.number, 0.2)
  end
  return t, seconds
end

local function search(way, name, truth, recorded, most_seconds)
  local t, seconds = sweep(way, name, { mode = "search", budget = #truth.rows // 20, recorded = recorded })
  bench.figure(("%s: a search that predicts %d and measures %d"):format(way, count(t, "predicted"),
      count(t, "measured")),
    seconds, nil, most_seconds)
  local chosen, best = truth.rows[t:best().index].measured.seconds, truth:best().measured.seconds
  bench.figure(("%s: its choice, slower than the best of %s by"):format(way, format.seconds(best)), chosen / best - 1,
    format.percent, 0.02)
end

local function compare_with_one_job(name, t, cache)
  local changes = {}
  for index, row in ipairs(sweep("Lua", name, { mode = "measure", jobs = 1, shard = { 2, 9 } }, cache).rows) do
    changes[index] = math.abs(t.rows[row.index].measured.seconds / row.measured.seconds - 1)
  end
  bench.figure(("%d times against those of jobs = 1: median difference"):format(#changes), median(changes),
    format.percent, 0.005)
  bench.figure("the largest", math.max(table.unpack(changes)), format.percent)
end

bench.need_toolkit()
local card = gx.gpu()
for _, name in ipairs(args.examples[1] and args.examples or { "product", "stencil" }) do
  print(("%s, on %d cores and %s"):format(name, require("gpuexec.parallel.crew").cores(), card and card.name
    or "a recording"))
  local recorded = not card and ("%s/spec/recordings/tuning-%s.jsonl"):format(bench.root, name) or nil
  for _, way in ipairs { "Lua", "command" } do
    local cache, truth, seconds = bench.folder(), recorded and gx.load_journal(recorded), nil
    if card then
      truth, seconds = measure_all(way, name, cache)
    end
    search(way, name, truth, recorded, seconds)
    if card and way == "command" then
      compare_with_one_job(name, truth, cache)
    end
  end
end
bench.finish()
