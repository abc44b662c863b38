-- Records the live card's counters and timings for access patterns: lua5.4 spec/access/record.lua FILE
-- The first line names the card, and each of the others is a pattern. The rules were worked out on the classic
-- patterns and on seeds 1 and 2, so the rows of seed 3 are the test of them.
local gx = require "gpuexec"
local json = require "gpuexec.json"
local patterns = require "spec.access.patterns"
local probe = require "spec.access.probe"

local SEED = 3
local COUNTED = 55 -- counting a pattern takes 0.3 s

local card = assert(gx.gpu())
local file <close> = assert(io.open(assert(arg[1], "name the file to write"), "w"))

local function write(row)
  assert(file:write(json.encode(row), "\n"))
  assert(file:flush())
end

write { version = 1, card = card.name, driver = card.driver, date = os.date "!%Y-%m-%d" }
for _, set in ipairs { patterns.classic(), patterns.far_apart(SEED, 100), patterns.random(SEED, 200) } do
  for i, pattern in ipairs(set) do
    pattern.timed = probe.timed(pattern)
    pattern.counted = pattern.name:find "^random" and i <= COUNTED and probe.counted(pattern) or nil
    write(pattern)
  end
end
