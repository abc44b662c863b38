local support = require "spec.support"

-- The words of the first line that starts with `label`, after it.
local function row(output, label)
  local start = select(2, output:find("\n  " .. label .. "  ", 1, true))
  return (assert(start and output:match("[^\n]*", start), label):match "%S.*":gsub("%s+", " "))
end

local function run(name)
  return support.succeeded(support.lua({ "examples/" .. name .. ".lua" }, { env = { CUDA_VISIBLE_DEVICES = "-1" } }))
end

describe("the classic questions", function()
  it("tell cores, issue and residency apart", function()
    local output = run("threads_at_once")
    assert.equal("192 256 128 2,048 64 16", row(output, "Tegra K1"))
    assert.equal("1,408 2,816 2,816 22,528 704 352", row(output, "GTX 1660"))
    assert.matches("2 blocks at a time, so 512 waves", output)
    assert.matches("holds 1536 threads.* the limit is 1024", output)
    assert.matches("2 +%(4, 2, 1%) +%(9, 3, 1%) +16", output)
    assert.matches("Nothing was counted or measured", output)

    local rate = {}
    for warps, modeled in output:match "Why so many.*":gmatch "\n +(%d+) +([%d.]+) +%-" do
      rate[tonumber(warps)] = tonumber(modeled)
    end
    assert.near(4, rate[4] / rate[1], 0.1) -- a scheduler each
    assert.near(128, rate[32], 8)
  end)

  it("recover the model's schedulers from its contention", function()
    local output = run("thread_stays")
    assert.equal("0 1 2 3 0 1 2 3 0 1 2 3", row(output, "modeled: scheduler"))
    assert.equal("0 1 2 3 0 1 2 3 0 1 2 3", row(output, "modeled: contention group"))
    assert.not_matches("measured: contention", output)
  end)

  it("merge the lanes of a warp and nothing else", function()
    local output = run("merged_accesses")
    assert.matches("\n +1 +32 +1 +4 +%- +%-\n +32 +1 +32 +32 +%- +%-\n", output)
    assert.equal("32 (1024 B) 3 (224 B) 2 (256 B) 5 (160 B) 5 (160 B) -", row(output, "misaligned"))
  end)
end)
