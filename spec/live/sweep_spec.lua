local gx = require "gpuexec"
local json = require "gpuexec.json"
local support = require "spec.support"

local source = [[
__global__ void scale(const float *x, float *y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned long long start, now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
  now = start;
  while (SLOW && now - start < 2500000000ULL) asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  if (TRAP) __trap();
  y[i] = FACTOR * x[i];
}
]]

describe("on the card,", function()
  it("a sweep turns every failure into a row, and the points after it are right", function()
    support.need "gpu"
    local dir <close> = support.scratch()
    local x, y = gx.buffer("f32", 4096, { fill = 1.5 }), gx.buffer("f32", 4096)
    local options = {
      params = { how = { "ok", "compile", "unfit", "fault", "ok after a fault", "timeout", "check", "ok at last" } },
      mode = "measure", journal = dir.path .. "/live.jsonl", measure = { timeout = 1.5, max_seconds = 0.02 },
      experiment = function(p)
        local defines = {
          SLOW = p.how == "timeout" and 1 or 0, TRAP = p.how == "fault" and 1 or 0,
          FACTOR = p.how == "compile" and "missing" or p.how == "check" and 3 or 2,
        }
        return gx.kernel { source = source, defines = defines }:configure {
          grid = 16, block = 256, shared = p.how == "unfit" and 1 << 20 or 0, args = { x, y },
          check = function(read) return read(y):compare(3) end,
        }
      end,
    }
    local t = gx.sweep(options)
    for _, row in ipairs(t.rows) do
      assert.equal(row.params.how:match "%a+", row.status, row.reason)
      assert.equal(row.status == "ok", row.measured ~= nil and row.measured.seconds < 1e-4)
    end
    assert.equal(t:render "json", gx.sweep(options):render "json")
    assert.equal(t:render "json", gx.load_journal(options.journal):render "json")
  end)

  it("a comparison of workloads is the same when replayed from its journal", function()
    support.need "gpu"
    local dir <close> = support.scratch()
    local options = {
      params = { chains = { 1, 8 } }, mode = "compare", journal = dir.path .. "/live.jsonl",
      measure = { max_seconds = 0.02 },
      experiment = function(p)
        local body = { { "fp32", count = 256, chains = p.chains } }
        return gx.workload { roles = { { warps = 4, iterations = 64, body = body } } }
      end,
    }
    local t = gx.sweep(options)
    assert.equal(8, t:best().params.chains)
    assert.equal(2, t:model_error "cycles".points)
    options.journal, options.recorded = nil, options.journal
    assert.equal(t:render "csv", gx.sweep(options):render "csv")
  end)

  it("the command measures and compares a .cu file, and finds the card", function()
    support.need("gpu", "nvdisasm")
    local dir <close> = support.scratch()
    local function answer(...)
      return json.decode(support.succeeded(support.lua { support.root .. "/bin/gpuexec", "--json", ... }))
    end
    local path = dir:write("k.cu", "__global__ void twice(float *x) { x[blockIdx.x * 256 + threadIdx.x] *= 2; }")
    local launch = { path, "--grid", "4K", "--block", "256", "--args", "f32:1M:random", "--save", dir.path .. "/k.md" }
    assert.equal("measured", answer("measure", table.unpack(launch)).kind)
    local comparison = answer("compare", table.unpack(launch))
    assert.equal(comparison.measured.clock_mhz, comparison.predicted.clock_mhz)
    assert.matches("modeled for .* and measured on ", dir:read "k.md")
    assert.matches(gx.gpu().name, answer "doctor".driver.detail, 1, true)
  end)
end)
