local gx = require "gpuexec"
local probes = require "gpuexec.calibrate.probes"
local support = require "spec.support"
local surprises = require "spec.calibrate.expected"

describe("gx.calibrate", function()
  it("saves a profile that accounts for every probe, with about the shipped constants on Hopper", function()
    support.need("gpu", "nvdisasm")
    local folder <close> = support.scratch()
    local card, saved = gx.gpu(), gx.calibrate { path = folder.path .. "/card.json" }
    local device = gx.device { profile = saved.path }
    assert.same({ card.sms, saved.timing }, { device.sms, device:describe().timing })
    for _, probe in ipairs(probes.list(card)) do
      assert.is_true((saved.timing[probe.constant] == nil) ~= (saved.kept[probe.constant] == nil), probe.constant)
      assert.matches(probe.constant, tostring(saved), 1, true)
    end
    if card.capability == "9.0" then
      assert.same({}, surprises(card, saved.timing, saved.kept))
    end
  end)
end)
