// The exact result of one of a problem's `products`.
#pragma once

#include "profiler/gemm/operands.hpp"
#include "profiler/verify.hpp"

namespace estoc::profiler {

inline constexpr int64_t most_sampled_products = int64_t{1} << 25;

/// How many elements to compute again, if each is a sum of that many products.
int64_t sample_size(int64_t terms, int64_t most_products = most_sampled_products);

/// `alpha * row . column + beta * c`, with the slack of the problem's formats.
Expected expected_sum(const GemmProblem& gemm, std::vector<double> row, std::vector<double> column,
                      double c);

/// Its sample takes at most `most_products`, and the corners of every group. It refers to both
/// arguments.
Reference gemm_reference(const GemmProblem& gemm, const HostOperands& operands, std::uint64_t seed,
                         int64_t most_products = most_sampled_products);

}  // namespace estoc::profiler
