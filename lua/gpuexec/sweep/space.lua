-- The points of a sweep: value lists, their product in a fixed order, the filter and shards.
local check = require "gpuexec.check"
local device = require "gpuexec.device"
local format = require "gpuexec.format"
local json = require "gpuexec.json"
local locale = require "gpuexec.locale"

local space = {}

local default_max_points = 1000000
local longest_range = 10000000

---The numbers from `first` to `last`, both included.
---@param first number
---@param last number
---@param step? number 1 by default
---@return number[]
function space.range(first, last, step)
  check.number(first, "range's first value", -2 ^ 53, 2 ^ 53)
  check.number(last, "range's last value", -2 ^ 53, 2 ^ 53)
  step = check.number(check.default(step, 1), "range's step", -2 ^ 53, 2 ^ 53)
  if step == 0 or (last - first + 0.0) * step < 0 then
    local side = last < first and "below" or "above"
    check.fail("a range from %s to %s needs a step %s 0, not %s", first, last, side, step)
  end
  local whole_first, whole_step = math.tointeger(first), math.tointeger(step)
  local whole = whole_first and whole_step
  -- The slack keeps the end of range(0, 0.3, 0.1), which binary fractions would just miss.
  local count = (whole and (last - first) // step or (last - first) / step + 1e-9) // 1 + 1
  if count > longest_range then
    check.fail("the range has %s values; the limit is %s", format.number(count), format.count(longest_range))
  end
  local values = {}
  for index = 1, count do
    if whole then
      values[#values + 1] = whole_first + #values * whole_step
    else
      local value = first + (index - 1) * step
      values[#values + 1] = math.abs(value) < math.abs(step) * 1e-9 and 0.0
        or tonumber(locale.format("%.15g", value)) + 0.0
    end
  end
  return values
end

---The powers of two from `first` to `last`, both included.
---@param first integer
---@param last integer
---@return integer[]
function space.powers(first, last)
  first = check.integer(first, "powers' first value", 1, 1 << 62)
  last = check.integer(last, "powers' last value", first, 1 << 62)
  local values = {}
  for exponent = 0, 62 do
    if 1 << exponent >= first and 1 << exponent <= last then
      values[#values + 1] = 1 << exponent
    end
  end
  if #values == 0 then
    check.fail("there is no power of two from %d to %d", first, last)
  end
  return values
end

---A parameter's value as files hold it: a device, or any other object that prints itself, becomes its name.
---@param value any
---@return any
function space.plain(value)
  local metatable = type(value) == "table" and getmetatable(value)
  if type(metatable) == "table" and metatable.__tostring then
    return type(value.name) == "string" and value.name or tostring(value)
  end
  return value
end

---@param params table<string, any>
---@return table<string, any>
function space.plain_params(params)
  local plain = {}
  for name, value in pairs(params) do
    plain[name] = space.plain(value)
  end
  return plain
end

---A parameter's value as text.
---@param value any
---@return string
function space.label(value)
  value = space.plain(value)
  if type(value) == "table" then
    return json.encode(value)
  end
  return type(value) == "number" and format.exact(value) or tostring(value)
end

---"chains = 2, tensor = 7"
---@param params table<string, any>
---@return string
function space.describe(params)
  local parts = locale.sorted_keys(params)
  for index, name in ipairs(parts) do
    parts[index] = name .. " = " .. space.label(params[name])
  end
  return table.concat(parts, ", ")
end

---@param name any
---@param values any
local function check_values(name, values)
  if type(name) ~= "string" then
    check.fail("params must name each list, as in { block = { 64, 128 } }, but it has the key %s", check.show(name))
  elseif type(values) ~= "table" then
    check.fail("params.%s must be a list of values, not %s", name, check.show(values))
  elseif #check.list(values, "params." .. name) == 0 then
    check.fail("params.%s must have at least one value", name)
  end
  for index, value in ipairs(values) do
    local kind = type(value)
    local storable = kind == "number" and value == value or kind == "string" or kind == "boolean"
    if not storable and not (kind == "table" and pcall(json.encode, space.plain(value))) then
      check.fail(
        "params.%s[%d] must be a number, string, boolean, device or table of data, not %s",
        name, index, check.show(value)
      )
    end
  end
end

---@param shard any
---@return integer index
---@return integer count
local function check_shard(shard)
  if shard == nil then
    return 1, 1
  end
  local count = check.integer(check.keys(shard, "shard", { 1, 2 })[2], "n in shard = { i, n }", 1, 1 << 31)
  return check.integer(shard[1], "i in shard = { i, n }", 1, count), count
end

---@type table<gpuexec.Device, string>
local device_digests = setmetatable({}, { __mode = "k" })

---@param of gpuexec.Device
---@return string
function space.device_digest(of)
  if not device_digests[of] then
    local fields = of:describe()
    fields.index = nil
    device_digests[of] = json.digest(fields)
  end
  return device_digests[of]
end

---What tells a what-if device from others of its name; nothing for any other value.
---@param value any
---@return string
function space.what_if(value)
  return (device.figures(value) or {}).what_if and space.device_digest(value) or ""
end

---For each value, what tells it from others of the same name: a what-if's figures, and which repeat it is.
---@param values any[]
---@return string[]
local function variants_of(values)
  local variants, repeats = {}, {}
  for index, value in ipairs(values) do
    local figures = space.what_if(value)
    local name = json.encode(space.plain(value)) .. figures
    variants[index], repeats[name] = figures .. (repeats[name] or ""), (repeats[name] or 0) + 1
  end
  return variants
end

---@class gpuexec.Space
---@field names string[] sorted; the first changes most slowly
---@field count integer points in this shard
---@field point fun(position: integer): table, integer a fresh table of values, and its index in the whole sweep
---@field ordinal fun(position: integer): integer its position in the grid with no filter and no shards
---@field at fun(ordinal: integer): table a fresh table of the values there
---@field variant fun(position: integer): string what its values' names leave unsaid; mostly nothing
---@field is_elsewhere fun(plain: table): boolean? whether a point is another shard's

---@param options gpuexec.SweepOptions
---@return gpuexec.Space
function space.new(options)
  local params, size = check.type(options.params, "params", "table"), 1.0
  for name, values in pairs(params) do
    check_values(name, values)
    size = size * #values
  end
  local limit = check.integer(check.default(options.max_points, default_max_points), "max_points", 1, 1 << 40)
  if size > limit then
    check.fail(
      "the sweep has %s points before any filter; the limit is %s (max_points raises it)",
      format.number(size), format.count(limit)
    )
  end
  local shard, shards = check_shard(options.shard)
  local names, lists = locale.sorted_keys(params), {}
  for index, name in ipairs(names) do
    lists[index] = table.move(params[name], 1, #params[name], 1, {})
  end

  ---@param ordinal integer from 1
  ---@param from any[][] a list for each name
  ---@return table
  local function at(ordinal, from)
    local point, rest = {}, ordinal - 1
    for index = #names, 1, -1 do
      local values = from[index]
      point[names[index]] = values[rest % #values + 1]
      rest = rest // #values
    end
    return point
  end

  local total, kept = math.tointeger(size), nil
  if options.where ~= nil then
    local where = check.type(options.where, "where", "function")
    kept = {}
    for ordinal = 1, total do
      if where(at(ordinal, lists)) then
        kept[#kept + 1] = ordinal
      end
    end
    total = #kept
  end
  local self, variants, elsewhere = { names = names, count = (total - shard) // shards + 1 }, nil, nil

  function self.ordinal(position)
    local index = shard + (position - 1) * shards
    return kept and kept[index] or index
  end

  function self.at(ordinal)
    return at(ordinal, lists)
  end

  function self.point(position)
    return at(self.ordinal(position), lists), shard + (position - 1) * shards
  end

  function self.variant(position)
    if not variants then
      variants = {}
      for index, values in ipairs(lists) do
        variants[index] = variants_of(values)
      end
    end
    local by_name, text = at(self.ordinal(position), variants), ""
    for _, name in ipairs(names) do
      text = by_name[name] == "" and text or text .. name .. by_name[name]
    end
    return text
  end

  function self.is_elsewhere(plain)
    if not elsewhere then
      elsewhere = {}
      for index = 1, shards > 1 and total or 0 do
        local point = space.plain_params(at(kept and kept[index] or index, lists))
        elsewhere[json.encode(point)] = index % shards ~= shard % shards or nil
      end
    end
    return elsewhere[json.encode(plain)]
  end

  return self
end

return space
