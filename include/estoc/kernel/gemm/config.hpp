// What fixes a GEMM kernel at compile time.
#pragma once

#include "estoc/core/architecture.hpp"
#include "estoc/core/packing.hpp"

namespace estoc {

/// How a block's threads divide the loading and the multiplying.
enum class Loop : unsigned char {
  producer_consumer,  ///< One thread drives TMA, and warpgroups use wgmma. Only Hopper has it.
  all_threads,        ///< Every thread copies with `cp.async`, and uses `mma.sync` or FMA.
};

/// How blocks share the K range of one tile. Every way sums in a fixed order.
enum class Split : unsigned char {
  none,
  cluster,    ///< A cluster's blocks sum in one another's shared memory.
  workspace,  ///< Partial products go to memory, and a second kernel sums them.
  stream,     ///< All blocks share the tiles of a ragged last wave.
};

/// What the result's layout allows its stores.
enum class Store : unsigned char {
  aligned,   ///< Rows are contiguous, and start and end at multiples of 16 bytes.
  rows,      ///< Rows are contiguous.
  elements,  ///< Any strides.
  columns,   ///< As `aligned`, but for columns. Only for 16 bits, under Hopper's loop.
};

/// The axis of the caller's problem that running totals on the device cut into groups.
enum class Groups : unsigned char { none, rows, k };

/// What a triangle lets the schedule leave out: the tiles above D's diagonal, or the steps in which
/// a triangular operand is zero. The lower triangle of an operand has K up to the line's number.
enum class Trim : unsigned char { none, result, a_lower, a_upper, b_lower, b_upper };

/// The kernel multiplies A (M by K) with the transpose of B (N by K). Those are the caller's `a`
/// and `b`, or with `swap` the caller's `b` and `a`, and then the kernel's D is `out` transposed.
/// wgmma's M is at least 64 but its N can be 8, so swapping suits a problem with few rows.
/// A new field must also join `FieldsOf`, and the library's spelling of a config.
struct GemmConfig {
  struct Tile {
    int m = 128;
    int n = 256;
    int k = 64;
  };
  struct Grid {
    int m = 1;
    int n = 1;
  };
  struct Input {
    DataType type = DataType::bf16;
    bool k_major = true;  ///< Whether K is the contiguous axis.
    /// With block scales, the lines that share one: 1, or for B a multiple of 8.
    int scale_lines = 0;
    /// Its lines are unaligned, so threads copy single elements, which have 4 or 8 bytes.
    bool singly = false;
  };
  /// One operand is the windows of a convolution: see `windows.hpp`.
  struct Windows {
    int axes = 0;          ///< Spatial ones, or 0 if both operands are matrices.
    bool along_k = false;  ///< The places are K, and it is the caller's `b`. Otherwise it is `a`.
  };
  struct Output {
    DataType type = DataType::bf16;
    Store store = Store::aligned;
  };

  int architecture = hopper;  ///< The GPU whose shared memory the stages fill.
  Loop loop = architecture == hopper ? Loop::producer_consumer : Loop::all_threads;
  Tile tile = {};

  // For `Loop::all_threads`: how the warps divide the tile.
  Grid warps = {2, 4};

  // For `Loop::producer_consumer`.
  Grid cluster = {};       ///< Neighbouring tiles that share their loads by multicast.
  int consumers = 2;       ///< Warpgroups that multiply.
  bool ping_pong = false;  ///< Consumers take whole tiles in turn, and not a share of each tile.

  Split split = Split::none;
  /// With a producer, two leave room for the next kernel to start beside this one.
  int blocks_per_sm = 1;
  /// If it is not 0, the tile is *fitted*: the kernel is compiled for this N, and is told the
  /// tile's own N and its cluster at run time. Configs that differ only in those two share one
  /// kernel.
  int widest = 0;

  // These follow from the operands.
  bool swap = false;
  bool skewed = false;  ///< A's rows are unaligned, and read where they are: see `SkewedSource`.
  Input a = {};
  Input b = {};
  Output d = {};
  bool paired = false;  ///< There are two `b` operands. Each has half of the tile's N, or with
                        ///< `swap` of its M.
  Groups groups = Groups::none;
  bool gathers = false;   ///< The rows of the caller's `a` are picked by index.
  bool scatters = false;  ///< The rows of the caller's `out` are.
  Packing packing = {};   ///< Of A. Unless it is sparse, `a.type` is what it is decoded to.
  /// The run of K that tensor cores sum before that is scaled and added in fp32; or 0 for all of K.
  int promotion = 0;
  bool whole = false;  ///< The sums are int32 to the end, in the bits of floats.
  int parts = 1;       ///< Into which float32 is split. The tile's K then counts those of 16 bits.
  Trim trim = Trim::none;
  bool conjugates_a = false;
  bool conjugates_b = false;
  Windows windows = {};
};

/// The axis of D whose operand is windows: 2 for A, 3 for B, or 0.
ESTOC_HOST_DEVICE constexpr int window_axis(const GemmConfig& config) {
  return config.windows.axes == 0 ? 0 : config.windows.along_k != config.swap ? 3 : 2;
}

/// The same with the tile of the result, which is also that of each `b`.
ESTOC_HOST_DEVICE constexpr GemmConfig result_config(GemmConfig config) {
  if (config.paired) (config.swap ? config.tile.m : config.tile.n) /= 2;
  config.paired = false;
  return config;
}

ESTOC_HOST_DEVICE constexpr bool is_fitted(const GemmConfig& config) { return config.widest > 0; }

/// The least N of a fitted tile. Each multiple of 16 from there on is a branch of the kernel.
ESTOC_HOST_DEVICE constexpr int narrowest(const GemmConfig& config) { return config.widest - 112; }

/// The same without what its kernel is told at run time.
ESTOC_HOST_DEVICE constexpr GemmConfig compiled_config(GemmConfig config) {
  if (!is_fitted(config)) return config;
  config.tile.n = config.widest;
  config.cluster = {};
  return config;
}

/// Whether sums of that type are more than one float.
ESTOC_HOST_DEVICE constexpr bool is_wide(DataType type) {
  return type == DataType::f64 || is_complex(type);
}

/// How far a step goes along the problem's K.
ESTOC_HOST_DEVICE constexpr int step_k(const GemmConfig& config) {
  return config.parts == 1 ? config.tile.k : is_complex(config.d.type) ? 32 : 64;
}

ESTOC_HOST_DEVICE constexpr bool has_packed_a(const GemmConfig& config) {
  return config.packing.code != Code::none;
}

ESTOC_HOST_DEVICE constexpr bool is_narrow(const GemmConfig& config) {
  return has_packed_a(config) || bits_of(config.a.type) == 8;
}

ESTOC_HOST_DEVICE constexpr bool sums_integers(const GemmConfig& config) {
  return config.a.type == DataType::i8 || config.a.type == DataType::u8;
}

ESTOC_HOST_DEVICE constexpr bool has_block_scales(const GemmConfig& config) {
  return config.a.scale_lines > 0 || config.b.scale_lines > 0;
}

ESTOC_HOST_DEVICE constexpr bool is_composite(const GemmConfig& config) {
  return config.paired || config.groups != Groups::none || has_packed_a(config) ||
         has_block_scales(config);
}

/// Groups of K are read where they are, unless they are of 8 bits: see `spread_k`.
ESTOC_HOST_DEVICE constexpr bool slides_along_k(const GemmConfig& config) {
  return config.groups == Groups::k && bits_of(config.a.type) != 8;
}

ESTOC_HOST_DEVICE constexpr bool stores_by_tma(const GemmConfig& config) {
  return config.loop == Loop::producer_consumer && config.d.store == Store::aligned &&
         config.split != Split::cluster && !config.scatters && !is_wide(config.d.type);
}

}  // namespace estoc
