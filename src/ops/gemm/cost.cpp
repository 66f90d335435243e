// Predicts the time of Hopper's loop, from the work of the busiest multiprocessor and the traffic
// in DRAM and L2.
#include "ops/gemm/cost.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ops/gemm/step_cost.hpp"

namespace estoc::ops {
namespace {

constexpr double far_rows = 32768;  ///< In bytes.
constexpr double crowded_byte = 6;  ///< Only long runs of calls show it, so it is set by hand.

/// What a traced epilogue adds.
constexpr struct {
  double instruction = 5.5;  ///< For a million elements, with two warps on each scheduler.
  double lone_warp = 1.3;    ///< With one, nothing covers its latencies.
  double hidden = 0.1;       ///< The share that slows the other consumer's products.
  double staggered = 1;      ///< Consumers in turn hide this many times their products.
  double direct_byte = 4;    ///< These three count as instructions.
  double folding_down = 6;
  double folding_across = 128;  ///< For each row of a tile.
  double table = 2;
  double scattering = 2;     ///< Times what rows take that threads store in order.
  double aimed = 0.6;        ///< The same, where a warp has looked up its rows beforehand.
  double group_columns = 5;  ///< The same for a group's rows, if the operands are swapped.
  double streaming =
      1.04;              ///< Handing sums over leaves an epilogue or a promotion fewer registers.
  double uneven = 1.06;  ///< Blocks that take tiles in turn wait for those that met no short one.
} fused_rates;

/// What narrow formats change, apart from their products.
constexpr struct {
  double team_sums = 0.5;        ///< What each pair of teams adds to a cluster's exchange.
  double sliced_exchange = 0.6;  ///< With `decodes_slices`, these two are shares of the usual.
  double sliced_l2 = 0.07;
} narrow_rates;

/// What a convolution's windows add.
constexpr struct {
  double shared_filter = 0.42;  ///< The shortest step, where only the filter is multicast.
  double swapped = 1.05;
} window_rates;

/// How the kernel's A or B is loaded.
struct Loads {
  double lines;       ///< Of 128 bytes, that a block receives in a step.
  double straddling;  ///< The share of them that cross a multiple of 128 bytes.
  double clipped;     ///< The share of a line that lies outside the operand, in the last tile.
  double zeros;  ///< What each line takes more on average, as the last step passes the end of K.
  int peers;     ///< The blocks that share them by multicast.
  double bytes;  ///< Of the operand, in millions.
  double dram_bytes;  ///< The same, weighted by how wastefully it is read.
};

class Estimate {
 public:
  Estimate(const GemmConfig& config, const GemmGrid& grid, const GemmTraits& traits,
           const runtime::DeviceInfo& device, const GemmRates& rates)
      : config_(config),
        needs_(config),
        grid_(grid),
        traits_(traits),
        rates_(rates),
        size_(kernel_size(traits, config)),
        sms_(device.sm_count),
        l2_size_(double(device.l2_bytes) / million),
        blocks_(cluster_blocks(config, grid.parts)),
        slots_(std::max(device.resident_clusters[0][blocks_], 1)),
        area_(config.tile.m * config.tile.n / million),
        teams_(k_teams(config)),
        factors_(config.paired ? 2 : 1),
        results_(double(size_.batches) * double(size_.m) * double(size_.n) / million),
        depth_(double(ceil_div(grid.items, std::min(slots_, grid.clusters)))),
        a_(loads(true)),
        b_(loads(false)) {}

  [[nodiscard]] double microseconds() const {
    const bool late = 2 * grid_.clusters > slots_ * config_.blocks_per_sm;
    const double starting = rates_.start(needs_.tile_warps) +
                            (multicasts() ? rates_.cluster_start(blocks_) : 0) +
                            (late && config_.blocks_per_sm == 1 ? rates_.late_start : 0) +
                            rates_.first_step * needs_.stage_bytes / million;
    const double looping = steps() * with_windows(step());
    const double l2 = (decodes_slices(config_) ? narrow_rates.sliced_l2 : 1) *
                      (l2_bytes(a_, true) + l2_bytes(b_, false));
    const double busiest = starting + soft_max(rates_.l2_overlap, {looping, rates_.l2_limit * l2}) +
                           finishing() + evaluating(looping / depth_);
    return unevenness() *
               soft_max(rates_.chip_overlap, {busiest, dram() + (late ? rates_.late_dram : 0),
                                              hottest_line(a_) + hottest_line(b_)}) +
           rates_.l2 * l2 + crowding() + exchange() + padding() + rewriting() + other_launches() +
           (is_fitted(config_) ? rates_.fitting(looping) : 0);
  }

 private:
  [[nodiscard]] bool multicasts() const { return config_.cluster.m * config_.cluster.n > 1; }
  [[nodiscard]] bool pads() const { return !traits_.inputs[0].direct || !traits_.inputs[1].direct; }
  [[nodiscard]] bool streams() const { return grid_.stream.tiles > 0; }
  [[nodiscard]] double exchange_share() const {
    return decodes_slices(config_) ? narrow_rates.sliced_exchange : 1;
  }

  [[nodiscard]] Loads loads(bool is_a) const {
    const InputTraits& input = traits_.kernel_a(config_.swap == is_a);
    const int side = is_a ? config_.tile.m : config_.tile.n;
    const int64_t tiles = is_a ? grid_.rows * config_.cluster.m : grid_.columns * config_.cluster.n;
    const int64_t extent = is_a == config_.swap ? traits_.size.n : traits_.size.m;
    const bool unshared = grid_.readers(is_a) == 1;
    const int count = is_a == config_.swap ? factors_ : 1;
    const bool packed = input.packing.code != Code::none;
    const bool ragged = grid_.ragged == (is_a ? 0 : 1);
    double rows =
        ragged || packed ? side : count * double(is_a ? size_.m : size_.n) / double(tiles);
    double straddling = is_a && config_.skewed ? 7.0 / 8 : input.straddling;
    double waste =
        unshared && !packed && config_.tile.k * input.bytes() == full_line_bytes
            ? 1 + rates_.short_dram_runs(std::min(double(size_.k) * input.bytes() / far_rows, 1.0))
            : 1;
    double clipped = 0;
    const bool k_major = (is_a ? config_.a : config_.b).k_major;
    const double past_k = 1 - double(size_.k) / double(grid_.steps * config_.tile.k);
    if (!k_major) {
      clipped = double(-(is_a ? size_.m : size_.n) & 63) / 64;
      // Such a tile is loaded in whole panels, which overlap the next tile's if its side is ragged.
      const double excess = double(round_up(side, 64)) / side;
      rows = std::max(rows * (tiles > 1 ? excess : 1), 64.0);
      waste = unshared && tiles > 1 ? excess : 1;
      if (tiles > 1) straddling = std::max(straddling, 1 - std::gcd(side, 64) / 64.0);
    }
    const double bytes = count * double(input.matrices) * double(extent) * double(traits_.size.k) *
                         input.bytes() / input.repeats / million;
    return {rows * config_.tile.k * input.bytes() / full_line_bytes,
            straddling,
            clipped,
            k_major ? (past_k > 0 ? rates_.clipped_k / double(grid_.steps) : 0)
                    : rates_.outside_line * past_k,
            is_a ? config_.cluster.n : config_.cluster.m,
            bytes,
            bytes * waste};
  }

  /// Light blocks start beside those of the call before, where two may land on one idle
  /// multiprocessor. They end late by the time that it takes to read one's operands alone.
  [[nodiscard]] double crowding() const {
    const double idle = 2 - 2 * double(grid_.clusters) / double(slots_);
    if (config_.blocks_per_sm == 1 || config_.split != Split::none || idle >= 1) return 0;
    return idle * idle * crowded_byte * (a_.bytes + b_.bytes) / double(grid_.clusters);
  }

  [[nodiscard]] double unevenness() const {
    const bool claims = claims_tiles(config_) && traits_.fused && traits_.fused->folds.empty();
    const bool long_groups =
        grid_.ragged >= 0 && (grid_.ragged == 0 ? grid_.rows : grid_.columns) > size_.groups;
    const bool uneven = long_groups || (grid_.ragged >= 0 && multicasts());
    return uneven && depth_ > 1 && !claims ? fused_rates.uneven : 1;
  }

  [[nodiscard]] double steps() const {
    if (streams()) {
      const bool cramped = !traits_.is_plain() && !decodes_slices(config_);
      return (double(grid_.stream.whole * grid_.steps) +
              rates_.stream_steps * grid_.stream.length) *
             (cramped ? fused_rates.streaming : 1);
    }
    // Uneven tiles fill the gaps that the longest leave.
    const double tiles =
        config_.trim > Trim::result
            ? std::max(1.0, trimmed_share(config_, size_) * double(grid_.items) / double(slots_))
            : depth_;
    const double steps = tiles * double(ceil_div<int64_t>(grid_.steps, grid_.parts));
    if (config_.blocks_per_sm == 1 || depth_ > 1) return steps;
    if (pads()) return steps * (1 + rates_.padded_crowding);
    return steps * (1 + rates_.crowding * std::pow(double(grid_.clusters) / double(slots_), 3));
  }

  [[nodiscard]] double step() const {
    const auto requests = [&](const Loads& input) {
      return (input.lines *
                  (rates_.line + rates_.straddling_line * input.straddling + input.zeros) +
              config_.tile.k * rates_.clipped_line * input.clipped) /
             input.peers;
    };
    const StepLoad load{traits_.fused.has_value(), depth_,
                        streams() ? 1 : double(grid_.items * blocks_) / (depth_ * sms_)};
    const double coupling = multicasts() ? 1 + rates_.coupling * (blocks_ - 2) : 1;
    return coupling *
               soft_max(rates_.step_overlap,
                        {multiplying_microseconds(config_, needs_, rates_, load),
                         rates_.receiving(full_line_bytes * (a_.lines + b_.lines) / million),
                         requests(a_) + requests(b_) + queueing(a_, true) + queueing(b_, false),
                         rates_.load_latency / (needs_.stages - teams_),
                         is_fitted(config_) ? rates_.fitted_step : rates_.shortest_step}) +
           (multicasts() ? rates_.multicast_step : 0);
  }

  [[nodiscard]] double with_windows(double step) const {
    if (!traits_.windows || config_.windows.along_k) return step;
    const bool shares_filter = multicasts() && (config_.swap ? b_ : a_).peers == 1;
    return std::max(step * (config_.swap ? window_rates.swapped : 1),
                    shares_filter ? window_rates.shared_filter : 0);
  }

  /// Requests for the same line wait for one another in L2.
  [[nodiscard]] double queueing(const Loads& input, bool is_a) const {
    const double share = double(grid_.sharers(is_a, std::min(grid_.clusters, slots_))) / sms_;
    return share * input.lines / input.peers * rates_.shared_line(input.straddling);
  }

  /// The time after each tile's last step that no other tile's steps hide.
  [[nodiscard]] double finishing() const {
    const double width = bytes_of(config_.d.type) / 2.0;
    const double area = area_ / factors_;
    const double stored = traits_.fused && !traits_.fused->stages ? 0 : area;
    const double per_warp = stored / needs_.tile_warps;
    const bool reads_c = traits_.c_bytes > 0 && config_.split != Split::workspace;
    const double reading_c = reads_c ? rates_.reading_c(traits_.c_bytes * area) : 0;
    if (config_.split == Split::cluster) {
      const int64_t waves = ceil_div(grid_.items, slots_ * config_.blocks_per_sm);
      const double sent = double(grid_.parts) / (grid_.parts + 1);  // A block's own is cheap.
      return exchange_share() *
                 rates_.cluster_sum(depth_ * area_ * sent *
                                    (1 + narrow_rates.team_sums * teams_ * (teams_ - 1) / 2)) +
             rates_.owned_results * per_warp / (grid_.parts * teams_) +
             rates_.cluster_wave * double(waves - 1) + depth_ * reading_c;
    }
    const double column_store =
        rates_.row_store.each *
        (grid_.ragged == 1 && !has_packed_a(config_) ? fused_rates.group_columns : 1);
    const double last =
        rates_.last_store + (config_.d.store == Store::columns ? rates_.last_columns : 0);
    const double by_threads = config_.d.store == Store::elements  ? rates_.element_store * per_warp
                              : config_.d.store == Store::columns ? column_store * per_warp
                              : config_.d.store == Store::rows ? rates_.row_store(per_warp * width)
                                                               : 0;
    const double undeferred = needs_.defers_stores ? 0 : rates_.undeferred_store * stored * width;
    const double scattering = (aims_rows(config_) ? fused_rates.aimed
                               : config_.scatters ? fused_rates.scattering
                                                  : 0) *
                              rates_.row_store(per_warp * width);
    const double between =
        config_.ping_pong ? 0 : rates_.between_tiles(area) + undeferred + reading_c + scattering;
    const bool cuts = is_fitted(config_) && stores_by_tma(config_) &&
                      config_.tile.n * int(2 * width) % full_line_bytes != 0;
    return (depth_ - 1) * between + depth_ * (by_threads + (cuts ? rates_.cut_chunk : 0)) +
           last * stored + reading_c;
  }

  /// The time of a traced epilogue that no products hide. Those of a tile take `looping`.
  [[nodiscard]] double evaluating(double looping) const {
    if (!traits_.fused || config_.split == Split::workspace) return 0;
    const FusedTraits& fused = *traits_.fused;
    double work = fused.work + fused_rates.direct_byte * fused.direct_bytes;
    for (const auto& [fold, axis] : fused.folds) {
      // Down the tile, a thread has few elements of a line, so lanes merge nearly all of them.
      if (axis == (config_.swap ? 1 : 0))
        work += fused_rates.folding_down * (finds_index(fold) ? 3 : 1);
      if (axis == (config_.swap ? 0 : 1)) work += fused_rates.folding_across / config_.tile.n;
    }
    const double own = area_ / factors_ / grid_.parts * work * fused_rates.instruction;
    const double each = needs_.tile_warps == 4 ? own * fused_rates.lone_warp : own;
    if (staggers(config_) && grid_.steps <= staggered_steps(needs_.stages))
      return depth_ * std::max(each - fused_rates.staggered * looping, fused_rates.hidden * each);
    if (!config_.ping_pong) return depth_ * each;
    return each + (depth_ - 1) * (std::max(each - looping, 0.0) / 2 + fused_rates.hidden * each);
  }

  /// The table of groups, and the second half of each reduction.
  [[nodiscard]] double other_launches() const {
    if (!traits_.fused) return 0;
    double time = config_.groups != Groups::none ? fused_rates.table : 0;
    for (const auto& [fold, axis] : traits_.fused->folds) {
      const GemmConfig::Tile tile = result_config(config_).tile;
      const int side = (axis == 0) != config_.swap ? tile.m : tile.n;
      time += rates_.combining(axis == all_axes ? 0 : results_ / side * partial_bytes(fold, axis));
    }
    return time;
  }

  [[nodiscard]] double dram() const {
    const double written = results_ * traits_.result_bytes();
    const double weight = config_.skewed && config_.swap ? rates_.skewed_dram : 1;
    return rates_.dram(a_.dram_bytes + b_.dram_bytes + weight * written +
                       results_ * traits_.c_bytes) +
           rates_.split_sector * traits_.split_sectors * std::max(written - l2_size_ / 2, 0.0) *
               full_line_bytes / run_bytes();
  }

  /// What one store writes of a line of the result.
  [[nodiscard]] double run_bytes() const {
    if (config_.split == Split::workspace) return 4 * full_line_bytes;
    if (config_.d.store == Store::aligned) return full_line_bytes;
    if (config_.d.store != Store::rows) return 16 * bytes_of(config_.d.type);
    return std::min(config_.tile.n * bytes_of(config_.d.type), needs_.warp_buffer_bytes() / 8);
  }

  /// What L2 serves of one operand, if the clusters that share a tile lie scattered over the chip.
  /// Loads that multicast never merge with others.
  [[nodiscard]] double l2_bytes(const Loads& input, bool is_a) const {
    const double bytes = requested_bytes(input) * (1 + rates_.straddling_l2 * input.straddling);
    if (input.peers > 1) return bytes;
    const int64_t wave = std::min(grid_.clusters, slots_ * config_.blocks_per_sm);
    const auto sharers = double(grid_.sharers(is_a, wave));
    // The parts of a split K take turns, so there a tile's sharers are launched side by side.
    const double spread = config_.split == Split::workspace || config_.split == Split::stream
                              ? std::min(double(wave), rates_.split_spread * double(grid_.tiles))
                              : double(wave);
    const double near = std::min(1.0, rates_.merging_sms / (spread * blocks_));
    const double unmerged = (1 - std::pow(1 - near, sharers)) / (near * sharers);
    return bytes * std::lerp(unmerged, 1.0, rates_.never_merged);
  }

  [[nodiscard]] double requested_bytes(const Loads& input) const {
    return double(grid_.tiles * config_.cluster.m * config_.cluster.n) * double(grid_.steps) /
           input.peers * input.lines * full_line_bytes / million;
  }

  /// L2 answers the requests for one line in turn, which shows where an operand has only a few.
  [[nodiscard]] double hottest_line(const Loads& input) const {
    const double padding = double(round_up<int64_t>(size_.k, 8)) / double(size_.k);
    return rates_.hot_line * requested_bytes(input) /
           std::max(input.bytes * padding, 8 * full_line_bytes / million);
  }

  /// Partial sums that pass through the workspace.
  [[nodiscard]] double exchange() const {
    if (streams()) {
      const auto others = double(grid_.stream.parts - 1);
      return exchange_share() *
             (rates_.stream_sum(area_ * others * double(grid_.stream.tiles * blocks_)) +
              (grid_.tiles > grid_.clusters ? 0 : rates_.stream_wait(others)));
    }
    if (config_.split != Split::workspace) return 0;
    const bool scattered = traits_.store[config_.swap ? 1 : 0] == Store::elements;
    return rates_.combining(4 * results_ * grid_.parts) + rates_.combined_part * grid_.parts +
           (scattered ? rates_.scattered_combining * results_ : 0);
  }

  /// Swapped and skewed, each class of rows writes a part of every sector. What has left L2 since
  /// the class before is read and written again, and holds up the stores.
  [[nodiscard]] double rewriting() const {
    if (!config_.skewed || !config_.swap) return 0;
    const double bytes = results_ * traits_.result_bytes();
    return (traits_.kernel_a(true).skew_classes - 1) * 2 * rates_.dram.each * bytes *
           std::min(1.0, bytes / l2_size_);
  }

  [[nodiscard]] double padding() const {
    if (!pads()) return 0;
    const bool copies_a = !traits_.kernel_a(config_.swap).direct;
    const bool copies_b = !traits_.kernel_a(!config_.swap).direct;
    const double bytes = (copies_a && !config_.skewed ? a_.bytes : 0) + (copies_b ? b_.bytes : 0);
    return rates_.padding(2 * bytes) + (config_.skewed ? rates_.skewing : 0);
  }

  const GemmConfig& config_;
  GemmResources needs_;
  const GemmGrid& grid_;
  const GemmTraits& traits_;
  const GemmRates& rates_;
  GemmSize size_;
  int sms_;
  double l2_size_;
  int blocks_;     ///< In a cluster.
  int64_t slots_;  ///< The clusters that fit with one block on each multiprocessor.
  double area_;
  int teams_;
  int factors_;
  double results_;
  double depth_;  ///< The tiles that pass through the busiest multiprocessor.
  Loads a_;
  Loads b_;
};

}  // namespace

double predict_microseconds(const GemmConfig& config, const GemmGrid& grid,
                            const GemmTraits& traits, const runtime::DeviceInfo& device,
                            const GemmRates& rates) {
  return Estimate(config, grid, traits, device, rates).microseconds();
}

}  // namespace estoc::ops
