-- The types of a kernel's parameters and __constant__ variables, as the compiler itself sees them.
local compiler = require "gpuexec.kernel.compiler"
local dwarf = require "gpuexec.kernel.dwarf"
local json = require "gpuexec.json"
local names = require "gpuexec.kernel.names"

local reflect = {}

local CONSTANT_SPACE = 4

---@class gpuexec.CType
---@field kind "number"|"bool"|"enum"|"pointer"|"array"|"struct"|"union"|"bytes"
---@field name string
---@field size integer
---@field element? gpuexec.ElementType of a number; for a pointer, what a buffer must hold, if anything in particular
---@field values? table<string, integer> of an enum
---@field of? gpuexec.CType of an array
---@field count? integer of an array
---@field fields? gpuexec.CField[]
---@field read_only? boolean of a __constant__ variable that is also const

---@class gpuexec.CField
---@field name? string a base class or an unnamed union has none
---@field type gpuexec.CType
---@field offset? integer
---@field bits? integer of a bit-field
---@field shift? integer of a bit-field, from `offset`

---@class gpuexec.Signature
---@field parameters gpuexec.CField[]
---@field constants table<string, gpuexec.CType> by qualified name

local halves = { __half = "f16", __nv_bfloat16 = "bf16" }
local encodings = { [4] = "f", [5] = "i", [6] = "i", [7] = "u", [8] = "u", [16] = "u" }
local transparent = { typedef = true, const = true, qualifier = true }

---@param entry gpuexec.DebugEntry?
---@return string
local function spelling(entry)
  if not entry then
    return "void"
  elseif entry.tag == "pointer" then
    return spelling(entry.type) .. "*"
  elseif entry.tag == "const" and not (entry.type and entry.type.tag == "pointer") then
    return "const " .. spelling(entry.type)
  elseif entry.tag == "array" then
    return spelling(entry.type) .. "[]"
  end
  return entry.name and names.plain(entry.name) or spelling(entry.type)
end

---@param entry gpuexec.DebugEntry?
---@return gpuexec.DebugEntry?
local function underlying(entry)
  while entry and transparent[entry.tag] do
    entry = entry.type
  end
  return entry
end

---@param entry gpuexec.DebugEntry
---@return string?
local function number_element(entry)
  local letter = entry.tag == "scalar" and entry.size <= 8 and encodings[entry.encoding]
  return letter and letter .. 8 * entry.size or halves[entry.name]
end

---The one kind of number that a type is made of.
---@param entry gpuexec.DebugEntry?
---@return string?
local function sole_element(entry)
  entry = underlying(entry)
  if not entry or entry.tag == "array" then
    return entry and sole_element(entry.type)
  end
  local element = number_element(entry)
  for _, member in ipairs(not element and entry.tag == "struct" and entry.children or {}) do
    if member.tag == "member" then
      local own = sole_element(member.type)
      if not own or element and own ~= element then
        return nil
      end
      element = own
    end
  end
  return element
end

---Bytes and vectors of integers, such as uint4, are how kernels move data of any type.
---@param pointee gpuexec.DebugEntry?
---@return string?
local function required_element(pointee)
  local element, direct = sole_element(pointee), underlying(pointee)
  local is_word = direct and direct.tag == "scalar" and direct.size > 1
  return element and (is_word or element:find "f") and element or nil
end

local convert

---@param entry gpuexec.DebugEntry
---@return gpuexec.CType
local function convert_array(entry)
  local type = convert(entry.type)
  local name, extents = type.name, ""
  for i = #entry.children, 1, -1 do
    local range = entry.children[i]
    local count = range.count or (range.upper_bound or -1) + 1
    extents = ("[%d]%s"):format(count, extents)
    type = { kind = "array", name = name .. extents, size = count * type.size, count = count, of = type }
  end
  return type
end

---@param entry gpuexec.DebugEntry
---@return gpuexec.CField[]
local function convert_fields(entry)
  local fields = {}
  for _, member in ipairs(entry.children) do
    if (member.tag == "member" or member.tag == "base_class") and not member.declaration then
      local field = { type = convert(member.type), offset = member.offset or 0, bits = member.bits }
      field.name = member.name and not member.name:find "^__b_" and member.name or nil
      if member.bits then
        local from_top = member.bit_offset and string.unpack("b", string.char(member.bit_offset & 0xff))
        local shift = member.data_bit_offset or 8 * field.type.size - from_top - member.bits
        field.offset, field.shift = field.offset + shift // 8, shift % 8
      end
      fields[#fields + 1] = (field.name or field.type.fields) and field or nil
    end
  end
  return fields
end

---@param declared gpuexec.DebugEntry
---@return gpuexec.CType
function convert(declared)
  local entry, name = underlying(declared) or { children = {} }, spelling(declared)
  local type = { kind = "bytes", name = name, size = entry.size or 0, element = number_element(entry) }
  if type.element then
    type.kind = "number"
  elseif entry.tag == "scalar" and entry.encoding == 2 then
    type.kind = "bool"
  elseif entry.tag == "pointer" then
    type.kind, type.size, type.element = "pointer", 8, required_element(entry.type)
  elseif entry.tag == "array" then
    return convert_array(entry)
  elseif entry.tag == "enum" then
    type.kind, type.values = "enum", {}
    for _, enumerator in ipairs(entry.children) do
      type.values[names.plain(enumerator.name):match "[^:]*$"] = enumerator.value
    end
  elseif entry.tag == "struct" or entry.tag == "union" then
    type.kind, type.fields = entry.tag, convert_fields(entry)
  end
  return type
end

---Const and not volatile, so that a compiler may take its initial value for granted.
---@param entry gpuexec.DebugEntry?
---@return boolean
local function is_const(entry)
  local seen = {}
  while entry and (transparent[entry.tag] or entry.tag == "array") do
    seen[entry.tag], entry = true, entry.type
  end
  return seen.const and not seen.qualifier
end

---@param build gpuexec.Build
---@return gpuexec.Signature
local function read_signature(build)
  local signature, found = { parameters = {}, constants = {} }, false
  for _, entry in ipairs(dwarf.entries(build.code)) do
    local symbol = entry.symbol or entry.origin and entry.origin.symbol or entry.name
    if entry.tag == "function" and entry.low_pc and symbol == build.entry then
      found = true
      for _, child in ipairs(entry.children) do
        if child.tag == "parameter" then
          local declared = child.origin or child
          table.insert(signature.parameters, { name = declared.name, type = convert(declared.type) })
        end
      end
    elseif entry.tag == "variable" and entry.address_class == CONSTANT_SPACE and symbol then
      local type = convert(entry.type)
      signature.constants[names.plain(symbol)], type.read_only = type, is_const(entry.type) or nil
    end
  end
  if not found then
    error(("the compiler did not describe the parameters of %s: give the kernel a signature"):format(build.entry), 0)
  end
  return signature
end

---@param input gpuexec.KernelInput
---@param target string
---@return gpuexec.Signature
function reflect.signature(input, target)
  return (json.decode(compiler.cached(input, "signature " .. target, function()
    return json.encode(read_signature(compiler.debug_ptx(input, target)))
  end)))
end

return reflect
