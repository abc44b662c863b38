local gx = require "gpuexec"

local function strided(bytes, offset)
  return function(lane) return (offset or 0) + bytes * lane end
end

local function permuted(lane)
  return 4 * (lane ~ 5)
end

local function traffic(device, bytes, address, more)
  local query = more or {}
  query.device, query.bytes, query.address = device, bytes, address
  local r = gx.coalesce(query)
  return { r.transactions, r.bytes_moved }
end

local function banks(device, bytes, address, more)
  local query = more or {}
  query.device, query.bytes, query.address = device, bytes, address
  local r = gx.bank_conflicts(query)
  return { r.ways, r.wavefronts }
end

describe("gx.coalesce", function()
  it("counts sectors from 6.0 on", function()
    for _, device in ipairs { "6.0", "V100", "H100", "RTX 5090" } do
      assert.same({ 4, 128 }, traffic(device, 4, strided(4)))
      assert.same({ 4, 128 }, traffic(device, 4, permuted))
      assert.same({ 5, 160 }, traffic(device, 4, strided(4, 4)))
      assert.same({ 8, 256 }, traffic(device, 4, strided(8)))
      assert.same({ 32, 1024 }, traffic(device, 4, strided(32)))
      assert.same({ 1, 32 }, traffic(device, 1, strided(1)))
      assert.same({ 16, 512 }, traffic(device, 16, strided(16)))
      assert.same({ 1, 32 }, traffic(device, 16, strided(0)))
    end
    local r = gx.coalesce { device = "H100", bytes = 4, address = strided(8) }
    assert.same({ 1, 2, 0.5 }, { r.requests, r.lines, r.efficiency })
    assert.equal("H100: 1 request, 8 transactions, 256 bytes moved for 128 used (50.0%)", tostring(r))
    assert.equal(4 / 32, gx.coalesce { device = "H100", address = strided(0) }.efficiency)
  end)

  it("wants each lane on its own word on 1.0 and 1.1", function()
    assert.same({ 2, 128 }, traffic("1.0", 4, strided(4)))
    assert.same({ 2, 256 }, traffic("1.1", 8, strided(8)))
    assert.same({ 4, 512 }, traffic("1.1", 16, strided(16)))
    assert.same({ 2, 128 }, traffic("1.0", 4, function(lane) return lane % 3 == 1 and 4 * lane or nil end))
    for _, address in ipairs { permuted, strided(4, 4), strided(4, 32), strided(0) } do
      assert.same({ 32, 1024 }, traffic("1.0", 4, address))
    end
    assert.same({ 32, 1024 }, traffic("1.0", 2, strided(2)))
  end)

  it("shrinks a half warp's segments on 1.2 and 1.3", function()
    assert.same({ 2, 128 }, traffic("1.3", 4, permuted))
    assert.same({ 3, 128 + 64 + 32 }, traffic("1.3", 4, strided(4, 4)))
    assert.same({ 2, 64 }, traffic("1.2", 1, strided(1)))
    assert.same({ 4, 128 }, traffic("1.2", 1, strided(4)))
    assert.same({ 2, 256 }, traffic("1.2", 4, strided(8)))
    assert.same({ 4, 512 }, traffic("1.3", 16, strided(16)))
  end)

  it("moves lines through L1 and segments past it on 2.x to 5.x", function()
    assert.same({ 1, 128 }, traffic("2.0", 4, permuted))
    assert.same({ 2, 256 }, traffic("2.0", 4, strided(4, 4)))
    assert.same({ 5, 160 }, traffic("2.0", 4, strided(4, 4), { l1 = false }))
    assert.same({ 5, 160 }, traffic("2.0", 4, strided(4, 4), { store = true }))
    assert.same({ 5, 160 }, traffic("GTX 960", 4, strided(4, 4)))
    assert.same({ 2, 256 }, traffic("GTX 960", 4, strided(4, 4), { l1 = true }))
    assert.same({ 4, 512 }, traffic("2.1", 16, strided(0)))
    assert.equal(2, gx.coalesce { device = "3.5", bytes = 8, address = strided(8) }.requests)
  end)

  it("agrees with counting by sets, at any address", function()
    math.randomseed(1)
    for _ = 1, 2000 do
      local bytes, base, spread = 1 << math.random(0, 4), math.random(0, 1 << 55) << 7, 1 << math.random(0, 12)
      local seen, counts = {}, { [bytes] = 0, [32] = 0, [128] = 0 }
      local r = gx.coalesce { device = "H100", bytes = bytes, address = function()
        local address = math.random(5) > 1 and base + bytes * math.random(spread) or nil
        for unit in pairs(address and counts or {}) do
          local key = unit .. " " .. address // unit
          counts[unit], seen[key] = counts[unit] + (seen[key] and 0 or 1), true
        end
        return address
      end }
      assert(r.sectors == counts[32] and r.lines == counts[128] and r.bytes_used == counts[bytes] * bytes)
    end
  end)
end)

describe("gx.bank_conflicts", function()
  it("gives a stride as many ways as it shares factors with the banks", function()
    for _, device in ipairs { "2.0", "5.0", "H100" } do
      for stride, ways in pairs { [0] = 1, 1, 2, 1, 4, [12] = 4, [32] = 32, [33] = 1 } do
        assert.same({ ways, ways }, banks(device, 4, strided(4 * stride)))
      end
      assert.same({ 1, 1 }, banks(device, 1, strided(1)))
      assert.same({ 1, 2 }, banks(device, 8, strided(8)))
    end
    assert.equal("H100: 32-way bank conflict, 32 wavefronts",
      tostring(gx.bank_conflicts { device = "H100", address = strided(128) }))
  end)

  it("has 16 banks and one broadcast at a time on 1.x", function()
    assert.same({ 1, 2 }, banks("1.0", 4, strided(4)))
    assert.same({ 1, 2 }, banks("1.0", 4, strided(0)))
    assert.same({ 16, 32 }, banks("1.3", 4, strided(64)))
    assert.same({ 4, 8 }, banks("1.3", 1, strided(1)))
    assert.same({ 2, 8 }, banks("1.3", 8, strided(8)))
    assert.same({ 2, 4 }, banks("1.3", 4, function(lane) return lane // 8 * 4 end))
  end)

  it("adds a way to 16-byte accesses on 2.x", function()
    assert.equal(2, banks("2.0", 16, strided(16))[1])
  end)

  it("has 8-byte banks in two modes on 3.x", function()
    assert.same({ 1, 1 }, banks("3.5", 4, strided(8)))
    assert.same({ 2, 2 }, banks("3.5", 4, strided(8, 128)))
    assert.same({ 16, 16 }, banks("3.5", 4, strided(128)))
    assert.same({ 1, 1 }, banks("3.5", 8, strided(8, 128), { bank_bytes = 8 }))
    assert.same({ 32, 32 }, banks("3.5", 8, strided(256), { bank_bytes = 8 }))
  end)
end)

describe("an access", function()
  it("costs nothing with no active lane", function()
    for _, device in ipairs { "1.0", "1.3", "2.0", "3.5", "H100" } do
      assert.same({ 0, 0 }, traffic(device, 16, function() end))
      assert.same({ 0, 0 }, banks(device, 16, function() end))
    end
  end)

  it("is refused with the field and the lane named", function()
    for _, ask in ipairs { traffic, banks } do
      for _, bad in ipairs { 0, 3, 32, 4.5, 0 / 0, "4", false } do
        assert.error_matches(function() ask("H100", bad, strided(16)) end, "bytes must be one of 1, 2, 4, 8, 16")
      end
      for _, bad in ipairs { -4, 0.5, 0 / 0, 2.0 ^ 70, "0", false } do
        assert.error_matches(function() ask("H100", 4, function(lane) return lane ~= 7 and 0 or bad end) end,
          "the address of lane 7 must be an integer")
      end
      assert.error_matches(function() ask("H100", 8, strided(4)) end, "lane 1 must be a multiple of bytes %(8%), not 4")
      assert.error_matches(function() ask("H100", 4, { 0, 4 }) end, "address must be a function")
      assert.error_matches(function() ask("H100", 4, strided(4), { stride = 1 }) end, 'unknown key "stride"')
      assert.error_matches(function() ask("H100", 4, strided(4), { store = 1 }) end, "store must be a boolean")
    end
    assert.error_matches(function() traffic("1.3", 4, strided(4), { l1 = true }) end, "has no L1")
    assert.error_matches(function() banks("H100", 4, strided(4), { bank_bytes = 8 }) end, "bank_bytes on compute")
  end)
end)
