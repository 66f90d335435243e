// The kernel that packs weights of any format, or only looks for what cannot be packed.
#pragma once

#include "estoc/core/numbers.hpp"
#include "estoc/kernel/weights/piece.hpp"

namespace estoc {

/// Four neighbours of a sparse matrix, and the two positions that are kept of them.
template <DataType Type>
struct Four {
  ESTOC_DEVICE Four(const Window<BitsOf<Type>>& window, int line, int four) {
    constexpr uint32_t magnitude = is_integer(Type) ? ~0U : (1U << (bits_of(Type) - 1)) - 1;
    ESTOC_UNROLL
    for (int position = 0; position < 4; ++position) {
      const uint32_t value = window.load({line, 4 * four + position});
      if ((value & magnitude) == 0) continue;
      // One after the first position is the second of the two, until another follows it.
      ++count;
      if (kept[1] != 0) {
        kept[0] = kept[1];
        nibble >>= 2;
      }
      kept[position > 0] = value;
      if (position > 0) nibble = (nibble & 3) | position << 2;
    }
  }

  uint32_t kept[2] = {};
  uint32_t nibble = 1 << 2;
  int count = 0;
};

template <Packing Format, DataType ZeroType>
class Packer : Piece<Format> {
  using Base = Piece<Format>;
  using Place = Coord<2, int>;

 public:
  ESTOC_DEVICE explicit Packer(const PackParams& params) : Base(params), params_(params) {}

  ESTOC_DEVICE void run() {
    if (this->is_unit) {
      if (writes() || !Format.sparse()) pack_unit();
    } else if constexpr (Format.sparse()) {
      pack_nibbles();
    } else {
      pack_entry();
    }
    if (!writes() && fault_ != no_fault) report();
  }

 private:
  static constexpr int no_fault = Packing::unit_k * Packing::panel_lines;

  /// The caller's matrix has lines as its rows only if it is sparse.
  static constexpr int row_axis = Format.sparse() ? 0 : 1;

  ESTOC_DEVICE bool writes() const { return params_.faults == nullptr; }

  ESTOC_DEVICE void check(bool right, Place place) {
    if (!right) fault_ = lesser(fault_, place[row_axis] * Packing::unit_k + place[1 - row_axis]);
  }

  ESTOC_DEVICE void report() const {
    const bool in_q = this->is_unit || Format.sparse();
    const Coord<2> extents = in_q ? params_.q.extents : params_.zero.extents;
    const int64_t row = this->corner[row_axis] + fault_ / Packing::unit_k;
    const int64_t column = this->corner[1 - row_axis] + fault_ % Packing::unit_k;
    uint64_t* first = in_q ? &params_.faults->q : &params_.faults->zero;
    atomicMin(reinterpret_cast<unsigned long long*>(first),
              (this->matrix * extents[row_axis] + row) * extents[1 - row_axis] + column);
  }

  ESTOC_DEVICE void pack_unit() {
    const auto q = this->template window<typename Base::Element>(params_.q);
    typename Base::Words vectors[Base::words / 4] = {};
    ESTOC_UNROLL
    for (int word = 0; word < Base::words; ++word) {
      ESTOC_UNROLL
      for (int element = 0; element < Base::word_elements; element += Format.sparse() ? 2 : 1) {
        const Place place = Packing{Format}.element_place(threadIdx.x, word, element);
        uint32_t bits = 0;
        if constexpr (Format.sparse()) {
          const Four<Format.type> four(q, place[0], place[1] / 2);
          bits = four.kept[0] | four.kept[1] << bits_of(Format.type);
        } else {
          bits =
              (q.load(params_.format.zeros ? q.within_line(place) : place) + Base::code_bias) & 255;
          check(bits <= Base::element_mask, place);
        }
        vectors[word / 4][word % 4] |= bits << element * (32 / Base::word_elements);
      }
    }
    if (!writes()) return;
    ESTOC_UNROLL
    for (int index = 0; index < Base::words / 4; ++index) this->vector(index) = vectors[index];
  }

  ESTOC_DEVICE void pack_nibbles() {
    const auto w = this->template window<typename Base::Element>(params_.q);
    uint32_t word = 0;
    ESTOC_UNROLL
    for (int nibble = 0; nibble < 8; ++nibble) {
      const Place place = Packing{Format}.nibble_place(threadIdx.x, nibble);
      const Four<Format.type> four(w, place[0], place[1]);
      check(four.count <= 2, {place[0], 4 * place[1]});
      word |= four.nibble << 4 * nibble;
    }
    if (writes()) this->nibbles() = word;
  }

  ESTOC_DEVICE void pack_entry() {
    using Scale = typename Base::Scale;
    const Place place = Base::entry_place();
    Scale bits = 0;
    if (Base::has_scale()) {
      constexpr Scale padding = Format.type == DataType::u8 ? 127 : 0;
      const auto scale = this->template window<Scale>(params_.scale);
      bits = scale.holds(place) ? scale.load(place) : padding;
    } else if (!this->has_zero()) {
      return;
    } else if constexpr (ZeroType == Format.type) {
      bits = this->template window<Scale>(params_.zero).load(place);
    } else {
      const auto given = this->template window<TypeOf<ZeroType>>(params_.zero).load(place);
      const auto stored = convert<TypeOf<Format.type>>(float(given));
      check(is_exactly(given, convert<float>(stored)), place);
      bits = bits_as<Scale>(stored);
    }
    if (writes()) this->entry() = bits;
  }

  template <class T>
  ESTOC_DEVICE static bool is_exactly(T value, float number) {
    if constexpr (is_same<T, int64_t>) {
      return number >= -0x1p63F && number < 0x1p63F && int64_t(number) == value;
    } else {
      return convert<double>(value) == number;
    }
  }

  const PackParams& params_;
  int fault_ = no_fault;
};

template <Packing Format, DataType ZeroType>
ESTOC_DEVICE void pack_weights(const PackParams& params) {
  isa::wait_for_previous_kernel();
  Packer<Format, ZeroType>(params).run();
}

}  // namespace estoc
