// Tries each team and width of slab on a launch's work, and predicts their times.
#include <algorithm>

#include "ops/gemm/all_threads_cost.hpp"
#include "ops/gemm/candidates.hpp"
#include "ops/gemm/cost.hpp"
#include "ops/linalg/design.hpp"
#include "ops/linalg/effort.hpp"

namespace estoc::ops {
namespace {

using solve::Task;
using solve::TeamShape;

/// What counting leaves out. They are fitted together, to timings on an H100.
constexpr struct {
  double start = 1500;          ///< The cycles that a slab takes to start.
  double latency = 350;         ///< Those that a panel from global memory holds a sweep up,
  double line = 0.026;          ///< and those for each of its bytes.
  double handover = 2200;       ///< Those from a slab's last column to the next slab's last sweep.
  double row = 51;              ///< What each row of a thread adds to a column's search or sums.
  double instructions = 21000;  ///< A panel of this length takes twice as long to fetch and run.
  double run = 58;              ///< The bytes of memory that each of a slab's short rows wastes.
  double column = 1.2;          ///< The rest are factors on what is counted.
  double sweep = 0.42;
  double reflect = 1.2;
  double issue = 0.52;
  double memory = 0.71;
  double tensor = 1.1;
  double overlap = 1.6;  ///< The higher, the better the limits hide one another.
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

  [[nodiscard]] SlabDesign of(const TeamShape& team) const {
    constexpr int ticket_bytes = 16;
    const int shared_bytes =
        solve::slab_memory({task_, team, alone_}, bytes_).slab +
        round_up(rows_, team.panel) * solve::pitch_for(team.sweep, bytes_) * bytes_;
    const int registers = round_up(this->registers(team), 8);
    // Each of four schedulers has its own registers.
    const int warps = sm_registers / 4 / (32 * registers) * 4;
    const int blocks = std::min({warps / team.warps(), 16,
                                 sm_shared_bytes(limits_.architecture) /
                                     (shared_bytes + ticket_bytes + reserved_shared_bytes)});
    if (registers > 256 || blocks == 0 || shared_bytes + ticket_bytes > limits_.shared_bytes)
      return {};
    return {team, alone_, shared_bytes, blocks,
            (alone_ ? 2 : 3) + cycles(team, blocks) / limits_.device->clock_hertz * 1e6};
  }

 private:
  /// About what a thread needs.
  [[nodiscard]] int registers(const TeamShape& team) const {
    const int held = team.rows * team.panel * bytes_ / 4;
    const int sweeping = held + team.sweep * team.panel / 16 + team.sweep + 32;
    if (!factors(task_)) return std::max(sweeping, held + 64);
    const int addresses = task_ != Task::lu || team.rows > 2 ? 16 : 0;
    return std::max(sweeping + addresses,
                    TeamOperation::panel_registers(team, type_, reflects(task_)) + 6 * team.rows);
  }

  /// Of a panel with that many rows.
  [[nodiscard]] Effort sweep(const TeamShape& team, double rows, bool is_global) const {
    Effort own = patches_effort(task_, price_, team, rows);
    own.chain *= rates.sweep;
    if (is_global) own.chain += rates.latency + rates.line * rows * team.panel * bytes_;
    if (reflects(task_)) own.chain *= rates.reflect;
    return own;
  }

  /// Of a slab with that many rows, to shared memory and back.
  [[nodiscard]] Effort transfer(const TeamShape& team, double rows) const {
    const double accesses = 2 * rows * team.sweep * bytes_ / 512;
    return {150.0 * team.warps() + 12 * accesses, 4 * accesses,
            rates.start + 24 * accesses / team.warps()};
  }

  /// For one matrix.
  struct Totals {
    Effort effort;
    double path = 0;   ///< The longest chain from slab to slab.
    double swept = 0;  ///< The rows of all panels that act on a slab.
    double moved = 0;  ///< Those of slabs that cross from memory and back.
  };

  [[nodiscard]] Totals solving(const TeamShape& team) const {
    const double slabs = whole(columns_, team.sweep);
    const double panels = whole(rows_, team.panel);
    const Effort one = transfer(team, rows_) + sweep(team, rows_ / 2.0, true) * panels;
    return {one * slabs, one.chain, slabs * panels * rows_ / 2, slabs * rows_};
  }

  [[nodiscard]] Totals factoring(const TeamShape& team) const {
    const double length =
        team.panel * column_effort(task_, price_, team, 1, true).issue / rates.instructions;
    Totals all;
    for (int first = 0; first < columns_; first += team.sweep) {
      const double rows = rows_ - first;
      const double width = std::min<double>(team.sweep, columns_ - first);
      const double inner = whole(width, team.panel) - 1;
      const double earlier = double(first) / team.panel;
      const double mean = task_ == Task::cholesky ? rows : rows_ - first / 2.0;
      Effort own = column_effort(task_, price_, team, rows, true) * width;
      if (task_ != Task::cholesky) own.chain += rates.row * (team.rows + 2) * width;
      own.chain *= rates.column * (1 + length * length);
      own = own + sweep(team, rows, false) * inner;
      all.path +=
          own.chain + rates.handover +
          std::min(earlier, double(team.sweep) / team.panel) * sweep(team, rows, true).chain;
      all.effort = all.effort + own + sweep(team, mean, true) * earlier + transfer(team, rows_);
      all.swept += inner * rows + earlier * mean;
      all.moved += rows_;
      if (task_ != Task::lu) continue;
      const Effort exchange{100.0 * team.warps(), 20, 500};
      all.effort = all.effort + transfer(team, rows - width) + exchange * ((columns_ - width) / 16);
      all.moved += rows - width;
    }
    if (alone_) all.path = all.effort.chain;
    return all;
  }

  [[nodiscard]] double cycles(const TeamShape& team, int blocks) const {
    const auto [all, path, swept, moved] = factors(task_) ? factoring(team) : solving(team);
    const runtime::DeviceInfo& device = *limits_.device;
    const double slabs = alone_ ? 1 : whole(columns_, team.sweep);
    const double jobs = whole(count_ * slabs, limits_.sm_count);
    const double matrices = factors(task_) ? count_ / limits_.sm_count : jobs / slabs;
    const double resident = std::min<double>(jobs, blocks);
    const double chains = matrices * all.chain / resident;
    // A solve's slabs read its triangle together, and a factorisation's in turn.
    const double footprint = count_ * rows_ * columns_ * bytes_ / 2;
    const double misses = factors(task_) && !alone_
                              ? footprint / (footprint + double(device.l2_bytes))
                              : 1 / whole(columns_, team.sweep);
    const double memory = count_ * bytes_ * (2 * moved * team.sweep + misses * swept * team.panel) *
                          (rates.memory + rates.run / (team.sweep * bytes_)) * device.clock_hertz /
                          device.dram_bytes_per_second;
    const double tensor = swept * team.panel * team.sweep * (reflects(task_) ? 2 : 1) *
                          rates.tensor / products_each(DataType::f64, limits_.architecture);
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
  // Part of a warp takes a smaller matrix, and a block holds no more rows.
  if (!suits_slabs(work) || work.a.rows() <= 32 || work.a.rows() > 2048) return best;
  const SlabModel model(work, limits);
  for (const int rows : {1, 2, 3, 4}) {
    const auto threads = int(std::bit_ceil(uint64_t(ceil_div<int64_t>(work.a.rows(), rows))));
    if (threads < 32 || threads > 512 || threads * (rows - 1) >= work.a.rows()) continue;
    // Fewer warps hide less, so four rows pay only where a block has no room for more threads.
    if (rows == 4 && threads < 256) continue;
    for (const auto& [panel, width] : {std::pair{8, 16}, {8, 32}, {16, 16}, {16, 32}}) {
      // Only QR's columns cost enough more in a wide panel to repay twice the sweeps.
      if (panel < 16 && !reflects(work.task)) continue;
      const SlabDesign one = model.of({threads, rows, panel, {width > panel ? 32 : 0}, width});
      // Blocks that share a multiprocessor would evict one another's long code.
      if (reflects(work.task) && panel > 8 && one.blocks > 1) continue;
      if (one.microseconds < best.microseconds) best = one;
    }
  }
  return best;
}

}  // namespace estoc::ops
