// Starts from the products of 16 bits, and adds what promoting, decoding and sparsity take.
#include "ops/gemm/step_cost.hpp"

#include <algorithm>

namespace estoc::ops {
namespace {

constexpr double low_tile = 1.05;  ///< With 64 rows, a wide tile takes more from shared memory.

/// What narrow formats add.
constexpr struct {
  double decoding = 14;     ///< For a million packed weights, with two warps on each scheduler.
  double lone_warp = 1.6;   ///< With one, nothing covers its latencies or its promotions.
  double many_warps = 0.8;  ///< With three or four, decoding is better hidden.
  double promoting = 1.06;
  double lagging_warp = 1.35;  ///< These two wait for a stage while their last run multiplies.
  double lagging_halves = 0.92;
  double promotion = 0.12;     ///< In each step, that one other consumer does not hide.
  double overlap = 1.3;        ///< Of decoding and multiplying.
  double light = 1.2;          ///< Two blocks that decode may land on one multiprocessor.
  double each_column = 1.45;   ///< Where each of B's lines has its own scale.
  double sparse = 19;          ///< For reading a million sparse weights into registers.
  double sparse_slabs = 1.14;  ///< Of two slabs, the second is read after the first multiplies.
  double shortest = 32;        ///< A product from registers takes as long as one of this width.
} narrow_rates;

/// Where `decodes_slices`.
constexpr struct {
  double products = 0.79;
  double decoding = 12;  ///< For a million weights. It adds to the products.
  double step = 0.04;
  double idle = 0.22;    ///< The share of an idle multiprocessor that the others' clock gains.
  double starved = 1.4;  ///< With multicast, three stages are too few.
} slice_rates;

/// Teams gain nothing where they wait for a producer that copies block scales.
int feeding_warps(const GemmConfig& config, const GemmResources& needs) {
  return needs.tile_warps * (has_block_scales(config) ? 1 : k_teams(config));
}

double with_promotion(double time, const GemmConfig& config, const GemmResources& needs,
                      const StepLoad& load) {
  const bool promotes = config.promotion > 0;
  if (!promotes && config.parts == 1) return time;
  if (feeding_warps(config, needs) == 4) {
    const bool lags =
        promotes && needs.scaled_runs <= 1 && config.tile.n > 64 && config.tile.n <= 96;
    time *= lags ? narrow_rates.lagging_warp : narrow_rates.lone_warp;
  }
  time *= narrow_rates.promoting *
          (promotes && config.tile.n > 128 ? narrow_rates.lagging_halves : 1) *
          (config.b.scale_lines == 1 ? narrow_rates.each_column : 1);
  if (!promotes || config.consumers == 1 || load.depth <= 1) return time;
  return time +
         narrow_rates.promotion * (has_block_scales(config) ? 2 : 1.0 / (config.consumers - 1));
}

double with_packing(double time, const GemmConfig& config, const GemmResources& needs,
                    const StepLoad& load) {
  const double weights = config.tile.m * config.tile.k / million;
  if (config.packing.sparse()) {
    return (time / 2 + narrow_rates.sparse * weights) *
           (config.tile.m > 16 * needs.tile_warps ? narrow_rates.sparse_slabs : 1);
  }
  const int warps = feeding_warps(config, needs);
  const double alone = warps == 4 ? narrow_rates.lone_warp : 1;
  if (decodes_slices(config)) {
    const bool starves = config.cluster.m * config.cluster.n > 1 && needs.stages < 4;
    return (slice_rates.products * time + slice_rates.decoding * alone * weights +
            slice_rates.step) *
           (1 - slice_rates.idle * (1 - load.busy)) * (starves ? slice_rates.starved : 1);
  }
  const double decoding = narrow_rates.decoding * (warps > 8 ? narrow_rates.many_warps : alone);
  return soft_max(narrow_rates.overlap, {time, decoding * weights}) *
         (config.blocks_per_sm > 1 && k_teams(config) == 1 ? narrow_rates.light : 1);
}

}  // namespace

double multiplying_microseconds(const GemmConfig& config, const GemmResources& needs,
                                const GemmRates& rates, const StepLoad& load) {
  const auto [m, n, k] = config.tile;
  const double width = config.promotion > 0 ? needs.promoted_columns : n;
  // A narrow wgmma waits for shared memory: it reads 64 rows of A whatever its width.
  double time = rates.products * (m * n / million) * k * bytes_of(config.a.type) / 2 *
                std::max(1.0, has_packed_a(config) ? narrow_rates.shortest / width
                                                   : rates.narrow_wgmma * (64 + width) / width);
  // Three parts make six products, and two make three.
  time *= (config.parts + 1) / 2.0 * (is_complex(config.d.type) ? 2 : 1);
  if (load.fused && m == 64 && n == 256) time *= low_tile;
  time = with_promotion(time, config, needs, load);
  return has_packed_a(config) ? with_packing(time, config, needs, load) : time;
}

}  // namespace estoc::ops
