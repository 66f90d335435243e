// The cost model: how long a kernel will take, from the problem and the hardware's rates alone.
#pragma once

#include <cmath>

#include "ops/gemm/operations.hpp"

namespace estoc::ops {

/// Limits that overlap imperfectly: the largest, and more where others come close to it.
inline double soft_max(double power, std::initializer_list<double> terms) {
  // Some planners try thousands of designs, and `pow` would take most of their time.
  const int whole = int(power);
  const bool is_simple = power == whole || power == whole + 0.5;
  double sum = 0;
  for (const double term : terms) {
    sum += is_simple ? __builtin_powi(term, whole) * (power > whole ? std::sqrt(term) : 1)
                     : std::pow(term, power);
  }
  return std::pow(sum, 1 / power);
}

/// The share of K that a tile multiplies, on average.
inline double trimmed_share(const GemmConfig& config, const GemmSize& size) {
  if (config.trim <= Trim::result) return 1;
  const int axis = config.trim >= Trim::b_lower ? 1 : 0;
  return std::min(1.0,
                  0.5 + 0.5 * cluster_side(config, axis) / double(axis == 0 ? size.m : size.n));
}

/// A time that grows with an amount, in µs.
struct Linear {
  double fixed;
  double each;

  [[nodiscard]] double operator()(double amount) const { return fixed + each * amount; }
};

/// Times in µs, and plain factors. Bytes and elements count in millions. `bench-fit_rates` writes
/// the defaults, from the times that `bench-candidates` took on an H100 SXM.
struct GemmRates {
  // One step of one block. These limits overlap, the better the higher `step_overlap` is.
  double products = 0.211;      ///< Multiply-adds on the tensor cores.
  double narrow_wgmma = 0.739;  ///< Shared memory's share of the time at N = 64.
  Linear receiving{0.0817, 1.46};
  double line = 0.000561;             ///< TMA asks L2 for one line of 128 bytes at a time.
  double straddling_line = 0.000681;  ///< It asks again for a line that crosses 128 bytes.
  double clipped_line = 0.00175;     ///< It is slow to fill the end of one with zeros.
  double clipped_k = 0.00262;  ///< The same where K ends inside a line,
  double outside_line = 0.000615;  ///< and for a line past the end of K.
  double load_latency = 0.85;
  double fitted_step = 0.13;  ///< The instructions that lead to the products of one width.
  double step_overlap = 5.17;
  double multicast_step = 0.0143;
  double coupling = 0.0109;  ///< Each further block of a cluster may hold up the others.
  double operand_reads = 0.0202;  ///< What wgmma reads of shared memory takes power, which lowers the clock.
  Linear shared_line{0.000152, 0.00821};  ///< If all blocks want it; by the share that straddle.
  double crowding = 0.0789;               ///< Two light blocks may land on one multiprocessor.
  double padded_crowding = 0.3;         ///< They usually do, if they start while padding ends.
  double stream_steps = 1.21;             ///< Streamed blocks are at different K, and miss L2 more.

  // The end of a tile, by its elements.
  Linear between_tiles{0.38, 11};
  double undeferred_store = 66.8;
  double last_store = 89.1;
  double last_columns = 48.6;    ///< More, if they are transposed on their way.
  double cut_chunk = 0.285;  ///< Threads store what a fitted tile has of its last 128 bytes.
  Linear reading_c{1.05, 5.43};  ///< By bytes.
  Linear cluster_sum{0.46, 375};
  double cluster_wave = 3.99;
  Linear stream_sum{0.433, 83.9};

  // The same, by the elements that one warp stores.
  Linear row_store{1.15, 136};
  double element_store = 1.08e+03;
  double owned_results = 2.06e+03;

  // The whole chip, by bytes. These limits overlap too.
  Linear dram{0.377, 0.311};
  double short_dram_runs = 0.0214;  ///< Where a step takes only 128 bytes from each row.
  double skewed_dram = 12;       ///< Swapped and skewed, a tile writes every eighth element.
  double split_sector = 0.811;     ///< If each 128 bytes of the result ended inside a sector.
  double l2 = 0.0107;
  double hot_line = 0.000951;     ///< For each request.
  double l2_delay = 0.0428;     ///< A busy L2 answers late, which holds up the steps.
  double split_spread = 0.645;  ///< Over how many times their number one part's tiles scatter.
  double chip_overlap = 3.77;

  // Launches.
  Linear start{0.523, 0.0299};  ///< By warps.
  double first_step = 3.48;     ///< By bytes.
  Linear cluster_start{0.101, 0.0413};  ///< By blocks.
  double fitted_start = 0.25;
  double late_start = 0.417;  ///< With no room beside a kernel, the next cannot start early,
  double late_dram = 1.43;   ///< nor prefetch.
  Linear combining{1.25, 0.698};
  double combined_part = 0.046;
  double scattered_combining = 2.77;
  Linear padding{1.07, 0.315};
  double skewing = 1.49;
};

double predict_microseconds(const GemmConfig& config, const GemmGrid& grid,
                            const GemmTraits& traits, const runtime::DeviceInfo& device,
                            const GemmRates& rates = {});

}  // namespace estoc::ops
