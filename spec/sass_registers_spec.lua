-- Which registers, words and bits an instruction depends on. FROB stands for any result that isn't computed.
local run = require("spec.support.listings").run

local function assert_unknown(...)
  local parts = { ... }
  assert.error_matches(function() run(table.unpack(parts)) end, "result of `FROB")
end

-- P0 holds in the first 8 lanes, and P1 isn't known.
local predicates = {
  "LDC R1, c[0x0][0x28]", "IADD3 R1, R1, -0x10, RZ", "S2R R2, SR_TID.X", "ISETP.LT.AND P0, PT, R2, 0x8, PT",
  "FROB R3, R2", "ISETP.GT.AND P1, PT, R3, RZ, PT",
}

-- Each lane in which P2 holds makes a wavefront, since all store to one bank.
local counting = { "IMAD.SHL.U32 R9, R2, 0x80, RZ", "@P2 STS [R9], RZ", "EXIT" }

local function lanes_of_p2(...)
  local parts = { predicates, ... }
  parts[#parts + 1] = counting
  return run(table.unpack(parts)).memory.shared_wavefronts
end

describe("P2R", function()
  local function packed(mask)
    return { "P2R R4, PR, RZ, " .. mask, "ISETP.NE.AND P2, PT, R4, RZ, PT" }
  end

  it("reads only the predicates in its mask", function()
    assert.equal(8, lanes_of_p2(packed "0x1"))
    assert_unknown(predicates, packed "0x3", counting)
  end)
end)

describe("a predicate kept in a register, beside one that isn't known,", function()
  local packings = {
    P2R = { "P2R R4, PR, RZ, 0x3" },
    ["guarded ORs into what an unknown value has left"] = {
      "LOP3.LUT R3, R3, 0xfffffffe, RZ, 0xc0, !PT", "@P0 LOP3.LUT R3, R3, 0x1, RZ, 0xfc, !PT",
      "LOP3.LUT R3, R3, 0xfffffffd, RZ, 0xc0, !PT", "@P1 LOP3.LUT R3, R3, 0x2, RZ, 0xfc, !PT", "MOV R4, R3",
    },
  }
  local detours = {
    ["in place"] = {},
    ["through copies"] = { "IMAD.MOV.U32 R5, RZ, RZ, R4", "FROB R4, R2", "MOV R4, R5" },
    ["through a spill"] = { "STL [R1+0x4], R4", "FROB R4, R2", "LDL R4, [R1+0x4]" },
  }
  local unpackings = {
    LOP3 = function(bit) return { ("LOP3.LUT P2, RZ, R4, 0x%x, RZ, 0xc0, !PT"):format(1 << bit) } end,
    R2P = function(bit) return { "R2P PR, R4, 0x3", ("PLOP3.LUT P2, PT, P%d, PT, PT, 0x80, 0x0"):format(bit) } end,
  }
  for packed_by, packing in pairs(packings) do
    for kept, detour in pairs(detours) do
      for read_by, unpacking in pairs(unpackings) do
        it(("stays known when packed by %s, kept %s and read by %s"):format(packed_by, kept, read_by), function()
          assert.equal(8, lanes_of_p2(packing, detour, unpacking(0)))
          assert_unknown(predicates, packing, detour, unpacking(1), counting)
        end)
      end
    end
  end

  it("is lost once arithmetic mixes the bits", function()
    assert_unknown(predicates, packings.P2R, { "SHF.R.U32.HI R4, RZ, 0x1, R4" }, unpackings.LOP3(0), counting)
  end)

  it("is lost under a store of an unknown word to its place in the stack", function()
    assert_unknown(predicates, packings.P2R, { "STL [R1], R4", "@P0 STL [R1], R3", "LDL R4, [R1]" },
      unpackings.LOP3(0), counting)
  end)
end)

describe("a wide access", function()
  for space, trip in pairs {
    ["local"] = { "STL.64 [R1], R2", "LDL.64 R4, [R1]" },
    shared = { "IMAD.SHL.U32 R6, R2, 0x8, RZ", "STS.64 [R6], R2", "LDS.64 R4, [R6]" },
  } do
    it(("keeps a known word apart from an unknown one in %s memory"):format(space), function()
      local own_wavefronts = space == "shared" and 4 or 0
      assert.equal(5 + own_wavefronts, lanes_of_p2(trip, { "ISETP.LT.AND P2, PT, R4, 0x5, PT" }))
      assert_unknown(predicates, trip, { "ISETP.LT.AND P2, PT, R5, 0x5, PT" }, counting)
    end)
  end
end)

describe("a loop that makes each lane's value uniform in turn", function()
  local function loop(low_bits, high_bits)
    return run {
      "S2R R2, SR_TID.X", ("LOP3.LUT R4, R2, 0x%x, RZ, 0xc0, !PT"):format(low_bits),
      ("LOP3.LUT R5, R2, 0x%x, RZ, 0xc0, !PT"):format(high_bits), "PLOP3.LUT P1, PT, PT, PT, PT, 0x80, 0x0",
      ".L_x_0:",
      "@P1 R2UR P0, UR4, R4", "@P1 R2UR.OR P0, UR5, R5", "@P1 PLOP3.LUT P1, PT, P0, PT, PT, 0x80, 0x0", "STS [RZ], RZ",
      "@P1 BRA.U.ANY `(.L_x_0)", "EXIT",
    }
  end

  it("goes round once for each value that the two words make together", function()
    for _, case in ipairs { { 0, 0, 1 }, { 3, 0, 4 }, { 0, 4, 2 }, { 3, 4, 8 }, { 31, 1, 32 } } do
      assert.equal(case[3], loop(case[1], case[2]).memory.shared_wavefronts)
    end
  end)

  it("takes the whole warp round while any lane is left", function()
    assert.equal(32, loop(3, 4).active_lanes)
  end)
end)

describe("a register that an instruction names more than once", function()
  local function frozen_cycles(text)
    local code = {}
    for i = 1, 50 do
      code[i] = text
    end
    return run(code, { "EXIT" }).schedulers[1].frozen
  end

  it("takes its bank's port once", function()
    assert.equal(0, frozen_cycles "FFMA R9, R2, R2, R2")
    assert.equal(frozen_cycles "FADD R9, R2, R4", frozen_cycles "FFMA R9, R2, R4, R2")
    assert.is_true(frozen_cycles "FFMA R9, R2, R4, R6" > frozen_cycles "FFMA R9, R2, R4, R2")
  end)
end)
