local support = require "spec.support"

describe("the spec runner", function()
  local function busted(spec)
    local folder <close> = support.scratch()
    return support.lua({ "mk/busted.lua", folder:write("x_spec.lua", spec) }, { cwd = support.root })
  end

  it("closes with the counts, and gives the reasons for skips", function()
    local run = busted [[
      it("passes", function() require("spec.support").need "sh" end)
      it("fails", function() assert.equal(1, 2) end)
      it("raises", function() error "broken" end)
      it("skips", function() require("spec.support").need("sh", "no-such-program") error "went on" end)
    ]]
    assert.is_false(run.ok)
    assert.matches("skipped 1: no%-such%-program is not installed\n1 passed, 2 failed, 1 skipped\n$", run.stdout)
  end)

  it("fails when no spec ran", function()
    local run = busted ""
    assert.is_false(run.ok)
    assert.matches("no spec ran", run.stdout)
  end)

  it("gives a child process the C module, its folder, environment and input", function()
    local folder <close> = support.scratch()
    folder:write("a b/note", "it's")
    local run = support.lua([[
      require "gpuexec.core"
      print(io.open("note"):read "a", os.getenv "WORD", os.getenv "HOME", io.read "a")
      os.exit(3, true)
    ]], { cwd = folder.path .. "/a b", env = { WORD = "$x 'y'", HOME = false }, stdin = "in" })
    assert.same({ 3, "it's\t$x 'y'\tnil\tin\n", "" }, { run.status, run.stdout, run.stderr })
  end)
end)
