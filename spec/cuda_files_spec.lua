local cuda_files = require "gpuexec.cuda_files"
local support = require "spec.support"

describe("the package's CUDA files", function()
  it("are read by their names under the package's folder", function()
    assert.equal(support.read(support.root .. "/lua/gpuexec/gemm/tiles.cu"), cuda_files.read "gemm/tiles.cu")
  end)

  it("are named when missing", function()
    assert.error_matches(function() cuda_files.read "gemm/absent.cu" end, "incomplete: .*/gpuexec/gemm/absent%.cu")
  end)

  -- Reads a file from a copy of the module in "my host", after `setup` has said how to load that.
  local function read_in_host(setup)
    local folder <close> = support.scratch()
    folder:write("my host/gpuexec/cuda_files.lua", support.read(support.root .. "/lua/gpuexec/cuda_files.lua"))
    folder:write("my host/gpuexec/probe.cu", "the host's")
    return support.lua(([[
      require "gpuexec.check"
      local name, file = "gpuexec.cuda_files", "my host/gpuexec/cuda_files.lua"
      local stripped = load(string.dump(loadfile(file), true))
      %s
      local files = require(name)
      package.path = ""
      io.write(files.read "probe.cu")
    ]]):format(setup), { cwd = folder.path }).output
  end

  for how, setup in pairs {
    ["has a path of its own"] = 'package.path = "my host/?.lua"',
    ["has a searcher of its own"] = "table.insert(package.searchers, 1, function(wanted)"
      .. " if wanted == name then return stripped, file end end)",
    ["preloads the module from its file"] = "package.preload[name] = loadfile(file)",
    ["preloads it from memory"] = 'package.preload[name], package.path = stripped, "my host/?.lua"',
  } do
    it("are found where a host " .. how, function()
      assert.equal("the host's", read_in_host(setup))
    end)
  end

  it("are asked for where a host gives no way to find them", function()
    assert.matches("probe%.cu: add the folder .* to package%.path",
      read_in_host 'package.preload[name], package.path = stripped, ""')
  end)
end)

describe("the embedded PTX", function()
  for _, product in ipairs { "core.so", "gpuexec-worker" } do
    it("is whole in " .. product .. ", and assembles", function()
      support.need "toolkit"
      local ptx = support.read((support.core:gsub("core%.so$", product))):match "%.version %d[^\0]*"
      for _, name in ipairs { "gx_fill", "gx_checksum", "gx_evict", "gx_gate", "gx_lap", "gx_clock" } do
        assert.equal(name, require "gpuexec".kernel { ptx = ptx, name = name }:compiled "H200".entry)
      end
    end)
  end
end)
