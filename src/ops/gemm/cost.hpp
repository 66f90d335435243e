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

/// Times in µs, and plain factors. Bytes and elements count in millions. The defaults are fitted to
/// an H100 SXM on mostly random shapes and layouts; `bench-candidates` tests them.
struct GemmRates {
  // One step of one block. These limits overlap, the better the higher `step_overlap` is.
  double products = 0.221;     ///< Multiply-adds on the tensor cores.
  double narrow_wgmma = 0.72;  ///< Shared memory's share of the time at N = 64.
  Linear receiving{0.0249, 3.36};
  double line = 0.000803;            ///< TMA asks L2 for one line of 128 bytes at a time.
  double straddling_line = 0.00137;  ///< It asks again for a line that crosses 128 bytes.
  double load_latency = 0.692;
  double step_overlap = 5.68;
  double multicast_step = 0.0164;
  double crowding = 0.0277;      ///< Two light blocks may land on one multiprocessor.
  double padded_crowding = 0.8;  ///< They usually do, if they start while padding ends.
  double stream_steps = 1.32;    ///< Streamed blocks are at different K, and miss L2 more.

  // The end of a tile, by its elements.
  Linear between_tiles{0.093, 14.1};
  double undeferred_store = 44.2;
  double last_store = 90.7;
  Linear row_store{0.977, 0.603};
  double element_store = 188;
  Linear reading_c{1.05, 5.43};  ///< By bytes.
  Linear cluster_sum{0.4, 212};
  double cluster_wave = 2.34;
  Linear stream_sum{1.62, 68};

  // The whole chip, by bytes. These limits overlap too.
  Linear dram{0.272, 0.231};
  double short_dram_runs = 0.0354;  ///< Where a step takes only 128 bytes from each row.
  double idle_dram = 0.23;          ///< For the share of multiprocessors that have nothing to load.
  double l2 = 0.0311;
  double l2_delay = 0.0198;  ///< A busy L2 answers late, which holds up the steps.
  double straddling_l2 = 0.235;
  double split_spread = 1.27;  ///< Over how many times their number one part's tiles scatter.
  double chip_overlap = 2.42;

  // Launches.
  double start = 0.674;
  double cluster_start = 0.193;
  double late_start = 0.517;  ///< With no room beside a kernel, the next cannot start early,
  double late_dram = 0.916;   ///< nor prefetch.
  Linear combining{0.129, 0.724};
  double scattered_combining = 2.41;
  Linear padding{1.5, 0.33};
  double skewing = 1.45;
};

double predict_microseconds(const GemmConfig& config, const GemmGrid& grid,
                            const GemmTraits& traits, const runtime::DeviceInfo& device,
                            const GemmRates& rates = {});

}  // namespace estoc::ops
