// The Epilogue that an expression becomes: a function of floats, with its inputs and its results.
// The library writes the function from a trace, and `launch_fused_gemm` takes the caller's own.
#pragma once

#include "estoc/core/expr.hpp"
#include "estoc/kernel/gemm/fused_params.hpp"
#include "estoc/kernel/gemm/output_fragment.hpp"

namespace estoc {

template <class... All>
struct Types {};

template <int... All>
struct Indices {
  /// Calls `action<index>()` on each.
  template <class Action>
  ESTOC_DEVICE static void each(const Action& action) {
    (action.template operator()<All>(), ...);
  }
};

template <int Count, int... Later>
struct CountUp : CountUp<Count - 1, Count - 1, Later...> {};

template <int... All>
struct CountUp<0, All...> {
  using type = Indices<All...>;
};

/// Only types can pass through nvcc's launch of a kernel, so these stand for values.
template <Spread How, DataType Type = DataType::f32>
struct FusedInput {
  static constexpr Spread spread = How;
  static constexpr DataType type = Type;
};

/// `Whole` is as for `OutputFragment::store`.
template <DataType Type, Fold Kind = Fold::none, int Axis = 0, bool Whole = false>
struct FusedResult {
  static constexpr DataType type = Type;
  static constexpr Fold fold = Kind;
  static constexpr int axis = Axis;
  static constexpr bool whole = Whole;
};

template <int Index, class First, class... Rest>
struct NthOf : NthOf<Index - 1, Rest...> {};

template <class First, class... Rest>
struct NthOf<0, First, Rest...> {
  using type = First;
};

/// The result numbered `Staged` is the kernel's D; -1 if none is. Other matrices leave straight
/// from registers. Reductions are the business of `FusedTile`.
template <class Function, int Staged, class Inputs, class Results>
struct Fused;

template <class Function, int Staged, class... Inputs, class... Results>
struct Fused<Function, Staged, Types<Inputs...>, Types<Results...>>
    : FusedParams<sizeof...(Inputs) + sizeof...(Results)> {
  using Values = Vector<float, 2>;
  static constexpr int staged = Staged;
  static constexpr int inputs = sizeof...(Inputs);
  static constexpr int results = sizeof...(Results);
  static constexpr int folds = (int{Results::fold != Fold::none} + ...);
  static constexpr int load_registers =
      ((Inputs::spread == Spread::pairs      ? greater(bytes_of(Inputs::type) / 2, 1)
        : Inputs::spread == Spread::elements ? 2
                                             : 0) +
       ... + 0);

  using EachInput = typename CountUp<inputs>::type;
  using EachResult = typename CountUp<results>::type;
  template <int Index>
  using Input = typename NthOf<Index, Inputs..., void>::type;
  template <int Index>
  using Result = typename NthOf<Index, Results...>::type;

  Function function;

  template <int Index>
  ESTOC_DEVICE TensorView<const TypeOf<Input<Index>::type>, 4> input() const {
    constexpr Spread spread = Input<Index>::spread;
    Coord<4> strides = this->slots[Index].strides;
    if (spread == Spread::uniform || spread == Spread::by_column) strides[2] = 0;
    if (spread == Spread::uniform || spread == Spread::by_row) strides[3] = 0;
    return {static_cast<const TypeOf<Input<Index>::type>*>(this->slots[Index].data), {}, strides};
  }

  template <int Index>
  ESTOC_DEVICE const Slot& result() const {
    return this->slots[inputs + Index];
  }

  /// A fragment's elements of an input, from global memory.
  template <int Index, class Sums>
  ESTOC_DEVICE Values load(const Sums& fragment) const {
    if constexpr (Input<Index>::spread == Spread::scalar) {
      return filled<Values>(this->slots[Index].scalar);
    } else {
      return fragment.template load<Input<Index>::spread == Spread::pairs>(input<Index>());
    }
  }

  /// Calls the function on each lane. `read<index>()` gives an input's values.
  template <int Factors, class Read>
  ESTOC_DEVICE Vector<Values, results> evaluate(const Values (&products)[Factors],
                                                const Read& read) const {
    Values given[inputs + Factors];
    ESTOC_UNROLL
    for (int factor = 0; factor < Factors; ++factor) given[factor] = products[factor];
    EachInput::each(
        [&]<int Index>() { given[Factors + Index] = read.template operator()<Index>(); });
    Vector<Values, results> found;
    ESTOC_UNROLL
    for (int lane = 0; lane < 2; ++lane) {
      const auto some = call(given, lane, typename CountUp<inputs + Factors>::type{});
      ESTOC_UNROLL
      for (int index = 0; index < results; ++index) found[index][lane] = some.values[index];
    }
    return found;
  }

  /// Stores a fragment of each matrix but the kernel's D. `place` moves it to another row.
  template <int Axis, class Place>
  ESTOC_DEVICE void store_others(const OutputFragment<Axis>& fragment,
                                 const Vector<Values, results>& found, const Place& place) const {
    EachResult::each([&]<int Index>() {
      using Kind = Result<Index>;
      if constexpr (Kind::fold == Fold::none && Index != Staged) {
        using T = TypeOf<Kind::type>;
        const TensorView<T, 4> view{
            static_cast<T*>(result<Index>().data), {}, result<Index>().strides};
        place.store(fragment, view, found[Index], Kind::whole);
      }
    });
  }

  /// For kernels that finish one fragment at a time. With two factors, `second` has the other's.
  template <int Axis, class... Second>
  ESTOC_DEVICE Values operator()(const OutputFragment<Axis>& fragment, Second... second) const {
    static_assert(folds == 0 && Staged >= 0,
                  "A reduction needs whole tiles, so the config's split must be none or stream.");
    // Whole sums must keep their bits, which even a multiplication by 1 may change.
    const auto scaled = [&](Values sums) { return this->alpha == 1 ? sums : this->alpha * sums; };
    const Values products[] = {scaled(fragment.values), scaled(second)...};
    const auto found = evaluate(products, [&]<int Index>() { return load<Index>(fragment); });
    store_others(fragment, found, InPlace{});
    return found[greater(Staged, 0)];
  }

  template <int Axis>
  ESTOC_DEVICE void operator()(const OutputFragment<Axis, true>& rehearsal) const {
    EachInput::each([&]<int Index>() {
      if constexpr (Input<Index>::spread >= Spread::elements) load<Index>(rehearsal);
    });
  }

 private:
  struct InPlace {
    ESTOC_DEVICE void store(const auto& fragment, const auto& view, Values values,
                            bool whole) const {
      fragment.store(view, values, whole);
    }
  };

  template <int... Index>
  ESTOC_DEVICE auto call(const Values* given, int lane, Indices<Index...>) const {
    return expr::results(function(given[Index][lane]...));
  }
};

template <class Epilogue>
inline constexpr bool is_fused = requires { typename Epilogue::EachResult; };

template <class Epilogue>
inline constexpr int folds_of = 0;

template <class Epilogue>
  requires is_fused<Epilogue>
inline constexpr int folds_of<Epilogue> = Epilogue::folds;

}  // namespace estoc
