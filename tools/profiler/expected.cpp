// Each slack is what the operands' slacks can become, plus the error that docs/numbers.md allows.
#include "profiler/expected.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

namespace estoc::profiler {
namespace {

constexpr double steepest_gelu = 1.13;
constexpr double steepest_silu = 1.1;

/// So many units in the last place of the largest number that `size` may be in fp32.
double error_of(double units, Expected size) {
  return units * 0x1p-23 * (std::abs(size.value) + size.slack) + 0x1p-148;
}

Expected rounded(Expected exact) { return {exact.value, exact.slack + error_of(1, exact)}; }

/// Minus infinity gives zero, which is the limit.
double gated(double x, double gate) {
  return std::max(x, std::numeric_limits<double>::lowest()) * gate;
}

}  // namespace

Expected operator+(Expected a, Expected b) {
  return rounded({a.value + b.value, a.slack + b.slack});
}

Expected operator*(Expected a, Expected b) {
  return rounded({a.value * b.value,
                  std::abs(a.value) * b.slack + std::abs(b.value) * a.slack + a.slack * b.slack});
}

Expected relu(Expected x) { return {std::max(x.value, 0.0), x.value < -x.slack ? 0 : x.slack}; }

Expected gelu(Expected x) {
  return {gated(x.value, std::erfc(-x.value / std::numbers::sqrt2) / 2),
          steepest_gelu * x.slack + error_of(7, x)};
}

Expected silu(Expected x) {
  return {gated(x.value, 1 / (1 + std::exp(-x.value))), steepest_silu * x.slack + error_of(4, x)};
}

}  // namespace estoc::profiler
