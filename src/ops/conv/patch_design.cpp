// Tries teams and tiles on each way to cut a cell into jobs, and predicts their times.
#include "ops/conv/patch_design.hpp"

#include <bit>
#include <ranges>

#include "ops/conv/direct.hpp"
#include "ops/gemm/all_threads_cost.hpp"
#include "ops/gemm/cost.hpp"

namespace estoc::ops {
namespace {

using convolution::Columns;
using convolution::PatchLayout;
using convolution::Point;

constexpr int most_warps = 16;
constexpr int working_registers = 52;

/// Instructions are a warp's, and cycles a multiprocessor's.
constexpr struct {
  double item = 70;         ///< Instructions, to start a thread's copies.
  double unit = 9;          ///< For each of those.
  double line = 10;         ///< For each of a thread's rows of results.
  double band = 7;          ///< For each band of those, where four leave as a vector.
  double single_band = 22;  ///< Where they do not.
  double issue = 3.2;       ///< Instructions in a cycle.
  double overlap = 2;
  double few_warps =
      1.5;            ///< Over the warps on a multiprocessor, the share of time that latencies add.
  double tile = 250;  ///< Cycles of a tile's barrier, that another block may hide.
  double latency = 1300;   ///< Of a patch's first bytes.
  double l2_bytes = 30;    ///< In a cycle.
  double piece = 3;        ///< Cycles, to store neighbouring channels of one position.
  double weight = 30;      ///< Instructions, to store one of a weight gradient's sums.
  double gradient = 1.35;  ///< Times what is counted for a weight gradient.
  double start = 2;        ///< In µs.
  double spreading = 1.5;
  double copying = 1.7;  ///< Times what its bytes take.
} rates;

bool is_aligned(const ArrayView& view, std::initializer_list<int> axes) {
  const std::optional<Operand> flat = flattened({view, 0}, {{{}, {}, {}, {1, 2}}});
  return flat && (flat->view.extents[3] == 1 || flat->view.strides[3] == 1) &&
         misalignment(view) == 0 && std::ranges::all_of(axes, [&](int axis) {
           return view.extents[axis] == 1 || view.strides[axis] % 8 == 0;
         });
}

class Designer {
 public:
  Designer(const ConvBuilder& builder, const Convolution& convolution, const PatchShape& shape,
           const PatchJobs& jobs, std::optional<PatchDesign>& best)
      : builder_(builder),
        convolution_(convolution),
        jobs_(jobs),
        best_(best),
        sms_(builder.sm_count()),
        design_{&shape,
                &jobs,
                {convolution.images().view.type, convolution.arrays.d.view.type, convolution.axes,
                 shape.runs, shape.bands, shape.slabs, 0, Columns::singles}} {
    const ArrayView& places = convolution.places();
    grid_[0] = int(places.extents[0]);
    for (int axis = 1; axis < 4; ++axis)
      grid_[axis] = ceil_div(int(places.extents[axis + 2]), jobs.cell[axis - 1]);
    design_.slices =
        ceil_div<int64_t>(convolution.groups() * convolution.written(), jobs.slice.written);
    const bool vectors = has_vectors(places, jobs.slice);
    if (!convolution.sums_weights() &&
        (jobs.slice.written | convolution.groups() * convolution.written()) % 2 == 0)
      design_.config.columns = vectors ? Columns::vectors : Columns::pairs;
    const ArrayView& images = convolution.images().view;
    const double image_bytes = 2 * double(count_elements(images));
    const double place_bytes = double(count_elements(places)) * bytes_of(places.type);
    const double widening = jobs.slice.read_step > 0
                                ? 1
                                : jobs.slice.held / double(images.extents[1] * images.extents[2]);
    const bool copies = patch_rows(images, jobs.slice) == PatchRows::unfit;
    const bool thin = jobs.slice.read_step > 0 && jobs.slice.read_step < 32;
    dram_ =
        builder.moving((image_bytes * (copies ? widening : 1) + place_bytes) * (thin ? 1.15 : 1));
    if (copies)
      copying_ += rates.spreading + rates.copying * builder.moving(image_bytes * (1 + widening));
    if (convolution.sums_weights() && !vectors)
      copying_ += rates.spreading + rates.copying * builder.moving(2 * place_bytes);
    int channels = 0;
    for (const auto& column : jobs.columns | std::views::take(8 * shape.runs * shape.bands)) {
      if (column.channel != column.none) channels = std::max(channels, column.channel + 1);
    }
    piece_ = std::clamp(channels, 8, 32);
  }

  void try_results() {
    convolution::PatchConfig& config = design_.config;
    if (design_.job_count() % config.runs != 0) return;
    const int steps = ceil_div(jobs_.longest, 2);
    if (design_.shape->by_wgmma) {
      // Each wait costs about as much as a step.
      config.depth = std::ranges::min(
          {4, 3, 2}, {}, [&](int depth) { return ceil_div(steps, depth) * (depth + 1); });
    }
    design_.job_units = 2 * round_up(steps, std::max(config.depth, 1));
    if (design_.job_count() * design_.job_units > PatchLayout::most_units) return;
    for (const auto& [warps, blocks] : {std::pair{8, 2}, {16, 1}, {8, 1}, {4, 4}}) {
      design_.warps = warps;
      design_.blocks_per_sm = blocks;
      const int least = ceil_div(warps / config.team_warps(), design_.job_count() / config.runs);
      for (const int times : {1, 2, 4}) {
        design_.slab_groups = least * times;
        try_cells(16 * config.team_warps() * config.slabs * design_.slab_groups);
      }
    }
  }

  void try_weights() {
    convolution::PatchConfig& config = design_.config;
    config.result = DataType::f32;
    config.depth = design_.shape->by_wgmma ? 2 : 0;
    design_.job_units = jobs_.longest;
    // A cell is wholly inside the result or wholly outside, and each of its bands is a vector of
    // `dy`.
    for (int axis = 0; axis < 3; ++axis) {
      if (convolution_.places().extents[axis + 3] % jobs_.cell[axis] != 0) return;
    }
    if ((jobs_.slice.written | convolution_.groups() * convolution_.written()) % 8 != 0) return;
    const int slabs = ceil_div(jobs_.longest, 2 * config.team_warps());
    for (int groups = 1; groups <= slabs; ++groups) {
      config.slabs = ceil_div(slabs, groups);
      design_.slab_groups = groups;
      if (ceil_div(slabs, config.slabs) != groups) continue;
      for (int shares = 1;
           (design_.warps = design_.tasks() * shares * config.team_warps()) <= most_warps;
           shares *= 2) {
        design_.shares = shares;
        for (int blocks = 1; design_.warps >= 4 && blocks * design_.warps <= most_warps;
             blocks *= 2) {
          design_.blocks_per_sm = blocks;
          for (int cells = 64; cells <= 1024; cells *= 2) {
            if (cells % (16 * shares * std::max(config.depth, 1)) == 0) try_cells(cells);
          }
        }
      }
    }
  }

 private:
  /// Tries tiles of up to so many cells.
  void try_cells(int cells) {
    const convolution::PatchConfig& config = design_.config;
    const int registers =
        4 * config.slabs * (config.runs * config.bands + std::max(config.depth, 1)) +
        (config.depth == 0 ? config.bands : 0) + working_registers;
    if (registers >
        std::min(255,
                 sm_registers / (32 * round_up(design_.warps * design_.blocks_per_sm, 4)) / 8 * 8))
      return;
    const int step = 16 * design_.shares * std::max(config.depth, 1);
    int before = 0;
    for (const int most : {4, 8, 16, 32, 64, cells}) {
      Point& tile = design_.tile;
      int room = cells;
      for (int axis = 3; axis >= 0; --axis) {
        // In three dimensions, the first two share what is left.
        const int side = axis == 3 || (axis == 2 && grid_[1] > 1) ? std::min(room, most) : room;
        tile[axis] = ceil_div(grid_[axis], ceil_div(grid_[axis], side));
        room /= tile[axis];
      }
      if (tile[3] == std::exchange(before, tile[3])) continue;
      design_.cells = convolution_.sums_weights() ? round_up(int(tile.product()), step) : cells;
      if (!lay_out()) continue;
      design_.microseconds = predict();
      if (!best_ || design_.microseconds < best_->microseconds) best_ = design_;
    }
  }

  /// Gives false if a spot's code has no room.
  bool place_fields() {
    int next = convolution::Spot::channel_bits;
    uint64_t guards = uint64_t{1} << next;
    for (int axis = 0; axis < 4; ++axis) {
      design_.shifts[axis] = ++next;
      next +=
          int(std::bit_width(unsigned(design_.tile[axis] * (axis > 0 ? jobs_.cell[axis - 1] : 1))));
      guards |= uint64_t{1} << next;
    }
    design_.guards = uint32_t(guards);
    return next < 32;
  }

  /// A thread takes as many rows as leave each thread one turn.
  void deal_rows() {
    const int rows = design_.extents[2];
    const int across = int(design_.extents.product()) / rows * jobs_.cell_units;
    design_.thread_rows = ceil_div(rows, std::clamp(32 * design_.warps / across, 1, rows));
    design_.items = across * ceil_div(rows, design_.thread_rows);
  }

  /// Gives false if shared memory has no room.
  bool lay_out() {
    PatchDesign& design = design_;
    design.extents[0] = design.tile[0];
    for (int axis = 1; axis < 4; ++axis) {
      design.extents[axis] = (design.tile[axis] - 1) * (axis == 3 ? 1 : jobs_.advance[axis - 1]) +
                             jobs_.high[axis - 1] - jobs_.low[axis - 1] + 1;
    }
    if (design.extents.product() * jobs_.cell_units > 1 << 14) return false;
    if (!place_fields()) return false;
    deal_rows();
    // With odd pitches, eight neighbouring cells are in different banks, also where they pass to a
    // new row.
    design.pitches[3] = jobs_.cell_units | 1;
    design.pitches[2] = design.extents[3] * design.pitches[3];
    for (int more = 0; more < 8 && design.tile[3] % 8 != 0; ++more) {
      if (((design.pitches[2] + more) * jobs_.advance[1] - design.tile[3] * design.pitches[3]) %
              8 !=
          0)
        continue;
      design.pitches[2] += more;
      break;
    }
    for (int axis = 1; axis >= 0; --axis)
      design.pitches[axis] = design.extents[axis + 1] * design.pitches[axis + 1];
    design.patch_bytes = round_up(16 * design.extents[0] * design.pitches[0], 128);
    const bool weights = convolution_.sums_weights();
    const int planes =
        weights ? 16 * design.job_count() * design.config.bands * (design.cells + 1) : 0;
    design.stage_bytes = round_up(design.patch_bytes + planes, 128);
    design.shared_bytes = convolution::patch_header_bytes(int(jobs_.columns.size()), design.cells) +
                          (weights ? 0 : design.weight_bytes()) + 2 * design.stage_bytes;
    design.tiles = ceil_div(grid_, design.tile).product();
    design.ranks =
        std::clamp<int64_t>(int64_t{sms_} * design.blocks_per_sm / design.slices, 1, design.tiles);
    design.ranks = ceil_div(design.tiles, ceil_div(design.tiles, design.ranks));
    return design.shared_bytes <=
           sm_shared_bytes(builder_.tuning.architecture) / design.blocks_per_sm -
               reserved_shared_bytes;
  }

  [[nodiscard]] double predict() const {
    const PatchDesign& design = design_;
    const convolution::PatchConfig& config = design.config;
    const bool weights = convolution_.sums_weights();
    const bool by_wgmma = config.depth > 0;
    const int team = config.team_warps();
    const int bands = design.job_count() * config.bands;
    // Each of these is one warp's, for one job and one step.
    const int teams = design.warps / team;
    const double tasks = weights ? design.tasks() : round_up(design.tasks(), teams) * config.runs;
    const double steps = tasks * team * (weights ? design.cells / 16 : design.job_units / 2);
    const double products = config.slabs * config.bands;
    const double units =
        double(design.extents.product()) * jobs_.cell_units + (weights ? design.cells * bands : 0);
    const double lines = weights ? 0 : tasks / config.runs * team * 2 * config.slabs;
    const double reading =
        steps * (4 * config.slabs + (by_wgmma ? products / 2 : 2 * config.bands) + int{weights}) +
        units / 8;
    const double multiplying =
        steps * products *
        (by_wgmma ? 1 + 0.5 / config.depth
                  : 2048 / products_each(config.type, builder_.device().architecture));
    const double band = config.columns == Columns::vectors ? rates.band : rates.single_band;
    const double issuing =
        ((design.items * rates.item + units * rates.unit) / 32 + design.warps * 2 * rates.item +
         lines * (rates.line + band * config.runs * config.bands) +
         steps * (4 + 2 * config.slabs + (by_wgmma ? config.slabs : products + config.bands))) /
        rates.issue;
    const double storing = weights ? 0 : rates.piece * design.cells * 8 * bands / piece_;
    const int64_t blocks = design.slices * design.ranks;
    const double together =
        double(std::min<int64_t>(design.blocks_per_sm, ceil_div<int64_t>(blocks, sms_)));
    const double each = together * soft_max(rates.overlap, {reading, multiplying, issuing}) *
                            (1 + rates.few_warps / (together * design.warps)) +
                        together * storing + rates.tile / together;
    const double loading = rates.latency + together * 16 * units / rates.l2_bytes;
    const double once = weights
                            ? together * design.warps * 4 * products * rates.weight / rates.issue
                            : together * design.weight_bytes() / rates.l2_bytes;
    const double rounds = double(ceil_div<int64_t>(blocks, int64_t{sms_} * design.blocks_per_sm));
    const double cycles =
        rounds * (loading + once +
                  double(ceil_div(design.tiles, design.ranks)) * soft_max(4, {each, loading}));
    return copying_ + rates.start +
           (weights ? rates.gradient : 1) *
               soft_max(4, {1e6 * cycles / builder_.device().clock_hertz, dram_}) +
           (weights ? WeightParts::microseconds(builder_, convolution_, double(design.parts()))
                    : rates.spreading);
  }

  const ConvBuilder& builder_;
  const Convolution& convolution_;
  const PatchJobs& jobs_;
  std::optional<PatchDesign>& best_;
  int sms_;
  PatchDesign design_;
  Point grid_{};  ///< All cells.
  double dram_ = 0;
  double copying_ = 0;
  int piece_ = 0;  ///< The channels that leave together.
};

}  // namespace

PatchRows patch_rows(const ArrayView& images, const PatchSlice& slice) {
  const int64_t channels = images.extents[1] * images.extents[2];
  if (slice.held % 8 == 0)
    return is_aligned(images, {0, 3, 4, 5}) ? PatchRows::by_position : PatchRows::unfit;
  const bool dense =
      slice.held == channels && (images.extents[5] == 1 || images.strides[5] == channels);
  return dense && is_aligned(images, {0, 3, 4}) ? PatchRows::merged : PatchRows::unfit;
}

bool has_vectors(const ArrayView& places, const PatchSlice& slice) {
  return bytes_of(places.type) == 2 &&
         (slice.written | places.extents[1] * places.extents[2]) % 8 == 0 &&
         is_aligned(places, {0, 3, 4, 5});
}

std::vector<PatchDesign> patch_designs(const ConvBuilder& builder, const Convolution& convolution) {
  std::vector<PatchDesign> all;
  const std::vector<PatchJobs>& cuts = patch_jobs(convolution);
  const ArrayView& images = convolution.images().view;
  for (const PatchShape& shape : patch_shapes()) {
    if ((shape.slabs == 0) != convolution.sums_weights() ||
        (shape.by_wgmma && builder.tuning.architecture != hopper) ||
        (!builder.tuning.operation.empty() && builder.tuning.operation != shape.name))
      continue;
    std::optional<PatchDesign> best;
    for (const PatchJobs& jobs : cuts) {
      // A merged row's elements are counted in 32 bits.
      if (jobs.bands != shape.bands ||
          (jobs.slice.held % 8 != 0 && images.extents[5] * jobs.slice.held >> position_bits != 0))
        continue;
      Designer designer(builder, convolution, shape, jobs, best);
      if (convolution.sums_weights()) {
        designer.try_weights();
      } else {
        designer.try_results();
      }
    }
    if (best) all.push_back(*best);
  }
  std::ranges::stable_sort(all, {}, &PatchDesign::microseconds);
  return all;
}

}  // namespace estoc::ops
