// A warp's matrix multiply (`mma.sync`): 16 rows by 8 columns, with K as long as 8 words of A.
#pragma once

#include "estoc/core/architecture.hpp"
#include "estoc/core/vector.hpp"
#include "estoc/isa/type_names.hpp"

namespace estoc::isa {

/// `d += a * b`, for operands of up to 32 bits. Sums are `float`, or `int` for integers.
template <DataType A, DataType B, class Sum>
ESTOC_DEVICE void mma(Sum* d, Vector<uint32_t, 4> a, Vector<uint32_t, 2> b) {
  require_ampere();
  static_assert((A != DataType::e4m3 && A != DataType::e5m2) || compiled_architecture == 0 ||
                    compiled_architecture >= 89,
                "Tensor cores multiply fp8 only from compute capability 8.9 on.");
#define ESTOC_MMA(sum, constraint)                                                      \
  asm volatile("mma.sync.aligned.m16n8k%10.row.col" sum "%11%12" sum                    \
               " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"       \
               : constraint(d[0]), constraint(d[1]), constraint(d[2]), constraint(d[3]) \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]),      \
                 "n"(256 / bits_of(A)), "C"(type_name<A>), "C"(type_name<B>))
  if constexpr (is_same<Sum, float>) {
    ESTOC_MMA(".f32", "+f");
  } else {
    ESTOC_MMA(".s32", "+r");
  }
#undef ESTOC_MMA
}

/// The same for `double`, with a K of 8 or 16. For each 4, a thread has one element of B, and
/// one for each of its two rows.
template <int K>
ESTOC_DEVICE void mma(double* d, const double* a, const double* b) {
  require_ampere();
#define ESTOC_MMA(k, operands, ...)                                                                \
  asm volatile("mma.sync.aligned.m16n8k" #k ".row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, " operands \
               ", {%0, %1, %2, %3};"                                                               \
               : "+d"(d[0]), "+d"(d[1]), "+d"(d[2]), "+d"(d[3])                                    \
               : "d"(a[0]), "d"(a[1]), __VA_ARGS__)
  if constexpr (compiled_architecture < 90) {
    ESTOC_UNROLL
    for (int index = 0; index < K / 2; ++index) {
      asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
                   : "+d"(d[index % 2 * 2]), "+d"(d[index % 2 * 2 + 1])
                   : "d"(a[index]), "d"(b[index / 2]));
    }
  } else if constexpr (K == 8) {
    ESTOC_MMA(8, "{%4, %5, %6, %7}, {%8, %9}", "d"(a[2]), "d"(a[3]), "d"(b[0]), "d"(b[1]));
  } else {
    ESTOC_MMA(16, "{%4, %5, %6, %7, %8, %9, %10, %11}, {%12, %13, %14, %15}", "d"(a[2]), "d"(a[3]),
              "d"(a[4]), "d"(a[5]), "d"(a[6]), "d"(a[7]), "d"(b[0]), "d"(b[1]), "d"(b[2]),
              "d"(b[3]));
  }
#undef ESTOC_MMA
}

}  // namespace estoc::isa
