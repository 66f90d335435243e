// The cost model of the loop that every GPU but Hopper runs, and of doubles under either loop.
#pragma once

#include "ops/gemm/operations.hpp"

namespace estoc::ops {

/// Whether it has tensor cores for doubles. Others, even for data centres, are far slower at them.
bool has_fast_doubles(int architecture);

/// The multiply-adds in a cycle. Data-centre GPUs have twice the tensor cores.
double products_each(DataType type, int architecture);

/// In µs.
double predict_all_threads(const GemmConfig& config, const GemmGrid& grid, const GemmTraits& traits,
                           const runtime::DeviceInfo& device);

}  // namespace estoc::ops
