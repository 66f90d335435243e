// The time is that of the busiest multiprocessor or that of memory, with the launches and a merge.
// The rates are estimates from the hardware's figures, and have not been fitted to timings.
#include "ops/attention/cost.hpp"

#include <algorithm>
#include <cmath>

namespace estoc::ops {
namespace {

constexpr double launch_microseconds = 2.5;
constexpr double merge_microseconds = 2.0;
constexpr double dram_share = 0.92;        ///< Of the nominal bandwidth.
constexpr double sm_bytes_per_cycle = 44;  ///< The most that one can read.
constexpr double clock_share = 0.8;        ///< Of the boost clock, under a load of products.
constexpr double exponentials_per_cycle = 16;

/// For each multiprocessor, when all of them read.
double l2_bytes_per_cycle(const attend::Config& config) { return config.tiling.wgmma ? 44 : 24; }

/// The multiply-adds of a multiprocessor's tensor cores in a cycle.
double products_per_cycle(const AttentionProblem& problem, bool wgmma) {
  const int architecture = problem.device->architecture;
  if (wgmma) return 2048;
  if (architecture == 86 || architecture == 89 || architecture >= 120) return 256;
  return architecture < hopper ? 1024 : 1280;
}

/// Of a block, while `sharers` of them run on its multiprocessor.
double step_cycles(const AttentionProblem& problem, const attend::Config& config, double sharers) {
  const attend::Tiling& tiling = config.tiling;
  const double scores = double(tiling.rows) * tiling.keys;
  const double width = config.dim + config.value_dim;
  const double products = scores * width / products_per_cycle(problem, tiling.wgmma);
  const double softmax = 1.3 * scores / exponentials_per_cycle;
  // A multiprocessor has four quarters, and a warp runs on one.
  const double own_share = 4.0 / tiling.warps;
  if (tiling.wgmma) {
    const double alone = (products + softmax) * own_share + 250;
    return std::max(alone, sharers * (std::max(products, softmax) + 25 * tiling.warps));
  }
  // Each warp reads all the keys and values from shared memory, at 128 bytes a cycle.
  const double reads = tiling.warps * tiling.keys * width * 2 / 128;
  const double busy = std::max(products, reads) + softmax / 2 + 60;
  return std::max((products + softmax) * own_share + reads / tiling.warps + 200, sharers * busy);
}

/// The steps of a tile with all its keys, and on average.
std::pair<double, double> tile_steps(const AttentionProblem& problem,
                                     const AttentionDesign& design) {
  constexpr int64_t samples = 16;
  const int64_t count = design.config.causal ? std::min(design.query_tiles, samples) : 1;
  const auto steps = [&](int64_t tile) {
    const int64_t keys = problem.sizes.keys - tile * design.tile_queries;
    return double(ceil_div<int64_t>(std::max<int64_t>(keys, 1), design.config.tiling.keys));
  };
  double sum = 0;
  for (int64_t sample = 0; sample < count; ++sample)
    sum += steps(count == 1 ? 0 : sample * (design.query_tiles - 1) / (count - 1));
  return {steps(0), sum / double(count)};
}

}  // namespace

double predicted_microseconds(const AttentionProblem& problem, const AttentionDesign& design) {
  const AttentionSizes& sizes = problem.sizes;
  const attend::Config& config = design.config;
  const auto works = double(design.works);
  const auto slots = double(design.slots);
  const double cycles_per_microsecond = clock_share * problem.device->clock_hertz / 1e6;
  const double dram_rate = dram_share * problem.device->dram_bytes_per_second / 1e6;

  const double sharers = std::ceil(std::min(works, slots) / problem.sm_count);
  const double step_bytes = 2.0 * config.tiling.keys * double(sizes.dim + sizes.value_dim);
  const auto step_with = [&](double blocks) {
    return std::max(step_cycles(problem, config, blocks), blocks * step_bytes / sm_bytes_per_cycle);
  };
  const double step = step_with(sharers);
  const double turnover = (design.persistent ? 300 : 2500) + 4.0 * config.value_dim;
  const auto [most_steps, mean_steps] = tile_steps(problem, design);
  const double longest = std::ceil(most_steps / design.splits) * step + turnover;
  const double mean = std::max(mean_steps / design.splits, 1.0) * step + turnover;
  // Short works fill the gaps that long ones leave. Lengths that are not known may leave any.
  const bool sorted = config.causal && design.query_tiles > 1;
  const double busiest = problem.has_lengths ? std::max(works / slots * mean + longest / 2, longest)
                         : sorted            ? std::max(works / slots * mean, longest)
                                             : std::ceil(works / slots) * longest;

  // A cluster loads each step once.
  const double loaded = works / design.splits * mean_steps * step_bytes;
  const double l2 = loaded / (l2_bytes_per_cycle(config) * problem.sm_count);
  const double dram = 2.0 * double(sizes.dim + sizes.value_dim) *
                      double(sizes.batches * sizes.key_heads * sizes.keys + sizes.rows()) /
                      dram_rate;
  // Memory serves multiprocessors alike, so it idles while a few of them take one more work.
  const double last = std::fmod(works, problem.sm_count);
  const bool straggles =
      design.persistent && !sorted && config.tiling.cluster == 1 && last > 0 && works > last;
  const double tail = std::ceil(most_steps / design.splits) * step_with(1) / cycles_per_microsecond;
  const double memory = straggles ? std::max(dram, dram * (1 - last / works) + tail) : dram;
  // No bound hides the others wholly.
  const double body = std::pow(std::pow(busiest / cycles_per_microsecond, 8) +
                                   std::pow(l2 / cycles_per_microsecond, 8) + std::pow(memory, 8),
                               1.0 / 8);
  const double part_bytes = 4.0 * design.splits * double(sizes.rows() * sizes.value_dim);
  return launch_microseconds + body +
         (design.splits > 1 ? merge_microseconds + 2 * part_bytes / dram_rate : 0);
}

}  // namespace estoc::ops
