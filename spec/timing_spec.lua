local architectures = require "gpuexec.architectures"
local gx = require "gpuexec"
local limits = require "gpuexec.timing.limits"
local locale = require "gpuexec.locale"
local support = require "spec.support"
local version_1 = require "gpuexec.timing.version_1"

local function what_if(constants)
  return gx.device { base = "H200", sms = 4, l2_bytes = 1 << 20, timing = constants }
end

describe("the limits of timing constants", function()
  it("are there for every constant, and hold every catalog device's own", function()
    for _, device in ipairs(gx.devices()) do
      local constants = architectures.constants(device)
      assert.same(limits.names, locale.sorted_keys(constants))
      for name, value in pairs(constants) do
        limits.check(name, value)
      end
    end
  end)

  it("are stated where a value is beyond them", function()
    for message, constants in pairs {
      ["timing.l2_partitions must be an integer from 1 to 2, not 3"] = { l2_partitions = 3 },
      ["timing.tlb_pages must be an integer from 1 to 65536, not 1.5"] = { tlb_pages = 1.5 },
      ["timing.l2_dirty_share must be a number from 0 to 1, not NaN"] = { l2_dirty_share = 0 / 0 },
      ["timing.dram_gb_per_s must be a number from 0.01"] = { dram_gb_per_s = 0 },
      ['timing has an unknown key "l3_latency"; the nearest are l1_latency, l2_latency,'] = { l3_latency = 1 },
      ["timing has an unknown key 1;"] = { 5 },
    } do
      assert.error_matches(function() what_if(constants) end, message, 1, true)
    end
  end)

  local function ends_at_either_limit(experiment)
    for _, name in ipairs(limits.names) do
      for _, value in ipairs { limits.of[name].least, limits.of[name].most } do
        local seconds = experiment:predict(what_if { [name] = value }).seconds
        assert.is_true(seconds > 0 and seconds < math.huge, name .. " = " .. value)
      end
    end
  end

  it("let a workload's prediction end, at either end of each", function()
    ends_at_either_limit(gx.workload { roles = {
      { warps = 4, iterations = 4, body = { { "wgmma", count = 2 }, { "sfu" }, { "shared_store" }, { "barrier" } } },
      { warps = 4, iterations = 4, body = {
        { "global_load", count = 4, footprint = 4 << 20 }, { "global_store", footprint = 4 << 20 },
        { "mma" }, { "barrier" },
      } },
    } })
  end)

  it("let a kernel's prediction end, at either end of each", function()
    support.need "nvdisasm"
    local kernel = gx.kernel { source = [[
      __constant__ float table[1024];
      __global__ void mixed(float *data, float *total) {
        unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
        float x = data[i * 33] + table[i % 1024] + table[blockIdx.x * 16];
      #pragma unroll
        for (int j = 0; j < 2200; j++) x = x * x + 1;
        data[i * 3] = x;
        __threadfence();
        data[i] = atomicAdd(total, x);
      }]] }
    local args = { gx.buffer("f32", 1 << 16), gx.buffer("f32", 1) }
    ends_at_either_limit(kernel:configure { grid = 6, block = 64, shared = 200 << 10, args = args })
  end)
end)

describe("a retired timing constant", function()
  it("is refused with the name of its successor, which is accepted", function()
    local count = 0
    for name, successor in pairs(version_1.successors) do
      assert.error_matches(function() what_if { [name] = 1 } end,
        ("timing.%s has been retired; its successor is timing.%s,"):format(name, successor), 1, true)
      assert.equal(1, what_if { [successor] = 1 }.timing[successor])
      count = count + 1
    end
    assert.equal(12, count)
  end)
end)
