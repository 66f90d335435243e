// How block scales reach a stage's side. Threads copy them one by one, so any strides will do.
#pragma once

#include "estoc/isa/async_copy.hpp"
#include "estoc/isa/wgmma.hpp"
#include "estoc/kernel/gemm/inputs.hpp"

namespace estoc {

/// For each run of K in a step, there is a scale for each `scale_lines` of the tile. One that lies
/// outside the operand or its group is zero. `Threads` take part.
template <GemmConfig config, int Threads>
class ScaleInputs {
  static constexpr GemmResources needs{config};
  static constexpr GemmConfig shown = result_config(config);
  /// Working addresses out in every step slows the consumers, whose schedulers these threads share.
  /// So each keeps its own, if it has the registers.
  static constexpr bool keeps_addresses = needs.producer_registers >= 40 && !config.paired &&
                                          config.groups == Groups::none && !has_packed_a(config);

  /// `Axis` is 2 for A and 3 for B.
  template <int Axis>
  struct Side {
    static constexpr int lines = Axis == 2 ? config.a.scale_lines : config.b.scale_lines;
    static constexpr int factors = config.paired && (Axis == 2) == config.swap ? 2 : 1;
    static constexpr int count = lines == 0 ? 0 : (Axis == 2 ? shown.tile.m : shown.tile.n) / lines;
    static constexpr int each = ceil_div(count, Threads);
    static constexpr bool ragged = config.groups == Groups::rows && (Axis == 3) == config.swap;

    /// Two `b` operands have blocks of one size.
    ESTOC_DEVICE void locate(const NarrowParams& params, const GatherParams& gather,
                             const Work& work) {
      const ScaleParams& own = params.scales[Axis - 2];
      ESTOC_UNROLL
      for (int index = 0; index < each; ++index) {
        int line = work.origin[Axis] + (index * Threads + threadIdx.x % Threads) * lines;
        if (line >= (ragged ? work.group_end : own.lines)) line = -1;
        if (ragged && config.gathers && line >= 0) line = gather.indices.row(line);
        blocks[index] = line < 0 ? -1 : int(own.block_lines.divide(line).quotient);
        if constexpr (keeps_addresses) {
          starts[index] = line < 0 ? nullptr : start(own, {work.origin[0], work.origin[1]}, index);
          isa::pin(starts[index]);
        }
      }
    }

    ESTOC_DEVICE void load(const NarrowParams& params, Coord<2, int> batch, uint32_t to, int k,
                           bool inside) const {
      ESTOC_UNROLL
      for (int index = 0; index < factors * each; ++index) {
        const ScaleParams& own = params.scales[index < each ? Axis - 2 : 2];
        const int entry = index % each * Threads + threadIdx.x % Threads;
        const float* first =
            keeps_addresses ? starts[index % each] : start(own, batch, index % each);
        const bool wanted =
            inside && (keeps_addresses ? first != nullptr : blocks[index % each] >= 0);
        const float* from = first + own.block_k.divide(k).quotient * own.view.strides[3];
        isa::copy_async<4>(to + 4 * (index / each * count + entry), wanted ? from : own.view.data,
                           wanted ? 4 : 0, count % Threads == 0 || entry < count);
      }
    }

    ESTOC_DEVICE const float* start(const ScaleParams& own, Coord<2, int> batch, int index) const {
      return &own.view.as<const float>()(batch[0], batch[1], uint32_t(blocks[index]), 0);
    }

    int blocks[greater(each, 1)];
    const float* starts[greater(each, 1)];
  };

 public:
  ESTOC_DEVICE ScaleInputs(const NarrowParams& params, const GatherParams& gather, const Work& work)
      : params_(&params),
        batch_{work.origin[0], work.origin[1]},
        first_k_(work.first_k),
        end_k_(config.groups == Groups::k ? work.group_end : params.k) {
    if constexpr (config.a.scale_lines > 0) a_.locate(params, gather, work);
    if constexpr (config.b.scale_lines > 0) b_.locate(params, gather, work);
  }

  ESTOC_DEVICE void load(int step, uint32_t side) const {
    ESTOC_UNROLL
    for (int run = 0; run < needs.scaled_runs; ++run) {
      const int k = first_k_ / spread_k * spread_k + step * config.tile.k + run * config.promotion;
      const bool inside = greater(k, first_k_) < lesser(k + config.promotion, end_k_);
      if constexpr (config.a.scale_lines > 0) {
        a_.load(*params_, batch_, side + needs.a_scales + run * 4 * a_.factors * a_.count, k,
                inside);
      }
      if constexpr (config.b.scale_lines > 0) {
        b_.load(*params_, batch_, side + needs.b_scales + run * 4 * b_.factors * b_.count, k,
                inside);
      }
    }
  }

 private:
  const NarrowParams* params_;
  Coord<2, int> batch_;
  int first_k_;
  int end_k_;
  Side<2> a_;
  Side<3> b_;
};

}  // namespace estoc
