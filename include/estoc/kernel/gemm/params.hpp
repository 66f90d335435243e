// What a GEMM kernel is told at run time. Views have two batch axes, and their types erased.
#pragma once

#include "estoc/core/divisor.hpp"
#include "estoc/core/tensor_map.hpp"
#include "estoc/core/tensor_view.hpp"

namespace estoc {

/// A vector of int32 or int64.
struct IndexView {
  const void* data;
  int64_t stride;
  bool wide;
  int limit;  ///< The rows that it may name.

  ESTOC_HOST_DEVICE int64_t operator[](int index) const {
    return wide ? static_cast<const int64_t*>(data)[index * stride]
                : static_cast<const int32_t*>(data)[index * stride];
  }

  /// -1 for a row that does not exist.
  ESTOC_HOST_DEVICE int row(int index) const {
    const int64_t given = (*this)[index];
    return uint64_t(given) < uint64_t(limit) ? int(given) : -1;
  }
};

/// A group's range of K. Or for each tile of rows, its band: from a row to the group's end.
struct alignas(16) GroupSpan {
  int group;
  int first;
  int end;
  int first_tile;
  int tiles;
};

struct GroupTable {
  int tiles;            ///< Of rows, each a whole cluster's.
  int block_tiles;      ///< The same, each one block's.
  int rows;             ///< The last end.
  mutable int claimed;  ///< The tiles that blocks have taken, after their first.
  GroupSpan spans[1];   ///< And as many more as are needed.
};

/// In the copies that 8-bit groups of K are read from, each group lies this much further on than
/// the one before it, with zeros between. So it has whole steps to itself.
inline constexpr int spread_k = 128;

/// Moves positions along K to those of a copy in which each `block` has `room`.
struct Spacing {
  Divisor block{1 << 30};
  Divisor room{1 << 30};

  ESTOC_HOST_DEVICE constexpr int operator()(int k) const {
    const auto [whole, rest] = block.divide(k);
    return int(whole * room.value + rest);
  }
};

struct GroupTableParams {
  static constexpr int threads = 256;
  static constexpr int max_results = 8;

  struct Cleared {
    TensorView<void, 2> view;
    int element_bytes;
  };

  IndexView ends;
  int groups;
  int rows;
  int tile_rows;  ///< A whole cluster's. Zero for groups of K.
  int cluster_rows;
  int band_tiles;
  Spacing spacing;
  GroupTable* table;
  IndexView scatter;
  int results;
  Cleared cleared[max_results];
};

/// What the kernel of a fitted tile is told of its config.
struct FitParams {
  uint32_t width;
  Divisor cluster_rows;
  uint32_t cluster_columns;
  uint32_t stages;
  uint32_t stage_kibibytes;

  ESTOC_HOST_DEVICE constexpr uint32_t blocks() const {
    return cluster_rows.value * cluster_columns;
  }
};

/// A `StreamPlan`. Its *pieces* are the first parts of all its tiles, then the second, and so on.
struct StreamParams {
  Divisor tiles;
  uint32_t pieces;
  uint32_t helpers;
  uint32_t first_steps;
  uint32_t middle_steps;
};

/// Here a tile is a whole cluster's, and a step is one stage's length of K.
struct ScheduleParams {
  uint32_t clusters;
  uint32_t first_cluster = 0;  ///< Those before it work on other problems of a list.
  uint32_t items;              ///< Tiles, times their parts if those are summed in the workspace.
  Divisor parts;
  Divisor tiles;
  Divisor matrix_tiles;
  Divisor inner_batch;

  // Tiles run down a band of rows, then across. The last band may be lower. With upright
  // bands, these rows are the result's columns.
  uint32_t tile_rows;
  uint32_t tile_columns;
  uint32_t full_bands;
  Divisor band_tiles;
  Divisor band_rows;
  Divisor last_band_rows;

  Divisor steps;
  Divisor::Result part_steps;  ///< `steps` divided by `parts`.
  FitParams fit = {};
  StreamParams stream;  ///< Its tiles follow the items.
  const GroupTable* groups = nullptr;
};

/// How the blocks of a cluster that need the same tile of an operand share its loading.
struct Sharing {
  int side;   ///< Of the tile.
  int lines;  ///< That each block loads.
  Divisor peers;
  Divisor spacing;  ///< Between their ranks.
  uint32_t ranks;   ///< A bit for each of block 0's peers, and for itself.
};

struct InputParams {
  Coord<2, int> batch_scale;  ///< Zero for an axis along which the operand is broadcast.
  int rows;                   ///< M for A, and N for B.
  int sharers;                ///< How many clusters of the first wave read the same tile.
  bool read_once;
  Sharing sharing = {};  ///< Only the kernel of a fitted tile needs to be told.
};

struct InputMaps {
  TensorMap whole;
  TensorMap edge;  ///< Its box ends with the last row. Unused if no box is cut short there.
};

struct DenseSourceParams {
  InputMaps a_maps;
  InputMaps b_maps;
  InputParams a;
  InputParams b;
};

/// `a_maps.whole` addresses the copy of the first step.
struct SkewedSourceParams : DenseSourceParams {
  static constexpr int max_classes = 8;

  TensorMap class_maps[max_classes];  ///< The later steps, in place.
  int leads[max_classes];  ///< How many elements a row starts past a multiple of 16 bytes.
};

/// The base addresses the triangle's copy. So does `stored`, where TMA cannot address the original.
struct TriangleSourceParams : DenseSourceParams {
  DenseSourceParams stored;
};

/// Rows that are contiguous, and start at multiples of 16 bytes.
struct GatherParams {
  const void* data;
  int64_t row_stride;
  int length;
  IndexView indices;
};

struct PackedParams {
  const void* data;
  Coord<2> strides;  ///< Of the batch axes.
  int64_t panel_bytes;
  int64_t code_bytes;
  uint32_t panels;
  bool read_once;
};

struct ScaleParams {
  TensorView<const void, 4> view;  ///< Its last axes count blocks: of lines, and along K.
  Divisor block_lines;
  Divisor block_k;
  int lines;
};

/// The last of each array is that of the second `b`.
struct NarrowParams {
  PackedParams packed[2];
  ScaleParams scales[3];
  int k;
};

struct CompositeSourceParams : DenseSourceParams {
  static constexpr int far_k = 1 << 30;  ///< Where a map for groups of K ends.

  InputMaps second_maps;
  InputParams second;
  GatherParams gather;
  NarrowParams narrow;
};

/// Axes are the image's number, then three spatial ones, of which the first may be unused.
struct WindowParams {
  TensorView<const void, 4>
      images;  ///< Channels are contiguous, and start at multiples of 16 bytes.
  int64_t group_stride;
  int channels;      ///< Of a group.
  Divisor room;      ///< What those take of a line, with the zeros after them.
  int batch_places;  ///< Where the outer batch axis counts images, the places in one; or else 0.
  Divisor places[3];
  Divisor taps[3];
  Coord<4, int> first;
  Coord<4, int> stride;
  Coord<4, int> dilation;
};

struct WindowSourceParams : DenseSourceParams {
  WindowParams windows;
  int first_tap;  ///< These two give a tap's number in the filter's map.
  Coord<4, int> tap_steps;
};

/// A is M by K and B is N by K, after two batch axes. Their lines start at multiples of 16 bytes.
struct CopySourceParams {
  TensorView<const void, 4> a;
  TensorView<const void, 4> b;
  TensorView<const void, 4> second;
  GatherParams gather;
  NarrowParams narrow;
};

struct CopyWindowsParams : CopySourceParams {
  WindowParams windows;
};

/// Where the rows of a convolution's result go, if they are not evenly spaced.
struct NestedRows {
  Divisor places[3];
  Coord<4, int> steps = {};

  ESTOC_HOST_DEVICE int operator()(uint32_t row) const {
    int moved = 0;
    ESTOC_UNROLL
    for (int axis = 3; axis > 0; --axis) {
      const auto [rest, own] = places[axis - 1].divide(row);
      moved += int(own) * steps[axis];
      row = rest;
    }
    return moved + int(row) * steps[0];
  }
};

/// D, in the kernel's orientation.
struct ResultView {
  TensorView<void, 4> view;
  int full_batches = 0x7fffffff;  ///< Inner batches from this one on lack the last row.
  bool aligned =
      false;  ///< As for `Store::aligned`, for kernels that store straight from registers.
  IndexView scatter = {};
  NestedRows nested = {};

  /// How many elements of D lie at `at` and to its right. It may be negative.
  ESTOC_HOST_DEVICE int columns_from(Coord<4, int> at) const {
    const int rows = int(view.extents[2]) - int{at[1] >= full_batches};
    return at[2] < rows ? int(view.extents[3]) - at[3] : 0;
  }
};

struct OutputParams {
  ResultView d;
  void* partials;  ///< Stream K's workspace.
  TensorMap map;
};

/// `out = alpha * sums + beta * c`, with `c` in the caller's orientation.
struct LinearParams {
  float alpha;
  float beta;
  TensorView<const void, 4> c;
};

/// The same in any type, with `c` in the kernel's orientation. Each scalar is a real part and an
/// imaginary one.
struct WideParams {
  double alpha[2] = {1, 0};
  double beta[2] = {1, 0};
  TensorView<const void, 4> c = {};
  bool conjugates_alpha = false;
  bool conjugates_c = false;
  bool conjugates_d = false;
  bool real_diagonal = false;
};

/// `partials` is as in `CombineParams`.
struct FinishParams {
  static constexpr int threads = 256;

  TensorView<const void, 4> partials;
  TensorView<void, 4> d;
  int triangle;  ///< 1 for the lower one, -1 for the upper, or 0 for all.
  Divisor columns;
  Divisor rows;
  Divisor inner_batch;
  WideParams linear;
};

template <class EpilogueParams, class SourceParams = DenseSourceParams>
struct GemmParams {
  SourceParams source;
  OutputParams output;
  ScheduleParams schedule;
  EpilogueParams epilogue;
};

/// Unrelated problems in one launch. Unused members start past every cluster.
struct alignas(TensorMap) ListStarts {
  static constexpr int most = 32;

  uint32_t first_clusters[most];
};

template <class Params, int Count>
struct ListParams {
  ListStarts starts;
  Params members[Count];

  ESTOC_HOST_DEVICE const Params& member_of(uint32_t cluster) const {
    int index = 0;
    for (int later = 1; later < Count; ++later) index += cluster >= starts.first_clusters[later];
    return members[index];
  }
};

/// Sums `partials` (part, matrix, row, column) into `d`. Both are in the kernel's orientation.
template <class EpilogueParams>
struct CombineParams {
  static constexpr int threads = 128;

  TensorView<const void, 4> partials;
  ResultView d;
  uint32_t pairs;
  Divisor strip_pairs;  ///< Threads go across a strip of columns, then down it.
  Divisor rows;
  Divisor strips;
  Divisor inner_batch;
  EpilogueParams epilogue;
};

/// The copies that give TMA aligned lines.
enum class Pad : unsigned char {
  lines,      ///< The same axes.
  transpose,  ///< The last two axes exchanged.
  heads,      ///< The first step of skewed rows: see `SkewedSource`.
};

/// One copy, dealt to blocks in units: vectors of 16 bytes, or for a transposition, squares.
struct PadJob {
  static constexpr int threads = 256;
  static constexpr int square = 64;

  TensorView<const void, 4> from;
  TensorView<void, 4> to;
  uint32_t blocks;
  Divisor units_across;
  Divisor units_down;
  Divisor inner_batch;
  int full_batches;  ///< For heads, as in `ResultView`.
};

/// What an operand has in the triangle that is not stored.
enum class Other : unsigned char { given, zeros, unit, mirrored, conjugates };

/// An operand's copy, as lines by K. Threads count through `near` runs of a line, then the lines,
/// then `far` such pieces of a line, then the matrices.
struct SpreadParams {
  static constexpr int threads = 256;
  static constexpr int sector = 32;

  /// The elements that a thread takes.
  ESTOC_HOST_DEVICE static constexpr int run(int element_bytes, int parts) {
    return parts > 1 ? 8 : sector / element_bytes;
  }

  TensorView<const void, 4> from;
  TensorView<void, 4> to;
  bool across_lines;  ///< Whether the same K of neighbouring lines lies close together.
  bool lower;         ///< The stored triangle has K up to the line's number.
  int reach;          ///< How far into the other triangle the copy is read.
  int stored_reach;   ///< The same into the stored one.
  int runs;           ///< In a line.
  Divisor near;
  Divisor lines;
  Divisor far;
  Divisor inner_batch;
  Spacing spacing;
  const GroupTable* table;  ///< For groups of K.
  int groups;
  float* scales;  ///< For two parts: one for each line.
};

struct PadParams {
  PadJob jobs[2];
};

}  // namespace estoc
