// What the convolution's own kernels have in common: their view of the problem, their
// epilogue, and a weight gradient's partial sums.
#pragma once

#include "estoc/kernel/conv/params.hpp"
#include "ops/conv/builder.hpp"
#include "ops/conv/sources.hpp"
#include "ops/gemm/epilogue.hpp"

namespace estoc::ops {

/// `details` follow its name in the description.
Candidate direct_candidate(const std::string& operation, const DirectKernel& kernel,
                           double microseconds, const std::string& details = "");

/// From one position of the images to the next. It is zero along an axis of one position, as the
/// padding steps there too, and its addresses must stay aligned.
inline int64_t position_stride(const ArrayView& images, int axis) {
  return images.extents[axis] > 1 ? images.strides[axis] : 0;
}

/// `geometry` lies in the next parameter.
void set_geometry(PlanBuilder& builder, convolution::Geometry& geometry,
                  const Convolution& convolution);

/// The epilogue's arrays as those kernels index them, if they can.
std::optional<GemmProblem> direct_epilogue(const Convolution& convolution);

/// Calls `method` with a result that they can reach: whole, or else in each phase.
void with_direct_result(ConvBuilder& builder, const Convolution& convolution, bool in_phases,
                        const ConvMethod& method);

/// Copies the images, which have that name, and a weight gradient's `dy`, unless TMA can load boxes
/// of them. With no name it leaves the images.
void fit_for_boxes(ConvBuilder& builder, Convolution& convolution, const char* name);

/// Throws unless TMA can store boxes of the result. A weight gradient does not need that.
void check_stores_boxes(const Convolution& convolution);

/// `box` has the channels of a swizzled line, and then positions, rows and images.
void set_box_map(PlanBuilder& builder, TensorMap& map, const Operand& operand, Coord<4, int> box);

/// The time to read or write the images and the places once.
double moving_once(const ConvBuilder& builder, const Convolution& convolution);

/// How many pieces of bands a run of rows has on average.
double count_pieces(int64_t rows, int64_t band_rows);

/// The workspace for a weight gradient in so many parts.
class WeightParts {
 public:
  WeightParts(ConvBuilder& builder, const Convolution& convolution, int64_t parts);

  /// `field` lies in the next parameter.
  void set(convolution::PartialWeights& field) const;

  /// Sums the parts into the result.
  void add_sum() const;

  /// Zero unless it is a weight gradient.
  [[nodiscard]] static double microseconds(const ConvBuilder& builder,
                                           const Convolution& convolution, double parts);

 private:
  ConvBuilder& builder_;
  const Convolution& convolution_;
  Form form_;
  GemmProblem problem_;
  Operand memory_;
};

/// Completes a kernel's parameter and adds its launch: with the epilogue, whose fragments may be
/// `pairs`, or else with a weight gradient's parts and their sum.
void emit_direct(ConvBuilder& builder, const Convolution& convolution, const DirectKernel& kernel,
                 auto& params, int64_t parts, bool pairs, const runtime::LaunchShape& shape) {
  set_geometry(builder, params.geometry, convolution);
  if (convolution.sums_weights()) {
    const WeightParts memory(builder, convolution, parts);
    memory.set(params.partials);
    builder.emit(kernel.source(nullptr), shape, cut_to_size(builder, params, sizeof(LinearParams)));
    return memory.add_sum();
  }
  const GemmProblem problem = certain(direct_epilogue(convolution));
  const EpilogueSource epilogue = epilogue_source(problem, false, pairs);
  const std::size_t bytes = set_epilogue(builder, params.epilogue, problem, {}, false);
  builder.emit(kernel.source(&epilogue), shape, cut_to_size(builder, params, bytes));
}

}  // namespace estoc::ops
