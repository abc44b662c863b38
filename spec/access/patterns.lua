-- Access patterns for the card's counters: { name, bytes, span, addresses = 32 offsets, -1 for an inactive lane }.
local patterns = {}

patterns.SPAN = 32768

local function pattern(name, bytes, element)
  local addresses = {}
  for lane = 0, 31 do
    local index = element(lane)
    addresses[lane + 1] = index and index * bytes % patterns.SPAN or -1
  end
  return { name = name, bytes = bytes, span = patterns.SPAN, addresses = addresses }
end

local classic = {
  { "consecutive", function(lane) return lane end },
  { "reversed", function(lane) return 31 - lane end },
  { "off by one", function(lane) return lane + 1 end },
  { "stride 2", function(lane) return 2 * lane end },
  { "stride 3", function(lane) return 3 * lane end },
  { "stride 4", function(lane) return 4 * lane end },
  { "stride 8", function(lane) return 8 * lane end },
  { "stride 32", function(lane) return 32 * lane end },
  { "stride 33", function(lane) return 33 * lane end },
  { "broadcast", function() return 5 end },
  { "pairs", function(lane) return lane // 2 end },
  { "pairs two apart", function(lane) return lane // 4 * 2 + lane % 2 end },
  { "pairs of both kinds", function(lane) return lane < 16 and lane // 2 or lane // 4 * 2 + lane % 2 end },
  { "fours", function(lane) return lane // 4 end },
  { "eights", function(lane) return lane // 8 end },
  { "eights, stride 32", function(lane) return lane // 8 * 32 end },
  { "repeats every 4", function(lane) return lane % 4 end },
  { "repeats every 8", function(lane) return lane % 8 end },
  { "repeats every 16", function(lane) return lane % 16 end },
  { "one lane", function(lane) return lane == 19 and 7 end },
  { "first quarter", function(lane) return lane < 8 and lane end },
  { "second half", function(lane) return lane >= 16 and lane end },
  { "even lanes", function(lane) return lane % 2 == 0 and lane // 2 end },
  { "a lane in each quarter", function(lane) return lane % 8 == 0 and lane // 8 end },
  { "first quarter, stride 32", function(lane) return lane < 8 and 32 * lane end },
}

function patterns.classic()
  local list = {}
  for _, bytes in ipairs { 4, 8, 16, 1, 2 } do
    for i, entry in ipairs(classic) do
      if bytes >= 4 or i <= 10 then
        list[#list + 1] = pattern(entry[1], bytes, entry[2])
      end
    end
  end
  return list
end

-- Scattered or strided, with neighbours that share an address and lanes that sit out, in any combination.
function patterns.random(seed, count)
  math.randomseed(seed)
  local function pick(choices)
    return choices[math.random(#choices)]
  end
  local list = {}
  for i = 1, count do
    local spread, stride = pick { 4, 16, 64, 256, 2048 }, pick { 1, 2, 3, 4, 6, 8, 16, 17, 32 }
    local start = math.random(0, 40)
    local strided, shared_bits = math.random() < 0.4, pick { 0, 0, 0, 1, 1, 2, 2, 3, 4, 24 }
    local odd_one_out = math.random() < 0.2 and math.random(0, 31)
    local share_active, quarters = pick { 1, 1, 1, 0.8, 0.4, 0.15 }, math.random() < 0.35 and math.random(15) or 15
    local always_active = math.random(0, 7) + 8 * math.floor(math.log(quarters, 2))
    local elements = {}
    for lane = 0, 31 do
      elements[lane] = strided and start + stride * lane or math.random(0, spread - 1)
    end
    list[i] = pattern(("random %d.%d"):format(seed, i), pick { 1, 2, 4, 4, 8, 8, 8, 16, 16, 16 }, function(lane)
      local active = lane == always_active or quarters >> lane // 8 & 1 == 1 and math.random() < share_active
      return active and elements[lane == odd_one_out and lane or lane & ~shared_bits]
    end)
  end
  return list
end

-- Rows of a matrix with any pitch, and gathers, over 16 MiB.
function patterns.far_apart(seed, count)
  math.randomseed(seed)
  local list = {}
  for i = 1, count do
    local bytes, reach = 4 << math.random(0, 2), math.random(16, 24)
    local pitch = i % 2 == 0 and (math.random(4) << math.random(7, reach - 7)) + bytes * math.random(0, 1)
    list[i] = { name = ("far apart %d.%d"):format(seed, i), bytes = bytes, span = 1 << 24, addresses = {} }
    for lane = 0, 31 do
      local scattered = 128 * math.random(0, (1 << reach - 7) - 1) + lane * bytes % 128
      list[i].addresses[lane + 1] = pitch and lane * pitch % (1 << 24) or scattered
    end
  end
  return list
end

return patterns
