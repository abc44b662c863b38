-- What benchmarks share: timed processes with caches of their own, and a table of figures against targets.
local format = require "gpuexec.format"
local system = require("gpuexec.core").system

local bench = { now = system.now }

bench.root = system.realpath(debug.getinfo(1, "S").source:match "^@(.*)/" .. "/../..")

local interpreter = arg[-1]
local scratch, folders = nil, 0

-- A new folder, removed when the benchmark ends.
function bench.folder()
  scratch, folders = scratch or system.run { "mktemp", "-d" }.stdout:match "[^\n]+", folders + 1
  assert(system.mkdir(scratch .. "/" .. folders))
  return scratch .. "/" .. folders
end

function bench.file(name, text)
  local path = bench.folder() .. "/" .. name
  assert(system.write_file(path, text, false))
  return path
end

-- Runs a list of words with every cache in `cache`, an empty folder by default. Gives its seconds and output.
function bench.run(words, cache)
  cache = cache or bench.folder()
  local command = { "env", "GPUEXEC_CACHE=" .. cache, "CUDA_CACHE_PATH=" .. cache, "CUPY_CACHE_DIR=" .. cache }
  local started = bench.now()
  local ran = assert(system.run(table.move(words, 1, #words, #command + 1, command)))
  assert(ran.status == 0, ran.stdout .. ran.stderr)
  return bench.now() - started, ran.stdout, ran.stderr
end

local REPORT_PEAK = [[Peak = setmetatable({}, { __gc = function()
  io.stderr:write(io.open "/proc/self/status":read "a":match "VmHWM[^\n]*")
end })]]

local function run_lua(words, cache)
  local seconds, stdout, stderr = bench.run({ interpreter, "-e", REPORT_PEAK, table.unpack(words) }, cache)
  return seconds, stdout, 1024 * tonumber(stderr:match "VmHWM:%s*(%d+)")
end

-- These two time a whole process, and also give its output and its peak of memory in bytes.
function bench.lua(code, cache)
  return run_lua({ "-e", 'local gx = require "gpuexec" ' .. code }, cache)
end

function bench.command(words, cache)
  return run_lua({ bench.root .. "/bin/gpuexec", table.unpack(words) }, cache)
end

local all_met = true

-- Prints a figure. With `most`, it is a target.
function bench.figure(what, value, show, most)
  local met = not most or value <= most
  all_met = all_met and met
  print(("  %-62s %10s  %s"):format(what, (show or format.seconds)(value),
    most and (met and "met: " or "MISSED: ") .. "at most " .. (show or format.seconds)(most) or ""))
  io.stdout:flush()
end

function bench.finish(skipped_because)
  if skipped_because then
    print(("%s: skipped, %s"):format(arg[0], skipped_because))
  end
  if scratch then
    system.run { "rm", "-r", scratch }
  end
  os.exit(all_met, true)
end

function bench.need_toolkit()
  local _, no_toolkit = require("gpuexec.kernel.toolkit").find()
  local _, no_disassembler = require("gpuexec.sass.program").disassembler()
  if no_toolkit or no_disassembler then
    bench.finish(no_toolkit or no_disassembler)
  end
end

return bench
