-- What a launch costs from Lua, beside the same launch from a C loop. Batches of the two take turns.
local gpu = require "gpuexec.gpu"
local live = require "spec.support.live"
local median = require("gpuexec.measure.sampling").median
local now = require("gpuexec.core").system.now

local BATCH, ROUNDS = 500, 101

live.begin_benchmark "Cost of a launch"
local run = live.saxpy(256)
local from_c = require "spec.plain_launch" (run:plan(require("gpuexec").gpu()).cubin)

local function from_lua(launches)
  local start = now()
  for _ = 1, launches do
    run:launch()
  end
  local called = now() - start
  gpu.synchronize()
  return called, now() - start
end

local c_calls, c_whole, lua_calls, lua_whole = {}, {}, {}, {}
for round = 1, ROUNDS do
  c_calls[round], c_whole[round] = from_c(BATCH)
  lua_calls[round], lua_whole[round] = from_lua(BATCH)
end

local function report(what, in_c, in_lua)
  local c, lua = median(in_c) / BATCH * 1e6, median(in_lua) / BATCH * 1e6
  print(("  %-24s C %.3f us, Lua %.3f us, ratio %.3f"):format(what, c, lua, lua / c))
  return lua / c
end

local worst = math.max(report("the call", c_calls, lua_calls), report("until the card is done", c_whole, lua_whole))
live.verdict(worst <= 1.1, "at most 1.1 times plain C")
