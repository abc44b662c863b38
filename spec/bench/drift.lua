-- The same experiment first and last in a long run of measurements, and what one measurement costs.
local live = require "spec.support.live"
local now = require("gpuexec.core").system.now

local SECONDS = tonumber(arg[1]) or 20

live.begin_benchmark "First and last in a long run"
local reference = live.saxpy(1 << 24)
local first = reference:measure { isolate = true }

local start, made = now(), 0
while now() - start < SECONDS do
  made = made + 1
  live.saxpy(1 << (12 + made % 17)):measure { isolate = true, cache = made % 2 == 0 and "warm" or "cold" }
end
local last = reference:measure { isolate = true }
local drift = last.seconds / first.seconds - 1
print(("  %.2f us, then %d other measurements in %g s, then %.2f us (%+.2f%%)"):format(first.seconds * 1e6, made,
  SECONDS, last.seconds * 1e6, 100 * drift))

local short = live.saxpy(1 << 16)
for _, isolate in ipairs { false, true } do
  short:measure { isolate = isolate }
  start = now()
  for _ = 1, 20 do
    short:measure { isolate = isolate }
  end
  print(("  one measurement of a short kernel, isolate = %s: %.1f ms"):format(isolate, (now() - start) / 20 * 1e3))
end
live.verdict(math.abs(drift) <= 0.01, "first and last agree within 1%")
