local gx = require "gpuexec"
local profile = require "gpuexec.profile"
local sm = require "gpuexec.calibrate.sm"
local support = require "spec.support"
local timing = require "gpuexec.timing"

local recorded = support.root .. "/spec/recordings/h200_profile.json"

describe("calibration", function()
  it("recovers the constants of a simulated card that differs from Hopper", function()
    local truth = {
      fp32_latency = 6, sfu_latency = 23, shared_latency = 30, barrier_latency = 20, mma_peak_share = 0.5,
    }
    local card, found = gx.device { base = "H200", timing = truth }, {}
    for _, probe in ipairs(sm.probes) do
      if truth[probe[1]] then
        local cycles = gx.workload { roles = probe.roles }:predict(card).warps[1].cycles
        found[probe[1]] = sm.solve(probe, cycles, gx.device "H200", found)
      end
    end
    assert.same(truth, found)
  end)

  it("gave the shipped Hopper constants", function()
    local shipped, count = timing.constants(gx.device "H200"), 0
    for name, value in pairs(gx.device { profile = recorded }.timing) do
      assert.near(value, shipped[name], 0.002 * value, name)
      count = count + 1
    end
    assert.is_true(count > 45)
  end)
end)

describe("a profile", function()
  local workload = gx.workload { roles = { { warps = 1, iterations = 100, body = { { "fp32", count = 256 } } } } }

  it("changes the predictions for its device, also once an editor has added a mark and CRLF", function()
    local folder <close> = support.scratch()
    local path = folder.path .. "/my card.json"
    profile.save(gx.device "RTX 4090", { fp32_latency = 8 }, path)
    local edited = folder:write("edited.json", "\xEF\xBB\xBF" .. support.read(path):gsub("\n", "\r\n"))
    for _, name in ipairs { path, edited } do
      local device = gx.device { profile = name }
      assert.same({ "8.9", 128 }, { device.capability, device.sms })
      assert.near(8 * 256 * 100, workload:predict(device).cycles, 2000)
    end
  end)

  it("is refused, with the cause, if it is missing, foreign, newer or out of range", function()
    local folder <close> = support.scratch()
    local text = support.read(recorded)
    for message, path in pairs {
      ["No such file"] = folder.path .. "/none.json",
      ["is not a profile"] = folder:write("other.json", '{ "timing": {} }'),
      ["not a profile that"] = folder:write("cut.json", text:sub(1, 200)),
      ["has version 2"] = folder:write("newer.json", (text:gsub('"version": ?1', '"version":2'))),
      ["timing.fp32_latency must be"] =
        folder:write("bad.json", (text:gsub('"fp32_latency": ?4', '"fp32_latency":-4'))),
    } do
      assert.error_matches(function() gx.device { profile = path } end, message, 1, true)
    end
  end)

  it("never replaces a file of another kind", function()
    local folder <close> = support.scratch()
    assert.error_matches(function() profile.check_target(folder:write("notes.json", "mine")) end, "is left as it is")
    assert.error_matches(function() profile.check_target(folder.path .. "/no/such.json") end, "no such folder")
    profile.check_target(folder:write("old.json", support.read(recorded)))
  end)
end)
