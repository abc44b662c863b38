-- One kernel that evaluates many CUDA expressions, to check the executor's arithmetic against Lua's or a card's.
--
-- The executor computes only what steers a kernel, so each result is compared with the expected one, and a difference
-- sends a store to an address before the buffer that says which expression it was.
local gx = require "gpuexec"

local expressions = {}

local THREADS = 256
local MASK = 0xffffffff

local function signed(value, bits)
  local sign = 1 << ((bits or 32) - 1)
  return ((value & (2 * sign - 1)) ~ sign) - sign
end

local function quotient(a, b)
  return (a - math.fmod(a, b)) // b
end

local function shift_signed(value, count)
  return value < 0 and ~(~value >> count) or value >> count
end

local function ones(value)
  return value == 0 and 0 or (value & 1) + ones(value >> 1)
end

local function length(value)
  return value == 0 and 0 or 1 + length(value >> 1)
end

local function reversed(value, bits)
  return bits == 0 and 0 or (value & 1) << (bits - 1) | reversed(value >> 1, bits - 1)
end

local function high_product(a, b)
  local middle = (a >> 32) * (b & MASK) + ((a & MASK) * (b & MASK) >> 32)
  return (a >> 32) * (b >> 32) + (middle >> 32) + ((middle & MASK) + (a & MASK) * (b >> 32) >> 32)
end

local function single_bits(value)
  return (string.unpack("<I4", string.pack("<f", value)))
end

local function double_bits(value)
  return (string.unpack("<i8", string.pack("<d", value)))
end

local function over_warp(t, start, combine)
  for lane = 0, 31 do
    start = combine(start, t.warp[lane], lane)
  end
  return start
end

local function over_bytes(combine)
  local result = 0
  for at = 0, 24, 8 do
    result = result + combine(at)
  end
  return result
end

local function truncated(value)
  return value < 0 and math.ceil(value) or math.floor(value)
end

-- Each is { expression, the answer given the thread's values }. p, q: 64 bits; a, b: signed 32; x, y: unsigned 32;
-- f, g: float; d, e: double; s: a count below 32; n: a parameter. Those with no answer are checked only against a card,
-- to within `ulps`; `from` is the first architecture that has one.
expressions.list = {
  { "a + b - n", function(t) return signed(t.a + t.b - t.n) end },
  { "x * y + 7", function(t) return (t.x * t.y + 7) & MASK end },
  { "(a >> 1) / (b | 2)", function(t) return quotient(t.a // 2, t.b | 2) end },
  { "a % (b | 2)", function(t) return math.fmod(t.a, t.b | 2) end },
  { "x / (y >> s | 1)", function(t) return t.x // (t.y >> t.s | 1) end },
  { "x % n", function(t) return t.x % t.n end },
  { "a / 7", function(t) return quotient(t.a, 7) end },
  { "a / 16", function(t) return quotient(t.a, 16) end },
  { "x % 10", function(t) return t.x % 10 end },
  { "n / (int)(blockIdx.x + 3)", function(t) return t.n // (t.block + 3) end },
  { "(U)abs(a)", function(t) return math.abs(t.a) end },
  { "min(a, b)", function(t) return math.min(t.a, t.b) end },
  { "max(x, y)", function(t) return math.max(t.x, t.y) end },
  { "min((a >> 1) - n, b)", function(t) return math.min(t.a // 2 - t.n, t.b) end },
  { "max(max(a, b), n)", function(t) return math.max(t.a, t.b, t.n) end },
  { "a >> s", function(t) return shift_signed(t.a, t.s) end },
  { "x << s", function(t) return t.x << t.s & MASK end },
  { "y - (x << 3)", function(t) return (t.y - (t.x << 3)) & MASK end },
  { "(x & y) ^ (~x & n)", function(t) return (t.x & t.y) ~ (~t.x & t.n) end },
  { "(short)a + (signed char)b", function(t) return signed(t.a, 16) + signed(t.b, 8) end },
  { "(int)(x << 7) >> 20", function(t) return signed(t.x >> 13, 12) end },
  { "x & ((1u << s) - 1)", function(t) return t.x & ((1 << t.s) - 1) end },
  { "__popc(x) + 64 * __clz(y)", function(t) return ones(t.x) + 64 * (32 - length(t.y)) end },
  { "__ffs(a)", function(t) return length(t.x & -t.x) end },
  { "__brev(x)", function(t) return reversed(t.x, 32) end },
  { "__mulhi(a, b)", function(t) return shift_signed(t.a * t.b, 32) end },
  { "__umulhi(x, y)", function(t) return t.x * t.y >> 32 end },
  { "__mul24(a, b)", function(t) return signed(signed(t.a, 24) * signed(t.b, 24)) end },
  { "__usad(x, y, n)", function(t) return (math.abs(t.x - t.y) + t.n) & MASK end },
  { "__funnelshift_l(x, y, s)", function(t) return (t.y << 32 | t.x) << t.s >> 32 end },
  { "__funnelshift_r(x, y, s)", function(t) return (t.y << 32 | t.x) >> t.s & MASK end },
  { "__byte_perm(x, y, 0x7204)",
    function(t) return t.y & 0xff0000ff | (t.x & 255) << 8 | t.x & 0xff0000 end },
  { "__dp4a(a, b, n)",
    function(t) return t.n + over_bytes(function(at) return signed(t.x >> at, 8) * signed(t.y >> at, 8) end) end },
  { "__vadd4(x, y)",
    function(t) return over_bytes(function(at) return ((t.x >> at) + (t.y >> at) & 255) << at end) end },
  { "a < b && x > y || s == 3", function(t) return (t.a < t.b and t.x > t.y or t.s == 3) and 1 or 0 end },

  { "p + q + n", function(t) return t.p + t.q + t.n end },
  { "p - q", function(t) return t.p - t.q end },
  { "p - 8 * (L)b", function(t) return t.p - 8 * t.b end },
  { "p - (q << 5)", function(t) return t.p - (t.q << 5) end },
  { "p * q", function(t) return t.p * t.q end },
  { "(L)a * b + q", function(t) return t.a * t.b + t.q end },
  { "p / (q >> s | 2)", function(t) return quotient(t.p, shift_signed(t.q, t.s) | 2) end },
  { "(UL)p / 2 % ((UL)q / 2 >> s | 1)", function(t) return (t.p >> 1) % (t.q >> 1 >> t.s | 1) end },
  { "p / 1000003", function(t) return quotient(t.p, 1000003) end },
  { "p >> 2 * s", function(t) return shift_signed(t.p, 2 * t.s) end },
  { "(UL)p << 2 * s", function(t) return t.p << 2 * t.s end },
  { "min(p, q)", function(t) return math.min(t.p, t.q) end },
  { "(UL)p <= (UL)q", function(t) return math.ult(t.q, t.p) and 0 or 1 end },
  { "__umul64hi(p, q)", function(t) return high_product(t.p, t.q) end },
  { "__popcll(p) + 128 * __clzll(q)", function(t) return ones(t.p) + 128 * (64 - length(t.q)) end },

  { "f + g", function(t) return single_bits(t.f + t.g) end },
  { "f * g", function(t) return single_bits(t.f * t.g) end },
  { "f / g", function(t) return single_bits(t.f / t.g) end },
  { "f * 1e-30f / 1e9f", function(t)
    return single_bits(string.unpack("f", string.pack("f", t.f * string.unpack("f", string.pack("f", 1e-30)))) / 1e9)
  end },
  { "1 / g", function(t) return single_bits(1 / t.g) end },
  { "sqrtf(fabsf(f))", function(t) return single_bits(math.sqrt(math.abs(t.f))) end },
  { "fminf(f, -g)", function(t) return single_bits(math.min(t.f, -t.g)) end },
  { "floorf(f)", function(t) return single_bits(t.f // 1) end },
  { "(int)f", function(t) return truncated(t.f) end },
  { "__float2int_ru(g)", function(t) return math.ceil(t.g) end },
  { "(float)a", function(t) return single_bits(t.a + 0.0) end },
  { "__uint2float_rz(x)",
    function(t) return single_bits(t.x >> math.max(length(t.x) - 24, 0) << math.max(length(t.x) - 24, 0)) end },
  { "f < g", function(t) return t.f < t.g and 1 or 0 end },
  { "__saturatef(f)", function(t) return single_bits(math.max(0, math.min(1, t.f))) end },
  { "(int)(1000 * __half2float(__int2half_rn(s) * (half)0.25f + (half)1))", function(t) return 250 * t.s + 1000 end },
  { "(int)__bfloat162float(__float2bfloat16(s * 4))", function(t) return 4 * t.s end },
  { "d - e", function(t) return double_bits(t.d - t.e) end },
  { "d / e", function(t) return double_bits(t.d / t.e) end },
  { "sqrt(fabs(d))", function(t) return double_bits(math.sqrt(math.abs(t.d))) end },
  { "fmax(d, e)", function(t) return double_bits(math.max(t.d, t.e)) end },
  { "(L)(d * 1048576)", function(t) return truncated(t.d * 1048576) end },
  { "(double)p", function(t) return double_bits(t.p + 0.0) end },
  { "(float)d", function(t) return single_bits(t.d) end },
  { "expf(f / 4096)", function(t) return single_bits(math.exp(t.f / 4096)) end, ulps = 4 },
  { "logf(fabsf(g) + 2)", function(t) return single_bits(math.log(math.abs(t.g) + 2)) end, ulps = 4 },
  { "sinf(f) + 3", function(t) return single_bits(math.sin(t.f) + 3) end, ulps = 4 },
  { "cos(d * 1e9) + 3", function(t) return double_bits(math.cos(t.d * 1e9) + 3) end, ulps = 4 },
  { "pow(fabs(d), 0.3)", function(t) return double_bits(math.abs(t.d) ^ 0.3) end, ulps = 4 },

  { "__ballot_sync(~0, a < b)",
    function(t) return over_warp(t, 0, function(set, u, lane) return u.a < u.b and set | 1 << lane or set end) end },
  { "__any_sync(~0, s == 5)",
    function(t) return over_warp(t, 0, function(any, u) return u.s == 5 and 1 or any end) end },
  { "__shfl_sync(~0, x, s)", function(t) return t.warp[t.s].x end },
  { "__shfl_up_sync(~0, x, 3)", function(t) return (t.warp[t.lane - 3] or t).x end },
  { "__shfl_down_sync(~0, x, 3, 8)", function(t) return t.lane % 8 < 5 and t.warp[t.lane + 3].x or t.x end },
  { "__shfl_xor_sync(~0, p, 9)", function(t) return t.warp[t.lane ~ 9].p end },
  { "__match_any_sync(~0, s)",
    function(t) return over_warp(t, 0, function(set, u, lane) return u.s == t.s and set | 1 << lane or set end) end },
  { "__reduce_add_sync(~0, s)", function(t) return over_warp(t, 0, function(sum, u) return sum + u.s end) end,
    from = 80 },
  { "__reduce_min_sync(~0, a)",
    function(t) return over_warp(t, t.a, function(least, u) return math.min(least, u.a) end) end, from = 80 },
  { "__reduce_and_sync(~0, x | 0xf0f0)",
    function(t) return over_warp(t, t.x, function(all, u) return all & u.x end) | 0xf0f0 end, from = 80 },

  { "fmaf(f, g, f)" }, { "__fmaf_rd(f, g, f)" }, { "__fadd_ru(f, g)" }, { "__fdiv_rz(f, g)" }, { "fmodf(f, g)" },
  { "rintf(f) + truncf(g)" }, { "__dmul_rd(d, e)" }, { "__ull2float_ru(p)" }, { "__double2float_rz(d)" },
  { "__int_as_float(a) / __int_as_float(b)" }, { "sqrtf(__int_as_float(a))" }, { "(int)__int_as_float(a)" },
  { "(UL)__int_as_float(b)" }, { "__longlong_as_double(p) / __longlong_as_double(q)" },
  { "fmin(__longlong_as_double(p), __longlong_as_double(q))" }, { "(U)__longlong_as_double(p)" },
  { "fmaxf(__int_as_float(a), __int_as_float(b))" }, { "rsqrtf(fabsf(g))", ulps = 2 }, { "tanhf(f / 4096)", ulps = 8 },
  { "powf(fabsf(g), 0.7f)", ulps = 4 }, { "erf(d / 4096)", ulps = 2 },
  { "bits(__hfma2(pair(x), pair(y), pair(x)))" }, { "bits(__hmax2(pair(x), pair(y)))" },
  { "bits(__hgt2(pair(x), pair(y)))" }, { "__hbgt2(pair(x), pair(y))" }, { "bits(__floats2half2_rn(f, g))" },
  { "__half2int_rd(__high2half(pair(x)))" }, { "__half_as_ushort(__float2half_rz(f))" },
  { "__byte_perm(x, y, s * 0x1357)" }, { "__dp2a_hi(a, b, n)" }, { "__vmaxs2(x, y)" }, { "__vabsdiffu4(x, y)" },
  { "__vsub2(x, y)" }, { "__vsadu4(x, y)" }, { "__viaddmax_s32_relu(a >> 1, b >> 1, n)" }, { "__fns(x, s, 2)" },
  { "__funnelshift_rc(x, y, 2 * s)" }, { "__mul64hi(p, q)" }, { "__rhadd(a, b)" },
  { "product(x & 0x3bff3bff, y & 0x3bff3bff) + 16", ulps = 8 }, { "integer_product(x, y)" },
}

local PREAMBLE = [[
#include <cuda_bf16.h>
#include <cuda_fp16.h>
typedef unsigned U;
typedef long long L;
typedef unsigned long long UL;
template <class T> __device__ L raw(T value) { return value; }
template <> __device__ L raw(float value) { return value == value ? __float_as_uint(value) : 1; }
template <> __device__ L raw(double value) { return value == value ? __double_as_longlong(value) : 1; }
__device__ half2 pair(U word) { return *(half2 *)&word; }
__device__ U bits(half2 value) { return *(U *)&value; }
__device__ float product(U x, U y) {
  float d[4] = {1, 2, 3, 4};
  asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]) : "r"(x), "r"(y), "r"(x ^ y >> 2 & 0x3ff03ff));
  return d[0] + d[1] / 2 + d[2] / 4 + d[3] / 8;
}
__device__ int integer_product(U x, U y) {
  int d[2] = {1, 2};
  asm("mma.sync.aligned.m8n8k16.row.col.s32.s8.u8.s32 {%0,%1}, {%2}, {%3}, {%0,%1};"
      : "+r"(d[0]), "+r"(d[1]) : "r"(x), "r"(y));
  return d[0] + 3 * d[1];
}
extern "C" __global__ void evaluate(const L *words, const double *reals, L *answers, int n, bool record) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  L p = words[2 * i], q = words[2 * i + 1], got;
  int a = p, b = q, s = q >> 40 & 31;
  U x = p, y = q;
  double d = reals[2 * i], e = reals[2 * i + 1];
  float f = d, g = e;
#define CHECK(k, ulps, expression) got = raw(expression); \
  if (record) answers[k * THREADS + i] = got; \
  else if ((UL)got - answers[k * THREADS + i] + ulps > 2 * ulps) answers[-1 - k] = 0;
]]

local N = 1237

local function inputs()
  local words = gx.buffer("i64", 2 * THREADS,
    { fill = "random", seed = 1, min = math.mininteger, max = math.maxinteger })
  local reals = gx.buffer("f64", 2 * THREADS, { fill = "random", seed = 2, min = -1e4, max = 1e4 })
  local edges, pairs_of_edges = { 0, 1, -1, 0x7fffffff, 0x80000000, 0xffffffff, math.maxinteger, 1 << 32 }, {}
  for i = 0, #edges * #edges - 1 do
    pairs_of_edges[2 * i + 1], pairs_of_edges[2 * i + 2] = edges[i % #edges + 1], edges[i // #edges + 1]
  end
  words:write(pairs_of_edges)
  return words, reals
end

--- Those of the list that a card of this architecture has, and unless `all` only those with an answer.
function expressions.select(architecture, all)
  local selected = {}
  for _, entry in ipairs(expressions.list) do
    selected[#selected + 1] = (all or entry[2]) and architecture >= (entry.from or 0) and entry or nil
  end
  return selected
end

function expressions.answers(selected)
  local words, reals = inputs()
  local p, d, threads, answers = words:read(), reals:read(), {}, {}
  for i = 0, THREADS - 1 do
    local t = { p = p[2 * i + 1], q = p[2 * i + 2], d = d[2 * i + 1], e = d[2 * i + 2], n = N, lane = i % 32 }
    t.a, t.b, t.x, t.y, t.s, t.block = signed(t.p), signed(t.q), t.p & MASK, t.q & MASK, t.q >> 40 & 31, i // 64
    t.f, t.g = string.unpack("ff", string.pack("ff", t.d, t.e))
    t.warp = t.lane == 0 and {} or threads[i].warp
    t.warp[t.lane], threads[i + 1] = t, t
  end
  for _, entry in ipairs(selected) do
    for _, t in ipairs(threads) do
      answers[#answers + 1] = entry[2](t)
    end
  end
  return gx.buffer("i64", #answers, { fill = answers })
end

--- With `record`, a launch fills `answers`; without, the kernel compares with them.
function expressions.configure(selected, answers, record)
  local lines = { PREAMBLE }
  for k, entry in ipairs(selected) do
    lines[k + 1] = ("CHECK(%d, %d, (%s))"):format(k - 1, entry.ulps or 0, entry[1])
  end
  local words, reals = inputs()
  local kernel = gx.kernel { source = table.concat(lines, "\n") .. "}", defines = { THREADS = THREADS },
    signature = "const long long *words, const double *reals, long long *answers, int n, bool record" }
  return kernel:configure { grid = THREADS // 64, block = 64, args = { words, reals, answers, N, record } }
end

function expressions.empty_answers(selected)
  return gx.buffer("i64", #selected * THREADS)
end

--- The first expression on which the executor disagrees with `answers`, or nil.
function expressions.disagreement(selected, answers, device)
  local run = expressions.configure(selected, answers, false)
  local ok, err = pcall(run.predict, run, device)
  local byte = not ok and (err:match "writes 8 bytes at byte %-(%d+)" or error(err, 0))
  return byte and ("%s (%s)"):format(selected[tonumber(byte) // 8][1], err:match "thread.-%)") or nil
end

return expressions
