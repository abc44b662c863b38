-- Launching and measuring against spec/native/mock_driver.c: the protocol, error paths and leaks, never a figure.
local cases = require "spec.support.runtime_cases"
local support = require "spec.support"

describe("against a mock driver, gpuexec", function()
  local function run(script, env)
    support.need "toolkit"
    return support.lua(script, { env = support.with_mock_driver(env), timeout = 60 })
  end

  local function case(title, body, env)
    it(title, function() support.succeeded(run(cases.script(body), env)) end)
  end

  for _, shared in ipairs(cases) do
    it(shared.title, function() support.succeeded(run(shared.script, shared.env)) end)
  end

  case("says why there is no card", [[
    local card, message = gx.gpu()
    assert.is_nil(card)
    assert.matches("^no GPU", message)
    assert.matches(message, select(2, live.failure(measure.run, { name = "k" })), 1, true)
  ]], { MOCK_NO_CARD = "1" })

  case("moves a buffer to the selected card", [[
    local run, x, y = live.saxpy(10)
    x:fill(1); y:fill(0)
    run:launch()
    gx.use_gpu(1)
    live.kernel "saxpy":configure { grid = 1, block = 10, args = { 2, x, y, 10 } }:launch()
    assert(y:compare(4))
    assert.equal(gpu.card(1), y.card)
    assert.same({ "Mock 1", "Mock 0" }, { run:measure().device, run:measure { gpu = 0, isolate = true }.device })
    assert.matches("no GPU 2: this machine has 2", select(2, live.failure(gx.use_gpu, 2)))
  ]])

  case("reports the clock, throttling and driver, within the sampling limits", [[
    local result = live.single "empty":measure { min_samples = 40, max_samples = 40 }
    assert.same({ 1500, { "power cap" } }, { result.clock_mhz, result.throttling })
    assert.near(10e-6, result.seconds, 1e-9) -- the mock's events cost 2 us, and its kernels 10
    assert.near(2e-6, result.overhead_seconds, 1e-9)
    assert.same({ "mock", 40, 3 }, { result.driver, result.samples, result.warm_ups })
    assert.equal(3, live.single("spin", 0.02):measure { max_seconds = 0.01 }.samples)
  ]])

  case("reports the clock during the kernel, where that is lower", [[
    local result = live.single "empty":measure()
    assert.same({ 1400, 1500 }, { result.clock_mhz, result.idle_clock_mhz })
  ]], { MOCK_SLOW_KERNELS = "1" })

  case("samples again when a buffer starts to change late", [[
    local out, seen = gx.buffer("i32", 1), {}
    measure.run(live.single("from_third_launch_on", out):plan(gx.gpu()), nil,
      { watch = { out }, on_sample = function(bytes) seen[string.unpack("i4", bytes)] = true end })
    assert.same({ [1] = true }, seen)
  ]])

  case("replaces a worker that crashed or was killed, and survives its closed socket", [[
    local crash, good = live.single "crash", live.saxpy(10)
    assert.equal("fault", (live.failure(crash.measure, crash, { isolate = true })))
    good:measure { isolate = true }
    local pid = worker.pid(0)
    local function kill() os.execute(("kill -9 %d; sleep 0.2"):format(pid)) end
    kill()
    good:measure { isolate = true }
    pid = worker.pid(0)
    local status, message = live.failure(good.measure, good, { isolate = true, check = kill })
    assert.is_nil(status)
    assert.matches("ended with signal 9", message)
  ]])

  case("gives the worker no descriptor of the host's, and lets it outlive Ctrl-C", [[
    local held <close> = assert(io.open "/proc/self/status")
    local good = live.saxpy(10)
    good:measure { isolate = true }
    local pid = worker.pid(0)
    assert.equal(4, #require("gpuexec.core").system.list(("/proc/%d/fd"):format(pid)))
    os.execute(("kill -INT %d; sleep 0.1"):format(pid))
    good:measure { isolate = true }
    assert.equal(pid, worker.pid(0))
  ]])

  case("takes samples on two cards at once, and stops one that overruns", [[
    local cubin = live.kernel "spin":compiled(gx.gpu()).cubin
    local spin = gx.kernel { cubin = cubin, name = "spin", signature = "double" }
    local t = gx.sweep {
      params = { seconds = { 0.2, 0.21, 30, 0.22 } }, mode = "measure", gpus = { 1, 0 },
      measure = { timeout = 2, max_seconds = 0 },
      experiment = function(p) return spin:configure { grid = 1, block = 1, args = { p.seconds } } end,
    }
    assert.same({ 1, 0, "timeout" }, { t.rows[1].measured.gpu, t.rows[2].measured.gpu, t.rows[3].status })
    assert.near(0.21, t.rows[2].measured.seconds, 1e-4)
    assert.near(0.22, t.rows[4].measured.seconds, 1e-4)
  ]], { MOCK_ONE_KIND = "1" })

  case("refuses cards that would give a sweep wrong times", [[
    for expected, more in pairs {
      ["one kind, but 0 is Mock 0 and 1 is Mock 1"] = { gpus = "all" }, ["card 0 twice"] = { gpus = { 0, 0 } },
      ["no GPU 2"] = { gpus = { 2 } }, ['must be "all" or a list'] = { gpus = 2 },
      ["a worker for each card"] = { gpus = { 0 }, measure = { isolate = false } },
    } do
      more.params, more.mode, more.experiment = {}, "measure", print
      assert.matches(expected, select(2, live.failure(gx.sweep, more)), 1, true)
    end
  ]])

  case("frees a worker's spare memory for buffers of another size", [[
    for _, mebibytes in ipairs { 40, 41, 40 } do
      assert(live.single("ticket", gx.buffer("i32", mebibytes << 18)):measure { isolate = true, max_samples = 1 })
    end
  ]])

  case("says where it looked for the worker", [[
    local good = live.saxpy(10)
    assert.matches("cannot start the worker /nowhere", select(2, live.failure(good.measure, good, { isolate = true })))
  ]], { GPUEXEC_WORKER = "/nowhere" })

  it("runs the benchmark of launches, whose native part `make bench` builds", function()
    local dir <close> = support.scratch()
    assert.matches("ratio", run { support.root .. "/spec/bench/launch.lua" }.stdout)
    local plan = support.run({ "env", "-u", "MAKEFLAGS", "make", "--dry-run", "bench-only", "BUILD=" .. dir.path },
      { cwd = support.root })
    assert.matches(dir.path .. "/spec/plain_launch.so", plan.stdout, 1, true)
  end)

  it("takes the worker along when it is killed in the middle of a kernel", function()
    local killed = run(cases.script [[
      live.single "empty":measure { isolate = true }
      print(worker.pid(0)); io.stdout:flush()
      local slow = live.single("spin", 20)
      os.execute "(sleep 0.3; kill -9 $PPID) &"
      slow:measure { isolate = true }
    ]])
    assert.equal(128 + 9, killed.status)
    os.execute "sleep 0.4"
    local status <close> = io.open(("/proc/%d/status"):format(killed.stdout:match "%d+"))
    assert.matches("State:%s+Z", status and status:read "a" or "State: Z")
  end)
end)
