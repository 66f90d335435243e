// Atoms for elements of 64 bits and more.
#pragma once

#include "estoc/core/complex.hpp"
#include "estoc/tile/mma.hpp"

namespace estoc {

/// `mma.sync` on doubles, over a K of 4, 8 or 16. `MmaAtom<double>` is the one with 8.
template <int K>
struct DoubleAtom {
  using A = double;
  using B = double;
  using Sum = double;

  static constexpr ThreadMap a_map =
      ThreadMap{}.spread(1, 4).spread(0, 8).repeated(0, 2).repeated(1, K / 4);
  static constexpr ThreadMap b_map = ThreadMap{}.spread(0, 4).spread(1, 8).repeated(0, K / 4);

  ESTOC_DEVICE static void multiply(double* sums, const double* a, const double* b) {
    isa::mma<K>(sums, a, b);
  }
};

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
