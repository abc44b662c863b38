local emulate = require "spec.gemm.emulate"
local gx = require "gpuexec"
local support = require "spec.support"

describe("the product kernels, emulated,", function()
  it("agree with float64, stay inside their buffers and have no ldmatrix conflicts", function()
    support.need "g++"
    local run = emulate {
      { m = 34, n = 32, k = 32, batch = 16, strategy = "padded" },
      { m = 17, n = 16, k = 16, batch = 19, strategy = "hybrid" },
      { m = 35, n = 21, k = 19, batch = 17, strategy = "hybrid", tuning = { persistent = true, staged = false } },
      { m = 33, n = 30, k = 20, batch = 15, strategy = "cuda" },
      { m = 1, n = 1, k = 1, batch = 99, strategy = "padded" },
      { m = 83, n = 70, k = 270, strategy = "hybrid", device = "H200" },
      { m = 45, n = 56, k = 301, strategy = "padded", device = "T4" },
      { m = 34, n = 32, k = 32, batch = 2, strategy = "hybrid", regime = "latency" },
      { m = 37, n = 32, k = 24, batch = 21, strategy = "padded", regime = "on_chip" },
    }
    assert.matches("all agree", run.output)
  end)

  it("fail when the block doesn't wait for its copies", function()
    support.need "g++"
    local run = emulate({ { m = 34, n = 32, k = 32 } }, function(source)
      return (source:gsub("(await_copies<0>%(%);)%s*block_barrier%(%);", "%1"))
    end)
    assert.matches("wrong result", run.output)
  end)
end)

describe("the product kernels' machine code", function()
  local function opcodes(device, strategy, regime)
    support.need("toolkit", "nvdisasm")
    local e = gx.gemm { m = 34, n = 32, k = 32, batch = 131072, strategy = strategy, regime = regime }
    local compiled = gx.kernel { source = e:source(device), name = "gemm" }:compiled(device)
    assert.equal(0, compiled.resources.local_bytes)
    local folder <close> = support.scratch()
    local nvdisasm = os.getenv "GPUEXEC_NVDISASM" or require("gpuexec.kernel.toolkit").program "nvdisasm"
    local counts = {}
    local listing = support.succeeded(support.run { nvdisasm, "-c", folder:write("gemm.cubin", compiled.cubin) })
    for opcode in listing:gsub("@!?U?P%w ", ""):gmatch "%*/%s+(%u[%w.]*)" do
      counts[opcode] = (counts[opcode] or 0) + 1
    end
    return counts
  end

  it("moves 16 bytes a lane to and from memory, and pads 34 rows to 40", function()
    local counts = opcodes("H200", "padded", "memory")
    assert.equal(40 // 8 * 32 // 16, counts["HMMA.16816.F32"]) -- in each of two warps
    assert.is_nil(counts.FFMA)
    for opcode in pairs(counts) do
      assert.is_true(not (opcode:find "^LDG[.S]" or opcode:find "^STG") or opcode:find "%.128" ~= nil, opcode)
    end
    assert.is_number(counts["LDGSTS.E.BYPASS.128"])
  end)

  it("gives a hybrid's two rows to CUDA cores", function()
    local counts = opcodes("H200", "hybrid", "on_chip")
    assert.equal(32 * 32 * 32 // (16 * 8 * 16), counts["HMMA.16816.F32"])
    assert.equal(2 * 32 * 32 // 16, counts.FFMA) -- 16 lanes to a product
  end)

  it("uses no tensor core for the cuda strategy", function()
    for opcode in pairs(opcodes("RTX 4090", "cuda", "memory")) do
      assert.not_matches("MMA", opcode)
    end
  end)

  it("does without asynchronous copies and deep tiles on Turing", function()
    local counts = opcodes("T4", "hybrid", "memory")
    assert.is_number(counts["HMMA.1688.F32"])
    assert.is_nil(counts["LDGSTS.E.BYPASS.128"])
  end)
end)
