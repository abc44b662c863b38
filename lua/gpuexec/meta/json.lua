---@meta

---What lua-cjson lacks: exact numbers and sorted keys.
---@class gpuexec.core.json
local json = {}

---The text for the parser, in which the numbers that it would spoil are places in `numbers`.
---@param text string
---@param numbers number[] is filled
---@return string
function json.set_numbers_aside(text, numbers) end

---@param parsed any
---@param numbers number[]
---@param recent? table inner tables that equal one in here are replaced by it, and others are put in
---@return any
function json.restore_numbers(parsed, numbers, recent) end

---@param value any
---@param indent boolean?
---@param empty_object table the one empty table that is written as an object
---@return string
function json.write(value, indent, empty_object) end

---The fewest digits that read back as the same number; a float keeps its ".0".
---@param number number
---@return string
function json.exact_text(number) end

return json
