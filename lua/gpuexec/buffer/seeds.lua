-- Seeds for random buffers that were given none. No two get the same one, and a script gets the same ones every time.
local seeds = {}

local BY_PLACE, BY_SCRIPT, NEXT_AT_PLACE = 1 << 32, 1 << 33, 1 << 34
local NEXT_SCOPE = 0x9e3779b97f4a7c15

---@class gpuexec.SeedPool
---@field package depth integer of scopes
---@field package drawn table<integer, integer> how many, by the first of each series

---@type gpuexec.SeedPool
local current = { depth = 0, drawn = {} }

---The pool that a buffer made now draws from, whenever it comes to that.
---@return gpuexec.SeedPool
function seeds.pool()
  return current
end

---Buffers made until the returned value is closed draw from a new pool, so one sweep point can't affect the next.
---@return table
function seeds.scope()
  local outer = current
  current = { depth = outer.depth + 1, drawn = {} }
  return setmetatable({}, {
    __close = function()
      current = outer
    end,
  })
end

---@param text string
---@return integer
local function fnv1a(text)
  local hash = 0x811c9dc5
  for i = 1, #text do
    hash = (hash ~ text:byte(i)) * 0x01000193 & 0xffffffff
  end
  return hash
end

---Each place has a series of its own, so an experiment's data doesn't change with the other kernels in the script.
---@param pool gpuexec.SeedPool
---@param place? string none where the script itself looks at the buffer first
---@return integer
function seeds.draw(pool, place)
  local first = place and BY_PLACE + fnv1a(place) or BY_SCRIPT + 1
  local earlier = pool.drawn[first] or 0
  pool.drawn[first] = earlier + 1
  return first + earlier * (place and NEXT_AT_PLACE or 1) + pool.depth * NEXT_SCOPE
end

return seeds
