// Fits the width and the cluster of a tile to a problem, so that its waves are nearly full.
#pragma once

#include <vector>

#include "ops/gemm/operations.hpp"

namespace estoc::ops {

/// The operation that has the kernel of `family`, which is a fitted one, with another tile's N and
/// cluster. The manifest finds these by name, but does not list them.
const ConfiguredGemm& refitted(const ConfiguredGemm& family, int width, GemmConfig::Grid cluster);

/// Those of them that are worth pricing for a problem of that size, in the kernel's orientation.
std::vector<const ConfiguredGemm*> fitting(const ConfiguredGemm& family, const GemmConfig& config,
                                           const GemmSize& size, const runtime::DeviceInfo& device);

}  // namespace estoc::ops
