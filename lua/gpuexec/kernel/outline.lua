-- A source cut down to what its kernels' parameters and its constants depend on. The types are then read from that, so
-- variants that differ only elsewhere share one reflection, and it is quick. If the cut takes too much, the outline
-- doesn't compile, and the whole source is used.
local cache = require "gpuexec.cache"
local declarations = require "gpuexec.kernel.declarations"
local source = require "gpuexec.kernel.source"
local toolkit = require "gpuexec.kernel.toolkit"

local outline = {}

---@alias gpuexec.Words table<string, true>

---@param text string
---@param words? gpuexec.Words to add to
---@param pattern? string
---@return gpuexec.Words
local function words_of(text, words, pattern)
  words = words or {}
  for word in text:gmatch(pattern or "%f[%w_][%a_][%w_]*") do
    words[word] = true
  end
  return words
end

local KEYWORDS = words_of [[
  auto bool char class const constexpr decltype defined double enum extern float inline int long namespace short signed
  sizeof static struct template typedef typename union unsigned using void volatile __device__ __host__ __restrict__
]]
local OWN_MACROS = words_of "defined __CUDA_ARCH__ __CUDACC__ __cplusplus"
-- Their meaning changes with the compiler, or with the lines that the outline leaves out.
local UNSTABLE = words_of "__CUDACC_RTC__ __NVCC__ __LINE__ __COUNTER__"
local LIGHT_HEADERS = { { "half", "cuda_fp16.h" }, { "bfloat16", "cuda_bf16.h" }, { "int%w+_t%f[^%w_]", "stdint.h" } }
local FLAGS_WITHOUT_BEARING = { "^%-O%d", "^%-+maxrregcount", "^%-Xptxas", "^%-%-ptxas%-options", "^%-+use_fast_math" }
-- A compiler describes what a pointer points to only if some code needs its size.
local POINTER_USE = [[
template <class Gx> __device__ auto gpuexec_use(Gx *gx, int) -> decltype(void(sizeof(Gx))) {
  Gx *volatile gx_next = gx + 1;
}
template <class Gx> __device__ void gpuexec_use(const Gx &, long) {}
]]
local LAUNCH_ATTRIBUTES = { "__launch_bounds__", "__maxnreg__", "__cluster_dims__" }

---@class gpuexec.Outlining
---@field files table<string, gpuexec.SourceFile>
---@field macros table<string, string> the bodies of all definitions of each
---@field needed gpuexec.Words
---@field mentions table<string, integer> how often each word stands in the files
---@field kept table<table, { first: integer, last: integer, text: string? }> by declaration or directive
---@field foreign? boolean a condition asks for a macro that only a header of the system could define

---@param self gpuexec.Outlining
---@param words gpuexec.Words gains all that its macros mention
---@return boolean whether any of them is more than a number
local function expand(self, words)
  local waiting, opaque = {}, false
  for word in pairs(words) do
    waiting[#waiting + 1] = self.macros[word]
  end
  while waiting[1] do
    local body = table.remove(waiting)
    words["##"] = words["##"] or body:find "##" and true
    for word in pairs(words_of(body)) do
      waiting[#waiting + 1], words[word], opaque = not words[word] and self.macros[word] or nil, true, true
    end
  end
  return opaque
end

---The names that a declaration may declare, and whether it is wanted for its own sake.
---@param self gpuexec.Outlining
---@param declaration gpuexec.Declaration
---@return gpuexec.Words
---@return boolean is_root
local function survey(self, declaration)
  local head, words = declaration.head, words_of(declaration.head)
  local opaque = expand(self, words)
  local is_root = words.__global__ or words.__constant__ or words._Pragma or declaration.kind == "scope"
  if opaque or words.operator and words.constexpr then
    return words, is_root
  elseif words.static_assert and head:find "^static_assert" then
    return {}, false
  elseif declaration.body then
    return words_of(declarations.plain_head(head):gsub("%b()", "()"), {}, "([%w_]+)%s*[(<]"), is_root
  end
  local outer = words.enum and head or head:gsub("%b{}", "{}")
  outer = outer:gsub("%b()", function(group) return group:match "^%(%s*[*&][^(]-%)" or "()" end)
  return words_of(declarations.plain_head(outer):gsub("%sfinal%s", " "), {}, "([%w_]+)%s*[=,;%[{():<}]"), is_root
end

---@param self gpuexec.Outlining
---@param conditionals gpuexec.Conditional[]
local function keep_conditions(self, conditionals)
  for _, conditional in ipairs(conditionals) do
    for _, branch in ipairs(not self.kept[conditional[1]] and conditional or {}) do
      local words = words_of(branch.rest)
      expand(self, words)
      for word in pairs(words) do
        self.needed[word], self.foreign = true, self.foreign or not (self.macros[word] or OWN_MACROS[word])
      end
      self.kept[branch] = branch
    end
  end
end

---@param head string of a kernel
---@return string
local function body_using_pointers(head)
  local uses = ""
  for parameter in ((head:match ".*%f[(](%b())%s*$" or ""):sub(2, -2) .. ","):gmatch "[^,]*" do
    local name = parameter:match "%*[%w_%s]-([%a_][%w_]*)%s*$"
    uses = name and not KEYWORDS[name] and ("%s gpuexec_use(%s, 0);"):format(uses, name) or uses
  end
  return ("\n{%s }"):format(uses)
end

---Keeps a declaration, without a body that no type can depend on, and with the conditions around and within it.
---@param self gpuexec.Outlining
---@param file gpuexec.SourceFile
---@param declaration gpuexec.Declaration
local function keep(self, file, declaration)
  local words = words_of(declaration.head)
  expand(self, words)
  local whole = not declaration.body or not words.__global__ and (words.constexpr or words.consteval or words.auto)
  local last = whole and declaration.last or declaration.first + #declaration.head - 1
  local text, code = file.text:sub(declaration.first, last), declaration.head .. (whole and declaration.body or "")
  for _, name in ipairs(LAUNCH_ATTRIBUTES) do
    text, code = text:gsub(name .. "%s*%b()", ""), code:gsub(name .. "%s*%b()", "")
  end
  local ending = whole and "" or words.__global__ and body_using_pointers(code) or "\n;"
  self.kept[declaration] = { first = declaration.first, last = last, text = text .. ending }
  words_of(code, self.needed)
  keep_conditions(self, declaration.within)
  for _, directive in ipairs(declaration.directives) do
    if directive.first < last then
      keep_conditions(self, directive.within)
      words_of(directive.rest, self.needed)
    end
  end
end

---@param self gpuexec.Outlining
---@param directive gpuexec.Directive
---@param file gpuexec.SourceFile
---@param with_system boolean
---@return boolean?
local function is_wanted(self, directive, file, with_system)
  if directive.name == "define" or directive.name == "undef" then
    local name = directive.rest:match "[%w_]+"
    return self.needed[name] or with_system and self.mentions[name] == 1 -- then it is for a header of the system
  elseif directive.name == "include" then
    return with_system or self.files[file.text:sub(directive.first, directive.last):match '"(.-)"'] ~= nil
  end
  return directive.name == "pragma" and not directive.nested
end

---@param a gpuexec.Words
---@param b gpuexec.Words
---@return boolean
local function share_a_name(a, b)
  for word in pairs(a) do
    if b[word] and not KEYWORDS[word] then
      return true
    end
  end
  return false
end

---Keeps the kernels' heads and the constants, then whatever declares a word that is kept, until that is all.
---@param self gpuexec.Outlining
---@param with_system boolean
local function close_over(self, with_system)
  local waiting, namespaces = {}, {}
  for _, file in pairs(self.files) do
    for _, declaration in ipairs(file.declarations) do
      waiting[declaration] = { file, survey(self, declaration) }
      words_of(declaration.scope, namespaces)
    end
  end
  repeat
    local grew = false
    expand(self, self.needed)
    for declaration, found in pairs(waiting) do
      local used = declaration.head:match "^using%s+namespace[%s:]+([%w_]+)"
      if found[3] or used and (with_system or namespaces[used]) or not used and share_a_name(found[2], self.needed) then
        keep(self, found[1], declaration)
        waiting[declaration], grew = nil, true
      end
    end
    for _, file in pairs(self.files) do
      for _, directive in ipairs(file.directives) do
        if not self.kept[directive] and is_wanted(self, directive, file, with_system) then
          keep_conditions(self, directive.within)
          words_of(directive.name == "pragma" and directive.rest or "", self.needed)
          self.kept[directive], grew = directive, true
        end
      end
    end
  until not grew
end

---@param self gpuexec.Outlining
---@param file gpuexec.SourceFile
---@return string
local function text_of(self, file)
  local pieces, lines, written = {}, {}, 0
  for _, list in ipairs { file.declarations, file.directives } do
    for _, item in ipairs(list) do
      pieces[#pieces + 1] = self.kept[item]
    end
  end
  table.sort(pieces, function(a, b) return a.first < b.first end)
  for _, piece in ipairs(pieces) do
    if piece.first > written then
      lines[#lines + 1], written = piece.text or file.text:sub(piece.first, piece.last), piece.last
    end
  end
  return table.concat(lines, "\n") .. "\n"
end

---@param self gpuexec.Outlining
---@param definition string as after #define
local function add_macro(self, definition)
  local name, body = definition:match "^%s*([%w_]*)(.*)$"
  self.macros[name] = (self.macros[name] or "") .. " " .. body
end

---False where the file hides from its brackets what belongs to what.
---@param self gpuexec.Outlining
---@param file gpuexec.SourceFile
---@return boolean
local function add_file(self, file)
  local plain = true
  for _, directive in ipairs(file.directives) do
    plain = plain and not (directive.name == "include" and directive.nested)
    if directive.name == "define" then
      add_macro(self, directive.rest)
    end
  end
  for _, declaration in ipairs(file.declarations) do
    local body = declaration.body or ""
    plain = plain and not body:find("__constant__", 1, true) and not body:find("__global__", 1, true)
      and not (declaration.head:find "^template" and declaration.head:find("__constant__", 1, true))
  end
  for word in file.text:gmatch "[%w_]+" do
    self.mentions[word] = (self.mentions[word] or 0) + 1
  end
  return plain
end

---@class gpuexec.Outline
---@field linked table<string, string> as in a snapshot
---@field digest string
---@field needed gpuexec.Words
---@field mentions table<string, integer>

---@param snapshot gpuexec.Source
---@param definitions string[] from outside the source
---@param name_words string those of the kernel's name
---@param with_system boolean keeps the system's headers, which are most of a compiler's work
---@return gpuexec.Outline|false
local function make(snapshot, definitions, name_words, with_system)
  ---@type gpuexec.Outlining
  local self = { files = {}, macros = {}, needed = words_of(name_words), mentions = {}, kept = {} }
  local paths, linked, parts = { source.FORCED, snapshot.path, table.unpack(snapshot.headers) }, {}, {}
  for _, definition in ipairs(definitions) do
    add_macro(self, definition)
  end
  for _, path in ipairs(paths) do
    self.files[path] = declarations.of(snapshot.linked[path]) or nil
    if not (self.files[path] and add_file(self, self.files[path])) then
      return false
    end
  end
  for _, body in pairs(self.macros) do
    if body:gsub("%b{}", ""):find "[{}]" then
      return false
    end
  end
  close_over(self, with_system)
  if self.needed["##"] or share_a_name(UNSTABLE, self.needed) or self.foreign and not with_system then
    return false
  end
  for index, path in ipairs(paths) do
    linked[path] = text_of(self, self.files[path])
    parts[index] = linked[path]
  end
  for _, light in ipairs(with_system and {} or LIGHT_HEADERS) do
    if table.concat(parts):find(light[1]) then
      linked[source.FORCED] = ("#include <%s>\n%s"):format(light[2], linked[source.FORCED])
    end
  end
  linked[source.FORCED] = POINTER_USE .. linked[source.FORCED]
  parts[1] = linked[source.FORCED]
  return { linked = linked, digest = cache.key(parts), needed = self.needed, mentions = self.mentions }
end

local made = cache.memoized(function(_, ...) return make(...) end)

---@param settings gpuexec.CompileOptions
---@return string[] as after #define, with 0 for any number, since which it is doesn't change the outline
local function definitions_of(settings)
  local list = { table.unpack(settings.defines) }
  for _, flag in ipairs(settings.flags) do
    list[#list + 1] = flag:find "^%-D" and flag:sub(3):gsub("=", " ", 1) or nil
  end
  for index, definition in ipairs(list) do
    list[index] = definition:gsub(" %-?%d[%w.]*$", " 0")
  end
  return list
end

---@param list string[]
---@param keeps fun(item: string): any
---@return string[]
local function filtered(list, keeps)
  local kept = {}
  for _, item in ipairs(list) do
    kept[#kept + 1] = keeps(item) and item or nil
  end
  return kept
end

---@param flag string
---@return boolean
local function bears_on_types(flag)
  return #filtered(FLAGS_WITHOUT_BEARING, function(pattern) return flag:find(pattern) end) == 0
end

---The input with its outline for a source, and only the options that this uses.
---@param input gpuexec.KernelInput
---@param with_system boolean
---@return gpuexec.KernelInput? input nil where no outline can be trusted
function outline.of(input, with_system)
  local snapshot, settings = input.source --[[@as gpuexec.Source]], input.settings
  if snapshot.computed or not with_system and toolkit.is_steered() then
    return nil
  end
  local definitions = definitions_of(settings)
  local name_words = (input.name or ""):match "<.*" or ""
  name_words = name_words:gsub("%f[%w_]%d%w*", "")
  local key = cache.key { snapshot.digest, snapshot.path, cache.key(snapshot.headers), name_words,
    tostring(with_system),
    table.unpack(definitions) }
  local cut = made(key, snapshot, definitions, name_words, with_system)
  if not cut then
    return nil
  end

  ---@param definition string
  ---@return any
  local function is_used(definition)
    local name = definition:match "^[%w_]*"
    return cut.needed[name] or with_system and not cut.mentions[name]
  end

  return {
    language = input.language, path = input.path, name = input.name,
    compiler = not with_system and "nvrtc" or input.compiler,
    source = setmetatable({ linked = cut.linked, digest = cut.digest }, { __index = snapshot }),
    settings = {
      folders = settings.folders, forced = settings.forced, defines = filtered(settings.defines, is_used),
      flags = filtered(settings.flags, function(flag)
        return bears_on_types(flag) and (not flag:find "^%-D" or is_used(flag:sub(3)))
      end),
    },
  }
end

return outline
