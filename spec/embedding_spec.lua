local gx = require "gpuexec"
local support = require "spec.support"

local function compile(...)
  return support.run(table.concat({ os.getenv "CC" or "cc", ... }, " "), { cwd = support.root })
end

describe("a C host with a Lua state in each thread", function()
  local folder = support.scratch()
  local program = folder.path .. "/embed"
  local built

  local function host(...)
    if compile("-print-file-name=liblua5.4.so").stdout:sub(1, 1) ~= "/" then
      pending "liblua5.4 is not installed"
    end
    built = built or support.succeeded(compile("examples/embed.c -std=c11 -Wall -Werror", support.sanitizer or "",
      "-I", support.quote(os.getenv "LUA_INCDIR" or "/usr/include/lua5.4"), "-llua5.4 -pthread -o", program))
    return support.run({ program, ... }, { cwd = folder.path })
  end

  local function answer(device)
    local role = { name = "cuda", warps = 8, iterations = 256, body = { { "fp32", count = 64, chains = 8 } } }
    return ("%s: %d blocks resident, %.0f cycles predicted\n"):format(device,
      gx.occupancy { device = device, threads = 256, registers = 64 }.blocks,
      gx.workload { roles = { role } }:predict(device).cycles)
  end

  it("gets in each what one state gets alone", function()
    local devices, expected = {}, ""
    for index = 1, 16 do
      devices[index] = ({ "H200", "GTX 960", "A100", "Tegra K1" })[index % 4 + 1]
      expected = expected .. answer(devices[index])
    end
    local run = host(table.unpack(devices))
    assert.same({ 0, expected, "" }, { run.status, run.stdout, run.stderr })
  end)

  it("gets an error in one as a message, and the others go on", function()
    local run = host("V100", "no such card", "H200")
    assert.same({ 1, answer "V100" .. answer "H200" }, { run.status, run.stdout })
    assert.matches("^no such card: embed:3: ", run.stderr)
  end)
end)

describe("as a guest in a program", function()
  local function set_of(words)
    local set = {}
    for word in words:gmatch "%S+" do
      set[word] = true
    end
    return set
  end

  -- The last two say which vector instructions the processor has, and are written once, as the library loads.
  local from_the_runtime = set_of "completed.0 completed.1 __dso_handle __TMC_END__ __cpu_model __cpu_features2"
  local rude_calls = set_of [[
    exit _exit _Exit quick_exit abort __assert_fail err errx
    stdout stderr printf vprintf __printf_chk __vprintf_chk puts putchar perror
    rand srand random srandom drand48 strtok localtime gmtime setlocale chdir setenv putenv unsetenv signal umask
  ]]

  local function collect(command, pattern, wanted)
    local found = {}
    for name in support.succeeded(support.run(command)):gmatch(pattern) do
      found[#found + 1] = (not wanted or wanted(name)) and name or nil
    end
    table.sort(found)
    return found
  end

  local function writable_variables(library)
    local found = {}
    for _, line in ipairs(collect({ "objdump", "--syms", library }, "[^\n]+")) do
      local section, name = line:match "%s(%.t?%a+)\t.*%s(%S+)$"
      if set_of ".data .bss .tdata .tbss"[section or ""] and name ~= section and not from_the_runtime[name] then
        found[#found + 1] = name
      end
    end
    table.sort(found)
    return found
  end

  local function rude_imports(library)
    return collect({ "nm", "--dynamic", "--undefined-only", library }, " U ([%w_]+)", function(name)
      return rude_calls[name]
    end)
  end

  it("the checks notice a library that keeps state, prints and exits", function()
    local folder <close> = support.scratch()
    local source = folder:write("rude.c", [[
      #include <stdio.h>
      #include <stdlib.h>
      static int count, limit = 3;
      static _Thread_local int mine;
      static const char *const names[] = { "a", "b" };
      void rude(void) { puts(names[mine++ & 1]); if (count++ > limit--) exit(1); }
    ]])
    support.succeeded(compile("-shared -fPIC", source, "-o", source .. ".so"))
    assert.same({ "count", "limit", "mine" }, writable_variables(source .. ".so"))
    assert.same({ "exit", "puts" }, rude_imports(source .. ".so"))
  end)

  it("the C module has no writable variables", function()
    if support.sanitizer then
      pending "the sanitizers add variables of their own"
    end
    assert.same({}, writable_variables(support.core))
  end)

  it("the C module never exits, prints or changes the state of the process", function()
    assert.same({}, rude_imports(support.core))
  end)

  it("the C module exports one name and links no CUDA or Lua library", function()
    assert.same({ "luaopen_gpuexec_core" },
      collect({ "nm", "--dynamic", "--defined-only", support.core }, " %u (%a%S*)"))
    assert.same({}, collect({ "objdump", "--private-headers", support.core }, "NEEDED%s+(%S+)", function(name)
      return name:find "^libcu" or name:find "^libnv" or name:find "^liblua"
    end))
  end)

  it("no Lua module sets a global or prints when loaded", function()
    local lines = { "setmetatable(_G, { __newindex = function(_, name) error('sets the global ' .. name, 2) end })" }
    for _, path in ipairs(support.files(support.root .. "/lua", "%.lua$")) do
      local name = path:sub(#support.root + #"/lua/" + 1, -5):gsub("/init$", ""):gsub("/", ".")
      lines[#lines + 1] = not name:find "^gpuexec%.meta%." and ("require %q"):format(name) or nil
    end
    assert.is_true(#lines > 1)
    local run = support.lua(table.concat(lines, "\n"))
    assert.same({ 0, "" }, { run.status, run.output })
  end)
end)
