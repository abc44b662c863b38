-- Model-guided search against measuring every point, on the examples in examples/tuning.
--   lua5.4 spec/bench/search.lua [--only exhaustive|guided] [--keep FOLDER] [--jobs N] [product] [stencil]
-- Compiling and predicting are spread over the cores by shards, starting from an empty cache; both ways are charged
-- the same compilation. With no card, and for the way left out, the measurements are those in spec/recordings.
local format = require "gpuexec.format"
local gx = require "gpuexec"
local system = require("gpuexec.core").system

local parser = require "argparse" "search"
parser:argument("examples"):args "*"
parser:option("--only"):choices { "exhaustive", "guided" }
parser:option("--keep", "A folder for the journals and the cache, which are then reused.")
parser:option("--jobs"):convert(tonumber)
parser:option("--stage", "Used by the shards.")
parser:option("--shard"):convert(tonumber)
local args = parser:parse()
local root = arg[0]:match "^(.-)spec/bench/search%.lua$"
local card = gx.gpu()

local function quote(word)
  return "'" .. tostring(word):gsub("'", [['\'']]) .. "'"
end

local function output_of(...)
  return (assert(system.run { ... }).stdout:gsub("\n$", ""))
end

local function sweep(name, more)
  local options = dofile(("%sexamples/tuning/%s.lua"):format(root, name))
  for key, value in pairs(more) do
    options[key] = value
  end
  return gx.sweep(options)
end

local function path(name, what)
  return ("%s/%s-%s.jsonl"):format(args.keep, name, what)
end

local function recording(name)
  return ("%sspec/recordings/tuning-%s.jsonl"):format(root, name)
end

local function model_device(name)
  local records = not card and require("gpuexec.sweep.store").recording(recording(name))
  return card or require("gpuexec.sweep.card").recorded(records.card)
end

local stages = {}

function stages.compile(name, shard)
  local device, experiment = model_device(name), dofile(("%sexamples/tuning/%s.lua"):format(root, name)).experiment
  sweep(name, { shard = shard, derive = {}, experiment = function(p) return experiment(p):occupancy(device) end })
end

function stages.predict(name, shard)
  sweep(name, { shard = shard, device = model_device(name), journal = path(name, "part" .. shard[1]) })
end

function stages.exhaustive(name)
  sweep(name, { mode = "measure", journal = path(name, "exhaustive") })
end

function stages.guided(name)
  sweep(name, { mode = "search", journal = path(name, "guided"), recorded = not card and recording(name) or nil })
end

if args.stage then
  stages[args.stage](args.examples[1], { args.shard, args.jobs })
  return
end

-- The wall time of a stage, run by `jobs` processes at once.
local function timed(stage, name, jobs)
  local started, running = system.now(), {}
  for shard = 1, jobs do
    running[shard] = assert(io.popen(("GPUEXEC_CACHE=%s %s %s --stage %s --shard %d --jobs %d --keep %s %s"):format(
      quote(args.keep .. "/cache"), quote(arg[-1]), quote(arg[0]), stage, shard, jobs, quote(args.keep), name
    ), "w"))
  end
  for _, process in ipairs(running) do
    assert(process:close(), stage .. " failed")
  end
  local seconds = system.now() - started
  print(("  %-10s %6.1f s in %d process%s"):format(stage, seconds, jobs, jobs == 1 and "" or "es"))
  io.stdout:flush()
  return seconds
end

local function judge(name, exhaustive)
  local guided, truth, measured = gx.load_journal(path(name, "guided")), {}, 0
  for _, row in ipairs(exhaustive.rows) do
    truth[row.index] = row.measured
  end
  for _, row in ipairs(guided.rows) do
    measured, row.derived = measured + (row.measured and 1 or 0), nil
  end
  local best, found, favourite = exhaustive:best(), guided:best(), guided:best "predicted_seconds"
  local gap = truth[found.index].seconds / best.measured.seconds - 1
  print(("  measured %d of %d points; its choice is %s from the exhaustive best of %s (target: 2%%)"):format(
    measured, #guided.rows, format.percent(gap), format.seconds(best.measured.seconds)
  ))
  print(("  the model's own favourite is %s from it"):format(
    format.percent(truth[favourite.index].seconds / best.measured.seconds - 1)
  ))
  for _, row in ipairs(guided.rows) do
    row.measured = truth[row.index]
  end
  print(("  the model's mean error over all points is %s"):format(format.percent(guided:model_error().mean)))
  return gap <= 0.02
end

if not require("gpuexec.kernel.toolkit").find() then
  print "search: skipped, since it needs the CUDA toolkit"
  return
end
local scratch = not args.keep and output_of("mktemp", "-d")
args.keep, args.jobs = args.keep or scratch, args.jobs or tonumber(output_of "nproc")
assert(system.mkdir(args.keep))
local met = true
for _, name in ipairs(#args.examples > 0 and args.examples or { "product", "stencil" }) do
  print(("%s, %s"):format(name, card and "on " .. card.name or "with no card: measurements are recorded ones"))
  local compile, live = timed("compile", name, args.jobs), card and args.only ~= "guided"
  if live then
    print(("  exhaustive, in all: %.1f s"):format(compile + timed("exhaustive", name, 1)))
  end
  if args.only ~= "exhaustive" then
    local predict, parts = timed("predict", name, args.jobs), {}
    for shard = 1, args.jobs do
      parts[shard] = path(name, "part" .. shard)
    end
    gx.merge_journals(parts, path(name, "guided"))
    print(("  guided, in all: %.1f s"):format(compile + predict + timed("guided", name, 1)))
    met = judge(name, gx.load_journal(live and path(name, "exhaustive") or recording(name))) and met
  end
end
if scratch then
  output_of("rm", "-r", scratch)
end
os.exit(met, true)
