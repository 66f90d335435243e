// One GEMM with its operands, checked against a plain loop in double precision.
#pragma once

#include <gtest/gtest.h>

#include <optional>

#include "estoc/gemm.hpp"
#include "support/test_array.hpp"

namespace estoc::testing {

struct GemmSpec {
  ArraySpec a;
  ArraySpec b;
  ArraySpec out;
  std::optional<ArraySpec> c = {};
  double alpha = 1;
  double beta = 1;
  GemmTuning tuning = {};
  /// Small whole numbers, whose sums are exact in any order; or else normal random numbers.
  bool exact = true;
  bool c_is_out = false;  ///< In place of `c`.
};

/// A matrix stored by rows or by columns, whose lines are padded to a multiple of `multiple`.
ArraySpec matrix(DataType type, int64_t rows, int64_t columns, bool by_rows = true,
                 int64_t multiple = 1);

/// `a @ w.T` in bf16, with aligned rows.
GemmSpec linear_layer(int64_t m, int64_t n, int64_t k);

class GemmCase {
 public:
  explicit GemmCase(const GemmSpec& spec, uint64_t seed = 1);

  /// Copies `c` to the device.
  GemmOptions options();

  /// Compares `out`, as it is on the host, with the reference, and checks its guard zones.
  [[nodiscard]] ::testing::AssertionResult verify() const;

  /// Calls `gemm` on the test device, fetches `out`, and verifies it.
  [[nodiscard]] ::testing::AssertionResult run();

  GemmSpec spec;
  TestArray a;
  TestArray b;
  TestArray out;
  std::optional<TestArray> c;
};

/// Runs the case on the test device, and verifies it. What the planner gives to `gemm_thin` also
/// runs on a main loop.
::testing::AssertionResult computes(const GemmSpec& spec, uint64_t seed = 1);

}  // namespace estoc::testing
