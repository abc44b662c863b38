local failure = require "gpuexec.failure"
local gx = require "gpuexec"

local K = 1024

describe("gx.occupancy", function()
  it("gives the answers known from forums, guides and bug reports", function()
    for _, case in ipairs {
      { "1.0", 96, 8, 0, 8 }, { "1.0", 128, 10, 0, 6 }, { "1.0", 256, 27, 0, 1 }, { "1.0", 320, 27, 0, 0 },
      { "2.0", 256, 25, 3568, 4 }, { "7.0", 128, 37, 0, 12 }, { "7.0", 320, 37, 0, 4 }, { "8.0", 224, 92, 0, 2 },
      { "9.0", 32, 8, 12288, 17 },
    } do
      local r = gx.occupancy { device = case[1], threads = case[2], registers = case[3], shared = case[4] }
      assert.equal(case[5], r.blocks, table.concat(case, " "))
    end
  end)

  it("reports every limit and the ones that bind", function()
    local r = gx.occupancy { device = "8.0", threads = 224, registers = 92, shared = 0, barriers = 1, carveout = 100 }
    assert.same({ 2, 14, 0.21875, { "registers" } }, { r.blocks, r.warps, r.occupancy, r.limited_by })
    assert.same({ warps = 9, registers = 2, shared = 164, blocks = 32, barriers = math.huge }, r.limits)
    assert.matches("2 blocks of 224 threads on each SM, 14 warps, occupancy 21.9%, limited by registers", tostring(r),
      1, true)
    assert.same({ "warps", "registers", "shared", "blocks", "barriers" },
      gx.occupancy { device = "H100", threads = 64, registers = 32, shared = 6 * K, barriers = 2 }.limited_by)
    assert.same({ "barriers" }, gx.occupancy { device = "H100", threads = 32, barriers = 16 }.limited_by)
  end)

  it("allocates registers by block on 1.x, in pairs of warps", function()
    assert.equal(2304, gx.occupancy { device = "1.0", threads = 96, registers = 17 }.allocated_registers)
    assert.equal(2560, gx.occupancy { device = "1.3", threads = 96, registers = 17 }.allocated_registers)
  end)

  it("rounds some register counts more coarsely on 2.x", function()
    for registers, allocated in pairs { [20] = 640, [21] = 768, [22] = 768, [25] = 832, [46] = 1536 } do
      assert.equal(allocated, gx.occupancy { device = "2.0", threads = 32, registers = registers }.allocated_registers)
    end
    assert.equal(0, gx.occupancy { device = "2.0", threads = 32, registers = 64 }.blocks)
  end)

  it("takes a larger carve-out when a block outgrows the preferred one", function()
    local function shared_per_sm(device, shared)
      return gx.occupancy { device = device, threads = 32, shared = shared, carveout = 0 }.shared_per_sm
    end
    assert.same({ 8 * K, 32 * K }, { shared_per_sm("H100", 0), shared_per_sm("H100", 16 * K) })
    assert.same({ 16 * K, 48 * K }, { shared_per_sm("2.0", 16 * K), shared_per_sm("2.0", 17 * K) })
  end)

  it("says what a block that can't launch needs, and the limit", function()
    for reason, query in pairs {
      ["1025 threads, and the limit is 1024"] = { device = "H100", threads = 1025 },
      ["513 threads, and the limit is 512"] = { device = "GTX 280", threads = 513 },
      ["300 registers, and the limit is 255"] = { device = "H100", threads = 32, registers = 300 },
      ["needs 73728 registers .* 65536"] = { device = "H100", threads = 1024, registers = 65 },
      ["232449 bytes .* 232448"] = { device = "H100", threads = 32, shared = 227 * K + 1 },
      ["49153 bytes .* 49152"] = { device = "GTX 960", threads = 32, shared = 48 * K + 1 },
    } do
      local r = gx.occupancy(query)
      assert.same({ 0, 0, 0 }, { r.blocks, r.warps, r.occupancy })
      assert.matches(reason, r.reason)
      assert.matches(reason, tostring(r))
    end
  end)

  it("notes a register count that the toolkit accepts but no code can have", function()
    assert.matches("more than 63 registers", gx.occupancy { device = "GTX 680", threads = 32, registers = 64 }.note)
    assert.is_nil(gx.occupancy { device = "GTX 680", threads = 32, registers = 63 }.note)
  end)

  it("takes whole floats and block shapes", function()
    local expected = gx.occupancy { device = "T4", threads = 96, registers = 40 }
    for _, threads in ipairs { 96.0, { 96 }, { 8, 4, 3 }, { x = 32, z = 3 } } do
      assert.same(expected, gx.occupancy { device = "T4", threads = threads, registers = 40.0 })
    end
  end)

  it("follows a what-if", function()
    local roomy = { base = "H100", registers_per_sm = 128 * K, shared_per_sm = 512 * K }
    assert.equal(2, gx.occupancy { device = roomy, threads = 1024, registers = 64, shared = 255 * K }.blocks)
    assert.equal(32, gx.occupancy { device = roomy, threads = 1, barriers = 2 }.blocks)
    roomy.max_blocks_per_sm = 64
    assert.equal(64, gx.occupancy { device = roomy, threads = 1, barriers = 2 }.blocks)
  end)
end)

describe("the calculator's companions", function()
  it("find the best block size", function()
    local r = gx.best_block_size { device = "H100", registers = 90 }
    assert.same({ 640, 1, 132 }, { r.threads, r.blocks, r.min_grid })
    assert.equal(384, gx.best_block_size { device = "8800 GTX" }.threads)
    r = gx.best_block_size { device = "H100", shared = 300 * K }
    assert.same({ 0, 0 }, { r.threads, r.blocks })
    assert.matches("shared memory", r.reason)
  end)

  it("find budgets that hold on every capability, and one more doesn't", function()
    for _, dev in ipairs(gx.devices()) do
      for blocks = 1, dev.card and 0 or 6 do
        local function resident(registers, shared)
          return gx.occupancy { device = dev, threads = 96, registers = registers, shared = shared }.blocks
        end
        local registers = gx.max_registers { device = dev, threads = 96, blocks = blocks }
        local shared = gx.max_shared { device = dev, threads = 96, blocks = blocks }
        assert.is_true(resident(registers, shared) >= blocks)
        assert.is_true(registers == dev.max_registers_per_thread or resident(registers + 1) < blocks)
        assert.is_true(resident(nil, shared + 1) < blocks)
      end
    end
  end)

  it("say why a number of blocks is out of reach", function()
    for _, budget in ipairs { gx.max_registers, gx.max_shared } do
      local most, reason = budget { device = "H100", threads = 1024, blocks = 3 }
      assert.is_nil(most)
      assert.matches("at most 2 such blocks, not 3, limited by warps", reason)
    end
  end)

  it("count waves and the tail", function()
    local w = gx.waves { device = "H100", threads = 256, grid = 1057 }
    assert.same({ 2, 1, 1056, 1, 1057 / 2112 },
      { w.waves, w.full_waves, w.blocks_per_wave, w.tail_blocks, w.efficiency })
    assert.matches("2 waves of 1056 blocks, the last with only 1", tostring(w))
    w = gx.waves { device = "Tegra K1", threads = { 32, 32 }, grid = { 32, 32 } }
    assert.same({ 512, 0, 1 }, { w.waves, w.tail_blocks, w.efficiency })
    assert.equal("unfit", failure.status(select(2, pcall(gx.waves, { device = "H100", threads = 2000, grid = 1 }))))
  end)
end)

describe("bad input to the calculator", function()
  local calls = {
    occupancy = { threads = 64, registers = 8, shared = 0, barriers = 1, carveout = 50 },
    best_block_size = { registers = 8, shared = 0, shared_per_thread = 4, max_threads = 64, carveout = 5 },
    max_registers = { threads = 64, blocks = 2, shared = 0, barriers = 1, carveout = 50 },
    max_shared = { threads = 64, blocks = 2, registers = 8, barriers = 1, carveout = 50 },
    waves = { threads = 64, grid = 9, registers = 8, shared = 0, barriers = 1, carveout = 50 },
  }

  local function call(name, field, value)
    local query = { device = "H100" }
    for key, good in pairs(calls[name]) do
      query[key] = good
    end
    query[field] = value
    return function() gx[name](query) end
  end

  it("names the field and the caller's line", function()
    for name, fields in pairs(calls) do
      assert.no_error(call(name, "device", "T4"))
      for field in pairs(fields) do
        for _, bad in ipairs { -1, 1.5, 0 / 0, math.huge, math.maxinteger, math.mininteger, "64", false, {} } do
          local _, message = pcall(call(name, field, bad))
          assert.matches("occupancy_spec.lua:%d+: " .. field .. ".* must be an integer from", message)
        end
      end
      assert.error_matches(call(name, "thread", 1), 'unknown key "thread"; the keys are device')
      assert.error_matches(call(name, "shaded", 1), 'unknown key "shaded"')
      assert.error_matches(call(name, 1, 1), "unknown key 1")
      assert.error_matches(call(name, "device", nil), "device must be a name")
      assert.error_matches(gx[name], "must be a table, not nil")
    end
  end)

  it("refuses what is missing or past a limit", function()
    assert.error_matches(call("occupancy", "threads", nil), "threads must be .* not nil")
    assert.error_matches(call("occupancy", "threads", 0), "threads must be an integer from 1")
    assert.error_matches(call("occupancy", "threads", { 1, 1, 65 }), "threads z must be an integer from 1 to 64")
    assert.error_matches(call("occupancy", "threads", { 1, 1, 1, 1 }), "unknown key 4")
    assert.error_matches(call("occupancy", "barriers", 17), "barriers must be an integer from 0 to 16")
    assert.error_matches(call("occupancy", "carveout", 101), "carveout must be an integer from 0 to 100")
    assert.error_matches(call("waves", "grid", { 1 << 50, 1 << 50 }), "grid must come to at most")
    assert.error_matches(call("max_shared", "blocks", nil), "blocks must be")
    assert.error_matches(call("best_block_size", "threads", 64), 'unknown key "threads"')
  end)
end)
