-- Where the cycles go: the source lines and instructions at which warps spend them.
local format = require "gpuexec.format"
local states = require("gpuexec.core").sass.states

local hot = {}

local KEPT, SHOWN, WIDEST = 20, 5, 70

---@class gpuexec.HotSpot
---@field file? string
---@field line? integer
---@field text? string the source line, or the instruction
---@field offset? integer of an instruction, in its kernel
---@field share number of all warps' cycles; a wait counts for the instruction that waits
---@field stall string the state that most of them are in
---@field stalls table<string, number> shares of all warps' cycles

---A kernel given as text is named after the folder that it was first compiled in, and the listing escapes odd bytes.
---@param listed string
---@return string
function hot.file_name(listed)
  local name = listed:gsub("\\([0-3][0-7][0-7])", function(octal) return string.char(tonumber(octal, 8)) end)
  return name:find "/<source>$" and "<source>" or name
end

---@param source? string
---@param number integer
---@return string?
local function source_line(source, number)
  for line in (source or ""):gmatch "([^\n]*)\n?" do
    number = number - 1
    if number == 0 and source then
      return (line:match "^%s*(.*%S)")
    end
  end
  return nil
end

---@param spots gpuexec.HotSpot[]
---@return gpuexec.HotSpot[]
local function hottest(spots)
  local position = {}
  for i, spot in ipairs(spots) do
    position[spot] = i
  end
  table.sort(spots, function(a, b) return a.share > b.share or a.share == b.share and position[a] < position[b] end)
  local kept = table.move(spots, 1, KEPT, 1, {})
  for _, spot in ipairs(kept) do
    for _, state in ipairs(states) do
      spot.stall = (spot.stalls[state] or 0) > (spot.stalls[spot.stall] or 0) and state or spot.stall
    end
  end
  return kept
end

---@param spent gpuexec.core.Spent[] in the code's order
---@param code gpuexec.core.Program
---@param sources table<string, string>
---@return gpuexec.HotSpot[] lines
---@return gpuexec.HotSpot[] instructions
function hot.spots(spent, code, sources)
  local lines, instructions, by_place = {}, {}, {}
  for i, entry in ipairs(spent) do
    local instruction, share = code:instruction(entry.instruction), 0
    local file = instruction.file and hot.file_name(instruction.file)
    local place = file and file .. ":" .. instruction.line or ""
    if not by_place[place] then
      by_place[place] = { file = file, line = instruction.line, share = 0, stall = "", stalls = {} }
      lines[#lines + 1] = file and by_place[place] or nil
    end
    local line = by_place[place]
    for _, state in ipairs(states) do
      share = share + (entry.stalls[state] or 0)
      line.stalls[state] = entry.stalls[state] and (line.stalls[state] or 0) + entry.stalls[state] or line.stalls[state]
    end
    line.share = line.share + share
    instructions[i] = { file = file, line = instruction.line, offset = instruction.offset, text = instruction.text,
      share = share, stall = "", stalls = entry.stalls }
  end
  lines = hottest(lines)
  for _, line in ipairs(lines) do
    line.text = source_line(sources[line.file], line.line)
  end
  return lines, hottest(instructions)
end

---@param title string
---@param spots gpuexec.HotSpot[]
---@return string
local function spot_table(title, spots)
  local rows = {}
  for i = 1, math.min(SHOWN, #spots) do
    local spot = spots[i]
    local text = format.printable(spot.text or "")
    local cut = utf8.offset(text, WIDEST + 1)
    rows[i] = { format.percent(spot.share), spot.stall,
      spot.file and ("%s:%d"):format(format.printable(spot.file:match "[^/]*$"), spot.line) or "",
      cut and cut <= #text and text:sub(1, cut - 1) .. "..." or text }
  end
  return format.table(rows, { header = { "cycles", "mostly", "place", title }, align = "rlll", indent = "  " })
end

---The hottest lines and instructions of a kernel's prediction, as tables.
---@param predicted gpuexec.Result
---@return string
function hot.text(predicted)
  local instructions = spot_table("instruction", predicted.hot_instructions)
  return predicted.hot_lines[1] and spot_table("source", predicted.hot_lines) .. "\n\n" .. instructions or instructions
end

return hot
