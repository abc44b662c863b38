-- A journal of 100,000 workloads, written, loaded and resumed by whole processes.
local bench = require "spec.support.bench"
local format = require "gpuexec.format"

local script = bench.file("sweep.lua", 'return require("spec.support.sweeps").workloads(100000)')
local journal = bench.folder() .. "/workloads.jsonl"

local function megabytes(bytes)
  return format.count(bytes / 1e6) .. " MB"
end

local function sweep(more, reused)
  return (bench.lua(("local options = dofile %q; %s; assert(gx.sweep(options).reused == %d)"):format(script, more,
    reused)))
end

print "100,000 workloads"
local computed, with_journal = sweep("options.journal = nil", 0), ("options.journal = %q"):format(journal)
bench.figure("computing them", computed)
bench.figure("computing them into a journal", sweep(with_journal, 0))
bench.figure("Lua: resuming", sweep(with_journal, 100000), nil, computed)
bench.figure("command: resuming", bench.command { "sweep", script, "--journal", journal, "--top", "1" }, nil, computed)
for _, way in ipairs {
  { "Lua: loading", bench.lua(("assert(#gx.load_journal(%q).rows == 100000)"):format(journal)) },
  { "command: reporting the best", bench.command { "report", journal, "--top", "1" } },
} do
  bench.figure(way[1], way[2], nil, 5)
  bench.figure(way[1] .. ", at its peak", way[4], megabytes, 400e6)
end
bench.finish()
