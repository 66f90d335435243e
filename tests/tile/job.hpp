// The parameter of the kernels in kernels.cu, and the sizes that their tests share with them.
#pragma once

#include "estoc/core/tensor_map.hpp"
#include "estoc/core/tensor_view.hpp"

namespace estoc::testing {

struct Job {
  TensorMap a_map;
  StoreMap d_map;
  TensorView<void, 2> a;
  TensorView<void, 2> b;
  TensorView<void, 2> d;
  Coord<2> origin;
};

/// How many tiles a walk visits, and what it gives outside the view.
inline constexpr int walked_tiles = 3;
inline constexpr float outside = -7;

}  // namespace estoc::testing
