local failure = require "gpuexec.failure"
local gx = require "gpuexec"
local steering = require "spec.support.steering"
local support = require "spec.support"

local function predict(name, launch, options, device)
  support.need("toolkit", "nvdisasm")
  launch.grid, launch.block = launch.grid or 1, launch.block or 32
  return steering.kernel(name, device):configure(launch):predict(device or "H200", options)
end

local function floats(count)
  return gx.buffer("f32", count)
end

local function refusal(...)
  local ok, err = pcall(...)
  assert.is_false(ok)
  return failure.status(err)
end

local function assert_refused(expected_status, pattern, ...)
  support.need("toolkit", "nvdisasm")
  local status, message = refusal(predict, ...)
  assert.equal(expected_status, status)
  assert.matches(pattern, message)
end

local function assert_assumes(pattern, result)
  assert.matches(pattern, table.concat(result.assumptions, "\n"))
end

describe("predicting from machine code", function()
  describe("follows values that steer", function()
    for name in pairs(steering.answers) do
      for _, device in ipairs { "H200", "A100", "sm_120" } do
        it(("through %s on %s"):format(name, device), function()
          support.need("toolkit", "nvdisasm")
          assert.is_true(steering.self_checking(name, device):predict(device).instructions > 0)
          local wrong = steering.self_checking(name, device, 45)
          assert.matches("thread 45 of block", select(2, refusal(wrong.predict, wrong, device)))
        end)
      end
    end

    it("through constants that the launch sets", function()
      local values = {}
      for t = 0, 31 do
        values[t + 1] = steering.answers.tables(t) - 5 + 100
      end
      local launch = { args = { gx.buffer("i32", 32, { fill = values }) },
        constants = { table = { 100, 101, 102, 103 } } }
      support.need("toolkit", "nvdisasm")
      launch.grid, launch.block = 1, 32
      local run = gx.kernel { file = steering.file, name = "tables" }:configure(launch)
      assert.is_true(run:predict "H200".instructions > 0)
    end)
  end)

  describe("finds the trip count", function()
    for _, name in ipairs { "upwards", "unrolled", "downwards", "by_pointer", "wide_index", "wrapping" } do
      it("of the loop in " .. name, function()
        for _, n in ipairs { 1, 2, 67, 68, 100, 1031 } do
          local launch = { args = { floats(32 * n), n } }
          local skipping, whole = predict(name, launch), predict(name, launch, { exact = true })
          assert.equal(n, skipping.memory.global_requests)
          assert.equal(whole.instructions, skipping.instructions)
        end
        for _, device in ipairs { "H200", "sm_75", "sm_120" } do
          local n = 50000017
          local long = predict(name, { args = { floats(name == "wrapping" and 3200 or 32 * n), n } }, nil, device)
          assert.equal(n, long.memory.global_requests)
          assert.is_true(long.sampled.instructions < 10000)
        end
      end)
    end

    it("of nested, triangular and ragged loops", function()
      local n = 3000
      assert.equal(2 * n * n,
        predict("nested", { block = 64, args = { floats(64 * n * n), n } }).memory.global_requests)
      local triangle = predict("triangle", { args = { floats(32 * n * n), n } })
      assert.near(1, triangle.memory.global_requests / (n * (n - 1) / 2), 0.005)
      assert_assumes("long loop stand for the rest %(steering.cu:%d+%)", triangle)
      local ragged = predict("ragged", { args = { floats(96 * n), n } })
      assert.equal(3 * n, ragged.memory.global_requests)
      assert.is_true(ragged.sampled.instructions < 5000)
    end)

    it("of a nest of three, and beside a random generator", function()
      assert.equal(1001 ^ 3, predict("cube", { args = { floats(96 * 1001), 1001 } }).memory.global_requests)
      local scattering = predict("scattering", { args = { floats(1 << 20), 10000000 } })
      assert.equal(10000000, scattering.memory.global_requests)
      assert_assumes("long loop", scattering)
    end)

    it("that a buffer holds", function()
      local lengths = gx.buffer("i32", 3, { fill = { 5, 0, 70000 } })
      local result = predict("rows", { grid = 3, args = { lengths, floats(32 * 70000) } })
      assert.is_true(result.memory.global_sectors >= 4 * 70005 and result.memory.global_sectors <= 5 * 70005 + 3)
      assert.is_true(result.sampled.instructions < 5000)
    end)
  end)

  describe("samples", function()
    it("a few blocks of an even grid, whatever its size", function()
      local result = predict("image",
        { grid = { 40000, 60000 }, args = { floats(32 * 40000 * 60000), 32 * 40000, 60000 } })
      assert.equal(40000 * 60000, result.memory.global_requests)
      assert.is_true(result.sampled.blocks <= 32)
    end)

    it("the edges", function()
      local result = predict("image", { grid = { 4, 13 }, block = { 32, 8 }, args = { floats(104 * 99), 104, 99 } })
      assert.equal(4 * 99, result.memory.global_requests)
      assert.equal(13 * 99, result.memory.global_sectors)
    end)

    it("a grid much larger than its work", function()
      local result = predict("image", { grid = 100000, args = { floats(32 * 31000), 32 * 31000, 1 } })
      assert.near(1, result.memory.global_requests / 31000, 0.04)
    end)

    it("blocks that alternate", function()
      local result = predict("alternating", { grid = 16384, args = { floats(32 * 40) } })
      assert.near(1, result.memory.global_requests / (16384 * 25), 0.001)
    end)

    it("blocks whose work grows", function()
      local result = predict("growing", { grid = 5000, args = { floats(32 * 15000), 3 } })
      assert.near(1, result.memory.global_requests / (3 * 5000 * 4999 / 2), 0.01)
      assert_assumes("Blocks differ", result)
    end)
  end)

  describe("gives a time", function()
    local function uneven(grid, together, alone, options)
      local args = { floats(grid * 256 * together), floats(grid * 256), together, alone }
      return predict("uneven", { grid = grid, block = 256, args = args }, options)
    end

    it("close to that of executing and simulating everything", function()
      for _, sizes in ipairs { { 528, 4000, 0 }, { 1, 1, 400000 }, { 60000, 8, 10 } } do
        local exact = uneven(sizes[1], sizes[2], sizes[3], { exact = true })
        local quick = uneven(table.unpack(sizes))
        assert.near(1, quick.seconds / exact.seconds, 0.03)
        assert.is_true(quick.sampled.simulated < exact.sampled.simulated / 2)
      end
    end)

    it("that keeps a costly ending apart from a long loop", function()
      local launch = { grid = 528, block = 256, args = { floats(528 * 256 * 64), 20000 } }
      local quick, exact = predict("ending", launch), predict("ending", launch, { exact = true })
      assert.near(1, quick.seconds / exact.seconds, 0.03)
    end)

    it("that follows the clock, and the cache's state", function()
      assert.near(2,
        uneven(132, 1, 1e5, { clock_mhz = 900 }).seconds / uneven(132, 1, 1e5, { clock_mhz = 1800 }).seconds, 0.02)
      assert.is_true(uneven(1056, 8, 0, { cache = "warm" }).seconds < uneven(1056, 8, 0).seconds)
    end)

    it("with its reasons and the places where the cycles go", function()
      support.need("toolkit", "nvdisasm")
      local result = gx.kernel { file = steering.file, name = "uneven" }
        :configure { grid = 2112, block = 256, args = { floats(2112 * 256 * 500), floats(2112 * 256), 500, 0 } }
        :predict("H200", { timeline = 100 })
      assert.matches("DRAM", result.bottleneck)
      assert.near(1, result.memory.dram_read_bytes / (2112 * 256 * 500 * 4), 0.02)
      assert.matches("sum %+= x%[", result.hot_lines[1].text)
      assert.is_true(result.hot_lines[1].share > 0.8)
      assert.equal("long_scoreboard", result.hot_instructions[1].stall)
      assert.matches("steering.cu:%d+ +for %(int i", require("gpuexec.sass.hot").text(result))
      assert.is_true(#result.timeline.spans > 0)
      assert.matches("not validated", predict("checked", { args = { 0 } }, nil, "A100").validation)
    end)
  end)

  it("names waste that falls on the bottleneck", function()
    local conflicted = predict("conflicted", { grid = 1000, block = 256, args = { floats(256), 1000 } })
    assert.matches("Bank conflicts make 9%d", conflicted.bottleneck)
    local scattering = predict("scattering", { grid = 5000, args = { floats(1 << 20), 100 } })
    assert.matches("lanes use 12.5%%", scattering.bottleneck)
  end)

  it("counts sectors and bank conflicts", function()
    for stride, expected in pairs { [1] = { 8, 2, 0 }, [2] = { 12, 3, 1 }, [32] = { 36, 33, 31 } } do
      local memory = predict("strided", { args = { floats(1024), floats(32), stride } }).memory
      assert.same(expected, { memory.global_sectors, memory.shared_wavefronts, memory.bank_conflicts })
    end
  end)

  describe("lists what it assumes:", function()
    it("a wait for another block", function()
      assert_assumes("wait for another block", predict("chained", { grid = 100, args = { gx.buffer("i32", 100) } }))
    end)

    it("a queue of work", function()
      local result = predict("queue", { grid = 100, args = { gx.buffer("i32", 1), floats(32 * 5000), 5000 } })
      assert_assumes("shared evenly", result)
      assert.equal(5000 + 5100, result.memory.global_requests)
    end)

    it("a counter that tells the last block", function()
      local result = predict("last_finishes", { grid = 1000, args = { gx.buffer("u32", 1), floats(32 * 5000) } })
      assert_assumes("earlier block", result)
      assert.equal(1000 + 5000, result.memory.global_requests)
    end)

    it("printf, and memory that nothing wrote", function()
      assert_assumes("printf", predict("checked", { args = { 1 } }))
      assert_assumes("nothing had written", predict("uninitialised", { shared = 128, args = { floats(32) } }))
    end)

    it("nothing, for a plain kernel", function()
      assert.same({}, predict("upwards", { args = { floats(32000), 1000 } }).assumptions)
    end)
  end)

  describe("refuses", function()
    it("an access outside a buffer, even in a long loop's last iteration", function()
      assert_refused("fault", "thread 31 of block %(0, 0, 0%) writes 4 bytes at byte 127999996, outside the 127999996 "
        .. "bytes of argument 1 .*`STG.*steering.cu:%d+", "upwards", { args = { floats(31999999), 1000000 } })
      assert_refused("fault", "block %(999, 0, 0%)", "image", { grid = 1000, args = { floats(31999), 32000, 1 } })
      assert_refused("fault", "address 0x0, which is in no buffer", "upwards", { args = { "null", 1 } })
    end)

    it("what else would fault", function()
      assert_refused("fault", "byte 128 of shared memory, of which its block has 128", "overflowing",
        { shared = 128, args = { floats(32), 1 } })
      assert_refused("fault", "isn't a multiple of 4", "misaligned", { args = { gx.buffer("i8", 8) } })
      assert_refused("fault", "fails an assertion", "checked", { args = { 2 } })
      assert_refused("fault", "traps", "checked", { args = { 3 } })
    end)

    it("to blame a kernel for what follows a wait that was given up", function()
      assert_refused("unsupported", "waits there for another block", "looking_back",
        { grid = 100, args = { gx.buffer("i32", 100) } })
    end)

    it("a kernel that outruns the budget", function()
      local launch = { args = { gx.buffer("i32", 1), gx.buffer("i32", 1) } }
      assert_refused("timeout", "budget of 3,000,000 warp instructions", "endless", launch)
      assert_refused("timeout", "budget of 500 warp instructions", "endless", launch, { budget = 500 })
    end)

    it("to let an unknown value decide an address", function()
      assert_refused("unsupported", "result of `.*SR_PM0`.*decides the access `STG", "counter_steered",
        { args = { floats(32) } })
    end)

    it("bad options", function()
      support.need("toolkit", "nvdisasm")
      for pattern, options in pairs {
        ["unknown key \"trips\""] = { trips = 1 }, ["budget must be"] = { budget = 0 },
        ["cache must be one of"] = { cache = "hot" }, ["exact must be"] = { exact = 1 },
        ["clock_mhz must be"] = { clock_mhz = -1 },
      } do
        assert.error_matches(function() predict("checked", { args = { 0 } }, options) end, pattern)
      end
    end)
  end)
end)
