// Compares two views or `Tensor`s on the host, and says where they differ.
#pragma once

#include "estoc/host/elements.hpp"

namespace estoc {

/// Elements match if |found - expected| <= absolute + relative * |expected|. An infinity matches
/// only itself. The default asks for equal values.
struct Tolerance {
  double absolute = 0;
  double relative = 0;
  /// Off by default, so that two results that were never written do not match.
  bool nans_match = false;
};

template <int Rank, class Value = double>
struct Mismatch {
  Coord<Rank> at{};
  Value found{};
  Value expected{};
  double excess = 0;  ///< By how much the error passes the tolerance. Infinite for a NaN.

  [[nodiscard]] ShortText text() const {
    const bool alike =
        std::strcmp(number_text(found, 9).c_str(), number_text(expected, 9).c_str()) == 0;
    const int digits = alike ? 17 : 9;
    return ShortText().add("at (%s): %s instead of %s", joined_text(at.values, Rank, ", ").c_str(),
                           number_text(found, digits).c_str(),
                           number_text(expected, digits).c_str());
  }
};

/// True if every element matches.
template <int Rank, class Value = double>
struct [[nodiscard]] Comparison {
  int64_t size = 0;
  int64_t mismatches = 0;
  double largest_error = 0;       ///< Among all the elements, matching or not.
  Mismatch<Rank, Value> first{};  ///< In row-major order.
  Mismatch<Rank, Value> worst{};

  explicit operator bool() const { return mismatches == 0; }

  [[nodiscard]] ShortText text() const {
    if (mismatches == 0) {
      return ShortText().add("all %ld elements match; the largest error is %.3g", size,
                             largest_error);
    }
    return ShortText().add("%ld of %ld elements differ; the first %s; the worst %s", mismatches,
                           size, first.text().c_str(), worst.text().c_str());
  }
};

/// The distance between two elements: infinite if either is NaN, unless `nans_match` and both are.
template <class Found, class Expected>
double error_between(const Found& found, const Expected& expected, bool nans_match) {
  if constexpr (std::is_integral_v<Found> && std::is_integral_v<Expected>) {
    // A double does not hold every 64-bit integer.
    __extension__ const __int128 difference = static_cast<__int128>(found) - expected;
    return std::fabs(static_cast<double>(difference));
  } else {
    const auto a = rounded_to<Wide<Found>>(found);
    const auto b = rounded_to<Wide<Expected>>(expected);
    if (a == b || (nans_match && has_nan(a) && has_nan(b))) return 0;
    const double error = magnitude_of(a - b);
    return std::isnan(error) ? HUGE_VAL : error;
  }
}

/// The two may differ in type and mapping, but not in extents.
template <HostArray Found, HostArray Expected>
auto compare(const Found& found, const Expected& expected, const Tolerance& tolerance = {}) {
  static_assert(Found::rank == Expected::rank, "Arrays that are compared must have the same rank.");
  static_assert(is_same<Wide<ValueIn<Found>>, Wide<ValueIn<Expected>>>,
                "Arrays that are compared must both be real or both be complex.");
  const auto a = view_to_read(found);
  const auto b = view_to_read(expected);
  if (a.extents != b.extents) {
    throw_error("compare: found is %s but expected is %s; their extents must be equal",
                shape_text(a.extents).c_str(), shape_text(b.extents).c_str());
  }
  if (!(tolerance.absolute >= 0 && tolerance.relative >= 0)) {
    throw_error("compare: the tolerances are %g and %g; each must be 0 or more", tolerance.absolute,
                tolerance.relative);
  }
  Comparison<Found::rank, Wide<ValueIn<Found>>> result{a.size()};
  for_each_coord(a.extents, [&](const auto& at) {
    const double error =
        error_between<ValueIn<Found>, ValueIn<Expected>>(a[at], b[at], tolerance.nans_match);
    result.largest_error = greater(result.largest_error, error);
    const double allowed = tolerance.absolute + tolerance.relative * magnitude_of(wide_at(b, at));
    const double excess = std::isinf(error) ? error : error - allowed;
    if (error == 0 || !(excess > 0)) return;
    if (excess > result.worst.excess) result.worst = {at, wide_at(a, at), wide_at(b, at), excess};
    if (result.mismatches++ == 0) result.first = result.worst;
  });
  return result;
}

}  // namespace estoc
