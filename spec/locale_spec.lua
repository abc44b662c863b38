local support = require "spec.support"

-- Prints all that has an order, a fraction or a case. arg[1] is the locale.
local script = [=[
  local gx, toy = require "gpuexec", require "spec.support.toy"
  assert(os.setlocale(arg[1]))
  local device = gx.device { base = "TITAN V", clock_mhz = 1234.5, memory_gb_per_s = 0.5 }
  print(device, gx.device "titan rtx".name, gx.device(8.6).name, gx.device "TURING".name)
  print(gx.occupancy { device = device, threads = 96 }, gx.waves { device = device, threads = 96, grid = 7 })
  print(gx.coalesce { device = "H100", bytes = 4, address = function(lane) return 12 * lane end })
  print((select(2, gx.buffer("f32", 1, { fill = 0.5 }):compare(0.75, { absolute = 0.125 }))))
  print(select(2, pcall(gx.range, 0.5, -1.5)), select(2, pcall(gx.buffer, "f16", 1, { fill = 1e6 + 0.5 })))
  print(gx.workload { roles = { { warps = 4, iterations = 1000, body = { { "fp32", count = 64 } } } } }:predict "H200")
  print(table.concat(gx.kernel { source = "", defines = { B = 0.5, a = 1, _c = 2 } }:describe().defines, ";"))
  local t = gx.sweep {
    params = { B = gx.range(0.5, 1.5, 0.5), a = { "b", "C" }, _c = { 1 } }, device = device, shard = { 1, 1 },
    journal = "j.jsonl", experiment = function(p) return toy.new { seconds = p.B * 1.234e-5 } end,
  }
  print(t.reused, t:sort "a", gx.load_journal "j.jsonl")
  for _, format in ipairs { "csv", "json", "md", arg[2] } do
    print(t:render(format))
  end
  if arg[3] then
    local k = gx.kernel { source = "__global__ void k(float *x) { *x = F * *x + 0.375f; }", defines = { F = 2.5 } }
    print(k:configure { grid = 1, block = 32, args = { gx.buffer("f32", 1) } }:predict "H200")
  end
]=]

describe("under a host's locale", function()
  for _, name in ipairs { "de_DE", "tr_TR" } do
    it(name .. ", every order, number and digest is as under C", function()
      local dir <close> = support.scratch()
      if not support.run { "localedef", "-i", name, "-f", "UTF-8", dir.path .. "/" .. name }.ok then
        return pending "the sources of locales are not installed"
      end
      local function output(locale)
        local words = { dir:write("s.lua", script), locale, support.missing "gnuplot" and "txt" or "html",
          not support.missing "nvdisasm" and "kernel" or nil }
        local env = { LOCPATH = dir.path, GPUEXEC_CACHE = dir.path .. "/cache-" .. locale }
        return support.succeeded(support.lua(words, { cwd = dir.path, env = env }))
      end
      output "C" -- writes the journal that both must reuse
      local next_line = output(name):gmatch "[^\n]*"
      for line in output "C":gmatch "[^\n]*" do
        assert.equal(line, next_line())
      end
    end)
  end
end)
