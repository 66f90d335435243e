// A pointer to 4-bit elements, of which two share a byte as they do in a `Vector`.
#pragma once

#include "estoc/core/vector.hpp"

namespace estoc {

/// Writing an element rewrites its byte, so two threads may not write the halves of one.
template <class T>
struct PackedPointer {
  T* base;
  int64_t index;  ///< In elements, from the low half of the byte at `base`.

  PackedPointer() = default;

  // NOLINTBEGIN(*-explicit-*): these convert as plain pointers do.
  ESTOC_HOST_DEVICE constexpr PackedPointer(T* bytes, int64_t first = 0)
      : base(bytes), index(first) {}

  template <class U>
    requires is_same<T, const U>
  ESTOC_HOST_DEVICE constexpr PackedPointer(PackedPointer<U> other)
      : base(other.base), index(other.index) {}
  // NOLINTEND(*-explicit-*)

  /// The byte that holds the element.
  ESTOC_HOST_DEVICE constexpr T* byte() const { return base + (index >> 1); }
  ESTOC_HOST_DEVICE constexpr bool is_high_half() const { return (index & 1) != 0; }

  ESTOC_HOST_DEVICE constexpr PackedPointer operator+(int64_t offset) const {
    return {base, index + offset};
  }

  /// A value, which can be assigned to unless `T` is const.
  ESTOC_HOST_DEVICE auto operator[](int64_t offset) const {
    using Pair = Vector<ElementOf<T>, 2>;
    const PackedPointer element = *this + offset;
    auto& pair = *reinterpret_cast<Either<is_same<T, const T>, const Pair, Pair>*>(element.byte());
    return pair[element.is_high_half() ? 1 : 0];
  }
};

/// Whether an array holds more than one `T` in a byte.
template <class T>
inline constexpr bool is_packed = false;

template <class T>
  requires is_number<T>
inline constexpr bool is_packed<T> = bits_in<T> < 8;

template <class T>
using PointerTo = Either<is_packed<T>, PackedPointer<T>, T*>;

}  // namespace estoc
