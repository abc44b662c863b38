---@meta

---What lua-cjson lacks: exact numbers and sorted keys.
---@class gpuexec.core.json
local json = {}

---The text for the parser, in which the numbers that it would spoil are places in `aside`.
---@param text string
---@param aside any[] is filled
---@param sightings? userdata also sets aside the text of each object within two others that these have seen
---@return string
---@return integer count
function json.set_aside(text, aside, sightings) end

---@return userdata
function json.sightings() end

---@param parsed any
---@param aside any[]
---@return any
function json.put_back(parsed, aside) end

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
