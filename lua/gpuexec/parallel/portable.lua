-- Copies a value into another Lua state, closures and cycles included. What belongs to this package or to Lua's library
-- goes by name. A copy is a list of strings, in which long strings stand alone and are shared, not copied, until it is
-- unpacked. An object's __portable metamethod may give the fields to copy in place of its own.
local cache = require "gpuexec.cache"
local cuda = require("gpuexec.core").cuda
local device = require "gpuexec.device"
local element = require "gpuexec.buffer.element"
local library = require "gpuexec.parallel.library"

local portable = {}

local LONG_STRING = 1024
local CONSTANTS = { ["1"] = true, ["0"] = false, ["-"] = nil }

---@alias gpuexec.Portable string[]

---@class gpuexec.Packing
---@field out string[] the parts of the first string
---@field pieces gpuexec.Portable
---@field numbers table<any, integer> of the tables, functions and upvalues so far
---@field count integer
---@field names table<any, string>
---@field globals table<table, table<string, true>> those copied so far, by environment
---@field lenient? boolean

---@type fun(self: gpuexec.Packing, value: any)
local put

---@param self gpuexec.Packing
---@param object any
---@param tag string
local function number(self, object, tag)
  self.count = self.count + 1
  self.numbers[object], self.out[#self.out + 1] = self.count, tag
end

---Of an environment, only the globals that a function mentions are copied.
---@param self gpuexec.Packing
---@param environment table
---@param code string
local function put_globals(self, environment, code)
  local copied = self.globals[environment] or {}
  self.globals[environment] = copied
  for name in library.words(code) do
    local value = not copied[name] and rawget(library.holder(environment, name), name)
    if not copied[name] and value ~= nil then
      copied[name] = true
      put(self, name)
      put(self, value)
    end
  end
  put(self, nil)
end

---@param self gpuexec.Packing
---@param closure function
local function put_closure(self, closure)
  local code = string.dump(closure)
  number(self, closure, "c")
  put(self, code)
  for index = 1, debug.getinfo(closure, "u").nups do
    local id, name, value = debug.upvalueid(closure, index), debug.getupvalue(closure, index)
    local is_environment = type(value) == "table" and (name == "_ENV" or value == _G)
    if self.numbers[id] then
      self.out[#self.out + 1] = string.pack("c1j", "u", self.numbers[id])
    else
      number(self, id, "v")
      if is_environment and not self.numbers[value] then
        number(self, value, "e")
      else
        put(self, value)
      end
    end
    if is_environment then
      put(self, value)
      put_globals(self, value, string.dump(closure, true))
    else
      put(self, nil)
    end
  end
end

---@type table<gpuexec.Figures, string>
local packed_figures = setmetatable({}, { __mode = "k" })

---@param self gpuexec.Packing
---@param value table
local function put_table(self, value)
  local figures, metatable = device.figures(value), debug.getmetatable(value)
  local type, bytes = element.of_long_list(value)
  number(self, value, figures and "d" or bytes and "a" or value == _G and "e" or "t")
  if figures then
    packed_figures[figures] = packed_figures[figures] or portable.pack(figures)[1]
    put(self, packed_figures[figures])
  elseif bytes then
    put(self, type)
    put(self, bytes)
  elseif value ~= _G then
    local choose = metatable and rawget(metatable, "__portable")
    for key, field in next, choose and choose(value) or value do
      put(self, key)
      put(self, field)
    end
    put(self, nil)
    put(self, metatable)
  end
end

function put(self, value)
  local out, kind = self.out, math.type(value) or type(value)
  if kind == "string" and #value < LONG_STRING then
    out[#out + 1] = string.pack("c1s2", "s", value)
  elseif kind == "string" then
    self.pieces[#self.pieces + 1], out[#out + 1] = value, "l"
  elseif kind == "integer" or kind == "float" then
    out[#out + 1] = string.pack(kind == "float" and "c1n" or "c1j", kind:sub(1, 1), value)
  elseif kind == "nil" or kind == "boolean" then
    out[#out + 1] = value and "1" or value == false and "0" or "-"
  elseif self.numbers[value] then
    out[#out + 1] = string.pack("c1j", "r", self.numbers[value])
  elseif self.names[value] then
    out[#out + 1] = string.pack("c1s2", "n", self.names[value])
  elseif kind == "table" then
    put_table(self, value)
  elseif kind == "function" and not library.is_c_function(value) then
    put_closure(self, value)
  elseif self.lenient then
    number(self, value, io.type(value) and "o" or "x")
  else
    error(("a %s can't be copied to another thread"):format(kind == "function" and "C function" or kind), 0)
  end
end

---@param value any
---@param lenient? boolean what can't be copied becomes a stand-in that raises an error when it is used
---@return gpuexec.Portable
function portable.pack(value, lenient)
  local self = {
    out = {}, pieces = { "" }, numbers = {}, count = 0, names = library.names(), globals = {}, lenient = lenient,
  }
  put(self, value)
  self.pieces[1] = table.concat(self.out)
  return self.pieces
end

local function refuse()
  error("it uses a file, a coroutine or an object of a C module, which can't be copied", 0)
end

local stand_in = { __index = refuse, __newindex = refuse, __call = refuse, __len = refuse, __pairs = refuse }

---@param self table
---@return table
local function ignore(self)
  return self
end

---A file that takes what is written to it, and keeps nothing.
---@return table
function portable.sink()
  return setmetatable({ write = ignore, flush = ignore, setvbuf = ignore, close = ignore },
    { __index = refuse, __close = ignore })
end

local unpack_device = cache.memoized(function(figures) return device.from_figures(portable.unpack { figures }) end)
local find = cache.memoized(library.find)

---@param pieces gpuexec.Portable
---@return any
function portable.unpack(pieces)
  local text, at, taken, objects = pieces[1], 1, 1, {}
  local readers = {}

  ---@param layout string
  ---@return any
  local function read(layout)
    local value
    value, at = string.unpack(layout, text, at)
    return value
  end

  ---@return any
  local function get()
    at = at + 1
    local tag = text:sub(at - 1, at - 1)
    if readers[tag] then
      return readers[tag]()
    end
    return CONSTANTS[tag]
  end

  ---@param object any
  ---@return any object
  local function keep(object)
    objects[#objects + 1] = object
    return object
  end

  ---@param into table
  ---@return table into
  local function fill(into)
    local key = get()
    while key ~= nil do
      rawset(into, key, get())
      key = get()
    end
    return into
  end

  function readers.s() return read "s2" end

  function readers.i() return read "j" end

  function readers.f() return read "n" end

  function readers.r() return objects[read "j"] end

  function readers.n() return find(read "s2") end

  function readers.e() return keep {} end

  function readers.o() return keep(portable.sink()) end

  function readers.x() return keep(setmetatable({}, stand_in)) end

  function readers.d() return keep(unpack_device(get())) end

  function readers.a() return keep(cuda.decode(get(), get())) end

  function readers.t() return debug.setmetatable(fill(keep {}), get()) end

  function readers.l()
    taken = taken + 1
    return pieces[taken]
  end

  function readers.c()
    local closure = keep(assert(load(get(), nil, "b")))
    for index = 1, debug.getinfo(closure, "u").nups do
      if read "c1" == "u" then
        debug.upvaluejoin(closure, index, table.unpack(objects[read "j"]))
      else
        keep { closure, index }
        debug.setupvalue(closure, index, get())
      end
      local environment = get()
      if environment then
        fill(environment)
      end
    end
    return closure
  end

  return get()
end

---Roughly what a copy takes.
---@param pieces gpuexec.Portable
---@return integer
function portable.bytes(pieces)
  local bytes = 0
  for _, piece in ipairs(pieces) do
    bytes = bytes + #piece
  end
  return bytes
end

return portable
