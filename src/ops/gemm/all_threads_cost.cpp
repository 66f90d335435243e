// Counts the cycles of the busiest multiprocessor and the bytes from DRAM. The GPU gives its clock
// and its bandwidth, so one set of rates serves every architecture.
#include "ops/gemm/all_threads_cost.hpp"

#include <algorithm>

#include "ops/gemm/cost.hpp"

namespace estoc::ops {
namespace {

// For one multiprocessor, in cycles or for each cycle.
constexpr double shared_bytes_each = 128;
constexpr double l2_bytes_each = 36;
constexpr double singles_each = 24;
constexpr double load_latency = 1200;
constexpr double barrier = 120;
constexpr double hand_over = 30;  ///< In place of that, under Hopper's loop.
constexpr double copying = 1.07;  ///< Doubles multiply so much slower in threads that also copy.
constexpr double tile_end = 600;
constexpr double finding_windows = 4000;
constexpr double results_each = 8;
constexpr double launch = 4000;
constexpr double streaming = 1.01;  ///< Its kernel has more to do between tiles.
constexpr double uneven_gap = 0.2;  ///< Of the longest tile.
constexpr double overlap = 4;
constexpr double dram_efficiency = 0.88;

/// One step of each of the `blocks` that share a multiprocessor.
double step_cycles(const GemmConfig& config, const GemmResources& needs, double blocks,
                   int architecture) {
  const auto [m, n, k] = config.tile;
  // Single elements pass through L1, and their copies take issue slots from fused multiply-adds.
  const double singles = double(int{config.a.singly} * m + int{config.b.singly} * n) * k;
  const double through_l1 = 2 * singles * bytes_of(config.a.type);
  const double issuing = config.a.type == DataType::f64 ? 0 : singles / singles_each;
  const double read = needs.a_bytes * config.warps.n + needs.b.bytes() * config.warps.m;
  const bool copies = config.loop == Loop::all_threads;
  const double products = m * n * k / products_each(config.a.type, architecture) *
                          (copies && real_type(config.a.type) == DataType::f64 ? copying : 1);
  return soft_max(overlap,
                  {blocks * (products + issuing),
                   blocks * (read + needs.stage_bytes + through_l1) / shared_bytes_each,
                   blocks * needs.stage_bytes / l2_bytes_each, load_latency / (needs.stages - 1)}) +
         (copies ? barrier : hand_over);
}

}  // namespace

bool has_fast_doubles(int architecture) {
  return architecture == 80 || architecture == hopper || architecture == 100;
}

double products_each(DataType type, int architecture) {
  const bool is_large = sm_shared_bytes(architecture) >= sm_shared_bytes(oldest_architecture);
  if (is_complex(type)) return products_each(real_type(type), architecture) / 4;
  if (type == DataType::f32) return architecture == oldest_architecture ? 52 : 100;
  if (type == DataType::f64)
    return !has_fast_doubles(architecture) ? 2 : architecture == hopper ? 128 : 64;
  return (!is_large ? 512 : architecture < hopper ? 1024 : 1250) * 2.0 / bytes_of(type);
}

double predict_all_threads(const GemmConfig& config, const GemmGrid& grid, const GemmTraits& traits,
                           const runtime::DeviceInfo& device) {
  const GemmResources needs(config);
  const double area = config.tile.m * config.tile.n;
  const double ending = tile_end + (traits.windows ? finding_windows : 0) +
                        area * bytes_of(config.d.type) / 2 / results_each *
                            (config.d.store == Store::aligned ? 1 : 2);
  const auto cycles = [&](int64_t blocks, int64_t steps) {
    return double(steps) * step_cycles(config, needs, double(blocks), device.architecture) + ending;
  };
  const int64_t places = std::min<int64_t>(device.sm_count, grid.clusters);
  const int64_t load = ceil_div(grid.items, places);
  const int64_t longest = ceil_div<int64_t>(grid.steps, grid.parts);
  const auto steps = int64_t(trimmed_share(config, kernel_size(traits, config)) * double(longest));
  const int64_t together = config.loop == Loop::all_threads ? config.blocks_per_sm : 1;
  const int64_t rounds = load / together;
  double busiest = double(rounds) * cycles(together, steps);
  if (load % together != 0) busiest += cycles(load % together, steps);
  if (config.trim > Trim::result) {
    // Uneven tiles fill most of the gaps that the longest leave.
    const double even = double(grid.items) / double(places * together) * cycles(together, steps);
    busiest = std::max(cycles(1, longest), even + uneven_gap * cycles(1, longest));
  }
  if (const StreamPlan& stream = grid.stream; stream.tiles > 0) {
    busiest = double(stream.whole) * cycles(1, steps) + cycles(1, std::llround(stream.length));
  }
  if (config.split == Split::stream) busiest *= streaming;

  const auto [batches, m, n, k, groups] = traits.size;
  const double results = double(batches) * double(m) * double(n);
  double bytes = results * (traits.result_bytes() + traits.c_bytes);
  double launches = 1;
  double partial_bytes = 0;  // Written beside the products, and read after them.
  if (config.split == Split::workspace) {
    partial_bytes = bytes_of(config.d.type) * results * grid.parts;
    launches += traits.store[config.swap ? 1 : 0] == Store::elements ? 1 : 0.5;
  }
  for (const int side : {0, 1}) {
    const InputTraits& input = traits.inputs[side];
    bytes += double(input.matrices) * double(side == 0 ? m : n) * double(k) * input.bytes() *
             (input.direct ? 1 : 3) / input.repeats * (side == 1 && traits.paired ? 2 : 1);
  }
  const double rate = dram_efficiency * device.dram_bytes_per_second;
  return 1e6 * (soft_max(overlap, {busiest / device.clock_hertz, (bytes + partial_bytes) / rate}) +
                partial_bytes / rate + launches * launch / device.clock_hertz);
}

}  // namespace estoc::ops
