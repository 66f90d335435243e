// What the patch kernels are told. They suit filters that read few channels: a block holds a patch
// of the images in shared memory, and the tensor cores gather their windows from it.
//
// A unit is 16 bytes of a row of the patch. A cell is a small box of the result, and all cells read
// their units at the same offsets from their own corners. A block keeps to one slice of the
// channels, in which a cell's results are the columns. A job is a run of columns, with the list of
// units that they need. So a job is a matrix product, of cells by units by columns, whose weights
// are zero wherever a column does not need an element: one in another group, say, or in a
// neighbour's window.
#pragma once

#include "estoc/kernel/conv/params.hpp"

namespace estoc::convolution {

/// How neighbouring columns lie in the result.
enum class Columns : unsigned char {
  singles,
  pairs,    ///< Two are channels of one position.
  vectors,  ///< So are eight, and they form an aligned vector of 16 bytes.
};

struct PatchConfig {
  DataType type;
  DataType result;
  int axes;   ///< Spatial ones.
  int runs;   ///< Jobs that a team works on at once.
  int bands;  ///< Of 8 columns, in a job.
  int slabs;  ///< Of 16 rows, for a warp. Rows are cells; for a weight gradient, units' elements.
  int depth;  ///< With wgmma, the steps of 16 between waits; or else 0. A team is then a warpgroup.
  Columns columns;

  ESTOC_HOST_DEVICE constexpr int team_warps() const { return depth > 0 ? 4 : 1; }
};

struct alignas(4) PatchColumn {
  uint8_t place[3];  ///< In its cell.
  uint8_t channel;   ///< In its slice; or `none`.

  static constexpr int none = 255;
};

/// The same for every block. Sizes and offsets in shared memory count units.
struct PatchLayout {
  static constexpr int most_columns = 256;
  static constexpr int most_jobs = 32;
  static constexpr int most_units = 1024;

  Point cell;          ///< In places of the result.
  Point advance;       ///< In positions of the images, from one cell to the next.
  Point lead;          ///< In those too, from the patch's corner to its first cell's.
  Divisor channels;    ///< That a row holds for each position.
  Divisor cell_units;  ///< In a row.
  Divisor pitches[4];  ///< From one image to the next, and so on down to cells in a row.
  Divisor slices;
  int read_step;  ///< The channels from one slice to the next.
  int written_step;
  int jobs;
  int job_units;  ///< With those that only fill the last step.
  uint16_t lengths[most_jobs];
  PatchColumn columns[most_columns];
  alignas(8) uint16_t offsets[most_units];
};

/// A row of the images is read in runs of units: a position's channels, or a cell's whole advance.
struct PatchSource {
  Divisor run_units;
  int cell_runs;
  int lead_cells;
  int64_t run_stride;
  int row_runs;
  int elements;    ///< Those that exist from the first run's start on: in its row, or in its
                   ///< position.
  int run_shrink;  ///< How many fewer those are for each further run.
  // A thread takes one unit from each of a few rows.
  int rows;
  int thread_rows;
  Divisor extents[3];  ///< Of the patch. The second counts such runs of rows, and the last counts
                       ///< cells.
  uint32_t items;
};

template <class Epilogue>
struct PatchParams {
  Geometry geometry;
  PatchLayout layout;
  PatchSource source;
  Point tile;    ///< In cells.
  Point shifts;  ///< Of each axis's field in a `Spot`'s code.
  uint32_t guards;
  Divisor tile_cells[3];
  Divisor tiles[3];
  uint32_t all_tiles;
  uint32_t cells;       ///< Of a tile, with those that only fill the last slab or step.
  Divisor slab_groups;  ///< That share a job's rows.
  Divisor bands;        ///< Of all jobs.
  uint32_t tasks;
  uint32_t stage_bytes;
  uint32_t patch_bytes;
  const void*
      weights;  ///< For each slice, job, unit and column: the eight for that unit's elements.
  PartialWeights partials;
  Epilogue epilogue;
};

struct PatchWeightsParams {
  static constexpr int threads = 256;

  Geometry geometry;
  PatchLayout layout;
  Divisor job_columns;
  Divisor job_units;
  Divisor jobs;
  uint32_t elements;
  void* weights;
};

/// A cell of a tile, or a column of a cell. The sum of one of each is an element of the result.
///
/// The code has a field for the channel, in its low bits, and one for each axis of the place. Above
/// each field is a guard bit. So one subtraction from a tile's limits tells whether an element lies
/// inside the result.
struct alignas(16) Spot {
  static constexpr int channel_bits = 8;

  int64_t offset;
  uint32_t code;
  uint32_t own;  ///< For a cell, the bytes from the patch's corner to its own. For a column, see
                 ///< `column`.

  ESTOC_HOST_DEVICE PatchColumn column() const {
    return {{uint8_t(own), uint8_t(own >> 8), uint8_t(own >> 16)}, uint8_t(own >> 24)};
  }
};

/// Shared memory starts with a unit of zeros, and the spots of the columns and of the cells. Then
/// come any weights, and two stages.
ESTOC_HOST_DEVICE constexpr int patch_header_bytes(int columns, int cells) {
  return round_up<int>(sizeof(Spot) * (1 + columns + cells), 128);
}

}  // namespace estoc::convolution
