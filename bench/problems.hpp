// The problems on which the cost model is fitted and tested, and the rows that record their times.
#pragma once

#include "estoc/core/numbers.hpp"
#include "ops/gemm/problem.hpp"

namespace estoc::bench {

inline constexpr const char* columns =
    "m,n,k,layout,operation,swap,in_place,parts,predicted_us,measured_us";

/// In bf16, with a result by rows. Layout 0 is `a @ w.T`; 1 transposes `a`, 2 `w`, and 3 both.
struct Problem {
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  int layout = 0;

  bool operator==(const Problem&) const = default;

  [[nodiscard]] int64_t a_elements() const { return round_up<int64_t>(m * k, 512); }
  [[nodiscard]] int64_t inputs() const { return a_elements() + round_up<int64_t>(n * k, 512); }
  [[nodiscard]] int64_t outputs() const { return round_up<int64_t>(m * n, 512); }

  [[nodiscard]] std::array<ArrayView, 3> operands(bf16* in, bf16* out) const {
    bf16* b = in + a_elements();
    return {layout % 2 == 0 ? row_major(in, m, k) : column_major(in, m, k),
            layout / 2 == 0 ? column_major(b, k, n) : row_major(b, k, n), row_major(out, m, n)};
  }

  [[nodiscard]] ops::GemmProblem at(bf16* in, bf16* out) const {
    const auto [a, b, result] = operands(in, out);
    return ops::gemm_problem(a, b, nullptr, result);
  }
};

}  // namespace estoc::bench
