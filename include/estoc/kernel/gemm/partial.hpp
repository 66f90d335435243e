// A reduction of some of its elements: how it starts, grows, and merges with another.
#pragma once

#include "estoc/isa/arithmetic.hpp"
#include "estoc/isa/control.hpp"
#include "estoc/kernel/gemm/fused_params.hpp"

namespace estoc {

/// As in NumPy, a NaN beats every number, and the first of equal elements is the one found.
template <Fold fold, class Index = int>
struct Folder {
  using State = Partial<Index>;
  /// What memory holds of a state.
  using Stored = Either<finds_index(fold), State, float>;
  static constexpr bool searches = finds_index(fold);
  static constexpr bool greater = fold == Fold::amax || fold == Fold::argmax;
  static constexpr Index nowhere = ~(Index{1} << (8 * sizeof(Index) - 2) << 1);

  ESTOC_DEVICE static float identity() {
    return fold == Fold::sum ? 0 : bits_as<float>(greater ? 0xff800000U : 0x7f800000U);
  }

  ESTOC_DEVICE static State start(Index index = nowhere) { return {identity(), index}; }

  /// Indices must rise, from the one that the state started with. Says whether it took this one.
  ESTOC_DEVICE static bool take(State& state, float value, Index index) {
    // Adding zero makes -0 equal to +0, so that any change of bits is a better element.
    const float next = combine(state.value, finds_index(fold) ? value + 0.0F : value);
    const bool better = bits_as<int>(next) != bits_as<int>(state.value);
    state = {next, better ? index : state.index};
    return better;
  }

  /// The order of the two makes no difference.
  ESTOC_DEVICE static State merge(State a, State b) {
    const float best = combine(a.value, b.value);
    const auto index_of = [best](State one) {
      return bits_as<int>(one.value) == bits_as<int>(best) ? one.index : nowhere;
    };
    return {best, finds_index(fold) ? lesser(index_of(a), index_of(b)) : 0};
  }

  /// Merges the states of lanes that differ in the bits from `First` up to `End`.
  template <int First, int End>
  ESTOC_DEVICE static State across_lanes(State state) {
    ESTOC_UNROLL
    for (int bit = First; bit < End; bit *= 2) {
      state = merge(state, restored(isa::exchange(stored(state), bit)));
    }
    return state;
  }

  ESTOC_DEVICE static Stored stored(State state) {
    if constexpr (finds_index(fold)) {
      return state;
    } else {
      return state.value;
    }
  }

  ESTOC_DEVICE static State restored(State state) { return state; }
  ESTOC_DEVICE static State restored(float value) { return {value, 0}; }

  ESTOC_DEVICE static float combine(float a, float b) {
    return fold == Fold::sum ? a + b : isa::extreme<greater>(a, b);
  }
};

/// Folds a thread's pairs of elements along one row of a tile, a bunch at a time.
///
/// Comparisons and selections run at half the rate of additions. So a search compares only whole
/// bunches, copies the best so far by additions, and looks inside that one at the end.
struct LineFold {
  static constexpr int bunch = 8;

  /// How far one of a thread's elements lies from its first.
  ESTOC_HOST_DEVICE static constexpr int column(int own) { return own / 2 * 8 + own % 2; }

  template <class Kind>
  ESTOC_DEVICE void start() {
    state = Kind::start(0);
    ESTOC_UNROLL
    for (float& value : best) value = Kind::identity();
  }

  /// Takes up to a bunch of elements, from an even one on.
  template <class Kind>
  ESTOC_DEVICE void take(const float* values, int first, int count) {
    float own = values[0];
    ESTOC_UNROLL
    for (int index = 1; index < count; ++index) own = Kind::combine(own, values[index]);
    const bool better = Kind::take(state, own, column(first));
    ESTOC_UNROLL
    for (int index = 0; index < bunch && Kind::searches; ++index) {
      const float value = values[lesser(index, count - 1)];
      best[index] = first == 0 ? value : isa::select_by_adding(better, value, best[index]);
    }
  }

  template <class Kind>
  ESTOC_DEVICE Partial<int> end() const {
    if constexpr (!Kind::searches) return state;
    Partial<int> inside = Kind::start(0);
    ESTOC_UNROLL
    for (int index = 0; index < bunch; ++index) Kind::take(inside, best[index], column(index));
    return {state.value, state.index + inside.index};
  }

  Partial<int> state;
  float best[bunch];
};

}  // namespace estoc
