-- measure's seconds beside Nsight Compute's gpu__time_duration, both with a cold L2.
local live = require "spec.support.live"
local median = require("gpuexec.measure.sampling").median
local system = require("gpuexec.core").system

local LAUNCHES = 7
local STREAMING_FROM = 1 << 24
local counts = { 256, 1 << 16, 1 << 20, 1 << 22, 1 << 23, 1 << 24, 1 << 26, 1 << 28 }

if arg[1] == "--profiled" then
  for _, count in ipairs(counts) do
    local run = live.saxpy(count)
    for _ = 1, LAUNCHES do
      run:launch()
    end
  end
  require("gpuexec.gpu").synchronize()
  os.exit(0, true)
end

live.begin_benchmark "saxpy against Nsight Compute"
local profile, problem = system.run {
  require("gpuexec.kernel.toolkit").program "ncu" or "ncu", "--clock-control", "none", "--cache-control", "all",
  "--metrics", "gpu__time_duration.sum", "--print-units", "base", "--csv", "--kernel-name", "saxpy",
  arg[-1], arg[0], "--profiled",
}
local durations = {}
for nanoseconds in (profile and profile.stdout or ""):gmatch '"gpu__time_duration.sum","%a+","([%d,.]+)"' do
  durations[#durations + 1] = tonumber((nanoseconds:gsub(",", ""))) * 1e-9
end
if #durations ~= #counts * LAUNCHES then
  print("skipped, ncu gave no times: " .. (problem or profile.stdout .. profile.stderr))
  os.exit(0, true)
end

local worst = 0
for i, count in ipairs(counts) do
  local theirs = median { table.unpack(durations, (i - 1) * LAUNCHES + 1, i * LAUNCHES) }
  local ours = live.saxpy(count):measure()
  local difference = ours.seconds / theirs - 1
  worst = count >= STREAMING_FROM and math.max(worst, math.abs(difference)) or worst
  print(("  %10d elements: ncu %8.2f us, measure %8.2f us (%+.1f%%), events alone %8.2f us"):format(count,
    theirs * 1e6, ours.seconds * 1e6, 100 * difference, (ours.seconds + ours.overhead_seconds) * 1e6))
end
live.verdict(worst <= 0.02, "within 2% where the data is larger than L2")
