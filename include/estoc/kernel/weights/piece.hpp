// Finds a block's piece of the packed bytes, and the elements that the piece stands for.
#pragma once

#include "estoc/isa/control.hpp"
#include "estoc/isa/memory.hpp"
#include "estoc/kernel/weights/params.hpp"

namespace estoc {

template <DataType Type>
using BitsOf = Either<bits_of(Type) == 8, uint8_t, Either<bits_of(Type) == 16, uint16_t, uint32_t>>;

/// A matrix from one corner on. What lies outside reads as zero bits, and is not written.
template <class T>
class Window {
 public:
  using Place = Coord<2, int>;

  ESTOC_DEVICE Window(const MatrixStack& stack, uint32_t matrix, Coord<2> corner)
      : data_(stack.at<T>(matrix, corner)),
        strides_(stack.strides),
        room_((stack.extents - corner).template as<int>()) {}

  ESTOC_DEVICE bool holds(Place place) const { return place[0] < room_[0] && place[1] < room_[1]; }

  ESTOC_DEVICE T load(Place place) const { return isa::load_if(holds(place), address(place)); }

  ESTOC_DEVICE Place within_line(Place place) const {
    return {place[0], lesser(place[1], room_[1] - 1)};
  }

  ESTOC_DEVICE void store(Place place, T value) const {
    if (holds(place)) *address(place) = value;
  }

 private:
  ESTOC_DEVICE T* address(Place place) const {
    return data_ + place[0] * strides_[0] + place[1] * strides_[1];
  }

  T* data_;
  Coord<2> strides_;
  Place room_;
};

/// `Format` has the code and the type. The group and the zeros are the parameters'.
template <Packing Format>
class Piece {
 public:
  using Words = Vector<uint32_t, 4>;
  using Element = BitsOf<Format.sparse() ? Format.type : DataType::u8>;
  using Scale = BitsOf<Format.type>;

  static constexpr int words = Format.unit_bytes() / Packing::threads / 4;
  static constexpr int word_elements = 32 / Format.bits();
  static constexpr uint32_t element_mask = (1U << Format.bits()) - 1;
  static constexpr uint32_t code_bias = Format.code == Code::int4 ? 8 : 0;

  ESTOC_DEVICE explicit Piece(const PackParams& params)
      : params_(params),
        format_{Format.code, Format.type, params.format.group, params.format.zeros} {
    const uint32_t piece = blockIdx.x % params.pieces;
    const uint32_t panel = blockIdx.x / params.pieces % params.panels;
    matrix = blockIdx.x / params.pieces / params.panels;
    is_unit = piece < params.units;
    index_ = is_unit ? piece : piece - params.units;
    corner = {panel * Packing::panel_lines,
              index_ * (is_unit || Format.sparse() ? Packing::unit_k : 1)};
    panel_ = params.bytes.at<uint8_t>(matrix, {0, panel * format_.panel_bytes(k())});
  }

  template <class T>
  ESTOC_DEVICE Window<T> window(const MatrixStack& stack) const {
    return {stack, matrix, corner};
  }

  /// One of the thread's vectors in the unit.
  ESTOC_DEVICE Words& vector(int index) const {
    return reinterpret_cast<Words*>(
        panel_ + index_ * Format.unit_bytes())[index * Packing::threads + threadIdx.x];
  }

  /// The thread's word of a sparse record, or of the record that serves the unit.
  ESTOC_DEVICE uint32_t& nibbles() const { return record<uint32_t>()[threadIdx.x]; }

  /// In any other record, four threads share an entry, and each has one scale or zero, or none.
  ESTOC_DEVICE static bool has_scale() { return threadIdx.x % 4 < 2; }
  ESTOC_DEVICE bool has_zero() const { return !has_scale() && format_.zeros; }

  ESTOC_DEVICE Scale& entry() const {
    return record<Scale>()[threadIdx.x / 4 * (format_.zeros ? 4 : 2) + threadIdx.x % 4];
  }

  ESTOC_DEVICE static Coord<2, int> entry_place() {
    return {Packing::upper_line(threadIdx.x) + int(threadIdx.x % 2) * 8, 0};
  }

  uint32_t matrix;
  bool is_unit;
  Coord<2> corner;  ///< The first line, and the first position along K or else the group.

 private:
  ESTOC_DEVICE int64_t k() const { return params_.q.extents[1]; }

  template <class T>
  ESTOC_DEVICE T* record() const {
    return reinterpret_cast<T*>(panel_ + format_.code_bytes(k()) + index_ * format_.record_bytes());
  }

  const PackParams& params_;
  Packing format_;
  int64_t index_;
  uint8_t* panel_;
};

}  // namespace estoc
