// Reads packed weights from shared memory into the registers that tensor cores take as A.
#pragma once

#include "estoc/core/formats.hpp"
#include "estoc/core/math.hpp"
#include "estoc/core/packing.hpp"
#include "estoc/isa/arithmetic.hpp"
#include "estoc/isa/memory.hpp"
#include "estoc/isa/wgmma.hpp"

namespace estoc {

/// Where some of a panel's units lie in shared memory, and the records that serve them.
struct PackedPanel {
  uint32_t codes;
  uint32_t records;
  uint32_t thread;  ///< Of the 128 to which a unit is dealt out.

  template <class T>
  ESTOC_DEVICE T words(Packing format, int unit, uint32_t word, uint32_t owner) const {
    return isa::shared_at<T>(codes + unit * format.unit_bytes() +
                             (word / 4 * Packing::threads + owner) * 16 + word % 4 * 4);
  }
};

/// A thread's share of `Length` elements along K, which is 16, 32 or 64. Making one only loads it.
template <Packing format, DataType Type, int Length>
class CodedPiece {
  using T = TypeOf<Type>;
  using Pair = Vector<T, 2>;
  static constexpr bool is_bf16 = Type == DataType::bf16;
  static constexpr int words = Length * format.bits() / 64;
  static constexpr int vector_words = lesser(words, 4);
  static constexpr int group = format.group == 0 ? Length : lesser(format.group, Length);
  static constexpr bool scales_fit = format.type == Type || format.type == DataType::e4m3 ||
                                     (format.type == DataType::u8 && is_bf16);
  using Scale = TypeOf<format.type>;
  using Entry = Vector<Scale, format.zeros ? 4 : 2>;

 public:
  ESTOC_DEVICE CodedPiece(const PackedPanel& panel, int first_k) {
    ESTOC_UNROLL
    for (int index = 0; index < words / vector_words; ++index) {
      codes_[index] = panel.words<Vector<uint32_t, vector_words>>(
          format, first_k / Packing::unit_k,
          first_k % Packing::unit_k * format.bits() / 64 + index * vector_words, panel.thread);
    }
    ESTOC_UNROLL
    for (int index = 0; index < Length / group; ++index) {
      const int record =
          format.group == 0 ? 0 : (first_k + index * group) / greater(format.group, 1);
      entries_[index] = isa::shared_at<Entry>(panel.records + record * format.record_bytes() +
                                              panel.thread / 4 * sizeof(Entry));
    }
  }

  /// The weights of one of its slices of 16, rounded to `Type`.
  ESTOC_DEVICE Vector<uint32_t, 4> operand(int slice) const {
    constexpr int word_pairs = 16 / format.bits();
    Vector<uint32_t, 4> all;
    ESTOC_UNROLL
    for (int index = 0; index < 4; ++index) {
      const int word = (4 * slice + index) / word_pairs;
      const Pair codes = decode(codes_[word / vector_words][word % vector_words] >>
                                index % word_pairs * format.bits());
      all[index] = bits_as<uint32_t>(weigh(codes, entries_[16 * slice / group], index % 2));
    }
    return all;
  }

 private:
  ESTOC_DEVICE static Pair twice(uint32_t half) { return bits_as<Pair>(half * 0x10001); }

  /// The exact values of the codes in the low bits of each half.
  ESTOC_DEVICE static Pair decode(uint32_t word) {
    // From this number up, the last place is worth 1.
    constexpr uint32_t base = is_bf16 ? 0x4300 : 0x6400;
    const auto above_base = [word](uint32_t bits) {
      return bits_as<Pair>(isa::and_or(word, bits * 0x10001, base * 0x10001));
    };
    if constexpr (format.code == Code::int4) {
      return above_base(0xf) - twice(base + 8);
    } else if constexpr (format.code == Code::int8) {
      return above_base(0x7f) - above_base(0x80);
    } else {
      // As the type's own lowest exponents, the bits are too small by a power of two.
      constexpr int shift = is_bf16 ? 6 : 9;
      const uint32_t bits = isa::and_or(word << 12, 0x80008000, word << shift & 0x70007U << shift);
      return bits_as<Pair>(bits) * twice(is_bf16 ? 0x7e80 : 0x7400);
    }
  }

  ESTOC_DEVICE static float widened(Scale scale) {
    if constexpr (format.type == DataType::u8) {
      return bits_as<float>(scale == 255 ? 0x7fc00000U : greater(uint32_t{scale} << 23, 1U << 22));
    } else {
      return convert<float>(scale);
    }
  }

  ESTOC_DEVICE static Pair rounded(Scale scale) {
    if constexpr (format.type == Type) {
      return filled<Pair>(scale);
    } else {
      return convert<T>(filled<Vector<float, 2>>(widened(scale)));
    }
  }

  ESTOC_DEVICE static Pair weigh(Pair codes, const Entry& entry, int line) {
    if constexpr (format.zeros) codes = codes - rounded(entry[2 + line]);
    if constexpr (scales_fit) {
      return codes * rounded(entry[line]);
    } else {
      // What rounding takes from the scale and the zero goes into a second, small term. It is
      // lifted so that float16 keeps its bits.
      const auto lost = [](Scale value) {
        return widened(value) - convert<float>(rounded(value)[0]);
      };
      const auto pair = [](float value) { return convert<T>(Vector<float, 2>{value, value}); };
      const Pair lowered = is_bf16 ? codes : codes * pair(0x1p-10F);
      const Pair slope = pair(lost(entry[line]) * (is_bf16 ? 1 : 0x1p10F));
      Pair rest = lowered * slope;
      if constexpr (format.zeros) {
        rest = fma(lowered, slope, pair(-lost(entry[2 + line]) * widened(entry[line])));
      }
      return fma(codes, rounded(entry[line]), rest);
    }
  }

  Vector<uint32_t, vector_words> codes_[words / vector_words];
  Entry entries_[Length / group];
};

/// The same for sparse tensor cores, whose slices are twice as long as others'.
template <Packing format, int Length>
class SparsePiece {
  static constexpr int slice_k = 512 / format.bits();

 public:
  ESTOC_DEVICE SparsePiece(const PackedPanel& panel, int first_k) {
    ESTOC_UNROLL
    for (int slice = 0; slice < Length / slice_k; ++slice) {
      const int unit = (first_k + slice * slice_k) / Packing::unit_k;
      const int half = (first_k + slice * slice_k) % Packing::unit_k / slice_k;
      // For 16 bits, only the first two of each four threads give positions.
      slices_[slice] = {panel.words<Vector<uint32_t, 4>>(format, unit, 4 * half, panel.thread),
                        isa::shared_at<uint32_t>(panel.records + unit * format.record_bytes() +
                                                 4 * (panel.thread ^ 2 * half))};
    }
  }

  ESTOC_DEVICE isa::SparseOperand operand(int slice) const { return slices_[slice]; }

 private:
  isa::SparseOperand slices_[Length / slice_k];
};

/// One slice of a sparse matrix with its zeros put back, for dense tensor cores.
template <Packing format>
ESTOC_DEVICE Vector<uint32_t, 4> expanded_slice(const PackedPanel& panel, int first_k) {
  constexpr int bits = format.bits();
  constexpr int run = 32 / bits;
  const int unit = first_k / Packing::unit_k;
  const uint32_t quad = panel.thread / 4 * 4;
  Vector<uint32_t, 4> all;
  ESTOC_UNROLL
  for (int index = 0; index < 4; ++index) {
    const uint32_t k = first_k % Packing::unit_k + (index / 2 * 4 + panel.thread % 4) * run;
    const uint32_t kept = k / 4 * 2;
    const uint32_t holder = kept / run;
    const uint32_t pair =
        panel.words<uint32_t>(format, unit, holder / 4 * 2 + index % 2, quad + holder % 4) >>
        kept % run * bits;
    const uint32_t teller = bits == 16 ? k / 16 : k / 32 * 2 + index % 2;
    const uint32_t nibble = bits == 16 ? index % 2 * 4 + k / 4 % 4 : k / 4 % 8;
    const uint32_t places = isa::shared_at<uint32_t>(panel.records + unit * format.record_bytes() +
                                                     4 * (quad + teller)) >>
                            4 * nibble;
    constexpr uint64_t mask = (1 << bits) - 1;
    all[index] =
        ((pair & mask) << places % 4 * bits | (pair >> bits & mask) << places / 4 % 4 * bits) >>
        k % 4 * bits;
  }
  return all;
}

}  // namespace estoc
