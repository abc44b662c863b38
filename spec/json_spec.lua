local json = require "gpuexec.json"

describe("JSON", function()
  it("sorts keys at every depth", function()
    assert.equal('{"a":[1,{"x":true,"y":"é\\n"}],"b":2.0}', json.encode { b = 2.0, a = { 1, { y = "é\n", x = true } } })
  end)

  it("reads every number back as it was", function()
    local numbers = { 0.1, 1 / 3, 5e-324, 1e308, 2.0, 1e15, 2 ^ 53, -0.0, math.huge, -math.huge, math.mininteger }
    math.randomseed(1)
    for _ = 1, 2000 do
      numbers[#numbers + 1] = (math.random() - 0.5) * 10 ^ math.random(-300, 300)
      numbers[#numbers + 1] = math.random(0)
    end
    local back = json.decode(json.encode(numbers))
    for index, number in ipairs(numbers) do
      assert.equal(("%q"):format(number), ("%q"):format(back[index]))
    end
  end)

  it("keeps a field named n, and a list with names", function()
    assert.equal('{"n":3}', json.encode { n = 3 })
    assert.equal('{"1":"wgmma","n":128}', json.encode { "wgmma", n = 128 })
  end)

  it("refuses what it can't write or read", function()
    local loop = {}
    loop.self = loop
    assert.error_matches(function() json.encode(loop) end, "contains itself")
    assert.error_matches(function() json.encode { print } end, "function")
    for _, text in ipairs { "", '{"a":1', "{} x", "[1.2.3]", "[-]", "[nan]", '"\\', ("["):rep(1e6) } do
      local value, message = json.decode(text)
      assert.is_nil(value)
      assert.is_string(message)
    end
  end)

  it("keeps numbers apart from text that looks like them, at any size", function()
    local value = { ["2.0"] = { '-1, 2.0 "3e4" \\', -1, 2.0, 0, 999999999999999, (1 << 53) + 1 }, ["\0"] = "\\" }
    local back = json.decode(json.encode(value))
    assert.same(value, back)
    assert.same({ "integer", "float", "integer" },
      { math.type(back["2.0"][2]), math.type(back["2.0"][3]), math.type(back["2.0"][6]) })
    assert.equal("float", math.type((json.decode "1E3")))
    assert.same({ a = { 1 } }, json.decode '\u{FEFF} {"a":[1,null],"b":null}\r\n')
  end)

  it("writes the text that the digests in old journals were made from", function()
    assert.equal('{"B":[],"a":"\\u0000\\u007f/\\t\\u00ad\\u2028é\xE9","e":{},"x":[1e+15,0.30000000000000004,null]}',
      json.encode { a = "\0\127/\t\u{AD}\u{2028}é\xE9", B = {}, e = json.empty_object, x = { 1e15, 0.1 + 0.2, 0 / 0 } })
    assert.equal('{\n  "a":[{\n      "b":1\n    },2]\n}', json.encode({ a = { { b = 1 }, 2 } }, { indent = true }))
    local device = require("gpuexec").device "T4"
    assert.equal(json.encode(device:describe()), json.encode(device))
  end)

  it("reads many lines as it reads each alone, and shares only what is equal", function()
    local decode, values = json.sharing_decoder(), {}
    for index, inner in ipairs {
      '{"x":2,"s":"}{"}', '{"x":2,"s":"}{"}', '{"x":2.0,"s":"}{"}', '{"x":2,"s":"}{"}', '{"y":{"z":-1.5}}',
    } do
      local line = ('{"a":{"b":[%s,-3],"c":0.5}}'):format(inner)
      values[index] = decode(line)
      assert.equal(json.encode((json.decode(line))), json.encode(values[index]))
    end
    assert.equal(values[2].a.b[1], values[4].a.b[1])
    assert.is_nil(decode '{"a":{"b":{"c":')
    assert.is_nil(decode '{"a":{"b":{"c":x}}}')
  end)

  it("decodes to plain tables", function()
    assert.is_nil(getmetatable(json.decode '{"a":[]}'.a))
  end)
end)
