// Hopper's Source for all that is more than two dense operands: a second B, groups, gathered rows.
#pragma once

#include "estoc/kernel/gemm/gathered_input.hpp"
#include "estoc/kernel/gemm/tma_source.hpp"

namespace estoc {

/// A stage holds A's tile, then each B's. To gather, the producer's whole warpgroup runs this, and
/// its first thread also drives TMA.
///
/// A group of K must be followed by zeros, and TMA fills them in only past the tensor's end. So
/// each group is read just below `far_k`, where its map ends, and the two batch axes bring the
/// address back: the inner one moves on by `group_end` lines, and the outer one back by `far_k`, as
/// addresses wrap. The map's own address stays inside the operand.
template <GemmConfig config>
class CompositeSource {
  static constexpr GemmConfig shown = result_config(config);
  static constexpr int gathered_axis = !config.gathers ? 0 : config.swap ? 3 : 2;
  using A = TmaInput<shown, 2>;
  using B = TmaInput<shown, 3>;

  struct Nothing {
    ESTOC_DEVICE Nothing(const GatherParams& /*params*/, const Work& /*work*/) {}
  };

 public:
  static constexpr int threads = config.gathers ? 128 : 1;

  ESTOC_DEVICE CompositeSource(const CompositeSourceParams& params, const Work& work)
      : a_(input<A>(params.a_maps, params.a, work)),
        b_(input<B>(params.b_maps, params.b, work)),
        second_(input<B>(params.second_maps, params.second, work)),
        gathered_(params.gather, work) {}

  ESTOC_DEVICE static void warm(const CompositeSourceParams& params) {
    if constexpr (gathered_axis != 2) A::warm(params.a_maps, params.a);
    if constexpr (gathered_axis != 3) B::warm(params.b_maps, params.b);
    if constexpr (config.paired) B::warm(params.second_maps, params.second);
  }

  ESTOC_DEVICE uint32_t bytes() const {
    if (!drives_tma()) return 0;
    return (gathered_axis != 2 ? a_.bytes() : 0) + (gathered_axis != 3 ? b_.bytes() : 0) +
           (config.paired ? second_.bytes() : 0);
  }

  ESTOC_DEVICE void load(int step, Stage stage) {
    const uint32_t b_address = stage.address + A::tile_bytes;
    if (drives_tma()) {
      if constexpr (gathered_axis != 2) a_.load(step, stage);
      if constexpr (gathered_axis != 3) b_.load(step, {b_address, stage.barrier});
      if constexpr (config.paired) second_.load(step, {b_address + B::tile_bytes, stage.barrier});
    }
    if constexpr (config.gathers) {
      gathered_.load(gathered_axis == 2 ? stage.address : b_address);
      gathered_.advance();
      isa::barrier_arrive_after_copies(stage.barrier);
    }
  }

  /// With groups, the previous kernel has ended before there is any work.
  ESTOC_DEVICE void prefetch(int first_step, int end_step) const {
    if constexpr (config.groups == Groups::none) {
      a_.prefetch(first_step, end_step);
      b_.prefetch(first_step, end_step);
      second_.prefetch(first_step, end_step);
    }
  }

 private:
  ESTOC_DEVICE static bool drives_tma() { return threads == 1 || threadIdx.x % threads == 0; }

  template <class Input>
  ESTOC_DEVICE static Input input(const InputMaps& maps, const InputParams& params, Work work) {
    if constexpr (config.groups != Groups::k) return {maps, params, work};
    work.origin[0] = CompositeSourceParams::far_k;
    work.origin[1] = work.group_end;
    return {maps, params, work, CompositeSourceParams::far_k - work.group_end + work.first_k};
  }

  A a_;
  B b_;
  B second_;
  Either<config.gathers, GatheredInput<shown, gathered_axis, threads>, Nothing> gathered_;
};

}  // namespace estoc
