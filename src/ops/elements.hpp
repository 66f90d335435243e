// Reads and writes elements on the host, in any real type, for operands that are made up.
#pragma once

#include <cstring>
#include <random>

#include "estoc/array_view.hpp"
#include "estoc/core/formats.hpp"
#include "estoc/host/with_type.hpp"

namespace estoc::ops {

/// As `with_type`. An element of 4 bits has a byte to itself.
auto with_element(DataType type, const auto& action) {
  return with_type<f16, bf16, float, double, e4m3, e5m2, e2m1, int8_t, uint8_t, i4, int32_t,
                   int64_t>(type, action);
}

/// Rounds to nearest, and saturates where a kernel would.
template <class T>
void store_as(void* to, double value) {
  T element;
  if constexpr (is_same<T, int64_t>) {
    element = int64_t(value);
  } else {
    element = convert<T>(value);
  }
  std::memcpy(to, &element, sizeof(T));
}

template <class T>
double load_as(const void* from) {
  T element;
  std::memcpy(static_cast<void*>(&element), from, sizeof(T));
  if constexpr (is_same<T, int64_t>) {
    return double(element);
  } else {
    return convert<double>(element);
  }
}

inline void store_element(DataType type, void* to, double value) {
  with_element(type, [&]<class T>(T) { store_as<T>(to, value); });
}

inline double load_element(DataType type, const void* from) {
  return with_element(type, [&]<class T>(T) { return load_as<T>(from); });
}

/// The nearest value that the type holds.
inline double round_to(DataType type, double value) {
  int64_t element = 0;
  store_element(type, &element, value);
  return load_element(type, &element);
}

/// Clears all but two of each four elements, in dense lines of `length` each.
inline void keep_two_of_four(void* data, DataType type, int64_t lines, int64_t length,
                             std::mt19937_64& random) {
  constexpr std::array kept{0b0011, 0b0101, 0b0110, 0b1001, 0b1010, 0b1100};
  auto* element = static_cast<char*>(data);
  for (int64_t line = 0; line < lines; ++line) {
    int mask = 0;
    for (int64_t at = 0; at < length; ++at, mask >>= 1, element += bytes_of(type)) {
      if (at % 4 == 0) mask = kept[random() % kept.size()];
      if (mask % 2 == 0) std::memset(element, 0, bytes_of(type));
    }
  }
}

}  // namespace estoc::ops
