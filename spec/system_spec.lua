local support = require "spec.support"
local system = require("gpuexec.core").system

describe("the OS calls", function()
  it("gives SHA-256's published digests, and sha256sum's at every padding length", function()
    assert.equal("ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad", system.digest "abc")
    assert.equal("cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0", system.digest(("a"):rep(1000000)))
    for _, size in ipairs { 0, 55, 56, 63, 64, 65, 119, 120 } do
      local text = ("\200"):rep(size)
      assert.equal(system.run({ "sha256sum" }, { input = text }).stdout:sub(1, 64), system.digest(text))
    end
  end)

  it("makes nested folders, and says when a file is in the way", function()
    local dir <close> = support.scratch()
    assert.is_true(system.mkdir(dir.path .. "/a b/c/"))
    assert.is_true(system.mkdir(dir.path .. "/a b/c"))
    assert.same({ "c" }, system.list(dir.path .. "/a b"))
    assert.matches("Not a directory", select(2, system.mkdir(dir:write("file", ""))))
  end)

  it("replaces a file through its link, keeps its mode and leaves nothing else", function()
    local dir <close> = support.scratch()
    dir:write("real", "old")
    support.succeeded(support.run("chmod 700 real && ln -s real link", { cwd = dir.path }))
    assert.is_true(system.write_file(dir.path .. "/link", "new\0"))
    assert.equal("new\0", system.read_file(dir.path .. "/real"))
    assert.is_true(system.stat(dir.path .. "/real").executable)
    assert.equal(2, #system.list(dir.path))
  end)

  it("keeps the old content when a write fails half way", function()
    local dir <close> = support.scratch()
    dir:write("file", "old")
    local script = dir:write("write.lua",
      [[print(require("gpuexec.core").system.write_file("file", ("x"):rep(1 << 20)))]])
    local run = support.run(("trap '' XFSZ; ulimit -f 16; %s %s"):format(support.quote(support.interpreter),
      support.quote(script)), { cwd = dir.path })
    assert.matches("^nil\tfile: File too large", run.stdout)
    assert.equal("old", dir:read "file")
    assert.equal(2, #system.list(dir.path))
  end)

  it("runs a program with no shell between", function()
    local run = system.run { "printf", "%s|", "$HOME", "a b", "; x" }
    assert.same({ status = 0, timed_out = false, stdout = "$HOME|a b|; x|", stderr = "" }, run)
    assert.equal(3, system.run { "sh", "-c", "exit 3" }.status)
    assert.equal(1 << 20, #system.run({ "cat" }, { input = ("x"):rep(1 << 20) }).stdout)
    assert.matches("No such file", select(2, system.run { "gpuexec-no-such-program" }))
    assert.is_true(system.run({ "sleep", "5" }, { timeout = 0.05 }).timed_out)
  end)

  it("refuses a path that a zero byte would cut short", function()
    assert.error_matches(function() system.read_file "a\0b" end, "zero byte")
  end)

  it("locks a file against a second opener until it is closed", function()
    local dir <close> = support.scratch()
    local first, second = io.open(dir:write("file", "")), io.open(dir.path .. "/file")
    assert.is_true(system.lock(first))
    assert.is_nil(system.lock(second))
    first:close()
    assert.is_true(system.lock(second))
    second:close()
    assert.error_matches(function() system.fsync(second) end, "closed")
  end)
end)
