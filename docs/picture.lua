-- Draws docs/overlap.svg, the README's picture: today's model beside measurements recorded on a card.
--   lua5.4 docs/picture.lua [REPORT.html]     draws, with no GPU
--   lua5.4 docs/picture.lua --record          first measures again, on this machine's card
local gx = require "gpuexec"

local root = arg[0]:match "^(.-)docs/picture%.lua$"
local recording = root .. "spec/recordings/overlap.jsonl"

-- Warp i runs on scheduler i % 4.
local fp32_warps = { shared = { 4, 5 }, separate = { 2, 3 } }

local options = {
  title = "Do CUDA cores and tensor cores work at the same time?",
  params = { schedulers = { "separate", "shared" }, ["FFMAs for each mma"] = gx.range(0, 12) },
  experiment = function(p)
    local ffmas = p["FFMAs for each mma"]
    return gx.workload {
      roles = {
        { name = "tensor", warps = { 0, 1 }, iterations = 128, body = { { "mma", count = 32, chains = 8 } } },
        {
          name = "cuda", warps = ffmas > 0 and fp32_warps[p.schedulers] or 0, iterations = math.max(16 * ffmas, 1),
          body = { { "fp32", count = 256, chains = 8 } },
        },
      },
    }
  end,
  measure = { max_seconds = 0.03 },
}

if arg[1] == "--record" then
  options.mode, options.journal = "measure", recording .. ".new"
  gx.sweep(options)
  assert(os.rename(options.journal, recording))
  table.remove(arg, 1)
end
options.mode, options.journal, options.recorded = "compare", nil, recording
local t = gx.sweep(options)
print(t)
assert(t:model_error().points == #t.rows, "the recording is of other workloads; record again")
t.recorded = nil -- the picture's heading has no use for the file's name
t:save(root .. "docs/overlap.svg", { y = "cycles", width = 880, height = 420 })
if arg[1] then
  t:save(arg[1])
end
