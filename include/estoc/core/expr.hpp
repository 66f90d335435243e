// What an epilogue expression is made of, on the device: functions of floats, and the reductions
// and tuples that it may return. `estoc/expr.hpp` has the same names for tracing.
#pragma once

#include "estoc/core/fold.hpp"
#include "estoc/core/math.hpp"

namespace estoc::expr {

#define ESTOC_EXPR_FUNCTION(name) \
  ESTOC_HOST_DEVICE float name(float x) { return estoc::name(x); }
ESTOC_EXPR_FUNCTION(abs)
ESTOC_EXPR_FUNCTION(exp)
ESTOC_EXPR_FUNCTION(log)
ESTOC_EXPR_FUNCTION(sqrt)
ESTOC_EXPR_FUNCTION(tanh)
ESTOC_EXPR_FUNCTION(sigmoid)
ESTOC_EXPR_FUNCTION(relu)
ESTOC_EXPR_FUNCTION(gelu)
ESTOC_EXPR_FUNCTION(gelu_tanh)
ESTOC_EXPR_FUNCTION(silu)
#undef ESTOC_EXPR_FUNCTION

ESTOC_HOST_DEVICE float minimum(float a, float b) { return estoc::minimum(a, b); }
ESTOC_HOST_DEVICE float maximum(float a, float b) { return estoc::maximum(a, b); }
ESTOC_HOST_DEVICE float clamp(float x, float low, float high) { return estoc::clamp(x, low, high); }
ESTOC_HOST_DEVICE float where(float condition, float a, float b) { return condition != 0 ? a : b; }

/// Rounds to `T`, and gives that number as a float.
template <class T>
ESTOC_HOST_DEVICE float cast(float x) {
  return convert<float>(convert<T>(x));
}

template <Fold Kind, int Axis>
struct Folding {
  static_assert(Axis == 0 || Axis == 1 || Axis == all_axes,
                "A reduction's axis is 0 or 1. Without one, it covers all elements.");
  static constexpr Fold fold = Kind;
  static constexpr int axis = Axis;
};

/// One element's share of each result.
template <class... Foldings>
struct Results {
  float values[sizeof...(Foldings)];
};

#define ESTOC_EXPR_FOLD(name)                                              \
  template <int Axis = all_axes>                                           \
  ESTOC_HOST_DEVICE Results<Folding<Fold::name, Axis>> name(float value) { \
    return {value};                                                        \
  }
ESTOC_EXPR_FOLD(sum)
ESTOC_EXPR_FOLD(amax)
ESTOC_EXPR_FOLD(amin)
ESTOC_EXPR_FOLD(argmax)
ESTOC_EXPR_FOLD(argmin)
#undef ESTOC_EXPR_FOLD

ESTOC_HOST_DEVICE Results<Folding<Fold::none, 0>> results(float value) { return {value}; }

template <class... Foldings>
ESTOC_HOST_DEVICE Results<Foldings...> results(const Results<Foldings...>& some) {
  return some;
}

namespace detail {

template <class... Foldings>
ESTOC_HOST_DEVICE Results<Foldings...> joined(const Results<Foldings>&... each) {
  return {each.values[0]...};
}

}  // namespace detail

/// Several results from one epilogue. Each is a float, or a reduction.
template <class First, class Second, class... More>
ESTOC_HOST_DEVICE auto results(const First& first, const Second& second, const More&... more) {
  return detail::joined(results(first), results(second), results(more)...);
}

}  // namespace estoc::expr
