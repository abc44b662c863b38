---@meta

---Threads with Lua states of their own. Tasks and answers are lists of strings.
---@class gpuexec.core.threads
local threads = {}

---How many cores the process may run on.
---@return integer
function threads.cores() end

---The machine's bytes of memory.
---@return integer
function threads.memory() end

---The setup's first string is a chunk that each thread runs, with the whole list and a `claim`. It returns the function
---that answers a task. `claim(key)` gives the id of another task in hand that has claimed the key, or else claims it.
---@param setup string[]
---@param size integer the most threads
---@param niceness integer
---@param most_bytes integer for all their states together
---@return gpuexec.core.Pool
function threads.pool(setup, size, niceness, most_bytes) end

---@class gpuexec.core.Pool
---@field grow fun(self, count: integer): integer starts threads up to that many, and gives how many there are
---@field send fun(self, id: integer, task: string[], urgent?: boolean)
---@field receive fun(self, seconds: number): integer?, string[]?, string? an id, and its answer or error
---@field close fun(self) tasks in hand end at their next call of a function

return threads
