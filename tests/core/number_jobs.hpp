// Work on numbers that the tests run both on the host and, from this same text, on the device.
#pragma once

#include "estoc/core/formats.hpp"
#include "estoc/core/math.hpp"

namespace estoc::testing {

/// Each job turns `Input` number `index` into `Output` number `index`, in the way `variant` picks.
struct Job {
  const void* in;
  void* out;
  int count;
  int variant;

  template <class Input>
  [[nodiscard]] ESTOC_HOST_DEVICE Input read(int index) const {
    return static_cast<const Input*>(in)[index];
  }

  template <class Output>
  ESTOC_HOST_DEVICE void write(int index, const Output& value) const {
    static_cast<Output*>(out)[index] = value;
  }
};

/// A conversion into a format. Its number is its variant.
struct Conversion {
  static constexpr int real_types = int(DataType::c64);
  static constexpr int modes = 11;

  ESTOC_HOST_DEVICE constexpr explicit Conversion(int variant)
      : from(DataType(variant / modes)),
        rounding(Rounding(variant % modes % 5)),
        overflow(Overflow((variant % modes / 5 + 1) % 3)) {}

  /// All 1,700 take a minute to compile for the host. Short of `every` one, other sources than
  /// `float` and `double` are tried in the usual mode and in one that changes with the formats.
  [[nodiscard]] ESTOC_HOST_DEVICE constexpr bool is_tried(DataType to, bool every) const {
    if (overflow == Overflow::infinity && !limits_of(to).has_nan) return false;
    return every || from == DataType::f32 || from == DataType::f64 || overflow == Overflow::usual ||
           (overflow == Overflow::saturate && int(rounding) == 1 + (int(from) + int(to)) % 4);
  }

  DataType from;
  Rounding rounding;
  Overflow overflow;
};

/// Four lanes are more than one instruction takes.
template <DataType To, bool Every = false>
struct Converting {
  template <int Variant>
  ESTOC_HOST_DEVICE static void one(const Job& job, int index) {
    constexpr Conversion how(Variant);
    if constexpr (how.is_tried(To, Every)) {
      const auto from = job.read<Vector<TypeOf<how.from>, 4>>(index);
      job.write(index, convert<TypeOf<To>, how.rounding, how.overflow>(from));
    }
  }

  template <int First = 0, int Count = Conversion::real_types * Conversion::modes>
  ESTOC_HOST_DEVICE static void run(const Job& job, int index) {
    if constexpr (Count == 1) {
      one<First>(job, index);
    } else if (job.variant < First + Count / 2) {
      run<First, Count / 2>(job, index);
    } else {
      run<First + Count / 2, Count - Count / 2>(job, index);
    }
  }
};

/// Three operands give eleven results.
template <class T, int N>
struct Calculating {
  using V = Vector<T, N>;

  ESTOC_HOST_DEVICE static void run(const Job& job, int index) {
    const auto operands = job.read<Vector<V, 3>>(index);
    const V &a = operands[0], &b = operands[1], &c = operands[2];
    job.write(index,
              Vector<V, 11>{a + b, c[0] - a, a * b[0], a / b, -a, fma(a, b, c), minimum(a, b),
                            maximum(a, b), clamp(a, b[0], c), abs(a), relu(a)});
  }
};

struct Applying {
  ESTOC_HOST_DEVICE static void run(const Job& job, int index) {
    const auto x = job.read<Vector<float, 2>>(index);
    // clang-format off
    switch (job.variant) {
      case 0: return job.write(index, exp(x));
      case 1: return job.write(index, log(x));
      case 2: return job.write(index, sqrt(x));
      case 3: return job.write(index, tanh(x));
      case 4: return job.write(index, sigmoid(x));
      case 5: return job.write(index, silu(x));
      case 6: return job.write(index, gelu_tanh(x));
      default: return job.write(index, Vector<float, 2>{gelu(x[0]), gelu(x)[1]});
    }
    // clang-format on
  }
};

/// Two operands give a product, a quotient and a magnitude.
template <class T>
struct ComplexCalculating {
  ESTOC_HOST_DEVICE static void run(const Job& job, int index) {
    const auto z = job.read<Vector<Complex<T>, 2>>(index);
    job.write(index, Vector<Complex<T>, 3>{z[0] * z[1], z[0] / z[1], abs(z[0])});
  }
};

/// Reverses packed lanes in place, by indices that are known only at run time, and converts them.
struct Reversing {
  ESTOC_HOST_DEVICE static void run(const Job& job, int index) {
    auto lanes = job.read<Vector<i4, 32>>(index);
    for (int lane = 0; lane < job.variant / 2; ++lane) {
      const i4 first = lanes[lane];
      lanes[lane] = lanes[job.variant - 1 - lane];
      lanes[job.variant - 1 - lane] = first;
    }
    job.write(index, convert<int8_t>(lanes));
  }
};

}  // namespace estoc::testing
