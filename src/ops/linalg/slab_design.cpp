// Tries each team and width of slab on a launch's work, and predicts their times.
#include <algorithm>
#include <cstdlib>

#include "ops/gemm/all_threads_cost.hpp"
#include "ops/gemm/candidates.hpp"
#include "ops/gemm/cost.hpp"
#include "ops/linalg/design.hpp"
#include "ops/linalg/effort.hpp"

namespace estoc::ops {
namespace {

using solve::Task;
using solve::TeamShape;

/// What counting leaves out, as timings on a Hopper GPU show it.
struct Rates {
  double latency = 1100;    ///< The cycles that a panel from global memory holds a sweep up.
  double handover = 4000;  ///< Those from one slab's last column to the next one's first sweep.
  double column = 1;       ///< Of a panel's chain.
  double sweep = 1;        ///< Of a sweep's chain.
  double crowding = 1.35;   ///< Blocks that share a multiprocessor also delay one another.
  double issue = 1.3;
  double memory = 1.2;  ///< A slab's rows are short runs.
  double tensor = 1.3;
  double overlap = 2.5;  ///< The higher, the better the limits hide one another.
  double reflect = 1;
  double job = 3000;
  double instructions = 5000;  ///< Code of this length takes twice as long to fetch and run.
} rates;

class SlabModel {
 public:
  SlabModel(const TileWork& work, const SolverLimits& limits)
      : limits_(limits),
        task_(work.task),
        type_(work.a.view.type),
        bytes_(bytes_of(type_)),
        price_(type_),
        rows_(int(work.a.rows())),
        alone_(factors(task_) && rows_ <= solve::SlabConfig::most_alone),
        columns_(double(work.x.value_or(work.a).columns())),
        count_(double(work.x.value_or(work.a).count())) {}

  [[nodiscard]] SlabDesign of(const TeamShape& team, int forced = 0) const {
    const TeamOperation operation(team);
    const int shared_bytes =
        solve::slab_memory({task_, team, alone_}, bytes_).slab +
        round_up(rows_, team.panel) * solve::pitch_for(team.sweep, bytes_) * bytes_;
    const int registers = round_up(
        std::max(sweep_registers(price_, team),
                 factors(task_) ? operation.panel_registers(type_, reflects(task_)) + 10 : 0),
        8);
    const int blocks = forced ? std::min(forced, sm_shared_bytes(limits_.architecture) / (shared_bytes + reserved_shared_bytes + 16)) : std::min(
        {sm_registers / 4 / (32 * registers) * 4 / team.warps(), 16,
         sm_shared_bytes(limits_.architecture) / (shared_bytes + reserved_shared_bytes + 16)});
    if (!forced && (registers > 255 || blocks == 0 || shared_bytes + 16 > limits_.shared_bytes)) return {};
    return {team, alone_, shared_bytes, forced ? forced : blocks, 3 + cycles(team, blocks) / limits_.device->clock_hertz * 1e6};
  }

 private:
  [[nodiscard]] double cycles(const TeamShape& team, int blocks) const {
    const double width = team.sweep;
    const double panels = width / team.panel;
    const double slabs = whole(columns_, width);
    Effort all;
    double products = 0;  // The elements of panels that multiply a slab.
    double moved = 0;     // Those of slabs that cross to memory and back.
    double path = 0;
    const auto sweeps = [&](double count, double rows, double latency) {
      products += count * rows * team.panel;
      Effort own = patches_effort(task_, price_, team, rows, width);
      own.chain = (own.chain * rates.sweep + latency) * (reflects(task_) ? rates.reflect : 1);
      return own * count;
    };
    const auto transfer = [&](double rows) {
      moved += rows * width;
      const double accesses = 2 * rows * width * bytes_ / 512;
      return Effort{150.0 * team.warps() + 12 * accesses, 4 * accesses,
                    rates.job + 24 * accesses / team.warps()};
    };
    if (!factors(task_)) {
      all = transfer(rows_) + sweeps(whole(rows_, team.panel), rows_ / 2.0, rates.latency);
      path = all.chain;
      all = all * slabs;
      products *= slabs;
      moved *= slabs;
    }
    for (double first = 0; factors(task_) && first < columns_; first += width) {
      const double rows = rows_ - first;
      Effort own = column_effort(task_, price_, team, rows, true) * width;
      const double length = team.panel * column_effort(task_, price_, team, 1, true).issue / rates.instructions;
      own.chain *= rates.column * (1 + length * length / 4);
      own = own + sweeps(panels - 1, rows, 0);
      const double mean = task_ == Task::cholesky ? rows : rows_ - first / 2;
      const Effort earlier = sweeps(first / team.panel, mean, rates.latency);
      const Effort one = patches_effort(task_, price_, team, rows, width);
      path += own.chain + rates.handover +
              (first > 0 ? panels * (one.chain * rates.sweep + rates.latency) : 0);
      all = all + own + earlier + transfer(rows_);
      if (task_ == Task::lu) all = all + transfer(rows - width) + Effort{100, 10, 400} * (rows / 16);
    }
    if (alone_) path = all.chain;
    const runtime::DeviceInfo& device = *limits_.device;
    const double jobs = whole(count_ * (alone_ ? 1 : slabs), limits_.sm_count);
    const double matrices = factors(task_) ? count_ / limits_.sm_count : jobs / slabs;
    const double resident = std::min<double>(jobs, blocks);
    const double waves = factors(task_) ? 1 : whole(jobs, resident) / (jobs / resident);
    const double chains =
        matrices * all.chain / resident * (1 + waves) / 2 * (resident > 1 ? rates.crowding : 1);
    // A solve's slabs read its triangle together, and a factorisation's in turn.
    const double footprint = count_ * rows_ * columns_ * bytes_ / 2;
    const double misses = factors(task_) ? footprint / (footprint + double(device.l2_bytes)) : 1 / slabs;
    const double memory = count_ * bytes_ * (2 * moved + misses * products) * rates.memory *
                          device.clock_hertz / device.dram_bytes_per_second;
    const double tensor = products * width * (reflects(task_) ? 2 : 1) * rates.tensor /
                          products_each(DataType::f64, limits_.architecture);
    return soft_max(rates.overlap, {soft_max(4, {path, chains}), memory, matrices * tensor,
                                    matrices * all.issue / 4 * rates.issue, matrices * all.shared});
  }

  const SolverLimits& limits_;
  Task task_;
  DataType type_;
  int bytes_;
  Prices price_;
  int rows_;
  bool alone_;
  double columns_;
  double count_;
};

}  // namespace

bool suits_slabs(const TileWork& work) {
  if (is_complex(work.a.view.type)) return false;
  if (work.task == Task::triangular) return work.diagonal != solve::Diagonal::inverted;
  return !has_x(work.task) && work.factors && work.a.rows() >= work.a.columns() &&
         (work.task == Task::cholesky || (work.reports.line && work.written == solve::Part::whole));
}

SlabDesign slab_design(const TileWork& work, const SolverLimits& limits) {
  SlabDesign best;
  if (!suits_slabs(work) || work.a.rows() <= 32 || work.a.rows() > 2048) return best;
  const SlabModel model(work, limits);
  if (const char* e = std::getenv("HS_RATES")) { char* p = const_cast<char*>(e); for (int i = 0; i < int(sizeof(Rates) / 8); ++i) reinterpret_cast<double*>(&rates)[i] = std::strtod(p, &p); }
  if (const int h = limits.hack; h / 10000000 == (work.task == Task::triangular ? 3 : 1)) {
    TeamShape team{1 << h / 1000000 % 10, h / 100000 % 10, 1 << h / 10000 % 10, {}, 1 << h / 1000 % 10};
    if (team.sweep > team.panel) team.strip = {32, 1};
    if (work.a.columns() > 16 << h % 10) return {};
    if (h / 10 % 100 != 0) return work.a.rows() > team.threads * team.rows ? best : model.of(team, h / 10 % 100);
  }
  for (const int rows : {1, 2, 3, 4}) {
    const auto threads = int(std::bit_ceil(uint64_t(ceil_div<int64_t>(work.a.rows(), rows))));
    if (threads < 32 || threads > 512 || threads * (rows - 1) >= work.a.rows()) continue;
    for (const auto& [panel, width] : {std::pair{8, 16}, {8, 32}, {16, 16}, {16, 32}}) {
      // Only QR's columns cost enough more in a wide panel to repay twice the sweeps.
      if (panel < 16 && !reflects(work.task)) continue;
      const SlabDesign one = model.of({threads, rows, panel, {width > panel ? 32 : 0}, width});
      if (one.microseconds < best.microseconds) best = one;
    }
  }
  return best;
}

}  // namespace estoc::ops
