// Sums a tile whose K range a cluster has split, in distributed shared memory, and stores it.
#pragma once

#include "estoc/kernel/gemm/epilogue.hpp"
#include "estoc/kernel/gemm/fused.hpp"
#include "estoc/kernel/gemm/part_defaults.hpp"
#include "estoc/kernel/gemm/sums.hpp"
#include "estoc/kernel/gemm/tile_result.hpp"
#include "estoc/tile/ring.hpp"

namespace estoc {

/// The tile's patches are dealt out to the blocks. Each block sends every patch to its owner, who
/// adds them in the order of K. A cluster has one tile, so the stages are free by then.
template <GemmConfig config, class Params>
class ClusterOutput : public OutputDefaults {
  using Epilogue = decltype(Params::epilogue);
  using Sums = GemmSums<config>;
  using Share = GemmSums<result_config(config)>;
  static constexpr GemmResources needs{config};
  static constexpr int factors = config.paired ? 2 : 1;
  static constexpr int teams = k_teams(config);
  static constexpr uint32_t patches = needs.tile_warps * Share::patches;
  static constexpr uint32_t factor_slots = 32 * (patches + GemmResources::max_cluster - 1);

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
    mailbox_.init(parts.value, needs.summing_warps,
                  owned * (parts.value - 1) * teams * factors * 32 * 16);
  }

  /// Brings a traced epilogue's inputs into L2, as nothing hides the wait for them at the end.
  ESTOC_DEVICE void begin(const Work& work) const {
    if constexpr (is_fused<Epilogue>) {
      const TileResult<result_config(config)> result{params_.output.d, 0};
      rehearse_tile<32 * needs.summing_warps>(result, work.origin, threadIdx.x, [&](auto fragment) {
        Epilogue::EachInput::each(
            [&]<int Index>() { params_.epilogue.template load<Index>(fragment); });
      });
    }
  }

  ESTOC_DEVICE void accept(const Work& work, const Sums& sums) const {
    const Divisor& parts = params_.schedule.parts;
    const uint32_t lane = isa::lane();
    const uint32_t team = teams > 1 ? warp_ / needs.tile_warps : 0;
    const uint32_t member = warp_ - team * needs.tile_warps;
    if constexpr (needs.mailbox_reuses_stages) mailbox_.open(parts.value);
    ESTOC_UNROLL
    for (int own = 0; own < Sums::patches; ++own) {
      const int factor = own / Share::patches;
      const uint32_t patch = member * Share::patches + own % Share::patches;
      const uint32_t owner = parts.divide(patch).remainder;
      mailbox_.send(
          owner, (team * factors + factor) * factor_slots + (patch - owner + work.part) * 32 + lane,
          sums.patch(patch_of_factor<config>(factor, own % Share::patches)));
    }
    mailbox_.wait();
    ESTOC_NO_UNROLL
    for (uint32_t first = warp_ * parts.value; first + work.part < patches;
         first += needs.summing_warps * parts.value) {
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
    for (uint32_t index = 1; index < GemmResources::max_cluster * teams; ++index) {
      const uint32_t part = index / teams;
      const uint32_t slot = first_slot + index % teams * factors * factor_slots + part * 32;
      if (part < params_.schedule.parts.value)
        sum = add_parts<config>(sum, mailbox_[slot + isa::lane()]);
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
