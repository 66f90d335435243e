// Cuts a problem that is too large for one launch, or has too many batch axes, into several.
#pragma once

#include <vector>

#include "ops/gemm/problem.hpp"

namespace estoc::ops {

/// Kernels count in 32 bits, and take two batch axes.
struct LaunchLimits {
  int64_t extent = int64_t{1} << 30;    ///< Of any axis, and of the two batch axes together.
  int64_t elements = int64_t{1} << 31;  ///< Of any operand, if K is within `extent`.
  std::size_t pieces = 1 << 16;
};

/// Each piece has exactly two batch axes. They must run in order: if K is above the limit, the
/// pieces along it pass their sums on through `carry`, an fp32 array of the result's shape.
std::vector<GemmProblem> gemm_pieces(const GemmProblem& problem, const Operand& carry,
                                     const LaunchLimits& limits);

/// A piece as two panels, or none if it cannot be cut to any purpose.
std::vector<GemmProblem> halves(const GemmProblem& problem);

}  // namespace estoc::ops
