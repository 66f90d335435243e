// What the plain kernel and the patch kernels have in common: their view of the problem, their
// epilogue, and a weight gradient's partial sums.
#pragma once

#include "estoc/kernel/conv/params.hpp"
#include "ops/conv/builder.hpp"

namespace estoc::ops {

/// `geometry` lies in the next parameter.
void set_geometry(PlanBuilder& builder, convolution::Geometry& geometry,
                  const Convolution& convolution);

/// The epilogue's arrays as those kernels index them, if they can.
std::optional<GemmProblem> direct_epilogue(const Convolution& convolution);

/// Calls `method` with a result that they can reach: whole, or else in each phase.
void with_direct_result(ConvBuilder& builder, const Convolution& convolution, bool in_phases,
                        const ConvMethod& method);

/// The workspace for a weight gradient in so many parts.
class WeightParts {
 public:
  WeightParts(ConvBuilder& builder, const Convolution& convolution, int64_t parts);

  /// `field` lies in the next parameter.
  void set(convolution::PartialWeights& field) const;

  /// Sums the parts into the result.
  void add_sum() const;

  [[nodiscard]] static double microseconds(const ConvBuilder& builder,
                                           const Convolution& convolution, double parts);

 private:
  ConvBuilder& builder_;
  const Convolution& convolution_;
  Form form_;
  GemmProblem problem_;
  Operand memory_;
};

}  // namespace estoc::ops
