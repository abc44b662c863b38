local support = require "spec.support"

describe("the rockspec", function()
  local paths = support.files(support.root .. "/rockspec", "%.rockspec$")
  local rockspec = {}
  assert(loadfile(paths[1], "t", rockspec))()

  it("is the only one, and has the package's version", function()
    assert.same({ ("%s/rockspec/gpuexec-%s.rockspec"):format(support.root, rockspec.version) }, paths)
    assert.equal(require("gpuexec").version, rockspec.version:match "^(.*)%-%d+$")
  end)

  it("depends on exactly the modules that the package requires", function()
    local declared, required = {}, { lua = true }
    for _, dependency in ipairs(rockspec.dependencies) do
      declared[dependency:match "^%S+":gsub("^lua%-", "")] = true
    end
    for _, path in ipairs(support.files(support.root .. "/lua", "%.lua$")) do
      for name in support.read(path):gmatch '%f[%w]require[ (]"([%w_]+)' do
        required[name] = name ~= "gpuexec" or nil
      end
    end
    assert.same(required, declared)
  end)
end)
