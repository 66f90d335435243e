// The exact result of one of a problem's `products`.
#pragma once

#include "profiler/gemm/operands.hpp"
#include "profiler/verify.hpp"

namespace estoc::profiler {

inline constexpr int64_t most_sampled_products = int64_t{1} << 25;

/// Its sample takes at most `most_products`, and the corners of every group. It refers to both
/// arguments.
Reference gemm_reference(const GemmProblem& gemm, const HostOperands& operands, std::uint64_t seed,
                         int64_t most_products = most_sampled_products);

}  // namespace estoc::profiler
