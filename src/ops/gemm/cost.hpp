// The cost model: how long a kernel will take, from the problem and the hardware's rates alone.
#pragma once

#include <cmath>

#include "ops/gemm/operations.hpp"

namespace estoc::ops {

inline constexpr double million = 1e6;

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
  double products = 0.291;      ///< Multiply-adds on the tensor cores.
  double narrow_wgmma = 0.685;  ///< Shared memory's share of the time at N = 64.
  Linear receiving{0.05, 1.63};
  double line = 0.000856;            ///< TMA asks L2 for one line of 128 bytes at a time.
  double straddling_line = 0.00104;  ///< It asks again for a line that crosses 128 bytes.
  double clipped_line = 0.00105;     ///< It is slow to fill the end of one with zeros.
  double clipped_k = 0.00267;        ///< The same where K ends inside a line,
  double outside_line = 0.000881;    ///< and for a line past the end of K.
  double load_latency = 0.831;
  double shortest_step = 0.116;  ///< The instructions that lead to a step's products,
  double fitted_step = 0.159;    ///< and to those of one width.
  double step_overlap = 5.2;
  double multicast_step = 0.00877;
  double coupling = 0.0139;  ///< Each further block of a cluster may hold up the others.
  Linear shared_line{0.000164, 0.00562};  ///< If all blocks want it; by the share that straddle.
  double crowding = 0.0711;               ///< Two light blocks may land on one multiprocessor.
  double padded_crowding = 0.34;          ///< They usually do, if they start while padding ends.
  double stream_steps = 0.986;            ///< For each that the last wave takes.

  // The end of a tile, by its elements.
  Linear between_tiles{0.321, 8.62};
  double undeferred_store = 64.7;
  double last_store = 55.1;
  double last_columns = 22.8;    ///< More, if they are transposed on their way.
  double cut_chunk = 0.302;      ///< Threads store what a fitted tile has of its last 128 bytes.
  Linear reading_c{1.05, 5.43};  ///< By bytes.
  Linear cluster_sum{0.343, 332};
  double cluster_wave = 4.33;
  Linear stream_sum{0.371, 1.41};    ///< By the elements that all blocks hand over.
  Linear stream_wait{0.239, 0.126};  ///< By parts, where no whole tile hides that.

  // The same, by the elements that one warp stores.
  Linear row_store{0.956, 153};
  double element_store = 721;
  double owned_results = 2.16e+03;

  // The whole chip, by bytes. These limits overlap too.
  Linear dram{0.222, 0.303};
  /// Where a step takes only 128 bytes from each row, by how far apart the rows lie.
  Linear short_dram_runs{0.00797, 0.077};
  double skewed_dram = 11.5;   ///< Swapped and skewed, a tile writes every eighth element.
  double split_sector = 1.13;  ///< If each 128 bytes of the result ended inside a sector.
  double l2 = 0.00913;         ///< What L2 serves costs this much at any rate,
  double l2_limit = 0.129;     ///< and the steps take at least this.
  double l2_overlap = 6.83;
  double straddling_l2 = 0.145;  ///< It serves more of a line that crosses 128 bytes.
  double merging_sms = 12.9;     ///< Requests for one line from so many neighbours reach L2 as one,
  double never_merged = 0.0966;  ///< but for those that come too far apart.
  double hot_line = 0.00404;     ///< For each request.
  double split_spread = 0.946;   ///< Over how many times their number one part's tiles scatter.
  double chip_overlap = 3.95;

  // Launches.
  Linear start{0.698, 0.037};           ///< By warps.
  double first_step = 4.29;             ///< By bytes.
  Linear cluster_start{0.149, 0.0326};  ///< By blocks.
  Linear fitting{0.702, 0.0551};        ///< For a fitted tile, by the time of its steps.
  double late_start = 0.337;  ///< With no room beside a kernel, the next cannot start early,
  double late_dram = 1.63;    ///< nor prefetch.
  Linear combining{1.5, 0.601};
  double combined_part = 0.0359;
  double scattered_combining = 2.5;
  Linear padding{1.06, 0.285};
  double skewing = 1.54;
};

double predict_microseconds(const GemmConfig& config, const GemmGrid& grid,
                            const GemmTraits& traits, const runtime::DeviceInfo& device,
                            const GemmRates& rates = {});

}  // namespace estoc::ops
