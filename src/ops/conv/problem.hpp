// A convolution's checked operands in one form, and the ways to see them as matrices.
#pragma once

#include <stdexcept>

#include "ops/array_rules.hpp"
#include "ops/conv/arrays.hpp"

namespace estoc::ops {

/// Every view has six axes, as the kernels' `Geometry` has them. `arrays.a` is the images that are
/// read, and `arrays.b` the filter; for a weight gradient they are `dy` and `x`. The epilogue's
/// arrays have the result's extents, with stride 0 where they are broadcast or reduced.
struct Convolution {
  ConvPass pass;
  int axes;
  std::array<Sweep, 3> sweeps;  ///< Those of the forward pass.
  GemmProblem arrays;
  bool traced = false;  ///< The epilogue is the caller's own.

  [[nodiscard]] bool sums_weights() const { return pass == ConvPass::grad_weight; }
  [[nodiscard]] const Operand& images() const { return sums_weights() ? arrays.b : arrays.a; }
  [[nodiscard]] Operand& images() { return sums_weights() ? arrays.b : arrays.a; }
  [[nodiscard]] const char* images_name() const {
    return pass == ConvPass::grad_input ? "dy" : "x";
  }
  [[nodiscard]] const ArrayView& filter() const {
    return (sums_weights() ? arrays.d : arrays.b).view;
  }
  [[nodiscard]] const ArrayView& places() const {
    return (sums_weights() ? arrays.a : arrays.d).view;
  }
  [[nodiscard]] int64_t groups() const { return filter().extents[0]; }
  [[nodiscard]] int64_t written() const { return filter().extents[1]; }
  [[nodiscard]] int64_t read() const { return filter().extents[2]; }
  [[nodiscard]] int64_t taps() const { return count_elements(filter(), 3); }

  /// Whether it has a reduction along that axis, or with none, any.
  [[nodiscard]] bool folds(std::optional<int> axis = {}) const;
};

Convolution convolution_of(const ConvArrays& arrays);

/// An input gradient as forward convolutions: one for each remainder of the position by the stride.
/// Those that no tap reaches have an empty filter. Any other is its own only phase.
std::vector<Convolution> phases_of(const Convolution& convolution);
double count_phases(const Convolution& convolution);

/// For what the planner has already made sure of.
template <class T>
T certain(std::optional<T> value) {
  if (!value)
    throw std::logic_error(
        "conv: the planner has lost track of a layout; this is a fault in Estoc");
  return std::move(*value);
}

/// Which axes merge into each of four, the outermost first.
using Form = std::array<std::vector<int>, 4>;

/// Nothing if the strides do not allow it.
std::optional<Operand> flattened(const Operand& operand, const Form& form);

/// Makes those axes run through one that has that `stride`, the last of them fastest.
void stack_axes(ArrayView& view, const Form::value_type& axes, int64_t stride);

/// The reverse: `view` with the strides of `flat`, whose axes `form` makes of its own.
ArrayView unflattened(ArrayView view, const Form& form, const ArrayView& flat);

/// The result and the epilogue's arrays in that form, if they all allow it; or with `but_result`,
/// all but the kernel's own result. The factors are stand-ins with a K of 1.
std::optional<GemmProblem> as_matrices(const Convolution& convolution, const Form& form,
                                       bool but_result = false);

}  // namespace estoc::ops
