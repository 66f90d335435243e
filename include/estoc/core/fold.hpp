// The reductions that an epilogue may end in.
#pragma once

#include "estoc/core/base.hpp"

namespace estoc {

enum class Fold : unsigned char { none, sum, amax, amin, argmax, argmin };

inline constexpr const char* fold_names[] = {"none", "sum", "amax", "amin", "argmax", "argmin"};

/// A fold's axis is 0 or 1, for a matrix's rows or columns; or this, which no array has, for
/// every element of a batch.
inline constexpr int all_axes = 8;

ESTOC_HOST_DEVICE constexpr bool finds_index(Fold fold) {
  return fold == Fold::argmax || fold == Fold::argmin;
}

}  // namespace estoc
