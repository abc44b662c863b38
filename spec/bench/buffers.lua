-- Writing and comparing 16 million elements of a Lua array, in a script of its own and in one that the command runs.
local bench = require "spec.support.bench"

local script = bench.file("buffers.lua", [[
  local gx, now = require "gpuexec", require("gpuexec.core").system.now
  local values = {}
  for i = 1, 1 << 24 do
    values[i] = i % 1000
  end
  for _, type in ipairs { "f32", "f64", "f16", "i32" } do
    local buffer, started = gx.buffer(type, #values), now()
    buffer:write(values)
    local written = now()
    assert(buffer:compare(values))
    io.write(("%s %f %f\n"):format(type, written - started, now() - written))
  end
  return gx.workload { roles = { { warps = 1, body = { { "fp32", count = 1 } } } } }
]])

print "16 million elements"
for _, way in ipairs {
  { "Lua", bench.lua(("dofile %q"):format(script)) },
  { "command", bench.command { "predict", script, "--device", "h200" } },
} do
  for type, write, compare in way[3]:gmatch "(%l%d+) ([%d.]+) ([%d.]+)\n" do
    bench.figure(("%s: writing %s"):format(way[1], type), tonumber(write), nil, 0.3)
    bench.figure(("%s: comparing %s"):format(way[1], type), tonumber(compare), nil, 0.3)
  end
end
bench.finish()
