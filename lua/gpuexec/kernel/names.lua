-- Matches the names that users write with the mangled ones in machine code.
local locale = require "gpuexec.locale"

local names = {}

local MOST_LISTED = 20

---"ns::k" for "_ZN2ns1kIfEEvT_": the qualified name, without template arguments or unnamed namespaces.
---@param symbol string
---@return string
function names.plain(symbol)
  local nested, at = symbol:match "^_Z(N?)()"
  local parts = {}
  while at do
    local length, start = symbol:match("^L?(%d%d?%d?%d?)()", at)
    local part = length and symbol:sub(start, start + length - 1)
    if part and not part:find "^_GLOBAL__N" and not part:find "^_INTERNAL_" then
      parts[#parts + 1] = part
    end
    at = part and nested == "N" and start + #part
  end
  return #parts > 0 and table.concat(parts, "::") or symbol
end

---The symbols that `name` could mean: itself, else those with that qualified name, else those that end in it.
---@param name string
---@param symbols string[]
---@return string[]
function names.matching(name, symbols)
  local by_rank = { {}, {}, {} }
  name = name:gsub("^::", "")
  for _, symbol in ipairs(symbols) do
    local plain = names.plain(symbol)
    local rank = symbol == name and 1 or plain == name and 2 or plain:sub(- #name - 2) == "::" .. name and 3
    if rank then
      table.insert(by_rank[rank], symbol)
    end
  end
  return by_rank[1][1] and by_rank[1] or by_rank[2][1] and by_rank[2] or by_rank[3]
end

---For a message: plain names, with the mangled ones where those alone tell symbols apart.
---@param symbols string[]
---@return string
function names.list(symbols)
  local uses, shown = {}, {}
  for _, symbol in ipairs(symbols) do
    uses[names.plain(symbol)] = (uses[names.plain(symbol)] or 0) + 1
  end
  for i, symbol in ipairs(symbols) do
    local plain = names.plain(symbol)
    shown[i] = uses[plain] > 1 and ("%s (%s)"):format(plain, symbol) or plain
  end
  locale.sort(shown)
  if #shown > MOST_LISTED then
    return ("%s and %d more"):format(table.concat(shown, ", ", 1, MOST_LISTED), #shown - MOST_LISTED)
  end
  return #shown > 0 and table.concat(shown, ", ") or "none"
end

---The one kernel that `name` means, or the only one there is.
---@param name string?
---@param entries string[]
---@param where string
---@return string? entry
---@return string? message
function names.choose_kernel(name, entries, where)
  local matches = name and names.matching(name, entries) or entries
  if #matches == 1 then
    return matches[1]
  elseif #matches > 1 and name then
    return nil, ("%q names several kernels in %s; give template arguments or one of these mangled names: %s"):format(
      name, where, names.list(matches))
  elseif #matches > 1 then
    return nil, ("%s has several kernels, so name must be given: %s"):format(where, names.list(matches))
  end
  return nil, ("%s has no kernel%s; its kernels are: %s (a template needs its arguments, as in k<float>)"):format(
    where, name and (" named %q"):format(name) or "", names.list(entries))
end

return names
