local cache = require "gpuexec.cache"
local support = require "spec.support"
local system = require("gpuexec.core").system

describe("the disk cache", function()
  local dir, real_folder
  before_each(function()
    dir, real_folder = support.scratch(), cache.folder
    cache.folder = function() return dir.path end
  end)
  after_each(function()
    cache.folder = real_folder
    dir:remove()
  end)

  it("tells apart lists that join to the same text", function()
    assert.not_equal(cache.key { "ab", "c" }, cache.key { "a", "bc" })
  end)

  it("makes an entry once, and again after any damage", function()
    local made, path = 0, dir.path .. "/kind/" .. cache.key { "a" }
    local function fetch()
      return cache.fetch("kind", { "a" }, function()
        made = made + 1
        return "data\0"
      end)
    end
    assert.equal("data\0data\0", fetch() .. fetch())
    assert.equal(1, made)
    cache.put("kind", cache.key { "b" }, "other")
    local good = support.read(path)
    for i, damaged in ipairs { "", good:sub(1, -2), good .. "x", good:sub(1, -2) .. "y",
      dir:read("kind/" .. cache.key { "b" }) } do
      support.write(path, damaged)
      assert.equal("data\0", fetch())
      assert.equal(1 + i, made)
    end
  end)

  it("still answers where it can't write", function()
    cache.folder = function() return dir:write("file", "") .. "/below" end
    assert.equal("data", cache.fetch("kind", { "a" }, function() return "data" end))
  end)

  it("drops the least recently used entries, and no file that isn't its own", function()
    local old, new = cache.key { "old" }, cache.key { "new" }
    cache.put("kind", old, "1")
    cache.put("kind", new, "2")
    dir:write("kind/notes.txt", ("x"):rep(1000))
    dir:write("kind/.gpuexec-1-0.tmp", "")
    support.succeeded(support.run({ "touch", "-d", "2 days ago", old, "notes.txt", ".gpuexec-1-0.tmp" },
      { cwd = dir.path .. "/kind" }))
    cache.prune("kind", 100)
    assert.is_nil(cache.get("kind", old))
    assert.equal("2", cache.get("kind", new))
    assert.is_nil(system.stat(dir.path .. "/kind/.gpuexec-1-0.tmp"))
    assert.is_table(system.stat(dir.path .. "/kind/notes.txt"))
  end)

  it("shows only whole entries while writers race and are killed", function()
    local key = cache.key { "shared" }
    cache.put("kind", key, ("0"):rep(200000))
    local writer = dir:write("writer.lua", ([[
      local cache = require "gpuexec.cache"
      while true do cache.put("kind", %q, arg[1]:rep(200000)) end]]):format(key))
    local reader = dir:write("reader.lua", ([[
      local cache, seen, writers, deadline = require "gpuexec.cache", {}, 0, os.time() + 60
      repeat
        local data = assert(cache.get("kind", %q), "a torn entry")
        assert(data == data:sub(1, 1):rep(200000))
        writers, seen[data] = writers + (seen[data] and 0 or 1), true
      until writers >= 3 or os.time() > deadline
      print(writers)]]):format(key))
    local run = support.run({ "sh", "-c", [[for i in 1 2 3; do "$0" "$1" $i & pids="$pids $!"; done
      "$0" "$2"; status=$?; kill -9 $pids; wait; exit $status]], support.interpreter, writer, reader },
      { env = { GPUEXEC_CACHE = dir.path } })
    assert.equal("3\n", support.succeeded(run))
    assert.equal(200000, #cache.get("kind", key))
  end)

  it("lives in GPUEXEC_CACHE, else under XDG_CACHE_HOME, else under HOME", function()
    local function folder(env)
      return support.succeeded(support.lua('io.write(require("gpuexec.cache").folder())', { env = env }))
    end
    assert.equal("/a", folder { GPUEXEC_CACHE = "/a", XDG_CACHE_HOME = "/b" })
    assert.equal("/b/gpuexec", folder { GPUEXEC_CACHE = "", XDG_CACHE_HOME = "/b" })
    assert.equal("/c/.cache/gpuexec", folder { GPUEXEC_CACHE = false, XDG_CACHE_HOME = false, HOME = "/c" })
  end)
end)
