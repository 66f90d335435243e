// Fits the kernel for tiny matrices to a problem, and predicts its time.
#pragma once

#include "estoc/kernel/gemm/tiny_config.hpp"
#include "ops/gemm/problem.hpp"
#include "runtime/device.hpp"

namespace estoc::ops {

struct TinyDesign {
  /// Each operand's last two axes are its lines and their elements.
  GemmProblem problem;
  TinyConfig config = {};
  int64_t count = 0;
  int shared_bytes = 0;
  double wavefronts = 0;  ///< The cycles of shared memory that one matrix takes.

  /// With `pointers`, each operand's data is an array of addresses. The design must fit in
  /// `shared_bytes` before it is launched.
  TinyDesign(const GemmProblem& piece, int architecture, bool pointers = false);

  [[nodiscard]] int64_t blocks() const { return ceil_div<int64_t>(count, config.matrices); }
  [[nodiscard]] double microseconds(const runtime::DeviceInfo& device) const;
};

}  // namespace estoc::ops
