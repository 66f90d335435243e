// The parameters of the kernels that pack, unpack and quantise.
#pragma once

#include "estoc/core/packing.hpp"

namespace estoc {

/// Divides `number` by `base`, and gives the remainder.
ESTOC_HOST_DEVICE int64_t take_digit(uint64_t& number, uint64_t base) {
  const uint64_t whole = number;
  number = whole < base ? 0 : whole / base;
  return int64_t(whole - number * base);
}

/// An array with any strides, as a row-major list of its matrices.
struct MatrixStack {
  static constexpr int max_batch_axes = 6;

  void* data;
  int64_t batch_axes;
  int64_t batch_extents[max_batch_axes];  ///< The innermost first.
  int64_t batch_strides[max_batch_axes];
  Coord<2> extents;
  Coord<2> strides;

  ESTOC_HOST_DEVICE int64_t offset(Coord<2> place) const {
    return place[0] * strides[0] + place[1] * strides[1];
  }

  template <class T>
  ESTOC_HOST_DEVICE T* at(uint64_t matrix, Coord<2> place) const {
    T* first = static_cast<T*>(data) + offset(place);
    ESTOC_NO_UNROLL
    for (int axis = 0; axis < batch_axes; ++axis) {
      first += take_digit(matrix, batch_extents[axis]) * batch_strides[axis];
    }
    return first;
  }
};

/// The row-major indices of the first elements that cannot be packed, in the caller's arrays.
struct PackFaults {
  static constexpr uint64_t none = ~uint64_t{0};

  uint64_t q = none;
  uint64_t zero = none;
};

/// A block takes one piece of a panel: a unit or a record. Every matrix here has a row for each
/// line.
struct PackParams {
  MatrixStack bytes;
  MatrixStack q;
  MatrixStack scale;
  MatrixStack zero;
  Packing format;
  uint32_t panels;
  uint32_t units;
  uint32_t pieces;
  PackFaults* faults;  ///< If there is one, the kernel only checks.
};

enum class QuantizePass : unsigned char { both, measure, divide };

/// A team of threads takes a part of one scale's block, a patch at a time. A patch is what the team
/// holds in its registers. With several parts, a first launch measures them and a second divides.
struct QuantizeParams {
  static constexpr int most_threads = 1024;
  static constexpr int most_held = 16;

  /// From a thread's first vector in a patch to one of its others.
  struct Step {
    Coord<2, int> place;
    int64_t x_offset;
    int64_t q_offset;
  };

  /// A thread's vectors in a patch.
  ESTOC_HOST_DEVICE static constexpr int held(int lanes) { return lanes == 1 ? most_held : 4; }

  /// A patch's vectors count along its rows, and go to the team's threads in turn.
  ESTOC_HOST_DEVICE Coord<2, int> slot_place(int slot, int lanes) const {
    return {slot >> width_bits, (slot & ((1 << width_bits) - 1)) * lanes};
  }

  MatrixStack x;
  MatrixStack q;
  MatrixStack scale;
  Coord<2> block;
  Coord<2> patch;
  Coord<2> patch_counts;  ///< In one matrix of a block.
  uint64_t patches;       ///< In a block. It spans all matrices if there is only one.
  uint64_t scales;
  uint32_t parts;
  int team_bits;   ///< The logarithm of its threads.
  int width_bits;  ///< The logarithm of the vectors across a patch.
  Step steps[most_held];
  QuantizePass pass;
  uint32_t* partials;  ///< The greatest magnitude in each part of each block.
};

}  // namespace estoc
