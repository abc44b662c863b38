-- The products that are measured on a card and held against the predictor.
local gx = require "gpuexec"
local system = require("gpuexec.core").system

local cases = {}

cases.shapes = {
  { 34, 32, 32, batch = 131072 }, { 17, 16, 16, batch = 524288 }, { 66, 64, 64, batch = 32768 },
  { 130, 128, 128, batch = 8192 },
}
cases.other_shapes = {
  { 33, 31, 29, batch = 131072 }, { 100, 50, 70, batch = 16384 }, { 5, 8, 8, batch = 2097152 },
  { 34, 32, 4096, batch = 1024 }, { 2048, 2048, 2048, batch = 1 }, { 1001, 1003, 999, batch = 8 },
}
cases.regimes = { "latency", "on_chip", "memory" }
cases.strategies = { "padded", "hybrid", "cuda" }

--- `variant` is "persistent" or "direct", for the designs that the chosen one is compared with.
function cases.new(shape, regime, strategy, variant)
  local spec = { m = shape[1], n = shape[2], k = shape[3], regime = regime, strategy = strategy }
  spec.batch = regime == "memory" and shape.batch or nil
  spec.tuning = variant and ({ persistent = { persistent = true }, direct = { staged = false } })[variant]
  local contest = ("%dx%dx%d %s"):format(spec.m, spec.n, spec.k, regime)
  return {
    id = contest .. " " .. strategy .. (variant and " " .. variant or ""), contest = contest, strategy = strategy,
    regime = regime, variant = variant, gemm = gx.gemm(spec), modeled = strategy ~= "cublas" and not variant,
  }
end

--- Every strategy on each shape, from memory.
function cases.from_memory(shapes, variants)
  local list = {}
  for _, shape in ipairs(shapes) do
    for _, strategy in ipairs { "padded", "hybrid", "cuda", "cublas" } do
      list[#list + 1] = cases.new(shape, "memory", strategy)
    end
    for _, variant in ipairs(variants or {}) do
      list[#list + 1] = cases.new(shape, "memory", "padded", variant)
    end
  end
  return list
end

--- Each case has a `set`: "shapes" (the four above), "sweep" (m from 32 to 48) or "other".
function cases.all()
  local list = {}
  local function add(set, case)
    case.set, list[#list + 1] = set, case
  end
  for _, case in ipairs(cases.from_memory(cases.shapes, { "persistent", "direct" })) do
    add("shapes", case)
  end
  for _, regime in ipairs(cases.regimes) do
    for _, shape in ipairs(regime ~= "memory" and cases.shapes or {}) do
      for _, strategy in ipairs(cases.strategies) do
        add("shapes", cases.new(shape, regime, strategy))
      end
    end
    for m = 32, 48 do
      for _, strategy in ipairs(m ~= 34 and { "padded", "hybrid" } or {}) do
        add("sweep", cases.new({ m, 32, 32, batch = 131072 }, regime, strategy))
      end
    end
  end
  for _, case in ipairs(cases.from_memory(cases.other_shapes)) do
    add("other", case)
  end
  return list
end

--- Changes with the kernel's code, but not with its comments or spacing.
function cases.digest(case, device)
  local code = case.strategy == "cublas" and "" or case.gemm:source(device):gsub("//[^\n]*", ""):gsub("[%s\\]", "")
  return system.digest(tostring(case.gemm) .. code):sub(1, 12)
end

return cases
