-- Splits a file of CUDA C++ into its directives and top-level declarations, by brackets and words alone. It expands no
-- macro and takes every branch of every #if, so it may misread; what is built on it must check with the compiler.
local cache = require "gpuexec.cache"

local declarations = {}

---@class gpuexec.Directive
---@field first integer
---@field last integer
---@field name string such as "define"
---@field rest string
---@field within gpuexec.Conditional[] those around it, and its own
---@field nested? true it lies inside a declaration

---@alias gpuexec.Conditional gpuexec.Directive[] an #if with its #elif, #else and #endif

---@class gpuexec.Declaration
---@field first integer
---@field last integer
---@field kind "function"|"scope"|"other" a scope is the opening or closing of a namespace or extern "C"
---@field head string its code, up to a function's body
---@field body? string a function's
---@field scope string such as "a::b::"
---@field within gpuexec.Conditional[] those around its start
---@field directives gpuexec.Directive[] those inside it

---@class gpuexec.SourceFile
---@field text string
---@field directives gpuexec.Directive[]
---@field declarations gpuexec.Declaration[]

---@param text string
---@param at integer
---@return integer? last of the comment or literal that starts here
local function skip(text, at)
  local pair, quote = text:sub(at, at + 1), text:sub(at, at)
  if pair == "/*" then
    return select(2, text:find("*/", at + 2, true)) or #text
  elseif pair == "//" then
    return text:find("[^\\]\n", at) or #text
  elseif quote == "/" or quote == "'" and text:sub(math.max(at - 20, 1), at - 1):find "%f[%w_]%d[%w.']*$" then
    return nil
  elseif quote == '"' and text:sub(at - 1, at - 1) == "R" and text:find('^"[%w_]*%(', at) then
    return select(2, text:find(")" .. text:match('^"([%w_]*)', at) .. '"', at, true))
  end
  repeat
    at = text:find("[\\\n" .. quote .. "]", at + (text:sub(at, at) == "\\" and 2 or 1)) or #text
  until at >= #text or text:sub(at, at) ~= "\\"
  return text:sub(at, at) == quote and at or nil
end

---The text with spaces for its comments and for the insides of its literals, so that places stay the same.
---@param text string
---@return string
local function without_comments(text)
  local parts, from, at = {}, 1, text:find "[/\"']"
  while at do
    local last = skip(text, at)
    if last then
      local quote = text:match("^[\"']?", at)
      parts[#parts + 1] = text:sub(from, at - 1) .. quote .. (" "):rep(last - at + 1 - 2 * #quote) .. quote
      from = last + 1
    end
    at = text:find("[/\"']", (last or at) + 1)
  end
  return table.concat(parts) .. text:sub(from)
end

---@param code string
---@return gpuexec.Directive[]? nil if the conditionals don't nest
---@return string code with spaces for them
local function take_directives(code)
  local directives, open, nested = {}, {}, true
  code = ("\n" .. code:gsub("\\\n", "  ")):gsub("\n()([ \t]*#[ \t]*(%a*)([^\n]*))", function(at, line, name, rest)
    local directive = { first = at - 1, last = at - 2 + #line, name = name, rest = rest }
    open[#open + 1] = name:find "^if" and {} or nil
    if name:find "^if" or name:find "^el" or name == "endif" then
      nested = nested and open[1] ~= nil
      table.insert(open[#open] or {}, directive)
    end
    directive.within, directives[#directives + 1] = { table.unpack(open) }, directive
    if name == "endif" then
      open[#open] = nil
    end
    return "\n" .. (" "):rep(#line)
  end):sub(2)
  return nested and not open[1] and directives or nil, code
end

---A head without its template parameters and attributes, whose brackets say nothing of what it declares.
---@param head string
---@return string
function declarations.plain_head(head)
  for _, pattern in ipairs {
    "%f[%w_]template%s*%b<>", "%f[%w_]__%a[%w_]*__%s*%b()", "%f[%w_]alignas%s*%b()", "%[%b[]%]",
  } do
    head = head:gsub(pattern, " ")
  end
  return head
end

---@param head string what precedes a brace
---@return boolean
local function is_function(head)
  local outer = declarations.plain_head(head):gsub("%f[%w_]operator%s*[^%w%s(]+", "operator"):gsub("%b()", "()")
  local is_class = outer:find "^%s*typedef" or outer:find "%f[%w_]struct%s[^(]*:" or outer:find "%f[%w_]class%s[^(]*:"
  return outer:find "%(" ~= nil and not outer:find "=" and not is_class
end

---@param code string with no comments or directives
---@return gpuexec.Declaration[]? nil if the brackets don't match
local function take_declarations(code)
  local list, scopes, at, first = {}, { "" }, 1, code:find "%S"

  ---@param kind string
  ---@param head_last integer
  ---@param last integer
  local function add(kind, head_last, last)
    list[#list + 1] = {
      first = first, last = last, kind = kind, head = code:sub(first or 0, head_last), scope = scopes[#scopes],
      body = kind == "function" and code:sub(head_last + 1, last) or nil,
    }
    first = code:find("%S", last + 1)
  end

  while first do
    local found = code:find("[;{}(]", at) or #code
    local mark = code:sub(found, found)
    local last = (mark == "(" or mark == "{") and select(2, code:find(mark == "(" and "^%b()" or "^%b{}", found))
    local head = mark == "{" and code:sub(first, found - 1) or ""
    if last == nil or mark == "}" and #scopes == 1 then
      return nil
    elseif head:find "^[%w%s]-%f[%w_]namespace%f[^%w_][%w_:%s]*$" or head:find '^extern%s*" *"%s*$' then
      add("scope", found, found)
      local name = (head:match "namespace(.*)" or ""):gsub("%s", "")
      scopes[#scopes + 1], last = scopes[#scopes] .. (name ~= "" and name .. "::" or ""), found
    elseif mark == "{" and is_function(head) then
      add("function", found - 1, last)
    elseif not last or last == #code then
      add(mark == "}" and "scope" or "other", last or found, last or found)
      scopes[#scopes] = mark ~= "}" and scopes[#scopes] or nil
    end
    at = (last or found) + 1
  end
  return list
end

---@param list gpuexec.Declaration[]
---@param directives gpuexec.Directive[]
local function place_directives(list, directives)
  local at, within = 1, {}
  for _, declaration in ipairs(list) do
    declaration.within, declaration.directives = within, {}
    while directives[at] and directives[at].first < declaration.last do
      local directive = directives[at]
      within = { table.unpack(directive.within, 1, #directive.within - (directive.name == "endif" and 1 or 0)) }
      if directive.first < declaration.first then
        declaration.within = within
      else
        declaration.directives[#declaration.directives + 1], directive.nested = directive, true
      end
      at = at + 1
    end
  end
end

---The file, or false where its parts can't be told apart. Don't alter it.
---@type fun(text: string): gpuexec.SourceFile|false
declarations.of = cache.memoized(function(text)
  local directives, code = take_directives(without_comments(text))
  local list = directives and take_declarations(code)
  if not (list and directives) then
    return false
  end
  place_directives(list, directives)
  return { text = text, directives = directives, declarations = list }
end)

---The declarations of the kernels with this unqualified name, in a source and its headers.
---@param snapshot gpuexec.Source
---@param name string
---@return gpuexec.Declaration[]
function declarations.kernels_named(snapshot, name)
  local found = {}
  for _, path in ipairs { snapshot.path, table.unpack(snapshot.headers) } do
    for _, declaration in ipairs((declarations.of(snapshot.linked[path]) or {}).declarations or {}) do
      local head = declarations.plain_head(declaration.head)
      found[#found + 1] = head:find("%f[%w_]void%f[^%w_][^(]-%f[%w_]" .. name .. "%s*[(<]") and declaration or nil
    end
  end
  return found
end

return declarations
