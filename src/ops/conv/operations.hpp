// The convolution's manifest: the implicit GEMM, the plain kernel, and the shapes of the patch
// kernels.
#pragma once

#include "estoc/conv.hpp"

namespace estoc::ops {

inline constexpr const char* implicit_operation = "conv_implicit_gemm";
inline constexpr const char* plain_operation = "conv_plain";
inline constexpr const char* halo_operation = "conv_halo";
inline constexpr const char* banded_operation = "conv_banded";
inline constexpr const char* sliding_operation = "conv_sliding";

/// The fields are `PatchConfig`'s. With no slabs it is for weight gradients, whose filter decides
/// them.
struct PatchShape {
  int runs;
  int bands;
  int slabs;
  bool by_wgmma;
  std::string name = {};
};

const std::vector<PatchShape>& patch_shapes();

}  // namespace estoc::ops
