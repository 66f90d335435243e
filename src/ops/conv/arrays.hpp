// A convolution's arrays, under the GEMM's numbers, and the checks of their shapes and types.
#pragma once

#include "estoc/conv.hpp"
#include "ops/gemm/formats.hpp"
#include "ops/gemm/problem.hpp"

namespace estoc::ops {

/// Those of a call's options that it has in common with a GEMM. The bias is `c`.
GemmOptions gemm_options(const ConvCall& call);

/// It points into the call, and into its `gemm_options`.
struct ConvArrays : GemmArrays {
  ConvArrays(const ConvCall& call, const GemmOptions& options);

  const ConvCall* given;
};

/// Kernels count positions in 32 bits.
inline constexpr int position_bits = 30;

/// The checked geometry of a call.
struct ConvShape {
  explicit ConvShape(const ConvCall& given);

  /// A dense array for a result, or with null for the convolution itself. `type` is the one asked
  /// for.
  [[nodiscard]] ArrayView result(const char* name, const Epilogue::State::Result* result,
                                 std::optional<DataType> type) const;

  /// 0 if a reduction keeps only the channels, 1 if it drops only them, or `all_axes`.
  [[nodiscard]] int folded_axis(const Epilogue::State::Result& result) const;

  const char* call;
  FactorFormats formats;
  int axes = 0;
  bool batched = true;
  std::array<Sweep, 3> sweeps = {};  ///< The last `axes` are used.
  ArrayView view;                    ///< Of the result, with its usual type and no data.
  int channel_axis = 1;              ///< In that.
  bool channels_last = false;
  double products = 0;
};

/// Every check that depends on no address.
void check_conv(const ConvArrays& arrays);

}  // namespace estoc::ops
