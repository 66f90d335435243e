// Arithmetic that C++ would spell with branches or calls.
#pragma once

#include "estoc/core/base.hpp"

namespace estoc::isa {

/// Within two units in the last place, over the whole range.
ESTOC_DEVICE float divide(float a, float b) {
  float quotient;
  asm("div.full.f32 %0, %1, %2;" : "=f"(quotient) : "f"(a), "f"(b));
  return quotient;
}

// Each is good to about 22 bits for `float` and 20 for `double`, and takes no subnormal numbers.
#define ESTOC_ROUGH(name, T, opcode, constraint)                    \
  ESTOC_DEVICE T name(T x) {                                        \
    T rough;                                                        \
    asm(opcode " %0, %1;" : "=" constraint(rough) : constraint(x)); \
    return rough;                                                   \
  }
ESTOC_ROUGH(rough_reciprocal, float, "rcp.approx.ftz.f32", "f")
ESTOC_ROUGH(rough_reciprocal, double, "rcp.approx.ftz.f64", "d")
ESTOC_ROUGH(rough_inverse_root, float, "rsqrt.approx.ftz.f32", "f")
ESTOC_ROUGH(rough_inverse_root, double, "rsqrt.approx.ftz.f64", "d")
ESTOC_ROUGH(rough_exp2, float, "ex2.approx.ftz.f32", "f")
ESTOC_ROUGH(rough_log2, float, "lg2.approx.ftz.f32", "f")
#undef ESTOC_ROUGH

/// If either is NaN, it gives one fixed NaN. -0 is less than +0.
template <bool Greater>
ESTOC_DEVICE float extreme(float a, float b) {
  float found;
  if constexpr (Greater) {
    asm("max.NaN.f32 %0, %1, %2;" : "=f"(found) : "f"(a), "f"(b));
  } else {
    asm("min.NaN.f32 %0, %1, %2;" : "=f"(found) : "f"(a), "f"(b));
  }
  return found;
}

/// `wanted ? chosen + 0 : other`. The adder is twice as fast as the unit that selects.
ESTOC_DEVICE float select_by_adding(bool wanted, float chosen, float other) {
  asm("{\n.reg .pred p;\nsetp.ne.b32 p, %2, 0;\n@p add.f32 %0, %1, 0f00000000;\n}"
      : "+f"(other)
      : "f"(chosen), "r"(int{wanted}));
  return other;
}

/// `value & mask | more`, which with two constants the compiler would make two instructions.
ESTOC_DEVICE uint32_t and_or(uint32_t value, uint32_t mask, uint32_t more) {
  asm("lop3.b32 %0, %0, %1, %2, 0xea;" : "+r"(value) : "r"(mask), "r"(more));
  return value;
}

}  // namespace estoc::isa
