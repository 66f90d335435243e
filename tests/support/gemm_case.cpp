// Fills a GEMM's operands, and holds its result to the reference.
#include "support/gemm_case.hpp"

#include <algorithm>
#include <cmath>
#include <random>

#include "estoc/explain.hpp"

namespace estoc::testing {
namespace {

/// So many columns are summed side by side, which lets the compiler use vector instructions.
constexpr int lanes = 8;
using Lanes = std::array<double, lanes>;

/// Calls `visit(line, inner, value)` along the rows of `a`, or the columns of `b`, in one matrix.
void for_each_factor(const TestArray& array, Index index, bool is_a, int64_t count, int64_t k,
                     const auto& visit) {
  const bool is_vector = array.extents().size() == 1;
  index.resize(index.size() + 2);
  int64_t& line = index[index.size() - (is_a || is_vector ? 2 : 1)];
  int64_t& inner = index[index.size() - (is_a || is_vector ? 1 : 2)];
  for (line = 0; line < count; ++line) {
    for (inner = 0; inner < k; ++inner) visit(line, inner, array.at(index));
  }
}

/// The M by N product of one pair of matrices, after `change` is applied to each of their elements.
std::vector<double> product(const GemmCase& test, const Index& batch, int64_t m, int64_t n,
                            const auto& change) {
  const int64_t k = test.a.extents().back();
  std::vector<double> rows(m * k);
  std::vector<Lanes> panels(ceil_div<int64_t>(n, lanes) * k);
  for_each_factor(test.a, batch, true, m, k, [&](int64_t row, int64_t inner, double value) {
    rows[row * k + inner] = change(value);
  });
  for_each_factor(test.b, batch, false, n, k, [&](int64_t column, int64_t inner, double value) {
    panels[column / lanes * k + inner][column % lanes] = change(value);
  });
  std::vector<double> result(m * n);
  for (int64_t column = 0; column < n; column += lanes) {
    const Lanes* panel = panels.data() + column / lanes * k;
    for (int64_t row = 0; row < m; ++row) {
      Lanes sums{};
      for (int64_t inner = 0; inner < k; ++inner) {
#pragma GCC unroll 8
        for (int lane = 0; lane < lanes; ++lane)
          sums[lane] += rows[row * k + inner] * panel[inner][lane];
      }
      const Lanes finished = sums;
      std::copy_n(finished.begin(), std::min<int64_t>(lanes, n - column),
                  &result[row * n + column]);
    }
  }
  return result;
}

/// Whether `found` is the rounding of something within `slack` of `wanted`.
bool agrees(DataType type, double found, double wanted, double slack) {
  if (std::isnan(wanted)) return std::isnan(found);
  if (slack == 0 || std::isinf(wanted)) return found == rounded(type, wanted);
  return found >= rounded(type, wanted - slack) && found <= rounded(type, wanted + slack);
}

}  // namespace

ArraySpec matrix(DataType type, int64_t rows, int64_t columns, bool by_rows, int64_t multiple) {
  return {type,
          {rows, columns},
          by_rows ? Index{round_up(columns, multiple), 1} : Index{1, round_up(rows, multiple)}};
}

GemmSpec linear_layer(int64_t m, int64_t n, int64_t k) {
  constexpr DataType type = DataType::bf16;
  return {matrix(type, m, k, true, 8), matrix(type, k, n, false, 8), matrix(type, m, n, true, 8)};
}

GemmCase::GemmCase(const GemmSpec& spec, uint64_t seed)
    : spec(spec), a(spec.a), b(spec.b), out(spec.out) {
  std::mt19937_64 random(seed);
  std::normal_distribution<double> normal;
  const auto next = [&] { return spec.exact ? double(random() % 7) - 3 : normal(random); };
  a.fill(next);
  b.fill(next);
  if (spec.c) c.emplace(*spec.c);
  if (spec.c_is_out) c.emplace(spec.out);
  if (!c || spec.beta == 0) return;
  c->fill(next);
  if (spec.c_is_out) {
    for_each_index(out.extents(), [&](const Index& index) { out.set(index, c->at(index)); });
  }
}

GemmOptions GemmCase::options() {
  return {.alpha = spec.alpha,
          .beta = spec.beta,
          .c = c ? std::optional((spec.c_is_out ? out : *c).on_device()) : std::nullopt,
          .tuning = spec.tuning};
}

::testing::AssertionResult GemmCase::verify() const {
  const bool has_m = a.extents().size() > 1;
  const bool has_n = b.extents().size() > 1;
  const int64_t k = a.extents().back();
  const int64_t m = has_m ? a.extents().end()[-2] : 1;
  const int64_t n = has_n ? b.extents().back() : 1;
  const Index batches(out.extents().begin(), out.extents().end() - int{has_m} - int{has_n});
  ::testing::AssertionResult verdict = ::testing::AssertionSuccess();

  for_each_index(batches, [&](const Index& batch) {
    const std::vector<double> sums = product(*this, batch, m, n, std::identity{});
    const std::vector<double> magnitudes =
        spec.exact ? std::vector<double>{}
                   : product(*this, batch, m, n, [](double value) { return std::abs(value); });
    Index index = batch;
    index.resize(out.extents().size());
    for (int64_t element = 0; element < m * n && verdict; ++element) {
      if (has_m) index[batch.size()] = element / n;
      if (has_n) index.back() = element % n;
      const double added = c && spec.beta != 0 ? spec.beta * c->at(index) : 0;
      const double wanted = (k == 0 ? 0 : spec.alpha * sums[element]) + added;
      // Tighter than the manual's bound, which only data made to be truncated comes near.
      const double slack = spec.exact
                               ? 0
                               : (double(k) / 8 + 8) * 0x1p-23 *
                                     (std::abs(spec.alpha) * magnitudes[element] + std::abs(added));
      const double found = out.at(index);
      if (!agrees(spec.out.type, found, wanted, slack)) {
        verdict = ::testing::AssertionFailure() << "out" << ::testing::PrintToString(index)
                                                << " is " << found << ", not " << wanted;
      }
    }
  });
  if (verdict && !out.guards_intact())
    return ::testing::AssertionFailure() << "a guard was written";
  return verdict;
}

::testing::AssertionResult GemmCase::run() {
  gemm(a.on_device(), b.on_device(), out.on_device(), options());
  out.fetch();
  return verify();
}

::testing::AssertionResult computes(const GemmSpec& spec, uint64_t seed) {
  GemmCase test(spec, seed);
  if (auto verdict = test.run(); !verdict || !spec.tuning.operation.empty()) return verdict;
  const GemmCall call{test.a.on_device(), test.b.on_device(), test.out.on_device(), test.options()};
  if (explain(call).description != "gemm_thin") return ::testing::AssertionSuccess();
  GemmSpec tiled = spec;
  tiled.tuning.in_place = false;
  return GemmCase(tiled, seed).run();
}

}  // namespace estoc::testing
