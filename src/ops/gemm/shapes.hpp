// The shape of a call's product, and how its other arrays line up with that.
#pragma once

#include "estoc/kernel/gemm/config.hpp"
#include "ops/gemm/arrays.hpp"
#include "ops/gemm/formats.hpp"

namespace estoc::ops {

struct CallShape {
  /// Checks the factors and the grouping. A null `second` or `ends` is one that the call lacks.
  CallShape(const char* call, const Factor& first, const Factor& other, const Factor* second,
            const ArrayView* ends, const ArrayView* gather, const ArrayView* scatter);
  explicit CallShape(const GemmArrays& arrays);

  /// The axis of `view` that a reduction drops, or `all_axes`. Refuses one that it cannot drop.
  [[nodiscard]] int folded_axis(const Epilogue::State::Result& result) const;

  /// A dense row-major array for a result, or with null for the product. `type` is the one asked
  /// for.
  [[nodiscard]] ArrayView result(const char* name, const Epilogue::State::Result* result,
                                 std::optional<DataType> type) const;

  const char* call;
  FactorFormats formats;
  ArrayView view;  ///< As the caller sees it, with the result's usual type and no data.
  bool has_m;      ///< False if `a` is a vector.
  bool has_n;
  Groups groups = Groups::none;
  int64_t group_count = 0;
  int64_t total = 0;  ///< What the groups share out: the rows of the product, or its K.
};

/// A dense array for each of a call's results. `shape` is a `CallShape`, or a convolution's.
ArrayViews describe_results(const auto& shape, const Epilogue::State* epilogue,
                            const GemmOptions& options, std::optional<DataType> out_type) {
  // Integers would round away what an epilogue or a `c` of floats makes of the sums.
  const bool has_floats =
      options.epilogue.state() != nullptr || (options.c && options.c->type != DataType::i32);
  if (!out_type && has_floats && shape.view.type == DataType::i32) out_type = DataType::f32;
  if (epilogue == nullptr) return shape.result("out", nullptr, out_type);
  ArrayViews all;
  for (const auto& result : epilogue->results)
    all.push_back(shape.result("out", &result, out_type));
  return all;
}

/// Axes count from the last, which is 1. One that the view lacks has extent 1.
inline int64_t extent_from_end(const ArrayView& view, int axis) {
  return axis <= view.rank ? view.extents[view.rank - axis] : 1;
}

inline int64_t stride_from_end(const ArrayView& view, int axis) {
  return extent_from_end(view, axis) == 1 ? 0 : view.strides[view.rank - axis];
}

}  // namespace estoc::ops
