-- The Lua blocks of a Markdown page, as one script whose line numbers are the page's.
local support = require "spec.support"

local snippets = {}

-- What the words after ```lua ask for.
local needs_of = { gpu = { "gpu", "nvdisasm" }, cuda = { "nvdisasm" }, gnuplot = { "gnuplot" } }

-- A list of { line, code, needs }; line is that of the opening fence.
function snippets.blocks(page)
  local blocks, open = {}, nil
  local number = 0
  for line in page:gmatch "([^\n]*)\n?" do
    number = number + 1
    local fence, words = line:match "^%s*(```+)([^`]*)$"
    if open and fence and #fence >= #open.fence and not words:find "%S" then
      open = nil
    elseif open then
      open.code = open.code .. line .. "\n"
    elseif fence then
      open = { fence = fence, line = number, code = "", needs = {} }
      local tags = words:match "^%s*[Ll]ua%f[%W](.*)$"
      blocks[#blocks + 1] = tags and open or nil
      for tag in (tags or ""):gmatch "%S+" do
        local needs = needs_of[tag] or error(("line %d: %q is not gpu, cuda or gnuplot"):format(number, tag))
        table.move(needs, 1, #needs, #open.needs + 1, open.needs)
      end
    end
  end
  assert(not open, "a code block is never closed")
  return blocks
end

-- Why a block can't run here, or nil.
function snippets.obstacle(block)
  return support.missing(table.unpack(block.needs))
end

-- Runs the blocks that can run here, in order and sharing their locals, in a scratch folder with the examples.
function snippets.run(blocks, name)
  local script, lines = 'local gx = require "gpuexec"', 1
  for _, block in ipairs(blocks) do
    if not snippets.obstacle(block) then
      script = script .. ("\n"):rep(block.line - lines) .. ";\n" .. block.code
      lines = block.line + 1 + select(2, block.code:gsub("\n", ""))
    end
  end
  local folder <close> = support.scratch()
  support.succeeded(support.run { "cp", "-R", support.root .. "/examples", folder.path })
  return support.lua(("assert(load(%q, %q))()"):format(script, "@" .. name), { cwd = folder.path })
end

return snippets
