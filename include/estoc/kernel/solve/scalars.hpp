// Arithmetic that reads the same for real and complex numbers, and is safe over their whole range.
#pragma once

#include "estoc/core/complex.hpp"
#include "estoc/isa/arithmetic.hpp"

namespace estoc::solve {

template <class T>
struct RealOf {
  using type = T;
};
template <class T>
struct RealOf<Complex<T>> {
  using type = T;
};
template <class T>
using Real = typename RealOf<T>::type;

template <class T>
inline constexpr bool is_real = is_same<T, Real<T>>;

template <class T>
ESTOC_DEVICE Real<T> real_part(T x) {
  return Complex<Real<T>>(x).real;
}

template <class T>
ESTOC_DEVICE Real<T> imag_part(T x) {
  return Complex<Real<T>>(x).imag;
}

template <class T>
ESTOC_DEVICE T conjugate(T x) {
  if constexpr (!is_real<T>) x.imag = -x.imag;
  return x;
}

/// `c + a * b`, in fused steps.
template <class T>
ESTOC_DEVICE T plus_product(T c, T a, T b) {
  if constexpr (is_real<T>) {
    return fma(a, b, c);
  } else {
    return {fma(-a.imag, b.imag, fma(a.real, b.real, c.real)),
            fma(a.imag, b.real, fma(a.real, b.imag, c.imag))};
  }
}

/// `sum + |x|^2`.
template <class T>
ESTOC_DEVICE Real<T> plus_square(Real<T> sum, T x) {
  if constexpr (!is_real<T>) sum = fma(x.imag, x.imag, sum);
  return fma(real_part(x), real_part(x), sum);
}

/// What LAPACK compares to choose a pivot.
template <class T>
ESTOC_DEVICE Real<T> magnitude(T x) {
  return is_real<T> ? fabs(real_part(x)) : fabs(real_part(x)) + fabs(imag_part(x));
}

/// The word with the sign and the exponent.
ESTOC_DEVICE uint32_t high_word(float x) { return bits_as<uint32_t>(x); }
ESTOC_DEVICE uint32_t high_word(double x) { return uint32_t(bits_as<uint64_t>(x) >> 32); }

/// A power of two whose inverse is a normal number too. The greater has the greater `bits`.
template <class T>
struct Scale {
  static constexpr uint32_t least = sizeof(Real<T>) == 4 ? 1U << 23 : 1U << 20;
  static constexpr uint32_t infinite = (1U << 31) - least;

  uint32_t bits = least;

  /// One above the greater part of `x`, by `places` of at least 1, unless that is near overflow.
  ESTOC_DEVICE static Scale above(T x, uint32_t places = 1) {
    const uint32_t exponent =
        greater(high_word(real_part(x)) & infinite, high_word(imag_part(x)) & infinite);
    return {lesser(exponent + places * least, infinite - 2 * least)};
  }

  ESTOC_DEVICE Real<T> value() const {
    if constexpr (sizeof(Real<T>) == 4) {
      return bits_as<float>(bits);
    } else {
      return bits_as<double>(uint64_t{bits} << 32);
    }
  }

  ESTOC_DEVICE Real<T> inverse() const { return Scale{infinite - least - bits}.value(); }
};

/// For a number whose square neither overflows nor underflows. It makes no branch.
template <class T>
ESTOC_DEVICE T reciprocal(T x) {
  if constexpr (is_real<T>) {
    const T rough = isa::rough_reciprocal(x);
    const T error = fma(-x, rough, T(1));
    return fma(rough, sizeof(T) == 4 ? error : fma(error, error, error), rough);
  } else {
    return conj(x) * reciprocal(squared_abs(x));
  }
}

/// Within one unit in the last place, and exact for a square. Zero gives NaN. It makes no branch.
template <class T>
ESTOC_DEVICE T square_root(T x) {
  // The rough value takes no subnormal numbers, and the correction would underflow near them.
  const bool is_small = x < T(0x1p-64);
  x *= is_small ? T(0x1p100) : T(1);
  T half_inverse = isa::rough_inverse_root(x) / 2;
  T root = x * (2 * half_inverse);
  if constexpr (sizeof(T) == 8) {
    const T error = fma(-root, half_inverse, T(0.5));
    root = fma(root, error, root);
    half_inverse = fma(half_inverse, error, half_inverse);
  }
  return fma(fma(-root, root, x), half_inverse, root) * (is_small ? T(0x1p-50) : T(1));
}

/// Divides many numbers by one, of any size. A real quotient that is representable comes out exact,
/// so equal rows cancel to zero. What would be infinite is NaN, and so is all that is divided by
/// infinity.
template <class T>
class Divider {
 public:
  Divider() = default;
  ESTOC_DEVICE explicit Divider(T by)
      : scale_(Scale<T>::above(by).inverse()), by_(by * scale_), inverse_(reciprocal(by_)) {}

  template <class Number>
  ESTOC_DEVICE Number operator()(Number x) const {
    if constexpr (is_same<Number, T>) {
      x = x * scale_;
      const T first = x * inverse_;
      return plus_product(first, plus_product(x, -first, by_), inverse_);
    } else {
      return {(*this)(x.real), (*this)(x.imag)};
    }
  }

 private:
  Real<T> scale_;
  T by_;
  T inverse_;
};

}  // namespace estoc::solve
