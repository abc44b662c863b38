-- Seeded random choices that are the same everywhere.
local dice = {}

local Dice = {}
Dice.__index = Dice

function Dice:between(low, high)
  self.state = self.state * 6364136223846793005 + 1442695040888963407
  return low + (self.state >> 33) % (high - low + 1)
end

function Dice:pick(list)
  return list[self:between(1, #list)]
end

function dice.new(seed)
  return setmetatable({ state = seed * 0x9e3779b97f4a7c15 }, Dice)
end

return dice
