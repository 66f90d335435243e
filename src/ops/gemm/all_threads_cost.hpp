// The cost model of the loop that every GPU but Hopper runs, and of doubles under either loop.
#pragma once

#include "ops/gemm/operations.hpp"

namespace estoc::ops {

/// The multiply-adds in a cycle. Data-centre GPUs have twice the tensor cores, and those for
/// doubles.
double products_each(DataType type, int architecture);

/// In µs.
double predict_all_threads(const GemmConfig& config, const GemmGrid& grid, const GemmTraits& traits,
                           const runtime::DeviceInfo& device);

}  // namespace estoc::ops
