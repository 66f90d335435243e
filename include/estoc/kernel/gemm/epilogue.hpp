// The Epilogue: what becomes of finished sums. It is called on an `OutputFragment`, once for each
// element and only after all parts of K are summed, and returns the values to round and store.
// It may say in `load_registers` how many its loads fill in a call.
#pragma once

#include "estoc/isa/memory.hpp"
#include "estoc/kernel/gemm/output_fragment.hpp"
#include "estoc/kernel/gemm/params.hpp"

namespace estoc {

template <class Epilogue>
inline constexpr int load_registers_of = 2;

template <class Epilogue>
  requires requires { Epilogue::load_registers; }
inline constexpr int load_registers_of<Epilogue> = Epilogue::load_registers;

/// With two B operands, `second` has the sums of the other.
template <class Epilogue, int Axis, class... Second>
ESTOC_DEVICE Vector<float, 2> apply(const Epilogue& epilogue, const OutputFragment<Axis>& fragment,
                                    Second... second) {
  static_assert(is_same<decltype(epilogue(fragment, second...)), Vector<float, 2>>,
                "An epilogue that takes a fragment must return Vector<float, 2>. It is rounded to "
                "the result's type afterwards.");
  return epilogue(fragment, second...);
}

/// The first fragment of the line that starts at a place in the kernel's D.
template <bool Swap, bool Rehearsal = false>
ESTOC_DEVICE auto fragment_at(const auto& d, Coord<4, int> at, Vector<float, 2> values = {}) {
  const int length = d.columns_from(at);
  if constexpr (Swap) {
    return OutputFragment<2, Rehearsal>{values, {at[0], at[1], at[3], at[2]}, length, 0};
  } else {
    return OutputFragment<3, Rehearsal>{values, at, length, 0};
  }
}

/// Passes a fragment through the epilogue, and stores it straight from registers.
template <class T, bool Swap, class Epilogue, class... Second>
ESTOC_DEVICE void finish_fragment(const Epilogue& epilogue, const ResultView& d, Coord<4, int> at,
                                  Vector<float, 2> sums, Second... second) {
  const auto fragment = fragment_at<Swap>(d, at, sums);
  fragment.store((Swap ? d.view.transposed() : d.view).template as<T>(),
                 apply(epilogue, fragment, second...), d.aligned);
}

/// `alpha * sums`.
struct Scale : LinearParams {
  static constexpr int load_registers = 0;

  template <int Axis>
  ESTOC_DEVICE auto operator()(const OutputFragment<Axis>& fragment) const {
    return alpha * fragment.values;
  }
};

/// `alpha * sums + beta * c`. For `Whole`, see `OutputFragment::load`.
template <DataType CType, bool Whole>
struct ScaleAndAdd : LinearParams {
  using C = TypeOf<CType>;
  static constexpr int load_registers = Whole ? sizeof(C) / 2 : 2;

  template <class Sums>
  ESTOC_DEVICE auto operator()(const Sums& fragment) const {
    return alpha * fragment.values + beta * fragment.template load<Whole>(c.as<const C>());
  }
};

}  // namespace estoc
