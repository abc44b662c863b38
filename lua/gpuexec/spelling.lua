-- What a misspelt name may have meant.
local locale = require "gpuexec.locale"

local spelling = {}

local SUGGESTIONS = 4

---@param a string
---@param b string
---@return integer edits insertions, deletions and replacements
function spelling.distance(a, b)
  local above = {}
  for j = 0, #b do
    above[j] = j
  end
  for i = 1, #a do
    local row = { [0] = i }
    for j = 1, #b do
      row[j] = math.min(above[j] + 1, row[j - 1] + 1, above[j - 1] + (a:byte(i) == b:byte(j) and 0 or 1))
    end
    above = row
  end
  return above[#b]
end

---@param scores table<string, number> lower for a likelier name
---@return string[] names the likeliest few, in order
function spelling.best(scores)
  local names = locale.sorted_keys(scores)
  table.sort(names, function(a, b)
    return scores[a] < scores[b] or scores[a] == scores[b] and locale.precedes(a, b)
  end)
  return table.move(names, 1, SUGGESTIONS, 1, {})
end

return spelling
