local gx = require "gpuexec"
local support = require "spec.support"

local function having(t, side)
  return t:filter(function(row) return row[side] end).rows
end

for name, example in pairs {
  product = { points = 225, seconds = 455.4e-6, best = { BK = 32, BM = 64, BN = 128, TM = 8, TN = 4 } },
  stencil = { points = 208, seconds = 43.87e-6, best = { BX = 128, BY = 4, STAGED = 0, TX = 1, TY = 8 } },
} do
  local recording, points = ("%s/spec/recordings/tuning-%s.jsonl"):format(support.root, name), example.points

  local function replay(more)
    local options = dofile(("%s/examples/tuning/%s.lua"):format(support.root, name))
    for key, value in pairs(more) do
      options[key] = value
    end
    options.recorded = recording
    return gx.sweep(options)
  end

  describe("the tuning example of a " .. name, function()
    it("was measured and checked at every point, in a journal that still opens", function()
      local t = gx.load_journal(recording)
      assert.equal(points, #t:filter(function(row) return row.status == "ok" and row.measured.checked end).rows)
      assert.same(example.best, t:best().params)
      assert.near(example.seconds, t:best().measured.seconds, 1e-3 * example.seconds)
    end)

    it("is still the experiment that was recorded, and the model can be set beside it", function()
      support.need "nvdisasm"
      local t = replay { mode = "compare", shard = { 20, 60 } }
      local recorded = gx.load_journal(recording).rows
      assert.equal(4, #t.rows)
      for _, row in ipairs(t.rows) do
        assert.same({ recorded[row.index].params, recorded[row.index].measured }, { row.params, row.measured })
        assert.near(row.measured.seconds, row.predicted.seconds, 0.3 * row.measured.seconds)
      end
    end)

    it("is searched to within 2% of its best by predicting 48 points and measuring a twentieth", function()
      support.need "nvdisasm"
      if support.sanitizer then
        return pending "it takes minutes under the sanitizers"
      end
      local t = replay { mode = "search", budget = points // 20 }
      assert.same({ points, 48, points // 20 }, { #t.rows, #having(t, "predicted"), #having(t, "measured") })
      assert.is_true(t:best().measured.seconds <= 1.02 * example.seconds)
    end)
  end)
end
