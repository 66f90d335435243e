// The cost model: how long a kernel will take, from the problem and the hardware's rates alone.
#pragma once

#include <cmath>

#include "ops/gemm/operations.hpp"

namespace estoc::ops {

/// Limits that overlap imperfectly: the largest, and more where others come close to it.
inline double soft_max(double power, std::initializer_list<double> terms) {
  double sum = 0;
  for (const double term : terms) sum += std::pow(term, power);
  return std::pow(sum, 1 / power);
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
  double products = 0.216;      ///< Multiply-adds on the tensor cores.
  double narrow_wgmma = 0.627;  ///< Shared memory's share of the time at N = 64.
  Linear receiving{0.0474, 2.23};
  double line = 0.000584;             ///< TMA asks L2 for one line of 128 bytes at a time.
  double straddling_line = 0.000831;  ///< It asks again for a line that crosses 128 bytes.
  double clipped_line = 0.00152;      ///< It is slow to fill the end of one with zeros.
  double load_latency = 0.496;
  double step_overlap = 7.39;
  double multicast_step = 0.0113;
  Linear shared_line{0.00022, 0.0033};  ///< If all blocks want it; by the share that straddle.
  double crowding = 0.208;              ///< Two light blocks may land on one multiprocessor.
  double padded_crowding = 0.433;       ///< They usually do, if they start while padding ends.
  double stream_steps = 1.06;           ///< Streamed blocks are at different K, and miss L2 more.

  // The end of a tile, by its elements.
  Linear between_tiles{0.0939, 13.1};
  double undeferred_store = 36.6;
  double last_store = 77.7;
  Linear reading_c{1.05, 5.43};  ///< By bytes.
  Linear cluster_sum{0.352, 183};
  double cluster_wave = 2.94;
  Linear stream_sum{0.368, 60};

  // The same, by the elements that one warp stores.
  Linear row_store{0.94, 32};
  double element_store = 414;
  double owned_results = 1020;

  // The whole chip, by bytes. These limits overlap too.
  Linear dram{1.35, 0.332};
  double short_dram_runs = 0.0143;  ///< Where a step takes only 128 bytes from each row.
  double skewed_dram = 8.08;        ///< Swapped and skewed, a tile writes every eighth element.
  double l2 = 0.0174;
  double l2_delay = 0.0504;     ///< A busy L2 answers late, which holds up the steps.
  double split_spread = 0.696;  ///< Over how many times their number one part's tiles scatter.
  double chip_overlap = 2.81;

  // Launches.
  Linear start{0.669, 0.0287};  ///< By warps.
  double first_step = 2.96;     ///< By bytes.
  double cluster_start = 0.189;
  double late_start = 0.398;  ///< With no room beside a kernel, the next cannot start early,
  double late_dram = 0.303;   ///< nor prefetch.
  Linear combining{1.14, 0.521};
  double combined_part = 0.0365;
  double scattered_combining = 2.05;
  Linear padding{1.67, 0.224};
  double skewing = 1.74;
};

double predict_microseconds(const GemmConfig& config, const GemmGrid& grid,
                            const GemmTraits& traits, const runtime::DeviceInfo& device,
                            const GemmRates& rates = {});

}  // namespace estoc::ops
