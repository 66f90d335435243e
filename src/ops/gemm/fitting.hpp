// Fits the width and the cluster of a tile to a problem, so that its waves are nearly full.
#pragma once

#include <vector>

#include "ops/gemm/operations.hpp"

namespace estoc::ops {

/// The operation that has the kernel of `family`, which is a fitted one, with another tile's N and
/// cluster. The manifest finds these by name, but does not list them.
const ConfiguredGemm& refitted(const ConfiguredGemm& family, int width, GemmConfig::Grid cluster);

/// The few of them with the least predicted time, in the orientation of `widest`, which is the
/// family's own candidate.
std::vector<GemmCandidate> best_fits(const GemmCandidate& widest, const GemmTraits& traits,
                                     const runtime::DeviceInfo& device, int max_sms);

}  // namespace estoc::ops
