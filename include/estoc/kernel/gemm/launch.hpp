// Turns a `GemmConfig` and a problem into a grid and the kernel's parameters, on the host.
#pragma once

#include "estoc/kernel/gemm/params.hpp"
#include "estoc/kernel/gemm/refusal.hpp"
#include "estoc/kernel/gemm/stream_plan.hpp"
#include "estoc/tile/tma_maps.hpp"

namespace estoc {

/// In the kernel's orientation. No product of `batches` and two others may exceed 2^31.
struct GemmSize {
  int64_t batches;
  int64_t m;
  int64_t n;
  int64_t k;
  int64_t groups = 1;  ///< Of rows.
};

template <GemmConfig config>
using SourceParamsOf =
    Either<config.loop == Loop::all_threads, CopySourceParams,
           Either<is_composite(config), CompositeSourceParams, DenseSourceParams>>;

/// The axis of D that groups of rows cut, or -1.
constexpr int ragged_axis(const GemmConfig& config) {
  return config.groups != Groups::rows ? -1 : config.swap ? 1 : 0;
}

/// The most tiles of that side that `rows` in `groups` can need.
constexpr int64_t most_tiles(int64_t rows, int64_t groups, int side) {
  const int64_t started = lesser(groups, rows);
  return started + (rows - started) / side;
}

/// The host does not know the groups' sizes. It expects them to be spread evenly, from nothing to
/// twice their mean.
constexpr int64_t expected_tiles(const GemmConfig& config, const GemmSize& size, int axis) {
  const int64_t extent = axis == 0 ? size.m : size.n;
  const int side = cluster_side(config, axis);
  if (axis != ragged_axis(config) || size.groups == 1) return ceil_div<int64_t>(extent, side);
  const double reach = 2 * double(extent) / double(size.groups * side);
  const auto whole = double(int64_t(reach));
  const double each = (whole + 1) * (reach - whole / 2) / reach;
  const auto halves = int64_t(2 * each * double(size.groups));
  return lesser((halves + 1) / 2, most_tiles(extent, size.groups, side));
}

constexpr int64_t live_tiles(const GemmConfig& config, int64_t rows, int64_t columns) {
  if (config.trim != Trim::result) return rows * columns;
  int64_t tiles = 0;
  for (uint32_t row = 0; row < rows; ++row) tiles += triangle_tiles(config, row, uint32_t(columns));
  return tiles;
}

/// The blocks of a cluster, when K is split into `parts`.
constexpr int cluster_blocks(const GemmConfig& config, int parts) {
  return config.split == Split::cluster ? parts : config.cluster.m * config.cluster.n;
}

/// How a problem is spread over the GPU. A tile is a whole cluster's.
struct GemmGrid {
  int64_t rows;
  int64_t columns;
  int64_t matrix_tiles;
  int64_t tiles;
  int64_t steps;
  int parts;
  int64_t items;
  int64_t clusters;
  StreamPlan stream;
  int64_t band;
  bool upright;
  int ragged;
  int64_t group_tiles = 0;  ///< How many a group of rows is expected to have along that axis.

  /// `parts` is at most the number of steps. `resident` clusters can run at once.
  constexpr GemmGrid(const GemmConfig& config, const GemmSize& size, int parts, int64_t resident)
      : rows(expected_tiles(config, size, 0)),
        columns(expected_tiles(config, size, 1)),
        matrix_tiles(live_tiles(config, rows, columns)),
        tiles(size.batches * matrix_tiles),
        steps(ceil_div<int64_t>(size.k, config.tile.k)),
        parts(parts),
        items(config.split == Split::workspace ? tiles * parts : tiles),
        clusters(config.split == Split::cluster ? items
                                                : ceil_div(items, ceil_div(items, resident))),
        upright(has_upright_bands(config)),
        ragged(ragged_axis(config)) {
    // Uneven tiles, and blocks that share a multiprocessor, even out best with as many as fit.
    const bool uneven = config.trim > Trim::result;
    if (config.loop == Loop::all_threads || config.groups == Groups::k || uneven)
      clusters = lesser(items, resident);
    if (ragged >= 0) {
      const int64_t most =
          most_tiles(ragged == 0 ? size.m : size.n, size.groups, cluster_side(config, ragged));
      clusters = lesser(most * (ragged == 0 ? columns : rows), resident);
      group_tiles =
          greater<int64_t>(((ragged == 0 ? rows : columns) + size.groups / 2) / size.groups, 1);
    }
    if (config.split == Split::stream) stream = {config, tiles, steps, resident};
    if (stream.tiles > 0) clusters = tiles > resident ? resident : stream.clusters();
    const int64_t height = int64_t{config.tile.m} * config.cluster.m;
    const int64_t width = int64_t{config.tile.n} * config.cluster.n;
    int64_t square = 1;
    while (square * square * height < clusters * width) ++square;
    // Where a wave spans the result's width anyway, it is faster if a row's tiles lie close
    // together.
    if (2 * columns * square <= 3 * clusters)
      square = lesser<int64_t>(square, config.cluster.m > 1 ? 3 : 4);
    // Uneven tiles are in order of length only from one band to the next.
    if (uneven) square = lesser(square, ceil_div<int64_t>(down(), 8));
    // A group is cut into equal bands of at most this height.
    band = ragged >= 0 ? square * 3 / 2
                       : ceil_div(down(), greater<int64_t>((down() + square / 2) / square, 1));
  }

  /// The tiles that are cut into bands, and those along each band.
  [[nodiscard]] constexpr int64_t down() const { return upright ? columns : rows; }
  [[nodiscard]] constexpr int64_t across() const { return upright ? rows : columns; }

  /// How many clusters in all read the same tile of A, or of B.
  [[nodiscard]] constexpr int64_t readers(bool of_a) const {
    return ragged == (of_a ? 1 : 0) ? group_tiles : of_a ? columns : rows;
  }

  /// How many clusters of a wave read the same tile of A, or of B.
  [[nodiscard]] constexpr int64_t sharers(bool of_a, int64_t wave) const {
    if (ragged >= 0) {
      const int64_t height = lesser(group_tiles, band);
      return ragged == (of_a ? 1 : 0) ? height
                                      : lesser(readers(of_a), greater<int64_t>(wave / height, 1));
    }
    return of_a != upright ? lesser(across(), greater<int64_t>(wave / band, 1))
                           : lesser(lesser(down(), wave), greater(band, wave / across()));
  }
};

/// The workspace that stream K needs.
constexpr int64_t stream_partial_bytes(const GemmConfig& config, const GemmGrid& grid) {
  const GemmResources needs(config);
  return (grid.stream.parts - 1) * grid.stream.tiles * cluster_blocks(config, 1) *
         needs.tile_warps * needs.partial_bytes;
}

constexpr ScheduleParams schedule_params(const GemmGrid& grid, int64_t inner_batch) {
  const Divisor parts(grid.parts);
  const StreamPlan& stream = grid.stream;
  const int64_t last_band = grid.down() % grid.band;
  return {.clusters = uint32_t(grid.clusters),
          .items = uint32_t(grid.items - stream.tiles),
          .parts = parts,
          .tiles = Divisor(grid.tiles),
          .matrix_tiles = Divisor(grid.matrix_tiles),
          .inner_batch = Divisor(inner_batch),
          .tile_rows = uint32_t(grid.down()),
          .tile_columns = uint32_t(grid.across()),
          .full_bands = uint32_t(grid.down() / grid.band),
          .band_tiles =
              Divisor(grid.ragged < 0 ? grid.band * grid.across() : grid.readers(grid.ragged == 0)),
          .band_rows = Divisor(grid.band),
          .last_band_rows = Divisor(greater<int64_t>(last_band, 1)),
          .steps = Divisor(grid.steps),
          .part_steps = parts.divide(uint32_t(grid.steps)),
          .stream = {Divisor(greater<int64_t>(stream.tiles, 1)),
                     uint32_t(stream.parts * stream.tiles), uint32_t(stream.helpers),
                     uint32_t(stream.first_steps), uint32_t(stream.middle_steps)}};
}

/// An operand of groups of K, as `CompositeSource` addresses it.
inline TensorView<void, 4> slid_along_k(const TensorView<void, 4>& view, DataType type) {
  constexpr int64_t far = CompositeSourceParams::far_k;
  const int64_t k = view.extents[3];
  const int64_t line = k > 1 ? view.strides[3] : 16;
  // `far` times any multiple of this is a multiple of 2^64 bytes.
  const int64_t wrapping = (int64_t{1} << 35) / bytes_of(type);
  return {view.data,
          {far + 1, k + 1, view.extents[2], far},
          {round_up(line + 1, wrapping) - line, line, view.strides[2], line}};
}

/// The parameters of one operand, which is rows by K after two batch axes, and is A if `is_a`.
/// `encode(map, spec)` is the driver's, or the simulator's.
template <class Encode>
[[gnu::cold]] InputParams input_params(const GemmConfig& config, const GemmGrid& grid, bool is_a,
                                       TensorView<void, 4> view, InputMaps& maps, Encode encode) {
  const bool ragged = grid.ragged == (is_a ? 0 : 1);
  if ((ragged && config.gathers) || (is_a && has_packed_a(config))) return {};
  if (window_axis(config) == (is_a ? 2 : 3)) return {{}, int(view.extents[2]), 1, false};
  const GemmConfig::Input format = is_a ? config.a : config.b;
  if (slides_along_k(config)) view = slid_along_k(view, format.type);
  const Sharing sharing = sharing_of(result_config(config), is_a);
  const int share = sharing.lines;
  const TensorView<void, 4> lines = format.k_major ? view : view.transposed();
  // Skewed rows have a map for each class already, and a group starts at any row, so their boxes
  // are whole. So are those of parts, in which stale bytes could pass for a mark, and of doubles,
  // whose products leave TMA the time.
  const bool whole = ragged || config.parts > 1 || is_wide(config.a.type);
  const int64_t rows = whole                   ? round_up<int64_t>(1 << 30, share)
                       : is_a && config.skewed ? round_up<int64_t>(view.extents[2], share)
                                               : view.extents[2];
  const int edge = format.k_major ? int((rows - 1) % sharing.side + 1) % share : 0;
  if (edge != rows) encode(maps.whole, swizzled_map(lines, format.type, share));
  if (edge != 0) encode(maps.edge, swizzled_map(lines, format.type, edge));

  const bool broadcast = (view.extents[0] > 1 && view.strides[0] == 0) ||
                         (view.extents[1] > 1 && view.strides[1] == 0 && !ragged);
  return {.batch_scale = {view.strides[0] != 0, view.strides[1] != 0},
          .rows = int(rows),
          .sharers = int(grid.sharers(is_a, grid.clusters)),
          // Unaligned rows share their first and last sectors with the neighbouring steps.
          .read_once = grid.readers(is_a) == 1 && !broadcast &&
                       lines.strides[2] * bytes_of(format.type) % 64 == 0 && !config.skewed,
          .sharing = sharing};
}

/// Sets all but the epilogue, stream K's workspace, the classes of skewed rows, and what groups
/// read on the device. `a` is M by K, `b` is N by K and `d` is M by N, each after two batch axes.
/// With a workspace split, `d` is the partial products: part, matrix, row and column.
template <class Params, class Encode>
void set_gemm_params(Params& params, const GemmConfig& config, const GemmGrid& grid,
                     const TensorView<void, 4>& a, const TensorView<void, 4>& b,
                     const ResultView& d, Encode encode, const TensorView<void, 4>& second = {}) {
  if constexpr (!requires { params.source.a_maps; }) {
    static_cast<CopySourceParams&>(params.source) = {
        a.as<const void>(), b.as<const void>(), second.as<const void>(), {}, {}};
  } else {
    params.source.a = input_params(config, grid, true, a, params.source.a_maps, encode);
    params.source.b = input_params(config, grid, false, b, params.source.b_maps, encode);
  }
  if constexpr (is_same<decltype(params.source), CompositeSourceParams>) {
    if (config.paired && !config.swap) {
      params.source.second =
          input_params(config, grid, false, second, params.source.second_maps, encode);
    }
  }
  params.output.d = d;
  params.output.d.aligned = config.d.store == Store::aligned;
  if (stores_by_tma(config)) encode(params.output.map, swizzled_map(d.view, config.d.type, 16));
  params.schedule = schedule_params(grid, a.extents[1]);
  const GemmResources needs(config);
  params.schedule.fit = {uint32_t(config.tile.n), Divisor(config.cluster.m),
                         uint32_t(config.cluster.n), uint32_t(needs.stages),
                         uint32_t(needs.stage_bytes / 1024)};
}

template <class Epilogue>
constexpr CombineParams<Epilogue> combine_params(const TensorView<const void, 4>& partials,
                                                 const TensorView<void, 4>& d, Store store,
                                                 const Epilogue& epilogue) {
  const int64_t row_pairs = ceil_div<int64_t>(d.extents[3], 2);
  // Where D's columns are contiguous, a strip one sector wide suits both the reads and the writes.
  const int64_t strip_pairs = d.strides[2] == 1 ? lesser<int64_t>(row_pairs, 4) : row_pairs;
  const int64_t strips = ceil_div(row_pairs, strip_pairs);
  return {.partials = partials,
          .d = {.view = d, .aligned = store == Store::aligned},
          .pairs = uint32_t(d.extents[0] * d.extents[1] * d.extents[2] * strips * strip_pairs),
          .strip_pairs = Divisor(strip_pairs),
          .rows = Divisor(d.extents[2]),
          .strips = Divisor(strips),
          .inner_batch = Divisor(d.extents[1]),
          .epilogue = epilogue};
}

/// `to` has room to round each of its lines up to 16 bytes.
constexpr PadJob pad_job(Pad kind, const TensorView<const void, 4>& from,
                         const TensorView<void, 4>& to, int full_batches) {
  const bool squares = kind == Pad::transpose;
  const int64_t across = squares ? ceil_div<int64_t>(from.extents[3], PadJob::square)
                                 : ceil_div<int64_t>(to.extents[3], 8);
  const int64_t down = squares ? ceil_div<int64_t>(from.extents[2], PadJob::square) : to.extents[2];
  const int64_t block_units = squares ? 1 : PadJob::threads * (kind == Pad::lines ? 2 : 1);
  return {.from = from,
          .to = to,
          .blocks = uint32_t(ceil_div(to.extents[0] * to.extents[1] * down * across, block_units)),
          .units_across = Divisor(across),
          .units_down = Divisor(down),
          .inner_batch = Divisor(to.extents[1]),
          .full_batches = full_batches};
}

}  // namespace estoc
