// A warp's products of rows in shared memory. Every type goes through the tensor cores for doubles.
#pragma once

#include "estoc/kernel/solve/shared_matrix.hpp"
#include "estoc/tile/complex_atom.hpp"

namespace estoc::solve {

/// Sums of `a @ b.H`, in `Count` patches of 16 by 8, side by side. K comes in panels of 16.
template <class T, int Count>
class Patches {
  using Atom = Either<is_real<T>, MmaAtom<double>, ComplexAtom<MmaAtom<double>, false, true>>;
  using Wide = typename Atom::Sum;

 public:
  /// A thread's share of a panel. With this order of K, doubles meet in no bank.
  struct Factors {
    Line<T, 4> a[2];
    Line<T, 4> b[Count];
  };

  ESTOC_DEVICE static Factors read(const SharedMatrix<T>& a, const SharedMatrix<T>& b) {
    Factors factors;
    ESTOC_UNROLL
    for (int half = 0; half < 2; ++half)
      factors.a[half] = a.template line<4>(row_of(half), 4 * quad());
    ESTOC_UNROLL
    for (int patch = 0; patch < Count; ++patch)
      factors.b[patch] = b.template line<4>(column_of(patch, row_of(0)), 4 * quad());
    return factors;
  }

  ESTOC_DEVICE void add(const Factors& factors) {
    ESTOC_UNROLL
    for (int step = 0; step < 2 * Count; ++step) {
      const int k = step / Count * 2;
      const auto& a = factors.a;
      const auto& b = factors.b[step % Count];
      const Wide left[] = {to<Wide>(a[0][k]), to<Wide>(a[1][k]), to<Wide>(a[0][k + 1]),
                           to<Wide>(a[1][k + 1])};
      const Wide right[] = {to<Wide>(b[k]), to<Wide>(b[k + 1])};
      Atom::multiply(sums_[step % Count], left, right);
    }
  }

  /// It reads all before it writes any, or each read would wait for the write before it.
  ESTOC_DEVICE void subtract_from(const SharedMatrix<T>& matrix) const {
    const auto place = [&](int at) -> auto& {
      return matrix.template line<2>(row_of(at % 2), column_of(at / 2, 2 * quad()));
    };
    Line<T, 2> pairs[2 * Count];
    ESTOC_UNROLL
    for (int at = 0; at < 2 * Count; ++at) pairs[at] = place(at);
    ESTOC_UNROLL
    for (int at = 0; at < 2 * Count; ++at) {
      const Wide* sums = &sums_[at / 2][at % 2 * 2];
      place(at) = {pairs[at][0] - to<T>(sums[0]), pairs[at][1] - to<T>(sums[1])};
    }
  }

 private:
  ESTOC_DEVICE static int quad() { return int(threadIdx.x % 4); }
  ESTOC_DEVICE static int row_of(int half) { return 8 * half + int(threadIdx.x % 32 / 4); }

  /// Two patches take pairs of columns in turn, which keeps their sums apart in the banks too.
  ESTOC_DEVICE static int column_of(int patch, int index) {
    return Count == 1 ? index : patch / 2 * 16 + index / 2 * 4 + patch % 2 * 2 + index % 2;
  }

  template <class To, class From>
  ESTOC_DEVICE static To to(From x) {
    if constexpr (is_real<To>) {
      return To(x);
    } else {
      return {Real<To>(x.real), Real<To>(x.imag)};
    }
  }

  Wide sums_[Count][4] = {};
};

}  // namespace estoc::solve
