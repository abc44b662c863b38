-- What runs in each thread of a crew: it calls what it is sent, and says what came of it or what must be made first.
local buffer = require "gpuexec.buffer"
local cache = require "gpuexec.cache"
local library = require "gpuexec.parallel.library"
local listing = require "gpuexec.sass.listing"
local portable = require "gpuexec.parallel.portable"
local program = require "gpuexec.sass.program"
local sandbox = require "gpuexec.parallel.sandbox"

-- Garbage beyond this would keep the other threads from memory that they share.
local LARGE_KIBIBYTES = 64 << 10

---@class gpuexec.ThreadSetup
---@field cards table<integer, gpuexec.GpuProperties>
---@field rehearse? function called by tasks that name no function of their own
---@field additions table<string, table> what the script has added to Lua's library

---@class gpuexec.ThreadTask
---@field call gpuexec.Portable a function, or false for a rehearsal, and its arguments
---@field ledger gpuexec.Ledger
---@field stops? "at_code"|"for_listing" where the call needs machine code, or only where that isn't disassembled yet

---@class gpuexec.ThreadAnswer
---@field ok? boolean
---@field value? any or the error
---@field ledger gpuexec.Ledger
---@field cubin? string whose listing is wanted
---@field waits_for? integer the task that is making what this one needs

---@param pieces gpuexec.Portable
---@param claim fun(key: string): integer?
---@return fun(task: string[]): string[]
return function(pieces, claim)
  require "gpuexec"
  local cards = portable.unpack { table.remove(pieces) }
  sandbox.enter(cards)
  local setup = portable.unpack(pieces) --[[@as gpuexec.ThreadSetup]]
  for name, additions in pairs(setup.additions) do
    for key, value in pairs(additions) do
      package.loaded[name][key] = value
    end
  end

  ---@type gpuexec.ThreadTask, gpuexec.ThreadAnswer
  local task, answer
  local load = program.load

  cache.observe(function(missing)
    answer.waits_for = answer.waits_for or missing and task.stops and claim(missing) or nil
    if answer.waits_for then
      error("another thread is making it", 0)
    end
  end)

  library.replace(program, "load", function(cubin, entry)
    answer.cubin = answer.cubin or task.stops and not listing.is_cached(cubin) and cubin or nil
    if answer.cubin or task.stops == "at_code" then
      error(setup, 0)
    end
    return load(cubin, entry)
  end)

  return function(message)
    task = portable.unpack(message)
    answer = { ledger = task.ledger }
    local _ <close> = cache.use_ledger(task.ledger)
    local _ <close> = buffer.seed_scope()
    local _ <close> = setmetatable({}, { __close = sandbox.tidy })
    local call = portable.unpack(task.call)
    answer.ok, answer.value = pcall(call[1] or assert(setup.rehearse), table.unpack(call, 2))
    if answer.value == setup then
      answer.ok, answer.value = true, nil
    end
    if collectgarbage "count" > LARGE_KIBIBYTES then
      collectgarbage()
    end
    return portable.pack(answer)
  end
end
