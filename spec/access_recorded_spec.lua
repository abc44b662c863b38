local json = require "gpuexec.json"
local probe = require "spec.access.probe"

local function recorded(name, field)
  local header, rows = nil, {}
  for line in io.lines("spec/access/" .. name) do
    local row = assert(json.decode(line))
    header, rows[#rows + 1] = header or row, row[field] and row or nil
  end
  assert(header.version == 1 and header.driver and header.date)
  return rows, header.card
end

describe("the access rules, against an H200", function()
  for name, patterns in pairs { ["h200-ncu.jsonl"] = 66, ["h200.jsonl"] = 55 } do
    it("give exactly the counters in " .. name, function()
      local rows, card = recorded(name, "counted")
      assert.equal(patterns, #rows)
      for _, row in ipairs(rows) do
        assert.same(row.counted, probe.modeled(row, card), ("%s, %d bytes"):format(row.name, row.bytes))
      end
    end)
  end

  it("give the time of each instruction to the nearest cycle", function()
    local rows, card = recorded("h200.jsonl", "timed")
    assert.equal(395, #rows)
    for _, row in ipairs(rows) do
      local timed = {}
      for kind, hundredths in pairs(row.timed) do
        timed[kind] = (hundredths + 50) // 100
      end
      assert.same(timed, select(2, probe.modeled(row, card)), ("%s, %d bytes"):format(row.name, row.bytes))
    end
  end)
end)
