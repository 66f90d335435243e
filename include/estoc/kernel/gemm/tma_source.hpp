// The Source: how one step of A and B reaches a stage in shared memory. One is made for each
// `Work`; it says how many `bytes` a stage receives, and can `load` and `prefetch` steps.
#pragma once

#include "estoc/isa/tma.hpp"
#include "estoc/kernel/gemm/schedule.hpp"
#include "estoc/tile/ring.hpp"

namespace estoc {

/// The blocks that need the same tile each load a share of its lines, and multicast it. `Axis` is 2
/// for A and 3 for B: the axis of D that its rows follow.
template <GemmConfig config, int Axis>
struct MulticastShare {
  static constexpr Sharing fixed = sharing_of(config, Axis == 2);

  int first_line = 0;
  uint16_t blocks = 0;

  ESTOC_DEVICE static Sharing sharing(const InputParams& params) {
    constexpr Sharing known = fixed;
    return is_fitted(config) ? params.sharing : known;
  }

  ESTOC_DEVICE explicit MulticastShare(const InputParams& params) {
    const auto [side, lines, peers, spacing, ranks] = sharing(params);
    if (peers.value == 1) return;
    const uint32_t rank = isa::rank_in_cluster();
    const uint32_t peer = peers.divide(spacing.divide(rank).quotient).remainder;
    first_line = peer * lines;
    blocks = ranks << (rank - peer * spacing.value);
  }

  ESTOC_DEVICE bool multicasts() const {
    return is_fitted(config) ? blocks != 0 : fixed.peers.value > 1;
  }
};

/// Loads one operand's tile by TMA.
///
/// TMA fills rows past the operand's end with zeros, but far more slowly than it loads real ones.
/// So they are left out, and what the stage holds there reaches only sums that are never stored.
template <GemmConfig config, int Axis>
class TmaInput {
  static constexpr GemmResources needs{config};
  static constexpr bool is_a = Axis == 2;
  static constexpr bool k_major = is_a ? config.a.k_major : config.b.k_major;
  static constexpr SharedTile tile = is_a ? needs.a : needs.b;
  static constexpr int panels = tile.panels();
  static constexpr int panel_length = tile.panel_length();
  static constexpr int panel_bytes = tile.panel_bytes();
  using Share = MulticastShare<config, Axis>;

 public:
  static constexpr int tile_bytes = tile.bytes();

  /// `k_origin` is the operand's K at step 0.
  ESTOC_DEVICE TmaInput(const InputMaps& maps, const InputParams& params, const Work& work,
                        int k_origin = 0)
      : map_(&maps.whole),
        policy_(isa::l2_policy(params.read_once)),
        sharers_(params.sharers),
        share_(params) {
    const auto [side, share, peers, spacing, ranks] = Share::sharing(params);
    turn_ = peers.divide(work.tile[3 - Axis]).quotient;
    const int row = work.origin[Axis];
    const int left = greater(params.rows - row, 0);
    if constexpr (k_major) {
      const int rows = left > side ? share * peers.value : left;
      bytes_ = rows * full_line_bytes * panels;
      panels_ = rows > share_.first_line ? panels : 0;
      if (rows < share_.first_line + share) map_ = &maps.edge;
    } else {
      panels_ = ceil_div(lesser(left, side), panel_length);
      bytes_ = panels_ * panel_bytes;
    }
    corner_ = {k_major ? k_origin : row, (k_major ? row : k_origin) + share_.first_line,
               work.origin[1] * params.batch_scale[1], work.origin[0] * params.batch_scale[0]};
  }

  ESTOC_DEVICE static void warm(const InputMaps& maps, const InputParams& params) {
    isa::prefetch_map(k_major && params.rows < Share::sharing(params).lines ? maps.edge
                                                                            : maps.whole);
  }

  /// Calls `action` where the compiler knows whether the loads multicast.
  ESTOC_DEVICE void branch(const auto& action) const {
    if (share_.multicasts()) return action();
    action();
  }

  /// What each step brings into this block, from all its peers.
  ESTOC_DEVICE uint32_t bytes() const { return bytes_; }

  /// The same rows through another map, which has no inner batch axis.
  ESTOC_DEVICE TmaInput through(const TensorMap& map, int k_origin) const {
    static_assert(k_major);
    TmaInput other = *this;
    other.map_ = &map;
    other.corner_ = {k_origin, corner_[1], 0, corner_[3]};
    return other;
  }

  ESTOC_DEVICE void load(int step, Stage stage) const {
    ESTOC_UNROLL
    for (int panel = 0; panel < panels; ++panel) {
      if (panel >= panels_) break;
      const uint32_t to = stage.address + panel * panel_bytes + share_.first_line * full_line_bytes;
      if (share_.multicasts()) {
        isa::tma_multicast(to, *map_, box(step, panel), stage.barrier, share_.blocks, policy_);
      } else {
        isa::tma_load(to, *map_, box(step, panel), stage.barrier, policy_);
      }
    }
  }

  /// The same rows from `k` on, in the matrix at that outer batch index.
  ESTOC_DEVICE TmaInput moved(int outer, int k) const {
    TmaInput other = *this;
    other.corner_[k_major ? 0 : 1] += k;
    other.corner_[3] = outer;
    return other;
  }

  /// Clusters that read the same tile divide its steps among them.
  ESTOC_DEVICE void deal(int first_step, int end_step, const auto& action) const {
    ESTOC_NO_UNROLL
    for (int step = first_step + turn_ % sharers_; step < end_step; step += sharers_) action(step);
  }

  ESTOC_DEVICE void prefetch(int step) const {
    ESTOC_NO_UNROLL
    for (int panel = 0; panel < panels_; ++panel)
      isa::tma_prefetch(*map_, box(step, panel), policy_);
  }

  ESTOC_DEVICE void prefetch(int first_step, int end_step) const {
    deal(first_step, end_step, [&](int step) { prefetch(step); });
  }

 private:
  ESTOC_DEVICE Coord<4, int> box(int step, int panel) const {
    Coord<4, int> at = corner_;
    at[0] += panel * panel_length;
    at[k_major ? 0 : 1] += step * config.tile.k;
    at[0] *= tma_elements(config.a.type);
    return at;
  }

  const TensorMap* map_;
  uint64_t policy_;
  uint32_t sharers_;
  Share share_;
  uint32_t turn_;
  int panels_;
  uint32_t bytes_;
  Coord<4, int> corner_;
};

/// A stage holds A's tile, then B's.
template <GemmConfig config>
class DenseSource : public SourceDefaults {
  using A = TmaInput<config, 2>;

 public:
  ESTOC_DEVICE DenseSource(const DenseSourceParams& params, const Work& work, int b_origin = 0)
      : a_(params.a_maps, params.a, work), b_(params.b_maps, params.b, work, b_origin) {}

  ESTOC_DEVICE static void warm(const DenseSourceParams& params) {
    A::warm(params.a_maps, params.a);
    TmaInput<config, 3>::warm(params.b_maps, params.b);
  }

  ESTOC_DEVICE uint32_t bytes() const { return a_.bytes() + b_.bytes(); }

  ESTOC_DEVICE void load(int step, Stage stage) const { load(a_, step, stage); }

  ESTOC_DEVICE void branch(const auto& action) const {
    a_.branch([&]() __attribute__((always_inline)) { b_.branch(action); });
  }

  /// Brings steps into L2. That is safe while another kernel still writes them.
  ESTOC_DEVICE void prefetch(int first_step, int end_step) const {
    a_.prefetch(first_step, end_step);
    b_.prefetch(first_step, end_step);
  }

 protected:
  ESTOC_DEVICE void load(const A& a, int step, Stage stage) const {
    a.load(step, stage);
    b_.load(step, {stage.address + A::tile_bytes, stage.barrier});
  }

  A a_;
  TmaInput<config, 3> b_;
};

/// A fitted tile learns at run time whether it multicasts, and asks once for each tile.
template <GemmConfig config>
  requires(is_fitted(config))
ESTOC_DEVICE void with_source(const DenseSource<config>& source, const auto& load_steps) {
  source.branch(load_steps);
}

}  // namespace estoc
