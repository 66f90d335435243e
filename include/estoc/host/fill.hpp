// Fills a view or a `Tensor` on the host. Each value is rounded to the element's type.
#pragma once

#include "estoc/host/elements.hpp"

namespace estoc {

/// `function` takes a `Coord`. It is called in row-major order.
template <HostArray Array, class Function>
void fill_with(Array&& array, Function&& function) {
  const auto view = view_to_write(array);
  for_each_coord(view.extents,
                 [&](const auto& at) { view[at] = rounded_to<ValueIn<Array>>(function(at)); });
}

template <HostArray Array, class Value>
void fill(Array&& array, const Value& value) {
  fill_with(array, [&](const auto&) { return value; });
}

/// `first`, `first + step` and so on, in row-major order whatever the mapping.
template <HostArray Array>
void fill_sequence(Array&& array, double first = 0, double step = 1) {
  double count = 0;
  fill_with(array, [&](const auto&) { return first + step * count++; });
}

/// Ones where the last two indices are equal, and zeros elsewhere.
template <HostArray Array>
void fill_identity(Array&& array) {
  constexpr int rank = std::remove_reference_t<Array>::rank;
  static_assert(rank >= 2, "An identity has two or more axes.");
  fill_with(array, [](const auto& at) { return at[rank - 2] == at[rank - 1] ? 1.0 : 0.0; });
}

/// Steele, Lea and Flood's SplitMix64. The standard generators take too long to compile.
class RandomNumbers {
 public:
  explicit RandomNumbers(uint64_t seed) : state_(mixed(seed)) {}

  /// At least 0 and less than 1.
  double uniform() {
    return static_cast<double>(mixed(state_ += 0x9e3779b97f4a7c15) >> 11) * 0x1p-53;
  }

  /// By Box and Muller's transform.
  [[gnu::noinline]] double normal() {
    const double radius = std::sqrt(-2 * std::log(1 - uniform()));
    return radius * std::cos(6.283185307179586 * uniform());
  }

 private:
  static uint64_t mixed(uint64_t bits) {
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
  }

  uint64_t state_;
};

/// Fills with what `draw` returns: twice for each complex element.
template <HostArray Array, class Draw>
void fill_by_parts(Array&& array, const Draw& draw) {
  fill_with(array, [&](const auto&) {
    if constexpr (is_same<Wide<ValueIn<Array>>, double>) {
      return draw();
    } else {
      return Wide<ValueIn<Array>>{draw(), draw()};
    }
  });
}

/// The seed and the extents settle the values, whatever the mapping. An integer type gets each
/// whole number from `low` to `high`, both included, equally often.
template <HostArray Array>
void fill_uniform(Array&& array, uint64_t seed, double low = -1, double high = 1) {
  constexpr bool whole = holds_whole_numbers<ValueIn<Array>>;
  if (!std::isfinite(high - low) || (whole ? std::ceil(low) : low) > high) {
    throw_error("fill_uniform: the range is %g to %g; it must be finite, and hold a value", low,
                high);
  }
  RandomNumbers random(seed);
  fill_by_parts(array, [&] {
    if (!whole) return low + (high - low) * random.uniform();
    return std::ceil(low) + std::floor((std::floor(high) - std::ceil(low) + 1) * random.uniform());
  });
}

template <HostArray Array>
void fill_normal(Array&& array, uint64_t seed, double mean = 0, double deviation = 1) {
  RandomNumbers random(seed);
  fill_by_parts(array, [&] { return mean + deviation * random.normal(); });
}

}  // namespace estoc
