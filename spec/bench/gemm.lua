-- Batched products from memory, against the time that the card's own copy needs for their bytes, and against cuBLAS.
local cases = require "spec.gemm.cases"
local live = require "spec.support.live"
local recording = require "spec.gemm.recording"

local TARGET, VARIANTS = 1.15, { "persistent", "direct" }

live.begin_benchmark "Batched products as multiples of the memory floor"
local recorded = recording.make(cases.from_memory(cases.shapes, VARIANTS))
print(("  device copy: %.0f GB/s"):format(recorded.copy_bytes_per_second / 1e9))
print(recording.floor_table(recorded, cases.shapes, VARIANTS))

local worst = 0
for _, shape in ipairs(cases.shapes) do
  worst = math.max(worst, (recording.best(recorded, shape)))
end
live.verdict(worst <= TARGET, ("the best strategy takes at most %.2f times the floor (%.2f)"):format(TARGET, worst))
