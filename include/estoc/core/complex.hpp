// Complex numbers of `float` and `double`, laid out as in C, NumPy and cuBLAS.
#pragma once

#ifndef __CUDACC_RTC__
#include <cmath>
#endif

#include "estoc/core/data_type.hpp"

namespace estoc {

template <class T>
struct alignas(2 * sizeof(T)) Complex {
  static_assert(is_same<T, float> || is_same<T, double>, "A Complex is of float or of double.");

  T real;
  T imag;

  Complex() = default;
  ESTOC_HOST_DEVICE constexpr Complex(T real, T imag = 0) : real(real), imag(imag) {}

  friend ESTOC_HOST_DEVICE constexpr bool operator==(Complex a, Complex b) {
    return a.real == b.real && a.imag == b.imag;
  }

  friend ESTOC_HOST_DEVICE constexpr Complex operator-(Complex a) { return {-a.real, -a.imag}; }

  friend ESTOC_HOST_DEVICE constexpr Complex operator+(Complex a, Complex b) {
    return {a.real + b.real, a.imag + b.imag};
  }

  friend ESTOC_HOST_DEVICE constexpr Complex operator-(Complex a, Complex b) {
    return {a.real - b.real, a.imag - b.imag};
  }

  friend ESTOC_HOST_DEVICE constexpr Complex operator*(Complex a, Complex b) {
    return {a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real};
  }

  // A real factor has no imaginary zero, which would turn an infinite part into NaN.
  friend ESTOC_HOST_DEVICE constexpr Complex operator*(Complex a, T b) {
    return {a.real * b, a.imag * b};
  }

  friend ESTOC_HOST_DEVICE constexpr Complex operator*(T a, Complex b) { return b * a; }

  friend ESTOC_HOST_DEVICE constexpr Complex operator/(Complex a, T b) {
    return {a.real / b, a.imag / b};
  }

  /// Both operands are first scaled to about 1, so only the quotient itself can overflow or
  /// underflow. Zero divides each part, and a finite number over an infinite one is zero.
  friend ESTOC_HOST_DEVICE Complex operator/(Complex a, Complex b) {
    if (b.imag == 0) return a / b.real;
    if (b.size() == b.size() / 2 && b.size() > 0) return a * T(0);
    const int a_exponent = a.exponent();
    const int b_exponent = b.exponent();
    a = a.scaled(-a_exponent);
    b = b.scaled(-b_exponent);
    return (a * conj(b) / squared_abs(b)).scaled(a_exponent - b_exponent);
  }

  template <class Other>
  ESTOC_HOST_DEVICE constexpr Complex& operator+=(const Other& other) {
    return *this = *this + other;
  }

  template <class Other>
  ESTOC_HOST_DEVICE constexpr Complex& operator-=(const Other& other) {
    return *this = *this - other;
  }

  template <class Other>
  ESTOC_HOST_DEVICE constexpr Complex& operator*=(const Other& other) {
    return *this = *this * other;
  }

  template <class Other>
  ESTOC_HOST_DEVICE constexpr Complex& operator/=(const Other& other) {
    return *this = *this / other;
  }

 private:
  ESTOC_HOST_DEVICE T size() const { return T(::fmax(::fabs(real), ::fabs(imag))); }

  /// That of the larger part. It is unspecified for infinity and NaN, which scaling leaves alone.
  ESTOC_HOST_DEVICE int exponent() const {
    int exponent = 0;
    ::frexp(size(), &exponent);
    return exponent;
  }

  ESTOC_HOST_DEVICE Complex scaled(int exponent) const {
    return {T(::ldexp(real, exponent)), T(::ldexp(imag, exponent))};
  }
};

template <class T>
ESTOC_HOST_DEVICE constexpr Complex<T> conj(Complex<T> z) {
  return {z.real, -z.imag};
}

template <class T>
ESTOC_HOST_DEVICE constexpr T squared_abs(Complex<T> z) {
  return z.real * z.real + z.imag * z.imag;
}

/// Overflows or underflows only if the result itself does.
template <class T>
ESTOC_HOST_DEVICE T abs(Complex<T> z) {
  return T(::hypot(z.real, z.imag));
}

ESTOC_NAME_FORMAT(c64, Complex<float>);
ESTOC_NAME_FORMAT(c128, Complex<double>);

}  // namespace estoc
