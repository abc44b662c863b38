local gx = require "gpuexec"
local json = require "gpuexec.json"
local profile = require "gpuexec.profile"
local support = require "spec.support"
local timing = require "gpuexec.timing"

-- Written by release 0.1.0 on an H200.
local released = support.root .. "/spec/recordings/h200_profile.json"

local function streaming(footprint)
  return gx.workload {
    roles = {
      { warps = 1, iterations = 16, body = { { "global_load", count = 8, chains = 8, footprint = footprint } } },
    },
  }
end

describe("a profile", function()
  local workload = gx.workload { roles = { { warps = 1, iterations = 100, body = { { "fp32", count = 256 } } } } }

  it("changes the predictions for its device, also once an editor has added a mark and CRLF", function()
    local folder <close> = support.scratch()
    local path = folder.path .. "/my card.json"
    profile.save(gx.device "RTX 4090", { fp32_latency = 8 }, {}, path)
    local edited = folder:write("edited.json", "\xEF\xBB\xBF" .. support.read(path):gsub("\n", "\r\n"))
    for _, name in ipairs { path, edited } do
      local device = gx.device { profile = name }
      assert.same({ "8.9", 128 }, { device.capability, device.sms })
      assert.near(8 * 256 * 100, workload:predict(device).cycles, 2000)
    end
  end)

  it("is saved at version 2, and read back unconverted", function()
    local folder <close> = support.scratch()
    local path = folder.path .. "/card.json"
    profile.save(gx.device "H200", { l2_latency = 275 }, { l2_dirty_share = "a reason" }, path)
    local read = profile.read(path)
    assert.equal(2, json.decode(support.read(path)).version)
    assert.same({ { l2_latency = 275 }, { l2_dirty_share = "a reason" } }, { read.timing, read.kept })
  end)

  it("lets its rates follow a what-if's bandwidth", function()
    local folder <close> = support.scratch()
    local path = folder.path .. "/card.json"
    profile.save(gx.device "H200", { dram_gb_per_s = 4000, l2_fabric_gb_per_s = 2000 }, {}, path)
    local function rates(gb_per_s)
      local constants = gx.device { profile = path, memory_gb_per_s = gb_per_s }.timing
      return { constants.dram_gb_per_s, constants.l2_fabric_gb_per_s }
    end
    assert.same({ { 8000, 4000 }, { 2000, 2000 } }, { rates(9600), rates(2400) })
  end)

  it("is refused, with the cause, if it is missing, foreign, newer or out of range", function()
    local folder <close> = support.scratch()
    local text = support.read(released)
    local function edited(name, from, to)
      return folder:write(name, (text:gsub(from, to)))
    end
    for message, path in pairs {
      ["No such file"] = folder.path .. "/none.json",
      ["is not a profile"] = folder:write("other.json", '{ "timing": {} }'),
      ["not a profile that"] = folder:write("cut.json", text:sub(1, 200)),
      ["has version 3"] = edited("newer.json", '"version":1', '"version":3'),
      ["has been retired"] = edited("renumbered.json", '"version":1', '"version":2'),
      ["timing.fp32_latency must be"] = edited("negative.json", '"fp32_latency":4', '"fp32_latency":-4'),
      ["timing.l2_latency must be"] = edited("text.json", '"l2_latency":275', '"l2_latency":"275"'),
      ['unknown key "l3_latency"'] = edited("unknown.json", '"l2_latency"', '"l3_latency"'),
    } do
      assert.error_matches(function() gx.device { profile = path } end, message, 1, true)
    end
  end)

  it("never replaces a file of another kind", function()
    local folder <close> = support.scratch()
    assert.error_matches(function() profile.check_target(folder:write("notes.json", "mine")) end, "is left as it is")
    assert.error_matches(function() profile.check_target(folder.path .. "/no/such.json") end, "no such folder")
    profile.check_target(folder:write("old.json", support.read(released)))
  end)
end)

describe("a version 1 profile", function()
  local shipped = timing.constants(gx.device "H200")

  local function converted(changes, figures)
    local folder <close> = support.scratch()
    local stored = json.decode(support.read(released))
    for name, value in pairs(changes) do
      stored.timing[name] = value
    end
    stored.device = figures or stored.device
    return gx.device { profile = folder:write("changed.json", json.encode(stored)) }.timing
  end

  it("keeps all that it stored, and its file", function()
    local text = support.read(released)
    local stored, read = json.decode(text), profile.read(released)
    for _, field in ipairs { "card", "driver", "date", "device" } do
      assert.same(stored[field], read[field])
    end
    assert.same({ 2, stored.timing, text }, { read.version, read.version_1_timing, support.read(released) })
  end)

  it("of an H200 has the shipped constants, and predicts as they do", function()
    local device, count = gx.device { profile = released }, 0
    for name, value in pairs(device.timing) do
      assert.near(shipped[name], value, 1e-6 * value, name)
      count = count + 1
    end
    assert.equal(46, count)
    local seconds = streaming(1 << 28):predict("H200").seconds
    assert.near(seconds, streaming(1 << 28):predict(device).seconds, 0.005 * seconds)
  end)

  it("carries over how its card differs from an H200", function()
    local new = converted {
      sfu_latency = 23, l2_latency = 550, l2_spread = 31.4, dram_gb_per_s = 2365, dram_spread = 246, l2_dirty = 0.2135,
      l2_read_sector = 1.898, l2_atomic_sector = 7.48, first_block_delay = 1800,
    }
    assert.equal(23, new.sfu_latency)
    for name, factor in pairs {
      l2_latency = 2, l2_spread = 2, dram_gb_per_s = 0.5, dram_refresh_cycles = 2, l2_dirty_share = 0.5,
      l2_slice_cycles = 2, l2_fabric_gb_per_s = 0.5, first_block_delay = 2,
    } do
      assert.near(factor, new[name] / shipped[name], 1e-6, name)
    end
  end)

  it("has its costs for one SM's share of L2 turned into those of a slice and of the whole fabric", function()
    local new = converted({}, { base = "H200", sms = 66 })
    assert.near(2, new.l2_slice_cycles / shipped.l2_slice_cycles, 1e-6)
    assert.near(0.5, new.l2_fabric_gb_per_s / shipped.l2_fabric_gb_per_s, 1e-6)
  end)

  it("leaves a successor that was added by hand as it is", function()
    assert.equal(2.5, converted { l2_slice_cycles = 2.5 }.l2_slice_cycles)
  end)

  it("counts L2's cycles at the card's clock where it gave that clock as 0", function()
    assert.same({ [2] = 1500 },
      { converted { l2_counted_mhz = 0 }.l2_counted_mhz, converted { l2_counted_mhz = 1500 }.l2_counted_mhz })
  end)

  it("opens with the least and the most that its release allowed", function()
    for _, extreme in ipairs { 0, 1e6 } do
      local changes = {}
      for name in pairs(json.decode(support.read(released)).timing) do
        changes[name] = (name:find "^l2_" or name:find "^dram_") and extreme or nil
      end
      assert.equal(math.min(extreme, 1), converted(changes).l2_dirty_share)
    end
  end)
end)

describe("a journal of release 0.1.0 with a calibrated device and a what-if of retired constants", function()
  local text = support.read(support.root .. "/spec/recordings/release-0.1.0-calibrated.jsonl")

  it("opens with every row as it was written", function()
    local folder <close> = support.scratch()
    local loaded, count = gx.load_journal(folder:write("old.jsonl", text)), 0
    for line in text:gmatch "\n([^\n]+)" do
      count = count + 1
      local record, row = json.decode(line), loaded.rows[count]
      assert.same({ record.params, json.encode(record.predicted) }, { row.params, json.encode(row.predicted) })
    end
    assert.same({ 4, 4, 0 }, { count, #loaded.rows, loaded.damaged })
  end)

  it("has its rows replaced, not doubled, once the script is upgraded", function()
    local folder <close> = support.scratch()
    local path = folder:write("old.jsonl", text)
    local devices = {
      gx.device { profile = released }, gx.device { base = "H200", timing = { l2_slice_cycles = 2.7 } },
    }
    local rerun = gx.sweep { params = { device = devices, footprint = { 1 << 22, 1 << 28 } }, mode = "predict",
      journal = path, experiment = function(p) return streaming(p.footprint) end }
    local loaded = gx.load_journal(path)
    assert.same({ 0, 4 }, { rerun.reused, #loaded.rows })
    for index, row in ipairs(loaded.rows) do
      assert.equal(rerun.rows[index].predicted.seconds, row.predicted.seconds)
    end
  end)
end)
