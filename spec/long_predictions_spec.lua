-- A prediction that takes long: it shows its progress, can be stopped, and needs no more memory than a short one.
local core = require("gpuexec.core").model
local gx = require "gpuexec"
local support = require "spec.support"

local assert_below = require("spec.support.launches").assert_below

-- A minute of work in an exact run.
local long_run = [[gx.workload { roles = { { warps = 8, iterations = 500000, body = { { "fp32", count = 256 } } } } }]]

local function workload(iterations)
  return gx.workload { roles = { { warps = 8, iterations = iterations, body = { { "fp32", count = 256 } } } } }
end

-- Runs `call` with each of the model's reports of progress going to `report`.
local function with_reports(report, call)
  local simulate = core.workload
  core.workload = function(machine, launch)
    launch.progress = report
    return simulate(machine, launch)
  end
  local _ <close> = setmetatable({}, { __close = function() core.workload = simulate end })
  return call()
end

describe("progress", function()
  -- A clock on which each reading takes a second stands for a slow prediction.
  local script = [[
    local system, seconds = require("gpuexec.core").system, 0
    system.now = function()
      seconds = seconds + tonumber(arg[1])
      return seconds
    end
    local role = { warps = 8, iterations = 1000, body = { { "fp32", count = 256 } } }
    require("gpuexec").workload { roles = { role } }:predict("H200", { exact = true })
    io.write "done"
  ]]

  local function on_terminal(text, argument, term)
    support.need "script"
    local folder <close> = support.scratch()
    local line = table.concat({ support.quote(support.interpreter), folder:write("s.lua", text), argument }, " ")
    return support.succeeded(support.run({ "script", "-qec", line, "/dev/null" }, { env = { TERM = term or "xterm" } }))
  end

  it("rises from nothing to the whole in an exact run", function()
    local shares = {}
    with_reports(function(done) shares[#shares + 1] = done end, function()
      workload(2000):predict("H200", { exact = true })
    end)
    assert.is_true(#shares >= 10 and shares[1] < 0.1 and shares[#shares] > 0.9 and shares[#shares] <= 1)
    for i = 2, #shares do
      assert.is_true(shares[i] >= shares[i - 1])
    end
  end)

  it("shows on a terminal, and is wiped at the end", function()
    assert.matches("^\r\27%[Ksimulating: %d+%%.*simulating: %d+%%\r\27%[Kdone$", on_terminal(script, 1))
  end)

  it("doesn't show in the first seconds, on a dumb terminal, or in a file", function()
    local folder <close> = support.scratch()
    assert.equal("done", on_terminal(script, 0))
    assert.equal("done", on_terminal(script, 1, "dumb"))
    assert.equal("done", support.lua { folder:write("s.lua", script), 1 }.output)
  end)

  it("doesn't stop a prediction in a sweep's thread, whose standard error is no file", function()
    local in_thread = 'io.stderr = require("gpuexec.parallel.portable").sink()\n' .. script
    assert.equal("done", on_terminal(in_thread, 1))
  end)
end)

describe("an interruption", function()
  it("raises its error from the prediction, and leaves the next one as it would have been", function()
    local before, reports = workload(1000):predict("H200", { exact = true }), 0
    assert.error_matches(function()
      with_reports(function()
        reports = reports + 1
        assert(reports < 3, "enough")
      end, function() workload(500000):predict("H200", { exact = true }) end)
    end, "enough")
    assert.equal(3, reports)
    assert.same(before, workload(1000):predict("H200", { exact = true }))
  end)

  -- The child sends itself the signal at the model's first report, so no time has to be guessed.
  local function interrupted(experiment, options)
    local folder <close> = support.scratch()
    local file = folder:write("e.lua", ([[
      local gx, progress = require "gpuexec", require "gpuexec.progress"
      local new, reports = progress.new, 0
      function progress.new()
        local shown = new()
        local report = shown.report
        function shown.report(done)
          reports = reports + 1
          assert(reports < 50, "it went on")
          if reports == 1 then
            assert(io.popen "kill -INT $PPID"):read "a"
          end
          report(done)
        end
        return shown
      end
      return %s
    ]]):format(experiment))
    return support.lua { support.root .. "/bin/gpuexec", "predict", file, "--device", "h200", options }
  end

  it("by Ctrl-C ends the command, for a workload", function()
    local run = interrupted(long_run, "--exact")
    assert.same({ 130, "gpuexec: interrupted\n" }, { run.status, run.output })
  end)

  it("and for a kernel that never ends, while its blocks are still being counted", function()
    support.need("toolkit", "nvdisasm")
    local run = interrupted(([[gx.kernel { file = %q, name = "wander" }:configure {
      grid = 1000, block = 256, args = { gx.buffer("i32", 1 << 24), gx.buffer("i32", 256000), 1 << 30 } }
    ]]):format(support.root .. "/spec/support/irregular.cu"))
    assert.same({ 130, "gpuexec: interrupted\n" }, { run.status, run.output })
  end)
end)

describe("the memory that a prediction takes", function()
  local function peak_kibibytes(trips, exact)
    return tonumber(support.succeeded(support.lua(([[
      local gx = require "gpuexec"
      local device = gx.device { base = "H200", sms = 4 }
      local args = { gx.buffer("i32", 1 << 24), gx.buffer("i32", 8 * 128), %d }
      gx.kernel { file = %q, name = "wander" }:configure { grid = 8, block = 128, args = args }
        :predict(device, { exact = %s })
      print(io.open "/proc/self/status":read "a":match "VmHWM:%%s*(%%d+)")
    ]]):format(trips, support.root .. "/spec/support/irregular.cu", exact))))
  end

  for _, exact in ipairs { false, true } do
    it("doesn't grow with the trips of a loop that can't be skipped" .. (exact and ", if exact" or ""), function()
      support.need("toolkit", "nvdisasm")
      if support.sanitizer then
        return pending "the sanitizers keep freed memory"
      end
      peak_kibibytes(1, exact) -- compiles it
      assert_below(peak_kibibytes(300, exact) + 2048, peak_kibibytes(3000, exact))
    end)
  end
end)
