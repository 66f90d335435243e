// Elementwise functions for epilogues, on numbers and vectors. On a GPU none branches or calls.
// docs/numbers.md gives their error bounds.
#pragma once

#include "estoc/core/numbers.hpp"

#ifdef __CUDA_ARCH__
// The compiler's own name for `ex2.approx.ftz.f32`, which CUDA's headers offer only to fast math.
extern "C" __device__ float __nvvm_ex2_approx_ftz_f(float);
#endif

namespace estoc {
namespace detail {

template <class T>
inline constexpr bool is_half = is_same<T, f16> || is_same<T, bf16>;

template <class T>
inline constexpr bool is_half_pair = is_same<T, __half2> || is_same<T, __nv_bfloat162>;

/// A GPU gives zero for a subnormal power, which saves three of `exp2f`'s four instructions.
ESTOC_HOST_DEVICE float normal_exp2(float x) {
#ifdef __CUDA_ARCH__
  return __nvvm_ex2_approx_ftz_f(x);
#else
  return ::exp2f(x);
#endif
}

/// `x / (1 + 2^exponent)`.
ESTOC_HOST_DEVICE float gated(float x, float exponent) {
#ifdef __CUDA_ARCH__
  return __fdividef(x, 1 + normal_exp2(exponent));
#else
  return x / (1 + ::exp2f(exponent));
#endif
}

/// With a constant `b` these forms are one instruction.
template <bool Greater, class T>
ESTOC_HOST_DEVICE T extreme(const T& a, const T& b) {
  if constexpr (is_half_pair<T>) {
    return Greater ? __hmax2_nan(a, b) : __hmin2_nan(a, b);
  } else if constexpr (is_half<T>) {
    return Greater ? __hmax_nan(a, b) : __hmin_nan(a, b);
  } else {
    return (Greater ? a <= b : a >= b) || b != b ? b : a;
  }
}

/// Keeps a gate of zero from turning minus infinity into NaN.
ESTOC_HOST_DEVICE float finite_below(float x) { return extreme<true>(x, -0x1p40F); }

template <class V, class Function>
ESTOC_HOST_DEVICE auto on_floats(const V& x, const Function& function) {
  static_assert(is_same<ElementOf<V>, float>,
                "This function takes a float or a Vector of float; use convert<float> first, or "
                "for a Fragment, transform.");
  return lanewise(function, x);
}

/// A scalar operand is converted to the element type of the vectors, and fills one.
template <class Function, class... Operands>
ESTOC_HOST_DEVICE auto on_units(const Function& function, const Operands&... operands) {
  using V = typename WidestOf<Operands...>::type;
  static_assert(((is_same<Operands, V> || (is_vector<V> && !is_vector<Operands>)) && ...),
                "The operands must have one type, except for scalars beside vectors.");
  const auto spread = []<class Operand>(const Operand& operand) {
    if constexpr (is_vector<Operand>) {
      return operand;
    } else {
      return filled<V>(ElementOf<V>(operand));
    }
  };
  return unitwise(function, spread(operands)...);
}

template <class T>
ESTOC_HOST_DEVICE T fused(const T& a, const T& b, const T& c) {
  if constexpr (is_same<T, float>) {
    return ::fmaf(a, b, c);
  } else if constexpr (is_same<T, double>) {
    return ::fma(a, b, c);
  } else if constexpr (is_half_pair<T>) {
#ifdef __CUDA_ARCH__
    return __hfma2(a, b, c);
#else
    return {fused(a.x, b.x, c.x), fused(a.y, b.y, c.y)};
#endif
  } else if constexpr (is_half<T>) {
#ifdef __CUDA_ARCH__
    return __hfma(a, b, c);
#else
    // The product is exact. What the sum loses moves it off any tie, so that it rounds only once.
    const double product = convert<double>(a) * convert<double>(b);
    const double sum = product + convert<double>(c);
    const double share = sum - product;
    const double lost = (product - (sum - share)) + (convert<double>(c) - share);
    const bool nudge = ::fabs(lost) > 0 && bits_as<uint64_t>(sum) % 2 == 0;
    return convert<T>(nudge ? ::nextafter(sum, lost * HUGE_VAL) : sum);
#endif
  } else {
    return T(a * b + c);
  }
}

}  // namespace detail

/// `a * b + c`, with one rounding for each real floating lane.
template <class A, class B, class C>
  requires is_vector<typename WidestOf<A, B, C>::type> || (is_same<A, B> && is_same<A, C>)
ESTOC_HOST_DEVICE auto fma(const A& a, const B& b, const C& c) {
  return detail::on_units([](const auto&... x) { return detail::fused(x...); }, a, b, c);
}

/// NaN if either is, as in NumPy.
template <class A, class B>
ESTOC_HOST_DEVICE auto minimum(const A& a, const B& b) {
  return detail::on_units([](const auto&... x) { return detail::extreme<false>(x...); }, a, b);
}

template <class A, class B>
ESTOC_HOST_DEVICE auto maximum(const A& a, const B& b) {
  return detail::on_units([](const auto&... x) { return detail::extreme<true>(x...); }, a, b);
}

/// `high` if `low` is above it.
template <class V, class Low, class High>
ESTOC_HOST_DEVICE auto clamp(const V& x, const Low& low, const High& high) {
  return minimum(maximum(x, low), high);
}

template <class V>
ESTOC_HOST_DEVICE V relu(const V& x) {
  return maximum(x, V{});
}

/// A scalar of another type is left to the C library's function of the same name.
template <class V>
concept FloatOrVector = is_same<V, float> || is_vector<V>;

template <class V>
  requires FloatOrVector<V> || is_same<V, double> || is_same<V, int> || detail::is_half<V>
ESTOC_HOST_DEVICE V abs(const V& x) {
  return detail::unitwise(
      []<class T>(const T& lane) {
        if constexpr (is_same<T, float> || is_same<T, double>) {
          return T(::fabs(lane));
        } else if constexpr (detail::is_half_pair<T>) {
          return __habs2(lane);
        } else if constexpr (detail::is_half<T>) {
          return __habs(lane);
        } else {
          return T(lane > 0 ? lane : -lane);
        }
      },
      x);
}

template <FloatOrVector V>
ESTOC_HOST_DEVICE V exp(const V& values) {
  return detail::on_floats(values, [](float x) { return ::expf(x); });
}

template <FloatOrVector V>
ESTOC_HOST_DEVICE V log(const V& values) {
  return detail::on_floats(values, [](float x) {
#ifdef __CUDA_ARCH__
    return __logf(x);
#else
    return ::logf(x);
#endif
  });
}

template <FloatOrVector V>
ESTOC_HOST_DEVICE V sqrt(const V& values) {
  return detail::on_floats(values, [](float x) {
#ifdef __CUDA_ARCH__
    // CUDA's own calls a subroutine. The product is NaN for zero and infinity, their own roots.
    const float root = x * ::rsqrtf(x);
    return x >= 0 && root != root ? x : root;
#else
    return ::sqrtf(x);
#endif
  });
}

template <FloatOrVector V>
ESTOC_HOST_DEVICE V tanh(const V& values) {
  return detail::on_floats(values, [](float x) { return ::tanhf(x); });
}

template <class V>
ESTOC_HOST_DEVICE V sigmoid(const V& values) {
  return detail::on_floats(values, [](float x) { return detail::gated(1, x * -1.44269504F); });
}

template <class V>
ESTOC_HOST_DEVICE V silu(const V& values) {
  return detail::on_floats(
      values, [](float x) { return detail::gated(detail::finite_below(x), x * -1.44269504F); });
}

/// `x / 2 * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3)))`, as a sigmoid, which does not cancel.
template <class V>
ESTOC_HOST_DEVICE V gelu_tanh(const V& values) {
  return detail::on_floats(values, [](float x) {
    return detail::gated(detail::finite_below(x), x * ::fmaf(x * x, -0.102943240F, -2.30220820F));
  });
}

/// `x * Phi(x)`, for the normal distribution `Phi`, as `relu(x) - |x| * Phi(-|x|)`.
template <class V>
ESTOC_HOST_DEVICE V gelu(const V& values) {
  return detail::on_floats(values, [](float x) {
    // A minimax fit of log2(Phi(-size)). It falls all the way to 16, where Phi underflows.
    const float size = ::fminf(::fabsf(x), 16);
    float fit = ::fmaf(size, -8.2511093e-7F, 4.363272e-5F);
    fit = ::fmaf(size, fit, -0.0008086036F);
    fit = ::fmaf(size, fit, 0.008113063F);
    fit = ::fmaf(size, fit, -0.05333578F);
    fit = ::fmaf(size, fit, -0.45890757F);
    fit = ::fmaf(size, fit, -1.1511393F);
    fit = ::fmaf(size, fit, -1);
    return ::fmaf(-size, detail::normal_exp2(fit), relu(x));
  });
}

}  // namespace estoc
