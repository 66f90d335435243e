// The GPU's limits, and the times of the kernels in which several blocks share a panel.
#include "ops/linalg/design.hpp"

#include <algorithm>
#include <cmath>

#include "ops/gemm/all_threads_cost.hpp"
#include "ops/gemm/candidates.hpp"
#include "ops/gemm/cost.hpp"
#include "ops/linalg/effort.hpp"
#include "ops/operands.hpp"

namespace estoc::ops {
namespace {

using solve::Task;
using solve::TeamShape;

/// How many clusters of that size run at once. It is zero where there are none.
int resident_clusters(int blocks, const SolverLimits& limits) {
  return limits.architecture == hopper && blocks <= runtime::DeviceInfo::max_cluster
             ? limits.device->resident_clusters[0][blocks]
             : 0;
}

/// The shared memory for a block's rows of a panel, or zero if its notes leave too little.
int staged_bytes(const TeamShape& team, int bytes, const SolverLimits& limits) {
  const int rows = team.threads * team.rows * solve::pitch_for(team.panel, bytes) * bytes;
  const int notes = 2 * team.notes() * solve::note_bytes(team.panel, bytes);
  return rows + notes <= limits.shared_bytes ? rows : 0;
}

}  // namespace

SolverLimits::SolverLimits(const char* call, const runtime::DeviceInfo& device,
                           const linalg::Tuning& tuning)
    : call(call),
      device(&device),
      architecture(planned_architecture({.architecture = tuning.architecture}, device, "linalg")),
      sm_count(tuning.max_sms > 0 ? std::min(tuning.max_sms, device.sm_count) : device.sm_count),
      shared_bytes(sm_shared_bytes(architecture) - reserved_shared_bytes),
      operation(static_cast<const TeamOperation*>(linalg::manifest().find(tuning.operation))) {
  constexpr int least = 4096;
  if (tuning.max_shared_bytes > 0)
    shared_bytes = std::clamp(tuning.max_shared_bytes, least, shared_bytes);
  if (operation == nullptr && !tuning.operation.empty())
    refuse(call, "the operation is '", tuning.operation, "'; it must be in the solvers' manifest");
}

double flow_microseconds(const Stack& a, const SolverLimits& limits) {
  using solve::FlowParams;
  constexpr double side = FlowParams::side;
  constexpr double panel = FlowParams::panel;
  constexpr double launch = 6000;  // In cycles, as timings on a Hopper GPU show all of these.
  constexpr int notes_bytes = 4096;
  const DataType type = a.view.type;
  if (FlowParams::shared_bytes(bytes_of(type)) + notes_bytes > limits.shared_bytes ||
      (a.rows() > a.columns() && a.columns() % FlowParams::side != 0))
    return INFINITY;
  const double down = whole(double(a.rows()), side);
  const double across = whole(double(a.columns()), side);
  const double tiles = across * (down - (across - 1) / 2);
  const double steps = side / panel * across * (across - 1) * (down / 2 - (2 * across - 1) / 6);
  const DataType wide = is_complex(type) ? DataType::c128 : DataType::f64;
  const double step = 350 + side * side * panel / products_each(wide, limits.architecture);
  const double product = Prices(type).product;
  const double work = double(a.count()) * (steps * step + tiles * (16000 + 2700 * product));
  const double chain = across * (19000 + 1500 * product);
  return (launch + soft_max(4, {work / limits.sm_count, chain})) / limits.device->clock_hertz * 1e6;
}

PanelDesign panel_design(Task task, const Stack& a, const SolverLimits& limits) {
  constexpr int threads = PanelDesign::threads;
  constexpr double between_panels = 30000;  // The launches that apply one to the next.
  const Prices price(a.view.type);
  PanelDesign best{};
  double least = INFINITY;
  for (int panel = 4; panel <= 32 && (panel == 4 || panel < 2 * a.columns()); panel *= 2) {
    for (const int rows : {1, 2, 4}) {
      const TeamShape team{threads, rows, panel};
      if ((rows + (reflects(task) ? 2 : 1)) * panel * price.words > 192) continue;
      const int64_t needed = ceil_div<int64_t>(a.rows(), threads * rows);
      const int blocks = int(std::min<int64_t>(needed, limits.sm_count));
      const bool streams = needed > blocks;
      const int clusters = streams ? 0 : resident_clusters(blocks, limits);
      const int teams = int(std::min<int64_t>(
          {a.count(), limits.sm_count / blocks, clusters > 0 ? clusters : limits.sm_count}));
      const double streamed = (double(needed) / blocks - 1) * rows;
      // A loop costs idle columns and moves, which only QR's long code repays.
      const bool loops = reflects(task) && !streams;
      const double length = panel * column_effort(task, price, team, 1, false).issue;
      const double exchange = clusters == 0 ? 1300 + 600 * whole(blocks, 32) : blocks > 1 ? 500 : 0;
      const double column = (column_effort(task, price, team, threads * rows, false).chain + 300) *
                                (loops ? 1.3 + 0.1 * rows : 1 + length / slow_to_fetch) +
                            exchange +
                            3 * streamed * std::max(700.0, threads * panel * price.words * 4 / 13);
      const double cycles = whole(double(a.count()), teams) * column +
                            (panel < a.columns() ? between_panels : between_panels / 2) / panel;
      if (cycles >= least) continue;
      least = cycles;
      best = {.team = team,
              .blocks = blocks,
              .teams = teams,
              .steps = loops ? 4 : panel,
              .staged_bytes = streams ? 0 : staged_bytes(team, bytes_of(a.view.type), limits),
              .streams = streams,
              .clustered = clusters > 0};
    }
  }
  return best;
}

}  // namespace estoc::ops
