// An atom for complex numbers.
#pragma once

#include "estoc/core/complex.hpp"
#include "estoc/tile/mma.hpp"

namespace estoc {

/// A complex product from four of a real atom's.
template <class Real, bool ConjugateA, bool ConjugateB>
struct ComplexAtom {
  using T = typename Real::Sum;
  using A = Complex<T>;
  using B = A;
  using Sum = A;

  static constexpr ThreadMap a_map = Real::a_map;
  static constexpr ThreadMap b_map = Real::b_map;

  ESTOC_DEVICE static void multiply(Sum* sums, const A* a, const B* b) {
    Halves<4> total(sums, false);
    const Halves<a_map.values.size()> left(a, ConjugateA);
    const Halves<b_map.values.size()> right(b, ConjugateB);
    Real::multiply(total.real, left.real, right.real);
    Real::multiply(total.imag, left.real, right.imag);
    Real::multiply(total.real, Halves<a_map.values.size()>(a, !ConjugateA).imag, right.imag);
    Real::multiply(total.imag, left.imag, right.real);
    ESTOC_UNROLL
    for (int index = 0; index < 4; ++index) sums[index] = {total.real[index], total.imag[index]};
  }

 private:
  template <int Count>
  struct Halves {
    T real[Count];
    T imag[Count];

    ESTOC_DEVICE Halves(const Complex<T>* values, bool conjugate) {
      ESTOC_UNROLL
      for (int index = 0; index < Count; ++index) {
        real[index] = values[index].real;
        imag[index] = conjugate ? -values[index].imag : values[index].imag;
      }
    }
  };
};

}  // namespace estoc
