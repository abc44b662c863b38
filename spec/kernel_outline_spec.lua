-- Types read from an outline, which variants share, must be those of each variant's whole source.
local gx = require "gpuexec"
local json = require "gpuexec.json"
local outline = require "gpuexec.kernel.outline"
local support = require "spec.support"

local function types(spec, of)
  local real = outline.of
  outline.of = of or real
  local _ <close> = setmetatable({}, { __close = function() outline.of = real end })
  local kernel = gx.kernel(spec)
  return json.encode { kernel:parameters(), (kernel:constants()) }
end

-- In each, N changes a type.
local sources = {
  ["a struct's member"] = "struct S { char c[N]; }; __global__ void k(S s) {}",
  ["a chain of constants"] = "constexpr int A = N, B = A + 1;\nenum { C = B };\ntypedef char Row[C];\n"
    .. "struct __align__(4) S { Row r; };\n__global__ void k(S s) {}",
  ["a constexpr function"] = "__host__ __device__ constexpr int size() { return N; }\n"
    .. "struct S { char c[size()]; }; __global__ void k(S s) {}",
  ["a deduced type"] = "__device__ auto f() { if constexpr (N == 1) return 1.0f; else return 1; }\n"
    .. "__global__ void k(decltype(f()) x) {}",
  ["a condition"] = "#if N == 1\nusing T = float;\n#else\nusing T = int;\n#endif\n__global__ void k(T *p) {}",
  ["a condition on a macro"] = "#define M (N + 1)\n#if M == 2\n#define T float\n#endif\n#ifndef T\n#define T int\n"
    .. "#endif\n__global__ void k(T *p) {}",
  ["a condition among the parameters"] = "__global__ void k(int a\n#if N > 1\n, float *b\n#endif\n) {}",
  ["two heads for one body"] = "#if N == 1\n__global__ void k(int a) {\n#else\n__global__ void k(float a) {\n#endif\n}",
  ["a specialization"] = "template <int> struct Pick { using T = int; };\n"
    .. "template <> struct Pick<1> { using T = float; };\n__global__ void k(Pick<N>::T x) {}",
  ["a name that shadows"] = "typedef int T;\nnamespace n {\n#if N == 1\ntypedef float T;\n#endif\n"
    .. "__global__ void k(T x) {}\n}",
  ["a macro that declares"] = "typedef int T;\n#define DECLARE(t, name) typedef t name;\nnamespace n {\n#if N == 1\n"
    .. "DECLARE(float, T)\n#endif\n__device__ int f() { return 1; }\n__global__ void k(T x) {}\n}",
  ["pasted words"] = "typedef float T1; typedef int T2;\n#define PASTE(n) T##n\n#define TYPE(n) PASTE(n)\n"
    .. "__global__ void k(TYPE(N) x) {}",
  ["packing"] = "#pragma pack(N)\nstruct S { char c; int i; };\n__global__ void k(S s) {}",
  ["a constant's size"] = "__constant__ float taps[N]; __global__ void k() {}",
  ["a hidden __global__"] = "#define KERNEL __global__ void\nstruct S { int i[N]; };\nKERNEL k(S s) {}",
  ["what a pointer points to"] = "#if N == 1\nstruct P { float x, y; };\n#else\nstruct P { double x; };\n#endif\n"
    .. "__global__ void k(P *__restrict__ p) { p->x = 1; }",
  ["what a member points to"] = "struct P {\n#if N == 1\nfloat\n#else\ndouble\n#endif\nx; };\n"
    .. "struct S { P *p; }; __global__ void k(S s) { s.p->x = 1; }",
  ["comments and literals"] = "// }\nconstexpr char c = '}'; /* { */ const char *const s = R\"x(\")};)x\";\n"
    .. "struct S { char a[c + N + 1'000]; }; __global__ void k(S s) {}",
  ["a header of the system"] = "#include <float.h>\n#if defined(FLT_MAX) && N == 1\ntypedef float T;\n#else\n"
    .. "typedef int T;\n#endif\n__global__ void k(T x) {}",
}

describe("an outline gives each variant its own types, where they depend on", function()
  local function check(make_spec)
    support.need "toolkit"
    local found = {}
    for n = 1, 2 do
      found[n] = types(make_spec(n))
      assert.equal(types(make_spec(n), function() end), found[n])
    end
    assert.not_equal(found[1], found[2])
  end

  for title, source in pairs(sources) do
    it(title, function() check(function(n) return { source = source, defines = { N = n } } end) end)
  end

  it("an option", function()
    check(function(n) return { source = sources["a condition"], options = "-DN=" .. n } end)
  end)

  it("a template's number, also through a macro", function()
    local source = "template <int N> struct S { char c[N]; };\n#define ARGUMENT S<SIZE> s\n"
      .. "template <int SIZE, int IDLE> __global__ void k(ARGUMENT) {}"
    check(function(n) return { source = source, name = ("k<%d, 7>"):format(n) } end)
  end)

  it("a header, wherever it is included", function()
    local dir <close> = support.scratch()
    dir:write("types.h", "#pragma once\nstruct S { char c[N]; };\n")
    dir:write("members.h", "char c[N];\n")
    for _, text in ipairs { '#include "types.h"\n#include "types.h"\n', 'struct S {\n#include "members.h"\n};\n' } do
      local file = dir:write("k.cu", text .. "__global__ void k(S s) {}")
      check(function(n) return { file = file, defines = { N = n } } end)
    end
  end)
end)

describe("an outline", function()
  it("leaves out bodies, host code and headers that no type needs", function()
    local source = [[
      #include <mma.h>
      #include <iostream>
      using namespace nvcuda;
      constexpr int TILE = 16 * N;
      __device__ float helper(float *x) { return x[TILE]; }
      __global__ void __launch_bounds__(TILE) k(const half *x, int n) { helper(0); }
      int main() { std::cout << TILE; }]]
    local cut = outline.of(gx.kernel { source = source, defines = { N = 2 } }.input, false)
    assert.equal("__global__ void k(const half *x, int n) { gpuexec_use(x, 0); } ",
      (cut.source.linked["<source>"]:gsub("%s+", " ")))
    assert.same({}, cut.settings.defines)
  end)
end)
