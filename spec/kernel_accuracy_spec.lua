-- Holds the machine-code predictor to the suite's recording. docs/kernel-accuracy.md has the method.
local accuracy = require "spec.kernels.accuracy"
local cases = require("spec.kernels").cases()
local recorded = require("spec.kernels.recording").load()
local support = require "spec.support"

describe("the kernel suite", function()
  it("has 40 kernels or more, each at several shapes", function()
    local shapes, kernels = {}, 0
    for _, case in ipairs(cases) do
      kernels = kernels + (shapes[case.name] and 0 or 1)
      shapes[case.name] = (shapes[case.name] or 0) + 1
    end
    assert.is_true(kernels >= 40)
    for name, count in pairs(shapes) do
      assert.is_true(count >= 2, name)
    end
  end)

  it("was recorded as it now stands, on a named card", function()
    for _, key in ipairs { "card", "driver", "date", "compiler" } do
      assert.is_string(recorded[key])
    end
    for _, case in ipairs(cases) do
      assert.equal(case.digest, (recorded.rows[case.id] or {}).digest, case.id)
    end
  end)

  it("is predicted within 6% on average and 40% at worst, and nine in ten within 15%", function()
    support.need("toolkit", "nvdisasm")
    local rows = accuracy.rows(recorded)
    local model, roofline = accuracy.summary(rows, "error"), accuracy.summary(rows, "roofline_error")
    assert.is_true(model.mean <= 0.06, ("the mean error is %.3f"):format(model.mean))
    assert.is_true(model.worst <= 0.4, ("the worst error is %.3f"):format(model.worst))
    assert.is_true(model.within_15 >= 0.9, ("%.3f are within 15%%"):format(model.within_15))
    assert.is_true(model.mean < roofline.mean / 3)
  end)
end)
