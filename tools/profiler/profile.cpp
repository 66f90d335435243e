// Runs, verifies and times one GEMM, and words the outcome.
#include "profiler/profile.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "estoc/gemm.hpp"
#include "runtime/timing.hpp"

namespace estoc::profiler {
namespace {

constexpr double most_copies = 256;

/// The least that the product must read and write. In floating point it cannot overflow.
double bytes_moved(const GemmArguments& gemm) {
  const auto bytes = [&](Format format, int64_t rows, int64_t columns) {
    return static_cast<double>(gemm.batch_count) * rows * columns * bytes_of(format.type);
  };
  return bytes(gemm.a, gemm.m, gemm.k) + bytes(gemm.b, gemm.k, gemm.n) +
         bytes(gemm.d, gemm.m, gemm.n) + (gemm.beta == 0 ? 0 : bytes(gemm.c, gemm.m, gemm.n));
}

void require_host_memory(const GemmArguments& gemm) {
  const double room = static_cast<double>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE) / 2;
  if (bytes_moved(gemm) > room) {
    throw Error(fmt::format(
        "the operands take {:.3g} GB; they must fit in half of the host's memory, {:.3g} GB",
        bytes_moved(gemm) / 1e9, room / 1e9));
  }
}

struct DeviceOperands {
  DeviceOperands(runtime::Device& device, const GemmOperands& host)
      : a(device, host.a), b(device, host.b), c(device, host.c), d(device, host.d) {}

  DeviceMatrices a;
  DeviceMatrices b;
  DeviceMatrices c;
  DeviceMatrices d;
};

GemmPlan plan_for(const GemmArguments& gemm, const DeviceOperands& operands) {
  GemmOptions options{.alpha = gemm.alpha,
                      .beta = gemm.beta,
                      .tuning = {.operation = gemm.kernel, .split_k = gemm.split_k_slices}};
  if (gemm.beta != 0) options.c = operands.c.view;
  return plan_gemm(operands.a.view, operands.b.view, operands.d.view, options);
}

}  // namespace

Profile profile_gemm(runtime::Device& device, const GemmArguments& gemm) {
  require_host_memory(gemm);
  GemmOperands host(gemm);
  std::vector<DeviceOperands> copies;
  copies.emplace_back(device, host);
  const GemmPlan plan = plan_for(gemm, copies[0]);
  const auto workspace = allocate(device, plan.workspace_bytes());
  const runtime::TimedLaunch launch = [&](int iteration, Stream stream) {
    const auto& [a, b, c, d] = copies[iteration % copies.size()];
    if (gemm.beta == 0) {
      plan(a.view, b.view, d.view, workspace.get(), stream);
    } else {
      plan(a.view, b.view, c.view, d.view, workspace.get(), stream);
    }
  };

  launch(0, nullptr);
  device.copy(host.d.bytes().data(), copies[0].d.view.data, host.d.bytes().size(), nullptr);
  Profile profile{device.info().name, plan.description(), verify(gemm, host)};
  if (device.info().simulated || !profile.verdict.mistake.empty()) return profile;

  // Launches take turns through three times the size of L2, so each finds its operands cold.
  const double wanted = std::min(3.0 * device.info().l2_bytes / bytes_moved(gemm), most_copies);
  while (static_cast<double>(copies.size()) < wanted) copies.emplace_back(device, host);
  profile.seconds = runtime::seconds_per_launch(copies[0].d.view.place, gemm.iterations, launch);
  return profile;
}

std::string report(const GemmArguments& gemm, const Profile& profile) {
  std::string text = fmt::format(
      "Device   {}\n"
      "Problem  --m={} --n={} --k={} --batch_count={} --alpha={} --beta={}\n"
      "         --A={} --B={} --C={} --D={}\n"
      "Plan     {}\n",
      profile.device, gemm.m, gemm.n, gemm.k, gemm.batch_count, gemm.alpha, gemm.beta,
      to_string(gemm.a), to_string(gemm.b), to_string(gemm.c), to_string(gemm.d), profile.plan);
  if (!profile.verdict.mistake.empty()) {
    return text + fmt::format("Result   WRONG: {}\n", profile.verdict.mistake);
  }
  const int64_t elements = gemm.batch_count * gemm.m * gemm.n;
  text += fmt::format("Result   verified: {} of {} elements compared with double precision\n",
                      profile.verdict.compared, elements);
  if (!profile.seconds) return text + "Time     not measured: the simulator has no GPU speed\n";
  const double seconds = *profile.seconds;
  return text + fmt::format("Time     {:.2f} µs, {:.1f} TFLOP/s, {:.0f} GB/s\n", seconds * 1e6,
                            2.0 * elements * gemm.k / seconds / 1e12,
                            bytes_moved(gemm) / seconds / 1e9);
}

}  // namespace estoc::profiler
