// The two ways to multiply a tile of tiny matrices in shared memory: a thread's by FMA, and a
// warp's on the tensor cores. Each leaves a thread `rows` by `columns` sums, in runs along N.
#pragma once

#include "estoc/core/complex.hpp"
#include "estoc/core/numbers.hpp"
#include "estoc/isa/control.hpp"
#include "estoc/isa/matrices.hpp"
#include "estoc/isa/memory.hpp"
#include "estoc/isa/mma.hpp"
#include "estoc/kernel/gemm/tiny_config.hpp"

namespace estoc {

/// The run of elements that starts so far into a matrix's lines, from one that starts a group.
template <TinyOperand operand, int Run>
ESTOC_DEVICE auto& tiny_run(uint32_t matrix, uint32_t line, uint32_t element) {
  using T = TypeOf<operand.type>;
  constexpr TinyOperand own = operand;
  return isa::shared_at<Vector<T, Run>>(isa::dynamic_shared() + own.offset(matrix, line) +
                                        element * uint32_t{sizeof(T)});
}

template <TinyConfig config>
struct TinyThreadTile {
  using T = TypeOf<config.a.type>;
  using Sum = Either<sizeof(T) == 2, float, T>;
  static constexpr int rows = config.m.tile;
  static constexpr int columns = config.n.tile;
  static constexpr int run = config.n.run;

  Sum sums[rows][columns] = {};

  /// The first row of the group of `d`'s lines that has the sums' row `index`.
  ESTOC_DEVICE static uint32_t row(TinyTile tile, int index) {
    constexpr TinySide m = config.m;
    return m.place(tile.m, index / m.run);
  }

  ESTOC_DEVICE static uint32_t column(TinyTile tile, int index) {
    constexpr TinySide n = config.n;
    return n.place(tile.n, index / run);
  }

  ESTOC_DEVICE void multiply(TinyTile tile) {
    constexpr int unrolled = 8 / config.k_run;
#pragma unroll unrolled
    for (int k = 0; k < config.k; k += config.k_run) {
      Sum a[config.k_run][rows];
      Sum b[config.k_run][columns];
      read<config.a, config.m>(a, tile.matrix, tile.m, k);
      read<config.b, config.n>(b, tile.matrix, tile.n, k);
      ESTOC_UNROLL
      for (int step = 0; step < config.k_run; ++step) {
        ESTOC_UNROLL
        for (int index = 0; index < rows * columns; ++index) {
          add_product(sums[index / columns][index % columns], a[step][index / columns],
                      b[step][index % columns]);
        }
      }
    }
  }

 private:
  template <TinyOperand operand, TinySide Side>
  ESTOC_DEVICE static void read(Sum (&values)[config.k_run][Side.tile], uint32_t matrix,
                                uint32_t own, int k) {
    constexpr TinySide side = Side;
    constexpr int lines = operand.turned ? config.k_run : side.run;
    constexpr int length = operand.turned ? side.run : config.k_run;
    ESTOC_UNROLL
    for (int index = 0; index < side.tile / side.run * lines; ++index) {
      const int line = index % lines;
      const int first = index / lines * side.run;
      const uint32_t place = side.clamped(side.place(own, index / lines));
      const uint32_t start = operand.turned ? k * operand.length + place : k;
      const auto loaded = tiny_run<operand, length>(matrix, operand.turned ? 0 : place,
                                                    start + line * operand.length);
      ESTOC_UNROLL
      for (int lane = 0; lane < length; ++lane) {
        Sum& value = operand.turned ? values[line][first + lane] : values[lane][first + line];
        value = Sum(loaded[lane]);
        if constexpr (operand.conjugated) value = conj(value);
      }
    }
  }

  ESTOC_DEVICE static void add_product(Sum& sum, Sum a, Sum b) {
    if constexpr (is_complex(config.a.type)) {
      sum.real = ::fma(-a.imag, b.imag, ::fma(a.real, b.real, sum.real));
      sum.imag = ::fma(a.imag, b.real, ::fma(a.real, b.imag, sum.imag));
    } else {
      sum = ::fma(a, b, sum);
    }
  }
};

/// For 16 bits, and for doubles.
template <TinyConfig config>
struct TinyWarpTile {
  using Sum = Either<config.a.type == DataType::f64, double, float>;
  static constexpr int rows = 2;
  static constexpr int columns = 4;
  static constexpr int run = 2 - config.n.extent % 2;
  static constexpr int patch = TinyConfig::patch;

  Sum sums[rows][columns] = {};

  ESTOC_DEVICE static uint32_t row(TinyTile tile, int index) {
    return tile.m * patch + 8 * index + isa::lane() / 4;
  }

  ESTOC_DEVICE static uint32_t column(TinyTile tile, int index) {
    return tile.n * patch + 8 * (index / 2) + isa::lane() % 4 * 2 + index % 2;
  }

  ESTOC_DEVICE void multiply(TinyTile tile) {
    constexpr bool doubles = is_same<Sum, double>;
    Sum halves[2][4] = {};
    ESTOC_UNROLL
    for (int k = 0; k < config.k; k += doubles ? 8 : patch) {
      const auto a = read<config.a, config.m>(tile.matrix, tile.m, k);
      const auto b = read<config.b, config.n>(tile.matrix, tile.n, k);
      ESTOC_UNROLL
      for (int half = 0; half < 2; ++half) {
        if constexpr (doubles) {
          const double column[] = {b[half], b[half + 2]};
          isa::mma<8>(halves[half], &a[0], column);
        } else {
          isa::mma<config.a.type, config.b.type>(halves[half], a, {b[half], b[half + 2]});
        }
      }
    }
    ESTOC_UNROLL
    for (int index = 0; index < 8; ++index)
      sums[index / 2 % 2][index / 4 * 2 + index % 2] = halves[index / 4][index % 4];
  }

 private:
  /// Two halves of the side for the first half of K, and then for the second, or zeros.
  template <TinyOperand operand, TinySide Side>
  ESTOC_DEVICE static auto read(uint32_t matrix, uint32_t own, int k) {
    if constexpr (is_same<Sum, double>) {
      return gather_doubles<operand, Side>(matrix, own, k);
    } else if constexpr ((operand.lines | operand.length) % 8 == 0) {
      return read_matrices<operand, Side>(matrix, own, k);
    } else {
      return gather<operand, Side>(matrix, own, k);
    }
  }

  /// This thread's elements in one half of the side, from `first + spacing * (lane % 4)` on in K.
  template <TinyOperand operand, TinySide side, int Count>
  ESTOC_DEVICE static auto read_run(uint32_t matrix, uint32_t own, int half, int first,
                                    int spacing) {
    const uint32_t place =
        lesser<uint32_t>(own * patch + 8 * half + isa::lane() / 4, side.extent - 1);
    const uint32_t depth = first + isa::lane() % 4 * spacing;
    Vector<TypeOf<operand.type>, Count> found{};
    if (first + 3 * spacing < config.k || depth < config.k) {
      found = tiny_run<operand, Count>(matrix, operand.turned ? depth : place,
                                       operand.turned ? place : depth);
    }
    return found;
  }

  /// Lines that do not start at multiples of 16 bytes are read in pairs, or singly.
  template <TinyOperand operand, TinySide side>
  ESTOC_DEVICE static Vector<uint32_t, 4> gather(uint32_t matrix, uint32_t own, int k) {
    constexpr int count = operand.turned || config.k % 2 != 0 ? 1 : 2;
    Vector<Vector<TypeOf<operand.type>, count>, 8 / count> runs;
    ESTOC_UNROLL
    for (int index = 0; index < 8; index += count) {
      runs[index / count] = read_run<operand, side, count>(matrix, own, index / 2 % 2,
                                                           k + index / 4 * 8 + index % 2, 2);
    }
    return bits_as<Vector<uint32_t, 4>>(runs);
  }

  /// With lines of an odd length, lanes take K four apart, so that they meet in no bank.
  template <TinyOperand operand, TinySide side>
  ESTOC_DEVICE static Vector<double, 4> gather_doubles(uint32_t matrix, uint32_t own, int k) {
    const bool apart = (config.a.length | config.b.length) % 2 != 0 && (k | 15) < config.k;
    Vector<double, 4> values;
    ESTOC_UNROLL
    for (int index = 0; index < 4; ++index) {
      const int first = apart ? k / 16 * 16 + k % 16 / 4 + index / 2 : k + index / 2 * 4;
      values[index] = read_run<operand, side, 1>(matrix, own, index % 2, first, apart ? 4 : 1)[0];
    }
    return values;
  }

  template <TinyOperand operand, TinySide Side>
  ESTOC_DEVICE static Vector<uint32_t, 4> read_matrices(uint32_t matrix, uint32_t own, int k) {
    constexpr TinySide side = Side;
    const bool is_cut = k + patch > config.k;
    const uint32_t place = side.clamped(own * patch + isa::lane() / 8 % 2 * 8);
    const uint32_t depth = k + (is_cut ? 0 : isa::lane() / 16 * 8);
    auto words = isa::load_matrices<4, operand.turned>(isa::shared_address(
        &tiny_run<operand, 8>(matrix, (operand.turned ? depth : place) + isa::lane() % 8,
                              operand.turned ? place : depth)));
    if (is_cut) words[2] = words[3] = 0;
    return words;
  }
};

}  // namespace estoc
