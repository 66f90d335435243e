// Stand-ins for the standard headers that kernels often include, of which NVRTC has none.
#pragma once

#include <array>

#include "runtime/embedded_headers.hpp"

namespace estoc::sim {

/// NVRTC has the C library's functions built in. The integer types are those of CUDA's own C++
/// library, so that a source may include both.
inline std::span<const runtime::EmbeddedHeader> standard_headers() {
  constexpr const char* integers = R"(#pragma once
    #include <cuda/std/cstdint>
    #include <cuda/std/climits>
    namespace std {
    using ::int8_t, ::uint8_t, ::int16_t, ::uint16_t, ::int32_t, ::uint32_t, ::int64_t, ::uint64_t;
    using ::intptr_t, ::uintptr_t, ::size_t, ::ptrdiff_t;
    })";
  constexpr const char* maths = R"(#pragma once
    #ifndef INFINITY
    #define INFINITY __builtin_bit_cast(float, 0x7f800000)
    #define NAN __builtin_bit_cast(float, 0x7fc00000)
    #endif
    #define M_E 2.71828182845904523536
    #define M_LN2 0.69314718055994530942
    #define M_LN10 2.30258509299404568402
    #define M_LOG2E 1.44269504088896340736
    #define M_LOG10E 0.43429448190325182765
    #define M_PI 3.14159265358979323846
    #define M_PI_2 (M_PI / 2)
    #define M_PI_4 (M_PI / 4)
    #define M_1_PI 0.31830988618379067154
    #define M_2_PI (2 * M_1_PI)
    #define M_2_SQRTPI 1.12837916709551257390
    #define M_SQRT2 1.41421356237309504880
    #define M_SQRT1_2 (M_SQRT2 / 2)
    namespace std {
    using ::abs, ::fabs, ::sqrt, ::cbrt, ::exp, ::exp2, ::expm1, ::log, ::log2, ::log10, ::log1p;
    using ::pow, ::sin, ::cos, ::tan, ::asin, ::acos, ::atan, ::atan2, ::sinh, ::cosh, ::tanh, ::erf;
    using ::floor, ::ceil, ::trunc, ::round, ::rint, ::fmod, ::fma, ::fmin, ::fmax, ::hypot;
    using ::copysign, ::isnan, ::isinf, ::isfinite, ::signbit;
    })";
  constexpr const char* limits = R"(#pragma once
    #define FLT_MAX 0x1.fffffep127f
    #define FLT_MIN 0x1p-126f
    #define FLT_EPSILON 0x1p-23f
    #define DBL_MAX 0x1.fffffffffffffp1023
    #define DBL_MIN 0x1p-1022
    #define DBL_EPSILON 0x1p-52)";
  static constexpr auto headers = std::to_array<runtime::EmbeddedHeader>({
      {"stdint.h", integers},
      {"cstdint", "#include <stdint.h>"},
      {"cstddef", "#include <stdint.h>"},
      {"math.h", maths},
      {"cmath", "#include <math.h>"},
      {"float.h", limits},
      {"cfloat", "#include <float.h>"},
      {"limits.h", "#include <cuda/std/climits>"},
      {"climits", "#include <limits.h>"},
      {"type_traits",
       "#include <cuda/std/type_traits>\nnamespace std { using namespace cuda::std; }"},
      {"limits", "#include <type_traits>\n#include <cuda/std/limits>"},
      {"utility", "#include <type_traits>\n#include <cuda/std/utility>"},
      {"array", "#include <type_traits>\n#include <cuda/std/array>"},
      {"stdio.h", ""},
      {"cstdio", "namespace std { using ::printf; }"},
      {"string.h", ""},
      {"cstring", "namespace std { using ::memcpy, ::memset; }"},
      {"assert.h", ""},
      {"cassert", ""},
      {"stddef.h", ""},
      {"stdlib.h", ""},
      {"cstdlib", ""},
  });
  return headers;
}

}  // namespace estoc::sim
