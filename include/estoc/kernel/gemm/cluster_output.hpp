// Sums a tile whose K range a cluster has split, in distributed shared memory, and stores it.
#pragma once

#include "estoc/kernel/gemm/epilogue.hpp"
#include "estoc/kernel/gemm/output_defaults.hpp"
#include "estoc/kernel/gemm/sums.hpp"
#include "estoc/tile/ring.hpp"

namespace estoc {

/// The tile's patches are dealt out to the blocks. Each block sends every patch to its owner, who
/// adds them in the order of K. A cluster has one tile, so the stages are free by then.
template <GemmConfig config, class Params>
class ClusterOutput : public OutputDefaults {
  using Sums = GemmSums<config>;
  using Share = GemmSums<result_config(config)>;
  static constexpr GemmResources needs{config};
  static constexpr int factors = config.paired ? 2 : 1;
  static constexpr uint32_t patches = needs.tile_warps * Share::patches;
  static constexpr uint32_t factor_slots = 32 * (patches + GemmResources::max_cluster);

 public:
  static constexpr int barrier_bytes = Mailbox::barrier_bytes;

  ESTOC_DEVICE ClusterOutput(const Params& params, uint32_t shared, uint32_t barriers,
                             uint32_t warp)
      : params_(params),
        warp_(warp),
        mailbox_(needs.mailbox_reuses_stages ? shared : shared + needs.output_offset, barriers) {}

  ESTOC_DEVICE void init() const {
    const Divisor& parts = params_.schedule.parts;
    const uint32_t owned =
        parts.divide(patches + parts.value - 1 - isa::rank_in_cluster()).quotient;
    mailbox_.init(parts.value, needs.tile_warps, owned * (parts.value - 1) * factors * 32 * 16);
  }

  ESTOC_DEVICE void accept(const Work& work, const Sums& sums) const {
    const Divisor& parts = params_.schedule.parts;
    const uint32_t lane = isa::lane();
    if constexpr (needs.mailbox_reuses_stages) mailbox_.open(parts.value);
    ESTOC_UNROLL
    for (int own = 0; own < Sums::patches; ++own) {
      const int factor = own / Share::patches;
      const uint32_t patch = warp_ * Share::patches + own % Share::patches;
      const uint32_t owner = parts.divide(patch).remainder;
      mailbox_.send(owner, factor * factor_slots + (patch - owner + work.part) * 32 + lane,
                    sums.patch(patch_of_factor<config>(factor, own % Share::patches)));
    }
    mailbox_.wait();
    ESTOC_NO_UNROLL
    for (uint32_t first = warp_ * parts.value; first + work.part < patches;
         first += needs.tile_warps * parts.value) {
      if constexpr (config.paired) {
        store(work.origin, first + work.part, total(first * 32), total(first * 32 + factor_slots));
      } else {
        store(work.origin, first + work.part, total(first * 32));
      }
    }
  }

 private:
  ESTOC_DEVICE Vector<float, 4> total(uint32_t first_slot) const {
    Vector<float, 4> sum = mailbox_[first_slot + isa::lane()];
    ESTOC_UNROLL
    for (uint32_t part = 1; part < GemmResources::max_cluster; ++part) {
      if (part < params_.schedule.parts.value)
        sum = add_parts<config>(sum, mailbox_[first_slot + part * 32 + isa::lane()]);
    }
    return sum;
  }

  template <class... Totals>
  ESTOC_DEVICE void store(Coord<4, int> at, uint32_t patch, Totals... totals) const {
    const Coord<2, int> thread = Share::origin(patch / Share::patches * 32 + isa::lane());
    const Coord<2, int> offset = Share::patch_offset(patch % Share::patches);
    at[2] += thread[0] + offset[0];
    at[3] += thread[1] + offset[1];
    ESTOC_UNROLL
    for (int half = 0; half < 2; ++half, at[2] += 8) {
      finish_fragment<TypeOf<config.d.type>, config.swap>(
          params_.epilogue, params_.output.d, at,
          Vector<float, 2>{totals[2 * half], totals[2 * half + 1]}...);
    }
  }

  const Params& params_;
  uint32_t warp_;
  Mailbox mailbox_;
};

}  // namespace estoc
