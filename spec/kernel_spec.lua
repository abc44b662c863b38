local backends = require "gpuexec.kernel.backends"
local cache = require "gpuexec.cache"
local core = require "gpuexec.core"
local failure = require "gpuexec.failure"
local gx = require "gpuexec"
local support = require "spec.support"
local toolkit = require "gpuexec.kernel.toolkit"

local PTX = [[
.version 7.8
.target sm_75
.address_size 64
.const .align 4 .b8 table[8];
.visible .entry store(.param .u64 p, .param .f32 v) {
  .reg .b64 a; .reg .f32 f;
  ld.param.u64 a, [p]; ld.param.f32 f, [v];
  st.global.f32 [a], f;
  ret;
}
]]

-- Kernels here show which text was compiled by the size of a shared array.
local SIZED = "__global__ void k(char *p) { __shared__ volatile char s[SIZE]; s[*p] = 1; *p = s[p[1]]; }\n"

local function shared_of(spec)
  return gx.kernel(spec):resources "H100".shared
end

local function refusal(spec, device)
  local ok, message = pcall(function() gx.kernel(spec):resources(device or "H100") end)
  assert.is_false(ok)
  return message
end

describe("gx.kernel's description", function()
  it("is checked with no toolkit", function()
    local dir <close> = support.scratch()
    for expected, spec in pairs {
      ["exactly one of source, file, ptx and cubin, but has none"] = { name = "k" },
      ["but has source and file"] = { source = "", file = "k.cu" },
      ['unknown key "define"'] = { source = "", define = {} },
      ["looks like a path"] = { source = "saxpy.cu" },
      ["nothing.cu: No such file"] = { file = dir.path .. "/nothing.cu" },
      ["must be a regular file"] = { file = dir.path },
      ["UTF-16"] = { file = dir:write("wide.cu", "\255\254a\0") },
      ["zero byte at offset 1"] = { source = "a\0" },
      ["macro names for keys"] = { source = "", defines = { "TILE=32" } },
      ["defines.A must be a finite number"] = { source = "", defines = { A = 0 / 0 } },
      ["defines.B must be"] = { source = "", defines = { B = "1\n#include <x>" } },
      ["defines.C must be"] = { source = "", defines = { C = "1 /*" } },
      ["asks whether it is defined"] = { source = "#ifdef FAST\n#endif", defines = { FAST = false } },
      ["the target comes from the device"] = { source = "", options = { "-arch=sm_80" } },
      ["must be one compiler option"] = { source = "", options = "-O3 --use_fast_math" },
      ["which needs a value"] = { source = "", options = { "-I" } },
      ["include must list folders"] = { source = "", include = { dir.path .. "/nowhere" } },
      ["max_registers must be an integer from 1 to 255"] = { source = "", max_registers = 256 },
      ["name must be one line"] = { source = "", name = "k\n#include <x>" },
      ["defines would have no effect on PTX"] = { ptx = PTX, defines = { A = 1 } },
      ["it is not a cubin"] = { cubin = "text" },
      ['signature[2] is "flaot x", which is no known type'] = { ptx = PTX, signature = "int a, flaot x" },
    } do
      assert.matches(expected, select(2, pcall(gx.kernel, spec)), 1, true)
    end
  end)

  it("asks for a rebuild where there is no toolkit", function()
    local ok, message = pcall(shared_of, { source = SIZED, defines = { SIZE = 4 } })
    assert.equal(support.toolkit ~= nil, ok)
    assert.is_true(ok or message:find("rebuild with the toolkit", 1, true) ~= nil)
  end)
end)

describe("compiling", function()
  it("reports the resources that ptxas reports, on every generation", function()
    support.need "toolkit"
    local source = [[
      __global__ void __launch_bounds__(384) k(float *p, int n) {
        __shared__ float s[1000];
        float stack[50];
        for (int i = 0; i < n; i++) stack[i] = p[i];
        s[threadIdx.x] = stack[n];
        asm volatile("bar.sync 2;");
        p[threadIdx.x] = s[n];
      }]]
    local kernel = gx.kernel { source = source, options = { "--ptxas-options=-v" } }
    for device, target in pairs { T4 = "sm_75", A100 = "sm_80", ["8.9"] = "sm_89", H200 = "sm_90a", B200 = "sm_100a",
      ["12.0"] = "sm_120a" } do
      local compiled = kernel:compiled(device)
      local function reported(pattern) return tonumber(compiled.log:match(pattern)) end
      assert.equal(target, compiled.target)
      assert.same({ registers = reported "Used (%d+) registers", shared = 4000,
        local_bytes = reported "(%d+) bytes stack frame",
        barriers = 3, max_threads = 384, launch_bounds = 384, constant_bytes = 0 }, compiled.resources)
      assert.equal(4000, reported "(%d+) bytes smem")
      assert.is_true(compiled.resources.local_bytes >= 200)
    end
  end)

  it("holds a kernel to max_registers, and finds the largest block from them", function()
    support.need "toolkit"
    local source = [[
      __global__ void k(volatile float *p) {
        float v[100];
        _Pragma("unroll") for (int i = 0; i < 100; i++) v[i] = p[i];
        _Pragma("unroll") for (int i = 0; i < 100; i++) p[i] = v[99 - i];
      }]]
    local free, held = gx.kernel { source = source }, gx.kernel { source = source, max_registers = 32 }:resources "H100"
    local registers = free:resources "H100".registers
    assert.is_true(registers > 100 and held.registers == 32 and held.local_bytes > 0)
    assert.equal(16384 // (32 * (registers + -registers % 8)) * 128, free:resources "H100".max_threads)
    local ok, message = pcall(function() free:configure { grid = 1, block = 1024, args = { "null" } }:plan "H100" end)
    assert.equal("unfit", not ok and failure.status(message))
    assert.matches(("needs %%d+ registers .*%d a thread.* limit is 65536"):format(registers), message)
  end)

  it("gives a kernel's occupancy with its own resources", function()
    support.need "toolkit"
    local kernel = gx.kernel { source = SIZED:gsub("void", "void __launch_bounds__(128)"), defines = { SIZE = 4096 } }
    assert.equal(17, kernel:occupancy { device = "9.0", threads = 32, shared = 8192 }.blocks)
    local refused = kernel:occupancy { device = "9.0", threads = { 16, 16 } }
    assert.equal(0, refused.blocks)
    assert.matches("256 threads.*__launch_bounds__ is 128", refused.reason)
  end)

  it("takes the toolkit's headers, the C library's and wgmma with no options", function()
    support.need "toolkit"
    local kernel = gx.kernel { compiler = "nvrtc", source = [[
      #include <stdint.h>
      #include <cstdio>
      #include <math.h>
      #include <float.h>
      #include <cuda_runtime.h>
      #include <cuda_fp16.h>
      #include <cuda_bf16.h>
      #include <mma.h>
      #include <cooperative_groups.h>
      constexpr float lowest = -INFINITY;
      __global__ void k(half *h, __nv_bfloat16 *b, std::uint32_t *u) {
        nvcuda::wmma::fragment<nvcuda::wmma::accumulator, 16, 16, 16, half> c;
        nvcuda::wmma::fill_fragment(c, *h);
        cooperative_groups::this_thread_block().sync();
        asm volatile("wgmma.fence.sync.aligned;");
        *b = float(c.x[0]) + lowest * FLT_MAX * M_PI + NAN * UINT32_MAX;
      }]] }
    assert.equal("sm_90a", kernel:compiled "H100".target)
  end)

  it("finds a kernel by any name that C++ or the cubin has for it", function()
    support.need "toolkit"
    local source = [[
      extern "C" __global__ void plain(int *) {}
      __global__ void mangled(int *) {}
      __global__ void twice(int *) {}
      __global__ void twice(float *) {}
      namespace a { namespace b { __global__ void nested(int *) {} } }
      namespace { __global__ void hidden(int *) {} }
      template <class T, int N> __global__ void generic(T *) {}
      __device__ void helper() {}]]
    for name, entry in pairs {
      plain = "^plain$", mangled = "^_Z7mangledPi$", ["a::b::nested"] = "^_ZN1a1b6nested", nested = "^_ZN1a1b6nested",
      hidden = "6hiddenEPi$", ["generic<unsigned int, 2 * 2>"] = "^_Z7genericIjLi4E", _Z5twicePf = "^_Z5twicePf$",
    } do
      local kernel = gx.kernel { source = source, name = name }
      assert.matches(entry, kernel:compiled "H100".entry)
      assert.equal("pointer", kernel:parameters()[1].type.kind)
    end
    assert.matches("twice (_Z5twicePf), twice (_Z5twicePi)", refusal { source = source, name = "twice" }, 1, true)
    assert.matches('no kernel named "mangeld"; its kernels are: a::b::nested, ',
      refusal { source = source, name = "mangeld" })
    assert.matches("a template needs its arguments", refusal { source = source, name = "generic" })
    assert.matches('no kernel named "helper"', refusal { source = source, name = "helper" })
    assert.matches("name must be given", refusal { source = source })
  end)

  it("finds a template without its namespace, and a lone kernel beside a library's", function()
    support.need "toolkit"
    local template = "template <int N> __global__ void k(float *o) { *o = N; }\n"
    local nested = "namespace a { inline namespace v1 { namespace b::c {\n" .. template .. "}}}\n"
    for _, compiler in ipairs { "nvrtc", not support.missing "g++" and "nvcc" or nil } do
      for _, name in ipairs { "k<4>", "c::k< 4 >", "a::b::c::k<4>" } do
        local kernel = gx.kernel { source = nested, name = name, compiler = compiler }
        assert.matches("^_ZN1a2v11b1c1kILi4E", kernel:compiled "H100".entry)
        assert.equal("f32", kernel:parameters()[1].type.element)
      end
    end
    assert.matches("^_Z1kILi4E", gx.kernel { source = nested .. template, name = "k<4>" }:compiled "H100".entry)
    assert.matches("cannot determine which",
      refusal { source = nested .. "namespace d { " .. template .. "}", name = "k<4>" })
    local library = "namespace cub { namespace detail { __global__ void EmptyKernel() {} } }\n"
    assert.equal("k", gx.kernel { source = library .. "__global__ void k() {}" }:compiled "H100".name)
    local renamed = gx.kernel { source = "#define ALIAS k\n__global__ void k() {}", name = "ALIAS" }
    assert.equal("_Z1kv", renamed:compiled "H100".entry)
  end)

  it("compiles whatever nvcc does, old C++ and Thrust included", function()
    support.need("toolkit", "g++")
    for _, spec in ipairs {
      { source = "__global__ void k(int *o) { register int i = threadIdx.x; o[i] = 1; }" },
      { source = "#include <stdint.h>\n#include <math.h>\n__global__ void k(int32_t *o) {}", options = "-std=c++14" },
      { source = "#include <cstdint>\n__global__ void k(std::int32_t *o) {}", options = "-std=c++11" },
      { source = "#include <thrust/count.h>\n#include <thrust/execution_policy.h>\n"
        .. "__global__ void k(int *c) { *c = thrust::count(thrust::seq, c, c + 9, 7); }" },
    } do
      local kernel = gx.kernel(spec)
      assert.same({ "k", "i32" }, { kernel:compiled "H100".name, kernel:parameters()[1].type.element })
    end
  end)

  it("shows an error at the user's file and line, whatever was put before it", function()
    support.need "toolkit"
    local dir <close> = support.scratch()
    local header = dir:write("my kernels/bad.h", "\u{FEFF}// one\r\n\r\nint oops(;\r\n")
    local file = dir:write("my kernels/bad.cu", "\u{FEFF}// one\r\n__global__ void k() {\r\n  1 +;\r\n}\r\n")
    local message = refusal { file = file, defines = { A = 1, B = 32.0 } }
    assert.equal("compile", failure.status(message))
    assert.matches("my kernels/bad.cu(3): error", message, 1, true)
    assert.matches("#define B 32.0 is floating-point", message, 1, true)
    assert.matches("my kernels/bad.h(3): error",
      refusal { source = ('#include "%s"'):format(header), compiler = "nvrtc" }, 1, true)
    local noisy = ("#warning early\n"):rep(100) .. "#error late\n"
    assert.matches("<source>(101): catastrophic error: #error directive: late", refusal { source = noisy }, 1, true)
    assert.matches("unrecognized option --fast", refusal { source = "", options = "--fast" }, 1, true)
  end)

  it("shows a mistake in inline assembly at its source line too", function()
    support.need("toolkit", "g++")
    local dir <close> = support.scratch()
    local fence = '__device__ void fence() {\n\n  asm volatile("wgmma.fence.sync.aligned;");\n}\n'
    local kernel = "__global__ void k(int *p) {\n  *p = 1;\n  fence();\n}\n"
    assert.matches("<source>%(3%): error[^\n]*wgmma", refusal({ source = fence .. kernel }, "A100"))
    dir:write("é/fence.h", fence)
    local file = dir:write("é/k.cu", '#include "fence.h"\n' .. kernel)
    for _, compiler in ipairs { "nvrtc", "nvcc" } do
      assert.matches("é/fence.h%(3%): error[^\n]*wgmma", refusal({ file = file, compiler = compiler }, "A100"))
    end
  end)

  it("refuses a source that overrides a define", function()
    support.need("toolkit", "g++")
    for _, compiler in ipairs { "nvrtc", "nvcc" } do
      local message = refusal { source = "\n#define SIZE 8\n" .. SIZED, defines = { SIZE = 16 }, compiler = compiler }
      assert.matches("<source>[(:]2.*overrides defines.SIZE: put #ifndef SIZE around it", message)
    end
    assert.equal(16, shared_of { source = "#ifndef SIZE\n#define SIZE 8\n#endif\n" .. SIZED, defines = { SIZE = 16 } })
  end)

  it("takes nvcc's options as well as NVRTC's", function()
    support.need("toolkit", "g++")
    local source = "__global__ void k(int) {}"
    assert.equal("nvcc", gx.kernel { source = source, options = "-O3" }:compiled "H100".compiler)
    assert.equal(1, #gx.kernel { source = source, options = { "-G", "-dopt=on" } }:parameters())
  end)

  it("reads files as editors save them, with includes found as a compiler finds them", function()
    support.need "toolkit"
    local dir <close> = support.scratch()
    dir:write("a b/math.h", "\u{FEFF}#pragma once\r\nconstexpr int near = 1;\r\n")
    dir:write("a b/sub/one.h", '#include "math.h"\r#include "../math.h"\r')
    dir:write("a b/sub/math.h", "#pragma once\nconstexpr int deep = 20;")
    dir:write("lib é/far.h", "#define FAR \\\r\n  300\r\n")
    local forced = dir:write("forced.h", "#define FORCED 4000\n")
    local file = dir:write("a b/K.CU", '\u{FEFF}#include "math.h"\r\n  #  include "sub/one.h" // why\r\n'
      .. '#if __has_include(<far.h>) && !__has_include("absent.h")\r\n/* c */ #include <far.h>\r\n#endif\r\n' .. SIZED)
    local defines = { SIZE = "near + deep + FAR + FORCED + TWICE(ON)", ON = true, ["TWICE(x)"] = "(2 * x)" }
    assert.equal(4323, shared_of { file = file, defines = defines, include = dir.path .. "/lib é",
      options = "--pre-include=" .. forced })
    assert.equal(4323, shared_of { file = file, defines = defines,
      options = { "-I", dir.path .. "/lib é", "-include", forced } })
  end)

  it("compiles a whole program, host code and all, through nvcc", function()
    support.need("toolkit", "g++")
    local dir <close> = support.scratch()
    dir:write("a b/size.h", "\u{FEFF}#define SIZE (TEXT[0] == '$' ? 24 : 8)\r\n")
    local file = dir:write("program.cu",
      "#include <array>\n#include <size.h>\ntemplate <class T> " .. SIZED:gsub("%*p%)", "*p, T)")
      .. "int main() { k<<<1, 1>>>(nullptr, 1); }\n")
    local kernel = gx.kernel { file = file, name = "k<double>", include = dir.path .. "/a b",
      defines = { TEXT = '"$(false), x"' } }
    assert.same({ "nvcc", 24 }, { kernel:compiled "A100".compiler, kernel:resources "A100".shared })
    assert.equal("f64", kernel:parameters()[2].type.element)
    dir:write("a b/size.h", "#define SIZE 12\n")
    assert.error_matches(function() kernel:resources "T4" end, "size.h has changed since gx.kernel read it")
  end)

  it("refuses a card that the toolkit no longer compiles for", function()
    support.need "toolkit"
    local message = refusal({ source = SIZED }, "GTX 280")
    assert.equal("unsupported", failure.status(message))
    assert.matches("compute capability 1.3, and CUDA .* compiles only for .*9.0", message)
  end)

  it("takes PTX and cubins, as text or files", function()
    support.need "toolkit"
    local dir <close> = support.scratch()
    local from_ptx = gx.kernel { file = dir:write("k.PTX", "\u{FEFF}" .. PTX:gsub("\n", "\r\n")) }:compiled "A100"
    assert.same({ "store", 8 }, { from_ptx.entry, from_ptx.resources.constant_bytes })
    local path = dir:write("k.cubin", from_ptx.cubin)
    for _, spec in ipairs { { cubin = from_ptx.cubin }, { cubin = path }, { file = path, name = "store" } } do
      assert.same(from_ptx.resources, gx.kernel(spec):resources "RTX 3090")
    end
    assert.matches("holds code for sm_80, and H100 needs sm_90", refusal { file = path })
    assert.matches("damaged or cut short", refusal { cubin = from_ptx.cubin:sub(1, -2) })
    assert.matches("<ptx>(8): error", refusal { ptx = PTX:gsub("st.global", "sst.global") }, 1, true)
  end)

  it("reads a damaged cubin without leaving its bytes", function()
    support.need "toolkit"
    local compiled = gx.kernel { source = SIZED, defines = { SIZE = 4 } }:compiled "H100"
    local cubin, refused = compiled.cubin, 0
    math.randomseed(1)
    for _ = 1, 5000 do
      local damaged = cubin
      for _ = 1, 8 do
        local at = math.random(#cubin)
        damaged = damaged:sub(1, at - 1) .. string.char(math.random(0, 255)) .. damaged:sub(at + 1)
      end
      core.compiler.read_cubin(damaged)
      core.compiler.read_section(damaged, ".nv.info")
      refused = refused + (core.compiler.read_kernel(damaged, compiled.entry) and 0 or 1)
    end
    assert.is_true(refused > 500 and refused < 5000)
  end)
end)

describe("the cache of compiled kernels", function()
  local dir, real_folder, real_nvrtc, compilations
  before_each(function()
    dir, real_folder, real_nvrtc, compilations = support.scratch(), cache.folder, backends.nvrtc, 0
    cache.folder = function() return dir.path .. "/cache" end
    backends.nvrtc = function(job)
      compilations = compilations + 1
      return real_nvrtc(job)
    end
  end)
  after_each(function()
    cache.folder, backends.nvrtc = real_folder, real_nvrtc
    dir:remove()
  end)

  it("is keyed on the source, nested headers, options, target and compiler", function()
    support.need "toolkit"
    dir:write("first/other.h", "")
    dir:write("second/outer.h", "#include <inner.h>\n")
    dir:write("second/inner.h", "#define SIZE (N + 1)\n")
    local spec = { source = "#include <outer.h>\n" .. SIZED, defines = { N = 10 },
      include = { dir.path .. "/first", dir.path .. "/second" } }
    local function expect(size, count, device)
      assert.same({ size, count }, { gx.kernel(spec):resources(device or "H100").shared, compilations })
    end
    expect(11, 1)
    expect(11, 1, "H200")
    dir:write("second/inner.h", "#define SIZE (N + 2)\n")
    expect(12, 2)
    dir:write("first/inner.h", "#define SIZE (N + 3)\n")
    expect(13, 3)
    spec.defines.N = 20
    expect(23, 4)
    spec.options = { "--use_fast_math" }
    expect(23, 5)
    expect(23, 6, "A100")
    local kit, identity = toolkit.find(), toolkit.find().identity
    finally(function() kit.identity = identity end)
    kit.identity = "another release"
    expect(23, 7)
    for _, path in ipairs(support.files(dir.path .. "/cache")) do
      support.write(path, support.read(path):sub(1, -2))
    end
    expect(23, 8)
    expect(23, 8)
  end)

  it("holds a source once for all its kernels, with the instances that it makes itself", function()
    support.need "toolkit"
    local source = "template <class T, int N, bool B> __global__ void t(T *p) { *p = N; }\n"
    for i = 1, 3 do
      source = source .. ("__global__ void k%d(int *p, int n%d) {}\n"):format(i, i)
        .. ("template __global__ void t<unsigned int, -%d, true>(unsigned *);\n"):format(i)
    end
    for i = 1, 3 do
      local plain = gx.kernel { source = source, name = "k" .. i }
      local instance = gx.kernel { source = source, name = ("t<unsigned int, -%d, true>"):format(i) }
      assert.same({ "n" .. i, "u32" }, { plain:parameters()[2].name, instance:parameters()[1].type.element })
      assert.equal(("_Z2k%dPii"):format(i), plain:compiled "H100".entry)
      assert.matches(("^_Z1tIjLin%dELb1E"):format(i), instance:compiled "H100".entry)
    end
    assert.equal(2, compilations) -- the code, and the outline that the types are read from
    assert.matches("^_Z1tIfLi9E", gx.kernel { source = source, name = "t<float, 9, false>" }:compiled "H100".entry)
  end)

  it("reflects once for variants that can't differ in their types", function()
    support.need "toolkit"
    local body = "__launch_bounds__(THREADS) k(T *p) { __shared__ T s[THREADS]; *p = s[%d]; }"
    for n = 1, 4 do
      local defines = { N = n, T = "float", UNUSED = n }
      gx.kernel { source = "constexpr int THREADS = 32 * N;\n__global__ void " .. body:format(n), defines = defines }
        :parameters()
      gx.kernel { source = "template <class T, int THREADS> __global__ void " .. body:format(0),
        name = ("k<int, %d>"):format(32 * n) }:parameters()
    end
    assert.equal(2, compilations)
  end)

  it("compiles the headers as they were when the kernel was made", function()
    support.need "toolkit"
    dir:write("size.h", "#define SIZE 5\n")
    local file = dir:write("k.cu", '#include "size.h"\n' .. SIZED)
    local early = gx.kernel { file = file }
    dir:write("size.h", "#define SIZE 6\n")
    assert.same({ 5, 6 }, { early:resources "H100".shared, shared_of { file = file } })
  end)

  it("follows a header however its #include is spelled", function()
    support.need "toolkit"
    for _, directive in ipairs { "#/* */include", "#\\\ninclude", "#inc\\\nlude", "%:include", "\f#include" } do
      local spec = { file = dir:write("k.cu", directive .. ' "size.h"\n' .. SIZED) }
      for size = 8, 9 do
        dir:write("size.h", "#define SIZE " .. size)
        assert.equal(size, shared_of(spec), directive)
      end
    end
  end)

  it("follows the options that nvcc takes from the environment", function()
    support.need "toolkit"
    if not toolkit.program "nvcc" then
      pending "no nvcc"
    end
    local script = ('print(require("gpuexec").kernel { source = %q, compiler = "nvcc" }:resources "H100".shared)')
    for size = 8, 9 do
      local env = { GPUEXEC_CACHE = dir.path, NVCC_APPEND_FLAGS = "-DSIZE=" .. size }
      assert.equal(size, tonumber(support.succeeded(support.lua(script:format(SIZED), { env = env }))))
    end
  end)

  it("is not trusted where a macro names the include", function()
    support.need "toolkit"
    local spec = { file = dir:write("k.cu", "#include HEADER\n" .. SIZED), defines = { HEADER = '"size.h"' } }
    dir:write("size.h", "#define SIZE 5\n")
    local before = gx.kernel(spec):describe()
    assert.equal(5, shared_of(spec))
    dir:write("size.h", "#define SIZE 6\n")
    assert.equal(6, shared_of(spec))
    assert.not_same(before, gx.kernel(spec):describe())
  end)
end)
