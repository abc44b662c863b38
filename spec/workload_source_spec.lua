local gx = require "gpuexec"
local random = require "spec.workloads.random"
local support = require "spec.support"

-- How often each mnemonic occurs in the loops of the kernel's machine code, and in all of it.
local function machine_code(workload, device)
  local compiled = workload:kernel(device):compiled(device)
  local folder <close> = support.scratch()
  local nvdisasm = os.getenv "GPUEXEC_NVDISASM" or require("gpuexec.kernel.toolkit").program "nvdisasm"
  local listing = support.succeeded(support.run { nvdisasm, "-c", folder:write("w.cubin", compiled.cubin) })
  local timed = listing:match "PMTRIG.-CS2R R%d+, SR_CLOCKLO(.*)CS2R R%d+, SR_CLOCKLO"
  local in_loops = {}
  for label, body in timed:gmatch "(%.L_x_%d+):(.-BRA `%(%.L_x_%d+%))" do
    for instruction in body:sub(- #label - 1, -2) == label and body:gmatch "%*/%s+([^\n]-);" or function() end do
      in_loops[#in_loops + 1] = instruction:gsub("^@!?U?P%d ", "")
    end
  end
  return function(pattern)
    local count = 0
    for _, instruction in ipairs(in_loops) do
      count = count + (instruction:find(pattern) and 1 or 0)
    end
    return count
  end, #in_loops, compiled.resources
end

describe("the generated kernel", function()
  local instructions = {
    { "^FFMA", { "fp32", count = 40, chains = 8 } },
    { "^DFMA", { "fp64", count = 41, chains = 3 } },
    { "^IMAD R.*0x3c6ef35f", { "int32", count = 42 } },
    { "^MUFU.EX2", { "sfu", count = 43, chains = 4 } },
    { "^SHFL", { "shuffle", count = 44, chains = 2 } },
    { "^LDS", { "shared_load", count = 45, chains = 4, stride = 32 } },
    { "^STS", { "shared_store", count = 46 } },
    { "^LDG", { "global_load", count = 47, chains = 8 } },
    { "^STG", { "global_store", count = 48, chains = 8 } },
    { "^BAR.SYNC", { "barrier", count = 49, id = 1 } },
    { "^HMMA.16816.F32 ", { "mma", count = 50, chains = 4 } },
    { "^HMMA.16816.F32.BF16", { "mma", count = 51, type = "bf16" } },
    { "^HMMA.1688.F32.TF32", { "mma", count = 52, type = "tf32" } },
    { "^IMMA.16832", { "mma", count = 53, chains = 2, type = "int8" } },
  }

  for _, device in ipairs { "H200", "A100" } do
    it("has each operation as often as its count says, for the " .. device, function()
      support.need "nvdisasm"
      local roles = {}
      for index, case in ipairs(instructions) do
        roles[index] = { warps = 1, iterations = 10, body = { case[2] } }
      end
      local count = machine_code(gx.workload { roles = roles }, device)
      for _, case in ipairs(instructions) do
        assert.equal(case[2].count, count(case[1]), case[1])
      end
    end)
  end

  it("issues a batch of wgmma and waits for it once", function()
    support.need "nvdisasm"
    local body = { { "wgmma", count = 6, chains = 2, n = 64 }, { "wgmma", count = 3, n = 24, type = "bf16" } }
    local count = machine_code(gx.workload { roles = { { warps = 8, body = body } } }, "H200")
    assert.same({ 6, 3, 1 },
      { count "^HGMMA.64x64x16.F32 ", count "^HGMMA.64x24x16.F32.BF16", count "^WARPGROUP.DEPBAR" })
  end)

  it("has nothing else in its loop but the counter and the fences", function()
    support.need "nvdisasm"
    local body = {
      { "shared_load", count = 16, chains = 4 }, { "mma", count = 16, chains = 8 }, { "fp32", count = 64, chains = 8 },
    }
    local count, total = machine_code(gx.workload { roles = { { warps = 4, body = body } } }, "H200")
    assert.equal(96 + 2 + 2, total - count "^NOP")
  end)

  it("fits the registers and barriers that the model assumes, without spilling", function()
    support.need "toolkit"
    local compiled = 0
    for seed = 1, 27 do
      local fits, workload, predicted = pcall(function()
        local made = gx.workload((random.workload(seed)))
        return made, made:predict "H200"
      end)
      if fits then
        local resources = workload:kernel "H200":resources "H200"
        assert.is_true(resources.registers <= predicted.occupancy.registers, "seed " .. seed)
        assert.same({ 0, predicted.occupancy.barriers }, { resources.local_bytes, resources.barriers }, "seed " .. seed)
        compiled = compiled + 1
      end
    end
    assert.is_true(compiled >= 20)
  end)

  it("does not spill with many chains at the fewest registers that are accepted", function()
    support.need "toolkit"
    for _, body in ipairs {
      { { "mma", count = 2000, chains = 23 } },
      { { "mma", count = 2000, chains = 32 } },
      { { "fp64", count = 2000, chains = 32 } },
      { { "mma", count = 32, chains = 8 }, { "fp32", count = 700, chains = 32 }, { "mma", count = 100, chains = 8 } },
    } do
      local description = { registers = 1, roles = { { warps = 4, body = body } } }
      local _, refusal = pcall(function() return gx.workload(description):source() end)
      description.registers = tonumber(refusal:match "needs (%d+) registers")
      assert.equal(0, gx.workload(description):kernel "H200":resources "H200".local_bytes)
    end
  end)

  it("gives the median of its samples' cycles, with that sample's warps", function()
    support.need "toolkit"
    local run = stub(require "gpuexec.measure", "run", function(_, _, hooks)
      for _, cycles in ipairs { 900, 100, 300, 200, 500 } do
        hooks.on_sample(string.pack("<i8i8I4I4", 1000, 1000 + cycles, 7, 2))
      end
      return {}
    end)
    finally(function() run:revert() end)
    local device = gx.device "H200"
    local program = require "gpuexec.workload.parse" { blocks = 1, roles = { { warps = 1, body = { { "fp32" } } } } }
    local shape = require "gpuexec.workload.shape" (program, device)
    local measured = require("gpuexec.workload.measure").measure(program, shape, device)
    assert.equal(300, measured.cycles)
    assert.same({ { block = 0, id = 0, role = "role 1", sm = 7, scheduler = 2, cycles = 300 } }, measured.warps)
  end)

  it("keeps a role's name as text", function()
    local name = 'x\n#error "injected" */ \\\n%s @n $'
    local workload = gx.workload { roles = { { name = name, warps = 1, body = { { "fp32" } } } } }
    assert.is_nil(workload:source():find "#error")
    assert.equal(name, workload:predict "H200".warps[1].role)
    support.need "toolkit"
    assert.is_true(workload:kernel "H200":resources "H200".registers > 0)
  end)

  it("rounds no special-function result near a boundary, so approximate hardware gives the same checksum", function()
    for chain = 0, 31 do
      local value = 1 + chain / 4096
      for _ = 1, 40 do
        value = 2 ^ -value
        assert.is_true(math.abs((value * 16 + 0.5) % 1 - 0.5) < 0.499)
      end
    end
  end)
end)
