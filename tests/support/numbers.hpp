// Guarded batches of real or complex matrices, and a product in long double to check them against.
#pragma once

#include <gtest/gtest.h>

#include <complex>

#include "estoc/gemm.hpp"
#include "support/random.hpp"
#include "support/test_array.hpp"

namespace estoc::testing {

using Exact = std::complex<long double>;

struct Storage {
  bool by_columns = false;
  int64_t line_gap = 0;
  int64_t matrix_gap = 0;
  int64_t offset = 0;
  int64_t step = 1;  ///< Between neighbours in a line.
  bool conjugated = false;
  bool planar = false;
};

/// Two batch axes of matrices, which start as NaN. The array's last axis has the parts.
class Numbers {
 public:
  /// Planar parts may have 16 bits; `type` is then theirs.
  Numbers(DataType type, const Index& extents, const Storage& storage = {});

  Numbers&& filled(Random& random) &&;

  /// Copies them to the device. `part` is for planar ones, and is of the type of the parts.
  ArrayView view();
  ArrayView part(int index);

  [[nodiscard]] Exact at(Index index) const;

  TestArray array;

 private:
  DataType type_;
  bool conjugated_;
};

/// Fetches `out`, and compares it with `alpha * a @ b + beta * c` within the bound of plain sums.
::testing::AssertionResult is_product(Numbers& out, const Numbers& a, const Numbers& b,
                                      const Numbers* c = nullptr, Scalar alpha = 1,
                                      Scalar beta = 1);

}  // namespace estoc::testing
