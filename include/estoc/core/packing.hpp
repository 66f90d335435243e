// Where packed weights keep their codes and scales: in the order in which tensor cores take them.
// Saved files hold these bytes, so a change here needs a new version of their format.
#pragma once

#include "estoc/core/coord.hpp"
#include "estoc/core/data_type.hpp"

namespace estoc {

enum class Code : unsigned char {
  none,
  int4,    ///< Stored plus 8.
  int8,    ///< In two's complement.
  e2m1,    ///< MXFP4 or NVFP4, by the type of the scales.
  sparse,  ///< Two elements of each four along K.
};

/// A packed matrix has lines of K elements, and is a run of panels of 64 lines. A panel holds its
/// units, each of 64 elements of K, and then its records. What pads it is worth zero; but
/// with zeros, a line repeats its last code, which cannot overflow where that one does not.
///
/// A unit is dealt out to 128 threads. Each has one or two vectors of four words: all the first
/// vectors come first. A thread's elements lie in two lines, of which the lower is 8 past the
/// upper.
///
/// A record serves one group along K. It has an entry for each four threads: the upper line's scale
/// and the lower's, and then their zeros if there are any. For a sparse matrix it serves one unit,
/// and has a word for each thread, of eight nibbles. A nibble has the two positions that are kept
/// of four elements, the lesser in its low bits.
struct Packing {
  static constexpr int panel_lines = 64;
  static constexpr int unit_k = 64;
  static constexpr int threads = 128;
  static constexpr int k_multiple = 256;

  Code code = Code::none;
  /// Of the scales and zeros, or of a sparse matrix's elements. With `e2m1`, uint8 stands for the
  /// powers of two of MXFP4.
  DataType type = DataType::bf16;
  int group = 0;  ///< The elements of a line that share a scale, or 0 for all.
  bool zeros = false;

  constexpr bool operator==(const Packing&) const = default;

  ESTOC_HOST_DEVICE constexpr bool sparse() const { return code == Code::sparse; }

  /// Of one element that is stored.
  ESTOC_HOST_DEVICE constexpr int bits() const {
    return sparse() ? bits_of(type) : code == Code::int8 ? 8 : 4;
  }

  ESTOC_HOST_DEVICE constexpr int unit_bytes() const {
    return panel_lines * unit_k * bits() / (sparse() ? 16 : 8);
  }

  ESTOC_HOST_DEVICE constexpr int record_k() const { return sparse() ? unit_k : group; }

  ESTOC_HOST_DEVICE constexpr int record_bytes() const {
    return sparse() ? 4 * threads : panel_lines * bytes_of(type) * (zeros ? 2 : 1);
  }

  /// How many records serve the first `k` elements of a line.
  ESTOC_HOST_DEVICE constexpr int64_t records(int64_t k) const {
    return record_k() == 0 ? 1 : ceil_div<int64_t>(k, record_k());
  }

  /// Where a panel's records start.
  ESTOC_HOST_DEVICE constexpr int64_t code_bytes(int64_t k) const {
    return round_up<int64_t>(k, k_multiple) / unit_k * unit_bytes();
  }

  ESTOC_HOST_DEVICE constexpr int64_t panel_bytes(int64_t k) const {
    return code_bytes(k) + records(round_up<int64_t>(k, k_multiple)) * record_bytes();
  }

  ESTOC_HOST_DEVICE constexpr int64_t matrix_bytes(int64_t lines, int64_t k) const {
    return ceil_div<int64_t>(lines, panel_lines) * panel_bytes(k);
  }

  ESTOC_HOST_DEVICE static constexpr int upper_line(int thread) {
    return thread / 32 * 16 + thread % 32 / 4;
  }

  /// The line and the position in a unit of one of a word's elements, which count from its low
  /// bits. A thread's words count through both vectors. In a sparse unit, positions `2 * i` and
  /// `2 * i + 1` are those kept of the `i`th four.
  ESTOC_HOST_DEVICE constexpr Coord<2, int> element_place(int thread, int word, int element) const {
    // A tensor core's operand is four registers, each with `run` neighbours.
    const int run = sparse() ? 32 / bits() : 2;
    const int registers = 32 / bits() / run;
    const int own = word * registers + element % registers;
    return {upper_line(thread) + own % 2 * 8,
            (own / 2 * 4 + thread % 4) * run + element / registers};
  }

  /// The line of a sparse record's nibble, and which four of the unit it describes.
  ESTOC_HOST_DEVICE constexpr Coord<2, int> nibble_place(int thread, int nibble) const {
    if (bits() == 16) return {upper_line(thread) + nibble / 4 * 8, thread % 4 * 4 + nibble % 4};
    return {upper_line(thread) + thread % 2 * 8, thread % 4 / 2 * 8 + nibble};
  }
};

}  // namespace estoc
