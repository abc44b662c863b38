local counters = require "gpuexec.counters"
local lfs = require "lfs"
local support = require "spec.support"

local function without_cupti()
  local ok, message = pcall(counters.plan, "GH100", "instructions")
  return not ok and (message:match "built without CUPTI" or support.sanitizer and message:match "CUPTI.*Sanitizer")
end

describe("hardware counters", function()
  -- Stands in for the card: answers each metric in the request from the first pattern that matches it.
  local function answering(values)
    return function(request)
      local reply = string.pack("i8", 3)
      for metric in string.unpack("s8", request):gmatch "[^\0]+" do
        local value = 0 / 0
        for i = #values - 1, 1, -2 do
          value = metric:find(values[i]) and values[i + 1] or value
        end
        reply = reply .. string.pack("d", value)
      end
      return reply
    end
  end

  local ask = answering {
    "^smsp__inst_executed", 1000, "sm__warps_active", 50, "pipe_fma_", 25, "requests.*_ld", 10, "requests.*_st", 5,
    "stalled_selected", 100, "stalled_wait", 300, "gpu__time", 1.5,
  }

  it("become the model's figures, leaving out what the chip lacks", function()
    assert.same({
      passes = 3, instructions = 1000, achieved_occupancy = 0.5, pipes = { fp32 = 0.25 },
      memory = { global_requests = 15 },
      stalls = { selected = 0.25, wait = 0.75 },
    }, counters.collect(true, ask))
  end)

  it("can be chosen by group and by metric", function()
    assert.same({ passes = 3, instructions = 1000,
        metrics = { ["gpu__time_duration.sum"] = 1.5, ["smsp__inst_executed.sum"] = 1000 } },
      counters.collect({ "instructions", "gpu__time_duration.sum", "smsp__inst_executed.sum" }, ask))
    assert.same({ passes = 3, pipes = { fp32 = 0.25 } }, counters.collect("pipes", ask))
  end)

  it("print beside a prediction", function()
    local text = counters.text(counters.collect(true, ask), { instructions = 990, pipes = { fp32 = 0.2 } })
    assert.matches("\ninstructions +1,000 +990\n", text)
    assert.matches("\npipes.fp32 +25.0%% +20.0%%\n", text)
    assert.matches("\nstalls.wait +75.0%%$", tostring(counters.collect(true, ask)))
  end)

  it("refuse what is neither a group nor a whole metric", function()
    for _, bad in ipairs { "pipe", "dram__bytes", "dram__bytes.sum\0x", { 1 } } do
      assert.error_matches(function() counters.check(bad) end, "must be one of instructions, achieved_occupancy, pipes")
    end
    for _, bad in ipairs { 1, {}, { pipes = true } } do
      assert.error_matches(function() counters.check(bad) end, "counters must be")
    end
  end)

  it("all exist for CUPTI on Hopper, and nearly all on the other generations", function()
    if without_cupti() then
      return pending(without_cupti())
    end
    local hopper = counters.plan("GH100", true)
    assert.same({}, hopper.missing)
    assert.is_true(hopper.passes > 1 and hopper.passes <= 16)
    assert.equal(1, counters.plan("GH100", "instructions").passes)
    for _, chip in ipairs { "TU102", "GA100", "AD102", "GB202" } do
      for _, metric in ipairs(counters.plan(chip, true).missing) do
        assert.is_truthy(metric:find "gmma" or metric:find "fmaheavy" or metric:find "imc_miss", chip .. " " .. metric)
      end
    end
    assert.error_matches(function() counters.plan("GH100", "dram__bites.sum") end,
      "GH100 does not have the metric dram__bites.sum")
    assert.error_matches(function() counters.plan("XX1", true) end, "does not know the counters of the chip XX1")
  end)

  it("say how to get permission where the system forbids them, and timing goes on", function()
    if without_cupti() then
      return pending(without_cupti())
    end
    local toolkit <close> = support.scratch()
    local cupti = ("libcupti.so.%d"):format(require("gpuexec.core").compiler.nvrtc().major)
    assert(lfs.mkdir(toolkit.path .. "/lib"))
    assert(lfs.link(support.build .. "/spec/mock_driver.so", toolkit.path .. "/lib/libcuda.so.1", true))
    assert(lfs.link(support.build .. "/spec/mock_cupti.so", toolkit.path .. "/lib/" .. cupti, true))
    local output = support.succeeded(support.lua([[
      local run = require("gpuexec").kernel { source = "__global__ void k() {}" }:configure { grid = 1, block = 1 }
      print(require("gpuexec.failure").status(select(2, pcall(run.measure, run, { counters = true, max_samples = 3 }))))
      print(run:measure { max_samples = 3, isolate = true }.kind)
    ]], { env = { CUDA_HOME = toolkit.path, LD_LIBRARY_PATH = toolkit.path .. "/lib" } }))
    assert.matches("^unsupported\t.*only administrators.*NVreg_RestrictProfilingToAdminUsers=0.*\nmeasured\n$", output)
  end)
end)
