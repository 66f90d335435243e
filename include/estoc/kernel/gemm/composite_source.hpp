// Hopper's Source for all that is more than two dense operands: a second `b`, groups, gathered
// rows, packed weights and block scales.
#pragma once

#include "estoc/kernel/gemm/gathered_input.hpp"
#include "estoc/kernel/gemm/tma_source.hpp"

namespace estoc {

/// A stage holds each A's tile, then each B's. To gather or to copy scales, the producer's whole
/// warpgroup runs this, and its first warp drives TMA.
///
/// A group of K must be followed by zeros, and TMA fills them in only past the tensor's end. So
/// each group is read just below `far_k`, where its map ends, and the two batch axes bring the
/// address back: the inner one moves on by `group_end` lines, and the outer one back by `far_k`, as
/// addresses wrap. The map's own address stays inside the operand.
template <GemmConfig config>
class CompositeSource {
  static constexpr GemmConfig shown = result_config(config);
  static constexpr int gathered_axis = gathered_axis_of(config);
  static constexpr bool maps_a = gathered_axis != 2 && !has_packed_a(config);
  static constexpr bool maps_second = config.paired && !config.swap;
  static constexpr int packed_inputs = !has_packed_a(config)          ? 0
                                       : config.paired && config.swap ? 2
                                                                      : 1;
  static constexpr uint32_t a_bytes = GemmResources(config).a_bytes;
  using A = TmaInput<shown, 2>;
  using B = TmaInput<shown, 3>;
  using Packed = Either<has_packed_a(config), PackedInput<shown>, NoInput>;

 public:
  static constexpr int threads = config.gathers || has_block_scales(config) ? 128 : 1;
  /// Copying scales in every step holds a warp up, so warps take turns where one can copy them all.
  static constexpr bool takes_turns =
      has_block_scales(config) && !config.gathers && GemmResources(config).side_bytes <= 5 * 32 * 4;
  static constexpr int copiers = takes_turns ? 32 : threads > 1 ? threads : 0;

  ESTOC_DEVICE CompositeSource(const CompositeSourceParams& params, const Work& work)
      : a_(input<A>(params.a_maps, params.a, work)),
        b_(input<B>(params.b_maps, params.b, work)),
        second_(input<B>(params.second_maps, params.second, work)),
        gathered_(params.gather, work),
        packed_{{params.narrow.packed[0], work}, {params.narrow.packed[1], work}},
        scales_(params.narrow, params.gather, work) {}

  ESTOC_DEVICE static void warm(const CompositeSourceParams& params) {
    if constexpr (maps_a) A::warm(params.a_maps, params.a);
    if constexpr (gathered_axis != 3) B::warm(params.b_maps, params.b);
    if constexpr (maps_second) B::warm(params.second_maps, params.second);
  }

  ESTOC_DEVICE uint32_t bytes() const {
    uint32_t all = (maps_a ? a_.bytes() : 0) + (gathered_axis != 3 ? b_.bytes() : 0) +
                   (maps_second ? second_.bytes() : 0);
    if constexpr (has_packed_a(config)) all += packed_inputs * Packed::bytes();
    return all;
  }

  ESTOC_DEVICE void load(int step, Stage stage) {
    if (drives_tma()) load_tiles(step, stage);
    if constexpr (config.gathers) {
      gathered_.load(stage.address + (gathered_axis == 2 ? 0 : a_bytes));
      gathered_.advance();
    }
    if constexpr (has_block_scales(config)) scales_.load(step, side_of<config>(stage.address));
    if constexpr (threads > 1) isa::barrier_arrive_after_copies(stage.barrier);
  }

  /// The first warp drives TMA. Each of the others brings the scales of every third stage.
  ESTOC_DEVICE void load_in_turn(int step, auto& ring) {
    if (warp_ == 0) {
      const Stage stage = ring.acquire(bytes());
      if (isa::elect()) load_tiles(step, stage);
    } else if (warp_ != ring.index() % 3 + 1) {
      ring.skip(1);
    } else {
      const Stage stage = ring.acquire(0);
      scales_.load(step, side_of<config>(stage.address));
      isa::barrier_arrive_after_copies(stage.barrier);
    }
  }

  /// With groups, the previous kernel has ended before there is any work.
  ESTOC_DEVICE void prefetch(int first_step, int end_step) const {
    if (config.groups != Groups::none || !drives_tma()) return;
    if constexpr (maps_a) a_.prefetch(first_step, end_step);
    if constexpr (packed_inputs > 0) packed_[0].prefetch(first_step, end_step);
    if constexpr (packed_inputs > 1) packed_[1].prefetch(first_step, end_step);
    b_.prefetch(first_step, end_step);
    if constexpr (maps_second) second_.prefetch(first_step, end_step);
  }

 private:
  ESTOC_DEVICE static bool drives_tma() { return threads == 1 || threadIdx.x % threads == 0; }

  ESTOC_DEVICE void load_tiles(int step, Stage stage) const {
    const uint32_t b_address = stage.address + a_bytes;
    if constexpr (maps_a) a_.load(step, stage);
    if constexpr (has_packed_a(config)) {
      ESTOC_UNROLL
      for (int index = 0; index < packed_inputs; ++index) {
        packed_[index].load(step, stage.address + index * Packed::tile_bytes,
                            side_of<config>(stage.address) + index * Packed::side_bytes,
                            stage.barrier);
      }
    }
    if constexpr (gathered_axis != 3) b_.load(step, {b_address, stage.barrier});
    if constexpr (maps_second) second_.load(step, {b_address + B::tile_bytes, stage.barrier});
  }

  template <class Input>
  ESTOC_DEVICE static Input input(const InputMaps& maps, const InputParams& params, Work work) {
    if constexpr (!slides_along_k(config)) return {maps, params, work, k_origin<config>(work)};
    work.origin[0] = CompositeSourceParams::far_k;
    work.origin[1] = work.group_end;
    return {maps, params, work, CompositeSourceParams::far_k - work.group_end + work.first_k};
  }

  A a_;
  B b_;
  B second_;
  Either<config.gathers, GatheredInput<shown, gathered_axis, threads>, NoInput> gathered_;
  Packed packed_[2];
  Either<has_block_scales(config), ScaleInputs<config, copiers>, NoInput> scales_;
  uint32_t warp_ = takes_turns ? isa::warp() % 4 : 0;
};

template <GemmConfig config>
  requires(CompositeSource<config>::takes_turns)
ESTOC_DEVICE void fill_stage(CompositeSource<config>& source, int step, auto& ring) {
  source.load_in_turn(step, ring);
}

}  // namespace estoc
