local format = require "gpuexec.format"

describe("formatting", function()
  it("gives numbers their units", function()
    assert.same(
      { "-1,048,576", "100", "100,000", "0.2188", "12,346", "34.85 µs", "2 s", "48 KiB", "1.5 MiB", "+4.1%" },
      {
        format.count(-1048576), format.count(100), format.count(1e5), format.number(0.21875), format.number(12345.6),
        format.seconds(34.851e-6), format.seconds(2), format.bytes(49152), format.bytes(3 << 19),
        format.percent(0.0412, true),
      }
    )
  end)

  it("aligns numbers right and words left, by characters", function()
    assert.equal(
      "name    time\na       1 µs\nlong  100 ms",
      format.table({ { "a", "1 µs" }, { "long", "100 ms" } }, { header = { "name", "time" } })
    )
  end)

  it("keeps escape sequences and broken UTF-8 from the terminal", function()
    assert.equal("a [31m \u{FFFD}b", format.printable "a\27[31m\n\255b")
  end)
end)
