// How the kernel for a short K shares a problem out among warps.
#pragma once

#include <cmath>

#include "ops/gemm/operations.hpp"
#include "ops/gemm/problem.hpp"

namespace estoc::ops {

/// Operands and counts are in the kernel's orientation, and as in `ThinParams`.
struct ThinDesign {
  static constexpr int longest_k = 128;

  /// The one with the least predicted time.
  ThinDesign(const GemmProblem& piece, const GemmTraits& traits, const runtime::DeviceInfo& device);

  struct Share {
    int quads = 1;  ///< Of 32 columns, in a strip.
    int unit = 1;   ///< Strips start at multiples of so many elements in memory.
    int slabs = 1;  ///< Of 16 rows, in one class of a stretch.
    int64_t classes = 1;
    int64_t strips = 1;
    int64_t stretches = 1;
    int64_t warps = 1;
  };

  /// Whether each of a thread's runs of that operand is one aligned vector.
  [[nodiscard]] bool in_runs(const Operand& input) const;

  bool swap;
  Operand a;
  Operand b;
  Operand d;
  int depth;
  Share share;
  double microseconds = INFINITY;  ///< It stays so if a grid cannot count the warps.
};

}  // namespace estoc::ops
