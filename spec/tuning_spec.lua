local gx = require "gpuexec"
local support = require "spec.support"

for name, points in pairs { product = 225, stencil = 208 } do
  local recording = ("%s/spec/recordings/tuning-%s.jsonl"):format(support.root, name)

  describe("the tuning example of a " .. name, function()
    it("was measured and checked at every point, in a journal that still opens", function()
      local t = gx.load_journal(recording)
      assert.equal(points, #t:filter(function(row) return row.status == "ok" and row.measured.checked end).rows)
    end)

    it("is still the experiment that was recorded, and the model can be set beside it", function()
      support.need "nvdisasm"
      local options = dofile(("%s/examples/tuning/%s.lua"):format(support.root, name))
      options.mode, options.recorded, options.shard = "compare", recording, { 100, 105 }
      assert.equal(2, gx.sweep(options):model_error().points)
    end)
  end)
end
