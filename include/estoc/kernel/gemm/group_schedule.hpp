// The Schedule of a grouped GEMM, which follows a table that the kernel before it wrote.
#pragma once

#include "estoc/isa/barrier.hpp"
#include "estoc/isa/memory.hpp"
#include "estoc/kernel/gemm/schedule.hpp"

namespace estoc {

/// The group is the inner batch index. Rows of the caller's are cut into tiles group by group, and
/// a band of tiles never spans two groups, so it reads one matrix of `b`.
template <GemmConfig config>
class RowGroupSchedule : public ScheduleDefaults {
  static constexpr int ragged = config.swap ? 1 : 0;

 public:
  ESTOC_DEVICE explicit RowGroupSchedule(const ScheduleParams& params)
      : params_(params), item_(isa::cluster_index()) {
    isa::wait_for_previous_kernel();
    items_ = params.groups->tiles * params.band_tiles.value;
  }

  ESTOC_DEVICE bool done() const { return item_ >= items_; }

  /// `band_tiles` counts the tiles along the other axis.
  ESTOC_DEVICE Work next() {
    const GroupSpan band = params_.groups->spans[params_.band_tiles.divide(item_).quotient];
    const uint32_t in_band = item_ - band.first_tile * params_.band_tiles.value;
    const uint32_t across = in_band / band.tiles;
    const uint32_t down = in_band - across * band.tiles;
    item_ += params_.clusters;

    constexpr Place side{config.tile.m, config.tile.n};
    constexpr Place cluster{config.cluster.m, config.cluster.n};
    const Place rank = rank_in_tile<config>();
    Work work{
        .origin = {0, band.group}, .end_step = int(params_.steps.value), .group_end = band.end};
    work.tile[ragged] = (band.first_tile + down) * cluster[ragged] + rank[ragged];
    work.tile[1 - ragged] = across * cluster[1 - ragged] + rank[1 - ragged];
    work.origin[2 + ragged] = band.first + (down * cluster[ragged] + rank[ragged]) * side[ragged];
    work.origin[3 - ragged] = work.tile[1 - ragged] * side[1 - ragged];
    return work;
  }

 protected:
  const ScheduleParams& params_;
  uint32_t item_;

 private:
  uint32_t items_;
};

/// A group's last tile may be half as long as the others, so blocks that took tiles in turn would
/// end far apart. Here the producer claims each tile but its first from a counter. It posts the
/// number before it fills the last stage of the tile before, so the ring also hands that over.
template <GemmConfig config>
class ClaimedGroupSchedule : public RowGroupSchedule<result_config(config)> {
  using Base = RowGroupSchedule<result_config(config)>;
  static constexpr uint32_t posts = 32;  ///< More than the tiles that a ring can hold.
  static constexpr int lead = 3;         ///< The steps that hide the counter's latency.
  static constexpr uint32_t offset =
      GemmResources(config).barrier_offset + GemmResources::barrier_bytes - 4 * posts;

 public:
  static constexpr int posted_bytes = 4 * posts;  ///< They end the space of the barriers.

  using Base::Base;

  /// Producer: called before it acquires each step's stage.
  ESTOC_DEVICE void claim(const Work& work, int step) {
    if (step == greater(work.end_step - lead, 0))
      claimed_ = atomicAdd(&this->params_.groups->claimed, 1);
    if (step == work.end_step - 1) post() = this->params_.clusters + claimed_;
  }

  /// Called after each tile's last stage, by `Threads` that run in step.
  template <int Threads>
  ESTOC_DEVICE void follow() {
    if constexpr (Threads > 32) {
      __syncwarp();
      isa::sync_threads(1, Threads);
    }
    this->item_ = Threads > 1 ? isa::from_lane(post()) : post();
    turn_ = (turn_ + 1) % posts;
  }

 private:
  ESTOC_DEVICE uint32_t& post() const {
    return isa::shared_at<uint32_t>(isa::dynamic_shared() + offset + 4 * turn_);
  }

  uint32_t claimed_ = 0;
  uint32_t turn_ = 0;
};

/// Each group is a matrix of the result, and has its own range of K. An empty one takes a step of
/// zeros.
template <GemmConfig config>
class DepthGroupSchedule : public TileSchedule<config> {
 public:
  ESTOC_DEVICE explicit DepthGroupSchedule(const ScheduleParams& params)
      : TileSchedule<config>(params), groups_(params.groups) {
    isa::wait_for_previous_kernel();
  }

  ESTOC_DEVICE Work next() {
    Work work = TileSchedule<config>::next();
    const GroupSpan span = groups_->spans[work.origin[1]];
    work.first_k = span.first;
    work.group_end = span.end;
    const int lead = slides_along_k(config) ? 0 : span.first % spread_k;
    work.end_step = greater(ceil_div(lead + span.end - span.first, config.tile.k), 1);
    return work;
  }

 private:
  const GroupTable* groups_;
};

template <GemmConfig config, GemmConfig shown = result_config(config)>
using ScheduleOf = Either<
    config.groups == Groups::none, TileSchedule<shown>,
    Either<config.groups == Groups::rows, RowGroupSchedule<shown>, DepthGroupSchedule<shown>>>;

}  // namespace estoc
