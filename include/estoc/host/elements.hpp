// What the host's helpers share: they take a view or a `Tensor`, and work in double precision.
#pragma once

#include <cmath>
#include <limits>
#include <type_traits>

#include "estoc/core/complex.hpp"
#include "estoc/core/limits.hpp"
#include "estoc/core/tensor_view.hpp"
#include "estoc/error.hpp"
#include "estoc/host/short_text.hpp"

namespace estoc {

/// A `Tensor`, or a `TensorView` of memory that the host can reach.
template <class Array>
concept HostArray = requires(const Array& array) { array.read_host(); } ||
                    requires(const Array& array) { array.as_const().extents; };

template <HostArray Array>
auto view_to_read(const Array& array) {
  if constexpr (requires { array.read_host(); }) {
    return array.read_host();
  } else {
    return array.as_const();
  }
}

template <HostArray Array>
auto view_to_write(Array& array) {
  static_assert(!std::is_const_v<typename Array::Element>,
                "A view of constants cannot be written.");
  if constexpr (requires { array.read_host(); }) {
    return array.host();
  } else {
    return array;
  }
}

/// The type of an array's elements, without `const`.
template <class Array>
using ValueIn = std::remove_const_t<typename std::remove_reference_t<Array>::Element>;

/// Calls `action` with each coordinate inside `extents`, the last axis fastest.
template <int Rank, class Action>
void for_each_coord(const Coord<Rank>& extents, Action&& action) {
  Coord<Rank> at{};
  for (bool more = extents.contains(at); more; more = at.advance(extents)) action(Coord<Rank>(at));
}

/// What the host computes a `T` in.
template <class T>
using Wide =
    Either<is_same<T, Complex<float>> || is_same<T, Complex<double>>, Complex<double>, double>;

template <class T>
inline constexpr bool holds_whole_numbers = std::is_integral_v<T>;

template <class T>
  requires is_number<T>
inline constexpr bool holds_whole_numbers<T> = is_integer(data_type_of<T>);

/// To nearest, ties to even. An integer saturates, and is 0 for NaN. This agrees with `convert`,
/// but also takes types that `DataType` lacks, and needs none of CUDA's slow headers.
template <class To, class From>
To rounded_to(const From& value) {
  if constexpr (std::is_base_of_v<To, From> || is_same<To, From>) {
    return value;
  } else if constexpr (!is_same<Wide<From>, double>) {
    static_assert(!is_same<Wide<To>, double>, "A complex number cannot become a real one.");
    return To(value.real, value.imag);
  } else if constexpr (std::is_class_v<From>) {
    return rounded_to<To>(static_cast<float>(value));
  } else if constexpr (std::is_integral_v<To>) {
    using Limits = std::numeric_limits<To>;
    // On the host, this holds every 64-bit integer.
    const auto whole = std::nearbyint(static_cast<std::common_type_t<From, long double>>(value));
    if (std::isnan(whole)) return 0;
    if (whole <= Limits::min()) return Limits::min();
    return whole >= Limits::max() ? Limits::max() : static_cast<To>(whole);
  } else {
    return static_cast<To>(static_cast<double>(value));
  }
}

template <class View>
auto wide_at(const View& view, const Coord<View::rank>& at) {
  return rounded_to<Wide<ValueIn<View>>>(view[at]);
}

inline double magnitude_of(double value) { return std::fabs(value); }
inline double magnitude_of(Complex<double> value) { return abs(value); }

inline bool has_nan(Complex<double> value) {
  return std::isnan(value.real) || std::isnan(value.imag);
}

}  // namespace estoc
