// Turns a wide array into 8-bit codes and their scales.
#pragma once

#include "estoc/factor.hpp"
#include "estoc/stream.hpp"

namespace estoc {

/// The rows and the columns that share a scale. Without it, the whole array does, batches and all.
using ScaleBlock = std::optional<std::array<int64_t, 2>>;

/// As a side of a `ScaleBlock`: `{1, whole_side}` is a scale for each row.
inline constexpr int64_t whole_side = -1;

/// Checks `x`, which is fp16, bf16 or fp32, and describes dense codes and fp32 scales for it, with
/// null `data`. `type` is e4m3, e5m2 or int8. The codes are column-major if `x` is.
ESTOC_API Factor quantize_result(const ArrayView& x, DataType type, const ScaleBlock& block = {});

/// Fills `q` and `scale`, which have those types and shapes, and returns them as an operand. Each
/// scale is its block's greatest magnitude over the type's largest number, or 1 for all zeros, or
/// NaN if an element is not finite. `q` is `x / scale`, rounded to nearest. It never synchronises.
ESTOC_API Factor quantize(const ArrayView& x, const ArrayView& q, const ArrayView& scale,
                          const ScaleBlock& block = {}, const RunOptions& options = {});

}  // namespace estoc
