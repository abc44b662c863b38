-- How is a warp issued to the cores? Each generation's schedulers, run by the same simulator.
local format = require "gpuexec.format"
local gx = require "gpuexec"

local function saturating(operation, warps)
  local body = { { operation, count = 256, chains = 4 } }
  return gx.workload { roles = { { warps = warps, iterations = 200, body = body } } }
end

local function results_a_cycle(result, warps)
  return format.number(math.floor(100 * 32 * warps * 200 * 256 / result.cycles + 0.5) / 100)
end

local operations = { "fp32", "int32", "fp64", "sfu" }
local function throughput_row(name, device, run)
  local warps = device.max_threads_per_block // 32
  local row = { name, ("%d x %d every %d"):format(device.schedulers, device.dispatch, device.issue_interval) }
  for _, operation in ipairs(operations) do
    row[#row + 1] = device.lanes[operation] == 0 and "none"
      or ("%s of %d"):format(results_a_cycle(run(saturating(operation, warps)), warps), device.lanes[operation])
  end
  return row
end

local rows = {}
local capabilities = { "1.0", "1.3", "2.0", "2.1", "3.5", "5.2", "6.0", "7.0", "7.5", "8.0", "8.6", "9.0", "12.0" }
for _, capability in ipairs(capabilities) do
  local device = gx.device(capability)
  rows[#rows + 1] = throughput_row(capability .. " modeled", device, function(w) return w:predict(device) end)
end
local card = gx.gpu()
rows[#rows + 1] = card and throughput_row(card.name .. " measured", card, function(w) return w:measure() end)
print("Results a cycle on one SM, of the peak in the CUDA Programming Guide:\n")
local header = { "", "schedulers x instructions", table.unpack(operations) }
print(format.table(rows, { indent = "  ", align = "ll", header = header }))

local scenes = {
  { "1.3", 3, "One scheduler and 8 cores: a quarter of a warp in each cycle" },
  { "2.0", 12, "Two schedulers, each on its own 16 cores: two instructions of different warps in 2 cycles" },
  { "2.1", 16, "48 cores: up to three instructions from two warps in 2 cycles" },
  { "3.5", 20, "Dual issue: two neighbouring, independent instructions of one warp" },
  { "7.0", 8, "Four sub-partitions, each with a scheduler that issues one instruction" },
}
for _, scene in ipairs(scenes) do
  local timeline = saturating("fp32", scene[2]):predict(scene[1], { timeline = 400 }).timeline
  print(("\n%s. %s.\n\n%s"):format(scene[1], scene[3], timeline:text { from = 100, cycles = 10 }))
  if arg[1] then
    timeline:save(("%s-%s.json"):format(arg[1], scene[1]))
  end
end
print(arg[1] and "\nOpen the saved traces in Perfetto."
  or "\nName a prefix as an argument to save these as traces for Perfetto.")
