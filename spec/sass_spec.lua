local gx = require "gpuexec"
local launches = require "spec.support.launches"
local steering = require "spec.support.steering"
local support = require "spec.support"

local floats, small = launches.floats, launches.small
local assert_close, assert_below = launches.assert_close, launches.assert_below

-- Instructions: more than the default simulates of any one loop or grid.
local FEW = 1e6

local function predict(name, launch, options, device)
  support.need("toolkit", "nvdisasm")
  launch.grid, launch.block = launch.grid or 1, launch.block or 32
  return steering.kernel(name, device ~= small and device or nil):configure(launch):predict(device or "H200", options)
end

local function assert_refused(status, pattern, ...)
  launches.assert_refused(status, pattern, predict, ...)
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
          launches.assert_refused("fault", "thread 45 of block", wrong.predict, wrong, device)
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

  -- What is skipped has the traffic of the stretch that was timed, which need not be a whole number of trips.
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
          local function trips(n, exact)
            local data = floats(name == "wrapping" and 3200 or 32 * n)
            return predict(name, { args = { data, n } }, { exact = exact }, device)
          end
          -- Every unrolled form of these loops has a period that divides 1,600.
          local n, few, more = 50000017, trips(1617, true).instructions, trips(3217, true).instructions
          local long = trips(n, false)
          assert.equal(few + (n - 1617) // 1600 * (more - few), long.instructions)
          assert_close(n, long.memory.global_requests, 0.001)
          assert_below(FEW, long.sampled.instructions)
        end
      end)
    end

    it("of a nest of two", function()
      local n = 3000
      local nested = predict("nested", { block = 64, args = { floats(64 * n * n), n } })
      assert_close(2 * n * n, nested.memory.global_requests, 0.001)
      assert_below(FEW, nested.sampled.instructions)
    end)

    it("of a nest of three", function()
      assert_close(301 ^ 3, predict("cube", { args = { floats(96 * 301), 301 } }).memory.global_requests, 0.001)
    end)

    it("of a triangular nest", function()
      local n = 3000
      local triangle = predict("triangle", { args = { floats(32 * n * n), n } })
      assert_close(n * (n - 1) / 2, triangle.memory.global_requests, 0.005)
    end)

    it("of a loop that lanes leave at different times", function()
      local n = 3000000
      local ragged = predict("ragged", { args = { floats(96 * n), n } })
      assert.equal(3 * n, ragged.memory.global_requests)
      assert_below(FEW, ragged.sampled.instructions)
    end)

    it("beside a random generator, which it says that it has left behind", function()
      local scattering = predict("scattering", { args = { floats(1 << 20), 10000000 } })
      assert.equal(10000000, scattering.memory.global_requests)
      assert_assumes("long loop .*%(steering.cu:%d+%)", scattering)
    end)

    it("that a buffer holds", function()
      local n = 7000000
      local lengths = gx.buffer("i32", 3, { fill = { 5, 0, n } })
      local result = predict("rows", { grid = 3, args = { lengths, floats(32 * n) } })
      -- The length is read again in each trip, since the store may have changed it.
      assert_close(2 * n, result.memory.global_requests, 0.001)
      assert_below(FEW, result.sampled.instructions)
    end)
  end)

  describe("samples", function()
    it("a small part of an even grid, whatever its size", function()
      local result = predict("image",
        { grid = { 40000, 60000 }, args = { floats(32 * 40000 * 60000), 32 * 40000, 60000 } })
      assert.equal(40000 * 60000, result.memory.global_requests)
      assert_below(FEW, result.sampled.instructions)
      assert_below(FEW, result.sampled.counted + result.sampled.surveyed)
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

    it("blocks whose work grows, and says so where it hasn't counted them all", function()
      for grid, is_counted in pairs { [500] = true, [50000] = false } do
        local result = predict("growing", { grid = grid, args = { floats(32 * grid), 1 } }, nil, small)
        assert_close(grid * (grid - 1) / 2, result.memory.global_requests, 0.01)
        assert.equal(is_counted, result.sampled.counted == grid)
        assert.equal(is_counted, not table.concat(result.assumptions):find "Blocks differ")
      end
    end)

    it("nothing in an exact run", function()
      local sampled = predict("growing", { grid = 300, args = { floats(32 * 300), 1 } }, { exact = true }).sampled
      assert.same({ 132, 300, 0, true }, { sampled.sms, sampled.blocks, sampled.surveyed, sampled.uneven })
    end)

    it("and reports that under the first release's names too", function()
      local even = predict("upwards", { grid = 50, args = { floats(320), 10 } })
      assert.same({ 1, even.instructions }, { even.sampled.kinds, even.sampled.simulated })
      assert.is_true(predict("alternating", { grid = 50, args = { floats(32 * 40) } }).sampled.kinds > 1)
    end)
  end)

  describe("gives a time", function()
    local function uneven(grid, together, alone, options, device)
      local args = { floats(grid * 256 * together), floats(grid * 256), together, alone }
      return predict("uneven", { grid = grid, block = 256, args = args }, options, device)
    end

    for _, sizes in ipairs { { 32, 1500, 0 }, { 1, 1, 1600000 }, { 3000, 8, 10 } } do
      it("close to that of simulating everything, for " .. table.concat(sizes, ", "), function()
        local exact = uneven(sizes[1], sizes[2], sizes[3], { exact = true }, small)
        local quick = uneven(sizes[1], sizes[2], sizes[3], nil, small)
        assert_close(exact.seconds, quick.seconds)
        assert_below(exact.sampled.instructions / 2, quick.sampled.instructions)
      end)
    end

    it("that keeps a costly ending apart from a long loop", function()
      local launch = { grid = 32, block = 256, args = { floats(32 * 256 * 64), 20000 } }
      local quick, exact = predict("ending", launch, nil, small), predict("ending", launch, { exact = true }, small)
      assert_close(exact.seconds, quick.seconds)
      assert_close(exact.memory.global_requests, quick.memory.global_requests)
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
    it("nothing of blocks that wait for each other, where it has run them all", function()
      for _, name in ipairs { "chained", "looking_back" } do
        local result = predict(name, { grid = 100, args = { gx.buffer("i32", 100) } })
        assert.same({ 100, {} }, { result.sampled.blocks, result.assumptions })
      end
    end)

    it("nothing of a queue of work", function()
      local result = predict("queue", { grid = 100, args = { gx.buffer("i32", 1), floats(32 * 5000), 5000 } })
      assert.same({ 5000 + 5100, {} }, { result.memory.global_requests, result.assumptions })
    end)

    it("a counter that tells the last block, once there are too many to run", function()
      local function finish(grid)
        return predict("last_finishes", { grid = grid, args = { gx.buffer("u32", 1), floats(32 * 5000) } }, nil, small)
      end
      local whole = finish(1000)
      assert.same({ 1000 + 5000, {} }, { whole.memory.global_requests, whole.assumptions })
      assert_assumes("memory that it also writes, and only some of its blocks", finish(200000))
    end)

    it("the number of an SM, unless all were simulated", function()
      local launch = { grid = 16, block = 256, args = { floats(32), 20000 } }
      assert_assumes("number of its SM", predict("placed", launch, nil, small))
      assert.same({}, predict("placed", launch, { exact = true }, small).assumptions)
    end)

    it("the same with a timeline as without", function()
      local launch = { grid = 40, args = { 1 } }
      assert.same(predict("checked", launch).assumptions, predict("checked", launch, { timeline = 1 }).assumptions)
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

    it("a kernel that outruns the budget", function()
      local launch = { args = { gx.buffer("i32", 1), gx.buffer("i32", 1) } }
      for _, exact in ipairs { false, true } do
        assert_refused("timeout", "budget of 5,000 warp instructions, at `.*steering.cu:%d+", "endless", launch,
          { budget = 5000, exact = exact })
      end
    end)

    it("an exact run of many hours", function()
      assert_refused("unfit", "limited to 1.5 billion .* leave `exact` out", "upwards",
        { args = { floats(32 * 10 ^ 9), 10 ^ 9 } }, { exact = true })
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
