// What the host's helpers share: they take a view or a `Tensor`, and work in double precision.
#pragma once

#include <cmath>
#include <cstdio>
#include <string>
#include <type_traits>

#include "estoc/core/tensor_view.hpp"
#include "estoc/error.hpp"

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

template <class T>
using Wide = Either<is_same<T, void>, void, double>;

template <class View>
auto wide_at(const View& view, const Coord<View::rank>& at) {
  return static_cast<double>(view[at]);
}

template <class To, class From>
To rounded_to(const From& value) {
  if constexpr (is_same<To, From>) {
    return value;
  } else {
    return static_cast<To>(static_cast<double>(value));
  }
}

inline double magnitude_of(double value) { return std::fabs(value); }
inline bool has_nan(double value) { return std::isnan(value); }

inline std::string number_text(double value, int digits) {
  char text[32];
  std::snprintf(text, sizeof text, "%.*g", lesser(digits, 17), value);
  return std::isnan(value) ? "nan" : text;
}

template <int Rank>
std::string joined_text(const Coord<Rank>& values, const char* separator) {
  std::string text = std::to_string(values[0]);
  for (int axis = 1; axis < Rank; ++axis) text += separator + std::to_string(values[axis]);
  return text;
}

/// Such as "3x4".
template <int Rank>
std::string shape_text(const Coord<Rank>& extents) {
  return joined_text(extents, "x");
}

}  // namespace estoc
