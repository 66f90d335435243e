// Tries each team, strip and slab on a launch's work, and predicts their times.
#include <algorithm>
#include <bit>
#include <cmath>

#include "ops/array_rules.hpp"
#include "ops/gemm/candidates.hpp"
#include "ops/gemm/cost.hpp"
#include "ops/linalg/design.hpp"
#include "ops/linalg/effort.hpp"

namespace estoc::ops {
namespace {

using solve::Strip;
using solve::Task;
using solve::TeamShape;

/// What counting leaves out, as timings of the operations on a Hopper GPU show it.
constexpr struct {
  double chain = 1.6;    ///< Warps that share a scheduler also delay one another.
  double sectors = 1.2;  ///< Memory is slower for teams that each move only 32 bytes at once.
  double run = 4.6;  ///< The cycles in which L2 takes each short run that a multiprocessor writes.
  double overlap = 2.5;  ///< The higher, the better the limits hide one another.
} rates;

class TileModel {
 public:
  TileModel(const TileWork& work, const SolverLimits& limits)
      : work_(work),
        limits_(limits),
        task_(work.task),
        type_(work.a.view.type),
        bytes_(bytes_of(type_)),
        price_(type_),
        rows_(int(work.a.rows())),
        columns_(int(work.a.columns())),
        sides_(work.x ? work.x->columns() : 0),
        matrices_(work.x ? work.x->count() : work.a.count()) {}

  [[nodiscard]] std::optional<TileDesign> best(const TeamOperation& operation) const {
    const TeamShape& shape = operation.shape;
    const bool holds_rows = factors(task_) || (reads_line(task_) && !reflects(task_));
    if (holds_rows && shape.threads * shape.rows < rows_) return {};
    // A wider panel or more rows than the matrix has are only slower.
    if (limits_.operation == nullptr &&
        ((shape.panel > 4 && shape.panel >= 2 * columns_) ||
         (shape.rows > 1 && (!holds_rows || shape.threads * (shape.rows - 1) >= rows_))))
      return {};
    const int64_t groups = ceil_div<int64_t>(matrices_, 32 / shape.lanes());
    TileDesign design{&operation, shape, {}, 1, 0, memory(shape, 0), groups, 0, 0};
    if (design.memory.end > limits_.shared_bytes) return {};
    design.registers =
        factors(task_) ? TeamOperation::panel_registers(shape, type_, reflects(task_)) : 0;
    if (design.registers > operation.most_registers()) return {};
    std::optional<TileDesign> fastest;
    const auto offer = [&](TileDesign one, const Effort& effort) {
      if (finish(one, effort) && (!fastest || one.microseconds < fastest->microseconds))
        fastest = one;
    };
    if (factors(task_) && columns_ > shape.panel) {
      for_each_strip(design, columns_ - shape.panel, [&](TileDesign one, Strip strip) {
        one.team.strip = strip;
        offer(one, factoring(one.team));
      });
      if (!fastest) return {};
      design = *fastest;
      fastest.reset();
    }
    const Effort before = factors(task_) ? factoring(design.team) : Effort{};
    if (!has_x(task_)) offer(design, before);
    for (int64_t slab = std::min<int64_t>(sides_, 1024); slab > 0;
         slab = slab > 4 ? int64_t(std::bit_floor(uint64_t(slab - 1))) : 0) {
      design.slab = int(slab);
      design.memory = memory(shape, design.slab);
      design.jobs = groups * ceil_div(sides_, slab);
      if (design.memory.end > limits_.shared_bytes) continue;
      for_each_strip(design, design.slab, [&](TileDesign one, Strip strip) {
        one.strip = strip;
        offer(one, before + solving(one));
      });
    }
    return fastest;
  }

 private:
  [[nodiscard]] solve::TileMemory memory(const TeamShape& team, int slab) const {
    const auto room = [&](int rows, int columns) {
      return round_up(rows, team.panel) * solve::pitch_for(columns, bytes_) * bytes_;
    };
    const bool is_plain = task_ == Task::triangular || task_ == Task::cholesky_solve;
    const bool has_triangles = reflects(task_) && (has_x(task_) || columns_ > team.panel);
    const int diagonal = std::min(rows_, columns_);
    solve::TileMemory at{};
    at.line = team.notes() * solve::note_bytes(team.panel, bytes_);
    at.triangles =
        at.line + (is_plain ? 0 : round_up(diagonal * (reflects(task_) ? bytes_ : 4), 16));
    at.a = at.triangles + (has_triangles ? room(diagonal, team.panel) : 0);
    at.x = at.a + room(rows_, round_up(columns_, team.panel));
    // Neighbouring teams read the same place at once, which must be in another bank.
    at.end = (at.x + (slab > 0 ? room(rows_, slab) : 0)) | 16;
    return at;
  }

  void for_each_strip(const TileDesign& design, int columns, const auto& action) const {
    const TeamShape& team = design.team;
    for (int run = 1; run * bytes_ <= 16; run *= 2) {
      TileDesign one = design;
      one.registers = std::max(
          one.registers, (team.panel * (run + (reflects(task_) ? 2 : 1)) + 10) * bytes_ / 4 + 34);
      if (one.registers > design.operation->most_registers()) return;
      for (int lanes = 1; lanes <= team.lanes() && lanes * run < 2 * columns; lanes *= 2)
        action(one, Strip{lanes, run});
    }
  }

  [[nodiscard]] Effort factoring(const TeamShape& team) const {
    const StripPass sweep = task_ == Task::cholesky ? StripPass::subtract
                            : reflects(task_)       ? StripPass::reflect
                                                    : StripPass::eliminate;
    const int diagonal = std::min(rows_, columns_);
    const double lines = team.rows * team.warps() * price_.lines(team.panel);
    Effort all;
    for (int first = 0; first < diagonal; first += team.panel) {
      const int rows = rows_ - first;
      const int rest = columns_ - first - team.panel;
      all = all + Effort{2 * lines + 30, 8 * lines, 150} +
            column_effort(task_, price_, team, rows, has_x(task_) || columns_ > team.panel) *
                std::min(team.panel, diagonal - first);
      if (factors_by_lu(task_))
        all = all + Effort{2 * lines + 10, 6 * lines, 90} * (whole(columns_, team.panel) - 1);
      if (rest <= 0) continue;
      const double below = sweep == StripPass::reflect ? rows : rows - team.panel;
      Effort own = sweep_effort(sweep, price_, team, team.strip, below, rest);
      if (sweep == StripPass::subtract) {
        // Each strip starts at the diagonal, and the first is the longest.
        const double share =
            1 - (rest - std::min(rest, team.strip.lanes * team.strip.run)) / (2 * below);
        own = {own.issue * share, own.shared * share, own.chain};
      }
      all = all + own;
    }
    return all;
  }

  [[nodiscard]] Effort solving(const TileDesign& design) const {
    const int panel = design.team.panel;
    const int padded = round_up(std::min(rows_, columns_), panel);
    const auto pass = [&](StripPass sweep, double rows) {
      return sweep_effort(sweep, price_, design.team, design.strip, rows, design.slab) *
             (double(padded) / panel);
    };
    const int triangles = forms_q(task_) ? 0 : task_ == Task::triangular || reflects(task_) ? 1 : 2;
    const double height = rows_ - (padded - panel) / 2.0;
    Effort all = pass(StripPass::eliminate, (padded - panel) / 2.0) * triangles;
    if (reflects(task_)) all = all + pass(StripPass::reflect, height);
    if (task_ != Task::householder_product) return all;
    // The panels' own inner products are the first half of a reflection.
    const Strip in_panel = design.strip.within(panel);
    return all +
           sweep_effort(StripPass::reflect, price_, design.team, in_panel, height, columns_) * 0.5;
  }

  /// The length of what is unrolled: a panel's columns, and the substitutions.
  [[nodiscard]] double instructions(const TileDesign& design) const {
    const TeamShape& team = design.team;
    const double runs = (team.strip.lanes > 0 && task_ != Task::cholesky ? team.strip.run : 0) +
                        (has_x(task_) ? design.strip.run : 0);
    const double column = factors(task_) ? column_effort(task_, price_, team, 1, true).issue : 0;
    return team.panel * (column + runs * team.panel * price_.product) / price_.scalar;
  }

  /// Sets the teams of a block and the time. Gives false if no block fits.
  bool finish(TileDesign& design, Effort effort) const {
    const TeamShape& team = design.team;
    const int in_warp = 32 / team.lanes();
    design.teams = team.threads > 32
                       ? 1
                       : std::clamp(int(std::bit_floor(12288U / unsigned(design.memory.end))),
                                    in_warp, 4 * in_warp);
    if (design.teams * design.memory.end > limits_.shared_bytes) design.teams = in_warp;
    const int shared_bytes = design.teams * design.memory.end;
    if (shared_bytes > limits_.shared_bytes || design.jobs > int64_t{1} << 30) return false;
    const int threads = design.teams * team.threads;
    const int blocks =
        std::min({sm_shared_bytes(limits_.architecture) / (shared_bytes + reserved_shared_bytes),
                  sm_registers / (threads * round_up(design.registers, 8)), 2048 / threads, 32});

    effort = effort * (1 + instructions(design) / slow_to_fetch);
    const double read = work_.read == solve::Part::whole ? 1 : 0.6;
    const double bytes = double(in_warp) * bytes_ * rows_ *
                         (columns_ * (read + (work_.factors ? 1 : 0)) + 2.0 * design.slab);
    const double accesses = bytes / 512;
    effort = effort + Effort{150.0 * team.warps() + 12 * accesses, 6 * accesses,
                             1500 + bytes / 50 + 12 * accesses / team.warps()};
    const runtime::DeviceInfo& device = *limits_.device;
    // Unaligned rows leave element by element, in runs as long as the team.
    const bool singly = work_.factors && !has_vectors(work_.factors->view, 16 / bytes_);
    const double runs = singly ? in_warp * rows_ * whole(columns_, team.lanes()) : 0;
    const double memory = std::max(rates.run * runs, bytes * device.sm_count * device.clock_hertz /
                                                         device.dram_bytes_per_second *
                                                         (team.threads < 4 ? rates.sectors : 1));
    const double units = whole(double(design.jobs), limits_.sm_count);
    const double resident = std::min<double>(units, double(blocks) * design.teams / in_warp);
    const double rounds = std::max(units / resident, whole(units, resident) - 0.5);
    const double cycles = soft_max(
        rates.overlap, {effort.chain * (resident > 1 ? rates.chain : 1),
                        resident * effort.issue / 4, resident * effort.shared, resident * memory});
    design.microseconds = 2 + rounds * cycles / device.clock_hertz * 1e6;
    return true;
  }

  const TileWork& work_;
  const SolverLimits& limits_;
  Task task_;
  DataType type_;
  int bytes_;
  Prices price_;
  int rows_;
  int columns_;
  int64_t sides_;
  int64_t matrices_;
};

}  // namespace

std::vector<TileDesign> tile_designs(const TileWork& work, const SolverLimits& limits) {
  std::vector<TileDesign> designs;
  const double elements =
      std::max(double(work.a.rows()), 4.0) * std::max(double(work.a.columns()), 4.0);
  if (elements * bytes_of(work.a.view.type) > limits.shared_bytes) return designs;
  const TileModel model(work, limits);
  for (const TeamOperation* operation : team_operations()) {
    if (limits.operation != nullptr && operation != limits.operation) continue;
    if (const auto design = model.best(*operation)) designs.push_back(*design);
  }
  std::ranges::stable_sort(designs, {}, &TileDesign::microseconds);
  return designs;
}

}  // namespace estoc::ops
