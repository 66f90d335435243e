// Computes an element in double precision, with the bound that sums in fp32 must keep.
#include "profiler/gemm/reference.hpp"

#include <algorithm>
#include <cmath>

namespace estoc::profiler {
namespace {

/// Where an element's row of A and column of B start, and their length.
struct Terms {
  Position in_a;
  Position in_b;
  int64_t count;
};

Terms terms_of(const GemmProblem& gemm, std::span<const int64_t> ends, Position at) {
  if (gemm.arrangement == Arrangement::k) {
    const int64_t first = at.batch == 0 ? 0 : ends[at.batch - 1];
    return {{0, at.row, first}, {0, first, at.column}, ends[at.batch] - first};
  }
  const int64_t matrix = gemm.arrangement == Arrangement::rows
                             ? std::ranges::upper_bound(ends, at.row) - ends.begin()
                             : at.batch;
  return {{at.batch, at.row, 0}, {matrix, 0, at.column}, gemm.k};
}

/// `alpha * row . column + addend`.
Expected scaled_sum(double alpha, std::span<const double> row, std::span<const double> column,
                    double addend) {
  double sum = 0;
  double magnitude = 0;
  for (std::size_t inner = 0; inner < row.size(); ++inner) {
    sum += row[inner] * column[inner];
    magnitude += std::abs(row[inner] * column[inner]);
  }
  const double product = alpha == 0 ? 0 : alpha * sum;
  magnitude = (alpha == 0 ? 0 : std::abs(alpha) * magnitude) + std::abs(addend);
  // Tensor cores truncate as they add. Where terms cancel, the losses grow as the root of K;
  // where they share a sign, as K itself.
  const double k = static_cast<double>(row.size());
  return {product + addend, 0x1p-23 * (magnitude * (4 + std::sqrt(k)) + std::abs(product) * k / 8)};
}

/// A random sample could miss a small group.
std::vector<Position> group_corners(const GemmProblem& gemm) {
  std::vector<Position> corners;
  const bool of_rows = gemm.arrangement == Arrangement::rows;
  Position first{};
  for (const GroupSize& group : gemm.groups) {
    if (group.m > 0 && group.n > 0) {
      corners.insert(corners.end(), {first, {first.batch, first.row + group.m - 1, group.n - 1}});
    }
    first = of_rows ? Position{0, first.row + group.m, 0} : Position{first.batch + 1, 0, 0};
  }
  return corners;
}

}  // namespace

Reference gemm_reference(const GemmProblem& gemm, const HostOperands& operands, std::uint64_t seed,
                         int64_t most_products) {
  const auto formula = [&gemm, &operands, row = std::vector<double>(),
                        column = std::vector<double>()](Position at) mutable {
    const auto& [a, b, second_b, c, bias, d, ends] = operands;
    const auto [in_a, in_b, count] = terms_of(gemm, ends, at);
    row.resize(count);
    column.resize(count);
    a.read(a.index_of(in_a), a.shape().strides[2], row);
    const double addend = gemm.beta == 0 ? 0 : gemm.beta * c.at(at);
    std::array<Expected, 3> inputs{};
    for (int product = 0; product < gemm.epilogue.products; ++product) {
      (product == 0 ? b : second_b).read(b.index_of(in_b), b.shape().strides[1], column);
      inputs[product] = scaled_sum(gemm.alpha, row, column, addend);
    }
    if (gemm.epilogue.has_bias) {
      const int64_t group = gemm.is_grouped() ? std::max(in_b.batch, at.batch) : 0;
      inputs[gemm.epilogue.products] = {bias.at({group, 0, at.column}), 0};
    }
    return gemm.epilogue.exact(inputs);
  };
  constexpr int64_t least_sample = 64;
  constexpr int64_t most_sample = 1 << 20;
  const int64_t mean_k =
      gemm.arrangement == Arrangement::k ? gemm.k / std::ssize(gemm.groups) : gemm.k;
  const int64_t affordable = most_products / std::max<int64_t>(mean_k * gemm.epilogue.products, 1);
  return {operands.d, formula, std::clamp(affordable, least_sample, most_sample), seed,
          group_corners(gemm)};
}

}  // namespace estoc::profiler
