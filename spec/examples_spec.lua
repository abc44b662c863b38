local support = require "spec.support"

describe("from another folder, the example", function()
  local examples = support.files(support.root .. "/examples", "/examples/[^/]*%.lua$")
  assert(#examples > 0, "found no examples")

  for _, path in ipairs(examples) do
    it(path:match "[^/]*$" .. " runs and prints an answer", function()
      local folder <close> = support.scratch()
      assert.matches("%w", support.succeeded(support.lua({ path }, { cwd = folder.path, timeout = 900 })))
    end)
  end
end)
