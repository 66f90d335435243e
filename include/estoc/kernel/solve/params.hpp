// What the solvers' kernels are compiled for, and what they are given. Host and device.
#pragma once

#include "estoc/core/divisor.hpp"
#include "estoc/kernel/solve/shape.hpp"

namespace estoc::solve {

inline constexpr int most_batch_axes = 6;

/// A matrix for each index of a batch. A vector is one row, and `info` is one element.
struct Matrices {
  void* data = nullptr;  ///< Null for an operand that is left out.
  int64_t row_stride = 0;
  int64_t column_stride = 0;
  int64_t batch_strides[most_batch_axes] = {};
};

/// The extents of the batch axes, the innermost first.
struct Batch {
  Divisor extents[most_batch_axes];
};

/// What neighbouring threads move between global and shared memory.
enum class Order : unsigned char {
  absent,
  vectors,  ///< 16 aligned bytes each, along a row.
  rows,     ///< An element each, along a row.
  columns,
};

struct Access {
  Order order = Order::absent;
  bool conjugated = false;
};

/// With its diagonal.
enum class Part : unsigned char { whole, lower, upper };

/// What one launch does with matrices that fit in shared memory. Those after `geqrf` give an `x`.
enum class Task : unsigned char {
  cholesky,
  lu,
  geqrf,
  qr,  ///< `x` is Q.
  solve,
  least_squares,
  least_norm,  ///< `a` is the adjoint of a wide matrix.
  triangular,
  cholesky_solve,
  lu_solve,
  transposed_lu_solve,
  householder_product,  ///< `a` has a column for each `tau`, and `x` is Q.
};

ESTOC_HOST_DEVICE constexpr bool has_x(Task task) { return task > Task::geqrf; }
ESTOC_HOST_DEVICE constexpr bool factors(Task task) { return task < Task::triangular; }
ESTOC_HOST_DEVICE constexpr bool reads_line(Task task) { return task >= Task::lu_solve; }
ESTOC_HOST_DEVICE constexpr bool factors_by_lu(Task task) {
  return task == Task::lu || task == Task::solve;
}
ESTOC_HOST_DEVICE constexpr bool reflects(Task task) {
  return task == Task::householder_product ||
         (factors(task) && task != Task::cholesky && !factors_by_lu(task));
}
ESTOC_HOST_DEVICE constexpr bool forms_q(Task task) {
  return task == Task::qr || task == Task::householder_product;
}

struct TileConfig {
  Task task;
  TeamShape team;
  Strip strip;  ///< For `x`.
  int teams;    ///< In a block.
  int batch_axes;
  Access a;
  Access factors;
  Access b;  ///< If absent, it is the identity.
  Access x;
  Part read = Part::whole;     ///< Of `a`.
  Part written = Part::whole;  ///< Of `factors`. The rest becomes zero.
  Diagonal diagonal = Diagonal::stored;
  bool pivoting = true;
};

/// Bytes from the start of a team's shared memory, where its board is.
struct TileMemory {
  int line;
  int triangles;
  int a;
  int x;
  int end;
};

/// What a factorisation, or one block of it, says of each matrix.
struct Findings {
  Matrices line;  ///< The pivots or `tau`. A solve reads them.
  Matrices info;
  int first = 0;  ///< The block's place on the diagonal.
};

/// Each team takes a slab of columns of one matrix's `x`, and factors that matrix for itself.
struct TileParams {
  Batch batch;
  Matrices a;
  Matrices factors;
  Matrices b;
  Matrices x;
  Matrices residuals;
  Findings findings;
  TileMemory memory;
  int rows;  ///< Of `a`.
  int columns;
  int factor_rows;
  int b_rows;
  int x_rows;
  int x_columns;
  int slab;
  Divisor slabs;
  uint32_t matrices;
};

/// Where the blocks of a team leave notes for one another. A plan clears it once, and each exchange
/// then has a stamp of its own.
struct Mailbox {
  static constexpr int most_words = 9;
  static constexpr int slots_per_block = 2 * most_words * 32;

  uint64_t* slots = nullptr;
  uint32_t first_stamp = 0;
};

struct PanelConfig {
  Task task;  ///< `lu` or `geqrf`.
  TeamShape team;
  int batch_axes;
  bool vectors;    ///< Its threads can move 16 bytes of a row at once.
  Access staged;   ///< Unless absent, a block's rows pass through shared memory.
  int steps;       ///< The columns in each turn of its loop. If it streams, all of them.
  bool streams;    ///< There are more rows than all the threads hold.
  bool clustered;  ///< A team is a cluster, and needs no mailbox.
  bool pivoting = true;
};

/// One panel of each matrix is factored in place. LU leaves its rows where they were.
struct PanelParams {
  Batch batch;
  Matrices a;
  Findings findings;
  Mailbox mailbox;
  int* positions;  ///< For LU's rows in memory: `rows` for each team.
  int rows;
  int columns;
  int blocks;  ///< In a team.
  uint32_t matrices;
};

struct FlowConfig {
  int batch_axes;
  Access a;
  Access factors;  ///< Not conjugated.
};

/// Cholesky's first columns, in square tiles. Unless they are all of its columns, they fill their
/// tiles.
struct FlowParams {
  static constexpr int threads = 256;
  static constexpr int side = 64;
  static constexpr int panel = 16;
  static constexpr int spacing = 4;  ///< Of the counts of progress, so that each has a sector.

  ESTOC_HOST_DEVICE static constexpr int stages(int element_bytes) {
    return element_bytes > 8 ? 4 : 6;
  }

  ESTOC_HOST_DEVICE static constexpr int shared_bytes(int element_bytes) {
    return side * element_bytes *
           (pitch_for(side, element_bytes) +
            2 * stages(element_bytes) * pitch_for(panel, element_bytes));
  }

  Batch batch;
  Matrices a;
  Matrices factors;
  Findings findings;
  uint32_t* tickets;   ///< How many tiles have been taken. It starts as zero.
  uint64_t* progress;  ///< For each row of tiles, how many panels are done. So do these.
  int rows;
  int columns;
  int tiles_down;
  uint32_t tiles;  ///< Of one matrix.
  Divisor matrices;
};

struct SlabConfig {
  /// Up to so many rows, one block factors all of a matrix's slabs, and needs no workspace.
  static constexpr int most_alone = 64;

  Task task;       ///< `cholesky`, `lu`, `geqrf` or `triangular`.
  TeamShape team;  ///< A slab is as wide as its sweep.
  bool alone;
  int batch_axes = 1;
  Access from = {};
  Access to = {};
  Access panels = {};
  Part read = Part::whole;  ///< Of a triangle.
  Diagonal diagonal = Diagonal::unit;
  bool pivoting = true;
};

/// Bytes from the start of a block's shared memory, where its board is.
struct SlabMemory {
  int progress;
  int line;
  int triangles;
  int products;
  int slab;
};

ESTOC_HOST_DEVICE constexpr SlabMemory slab_memory(const SlabConfig& config, int bytes) {
  const TeamShape& team = config.team;
  const int reflectors = config.alone ? SlabConfig::most_alone : team.sweep;
  const int triangle_rows = config.task == Task::cholesky ? 2 * team.sweep
                            : reflects(config.task)       ? reflectors
                                                          : team.panel;
  const int product_rows = reflects(config.task) ? team.warps() * team.panel : 0;
  SlabMemory at{};
  at.progress = team.notes() * note_bytes(team.panel, bytes);
  at.line = at.progress + 16;
  at.triangles = at.line + team.sweep * bytes;
  at.products = at.triangles + triangle_rows * pitch_for(team.panel, bytes) * bytes;
  at.slab = at.products + product_rows * pitch_for(team.sweep, bytes) * bytes;
  return at;
}

/// Of one matrix. LU comes back to each slab but the last, to exchange its rows.
ESTOC_HOST_DEVICE constexpr int slab_jobs(const SlabConfig& config, int slabs) {
  return config.task == Task::lu && config.pivoting ? 2 * slabs - 1 : slabs;
}

/// `to` becomes the factors of `from`, which is not wide, or the solution for it.
struct SlabParams {
  Batch batch;
  Matrices from;
  Matrices to;
  Matrices panels;     ///< The triangle of a solve, or else `to`.
  Matrices triangles;  ///< For QR: a row for each reflector, one panel wide.
  Findings findings;
  uint32_t* tickets;   ///< As in `FlowParams`.
  uint64_t* progress;  ///< For each matrix, how many columns are factored.
  int rows;
  int columns;
  Divisor slabs;
  Divisor matrices;
};

/// Exchanges rows as pivots `first` to `end` say, in all columns but those from `skipped` to
/// `resumed`.
struct SwapParams {
  static constexpr int threads = 256;
  static constexpr int pivots_at_once = 64;

  Batch batch;
  Matrices a;
  Matrices pivots;
  int rows;
  int columns;
  int first;
  int end;
  int skipped;
  int resumed;
  bool undo;
  Divisor slabs;  ///< Of 32 vectors or elements.
};

struct CopyConfig {
  int batch_axes;
  Access from;  ///< If absent, it is zeros.
  Access to;
  Part part;  ///< The rest becomes zero.
  bool unit_diagonal;
  bool in_place;
};

/// A block for each tile.
struct CopyParams {
  static constexpr int threads = 128;

  Batch batch;
  Matrices from;
  Matrices to;
  int rows;
  int columns;
  int tile_rows;
  int tile_columns;
  Divisor tiles_down;
  Divisor tiles_across;
};

}  // namespace estoc::solve
