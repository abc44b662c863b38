-- NVRTC has no C or C++ library headers. These stand in for the ones that kernels often include: the functions are
-- built into the compiler, and the types and limits come from the toolkit's own library.
local floats = [[
#ifndef FLT_MAX
#define FLT_MAX 0x1.fffffep127f
#define FLT_MIN 0x1p-126f
#define FLT_EPSILON 0x1p-23f
#define DBL_MAX 0x1.fffffffffffffp1023
#define DBL_MIN 0x1p-1022
#define DBL_EPSILON 0x1p-52
#endif
]]

local math_header = [[
#ifndef INFINITY
#define INFINITY __builtin_bit_cast(float, 0x7f800000)
#endif
#ifndef NAN
#define NAN __builtin_bit_cast(float, 0x7fc00000)
#endif
#ifndef M_PI
#define M_E 2.71828182845904523536
#define M_LOG2E 1.44269504088896340736
#define M_LN2 0.693147180559945309417
#define M_LN10 2.30258509299404568402
#define M_PI 3.14159265358979323846
#define M_PI_2 1.57079632679489661923
#define M_PI_4 0.785398163397448309616
#define M_1_PI 0.318309886183790671538
#define M_2_SQRTPI 1.12837916709551257390
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.707106781186547524401
#endif
]]

local integers = [[
#include <cuda/std/cstdint>
namespace std {
using ::int8_t; using ::int16_t; using ::int32_t; using ::int64_t; using ::intptr_t;
using ::uint8_t; using ::uint16_t; using ::uint32_t; using ::uint64_t; using ::uintptr_t;
}
]]

local sizes = "namespace std { using ::size_t; using ::ptrdiff_t; }\n"

---@type table<string, string>
local headers = {}
for name, text in pairs {
  assert = "", stdio = sizes, stdlib = sizes, stddef = sizes, string = sizes, stdint = integers, math = math_header,
  float = floats, limits = "#include <cuda/std/climits>\n",
} do
  headers[name .. ".h"], headers["c" .. name] = text, text
end

return headers
