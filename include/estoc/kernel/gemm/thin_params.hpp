// What the kernel for a short K is told.
#pragma once

#include "estoc/kernel/gemm/params.hpp"

namespace estoc {

/// The neighbours along K that a thread loads, in a kernel for a K of up to `depth`.
ESTOC_HOST_DEVICE constexpr int thin_run(int depth) { return depth > 8 ? 4 : 2; }

struct ThinInput {
  TensorView<const void, 4> view;  ///< Rows by K, after two batch axes.
  bool in_runs;                    ///< Each run is one aligned vector.
};

/// A warp takes one *strip* of columns, in a *stretch* of the rows of one *class*. Row `r` is in
/// class `r % classes`, and the rows of a class start at the same offset under `unit_mask`.
template <class Epilogue>
struct ThinParams {
  static constexpr int threads = 128;

  ThinInput a;
  ThinInput b;
  ResultView d;  ///< Its rows are contiguous.
  uint32_t warps;
  Divisor strips;
  Divisor classes;
  Divisor stretches;
  Divisor inner_batch;
  uint32_t stretch_rows;  ///< Of all classes together.
  uint32_t unit_mask;     ///< Strips start at addresses that have none of these bits.
  Epilogue epilogue;
};

}  // namespace estoc
