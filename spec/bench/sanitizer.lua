-- Runs examples under compute-sanitizer's memory checker: those named, or all of them.
local live = require "spec.support.live"
local system = require("gpuexec.core").system

live.begin_benchmark "The examples under compute-sanitizer"
local sanitizer = require("gpuexec.kernel.toolkit").program "compute-sanitizer"
if not sanitizer then
  print "skipped, compute-sanitizer is not installed"
  os.exit(0, true)
end

local scripts = { table.unpack(arg) }
for _, name in ipairs(#arg == 0 and assert(system.list "examples") or {}) do
  scripts[#scripts + 1] = name:find "%.lua$" and "examples/" .. name or nil
end
table.sort(scripts)

-- Workers are checked too. faults.lua faults on purpose, and so shows that the checker would notice.
local clean = true
for _, script in ipairs(scripts) do
  local start = system.now()
  local run = assert(system.run({
    sanitizer, "--target-processes", "all", "--require-cuda-init", "no", "--print-limit", "3", arg[-1], script,
  }, { timeout = 600 }))
  local output = run.stdout .. run.stderr
  local errors = math.tointeger(output:match "ERROR SUMMARY: (%d+) error")
  local on_purpose = script:find "faults%.lua$" ~= nil
  local expected = run.status == 0 and errors and (errors > 0) == on_purpose
  print(("  %-32s %s errors%s, %.1f s"):format(script, errors, on_purpose and " (its own fault)" or "",
    system.now() - start))
  if not expected then
    clean = false
    print(output:sub(-3000))
  end
end
live.verdict(clean, "no error but the one made on purpose")
