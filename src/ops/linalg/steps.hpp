// The launches from which a solver's plan is put together. Each does nothing if its result is
// empty.
#pragma once

#include "ops/gemm/builder.hpp"
#include "ops/linalg/routes.hpp"

namespace estoc::ops {

/// What every run of a solver's plan is given, for its GEMMs.
std::span<const float> solver_scalars();

class SolverSteps {
 public:
  SolverSteps(runtime::Device& device, const SolverLimits& limits)
      : builder(device), limits(limits), router(this->limits) {}

  /// Gives false, and adds nothing, if the work's route is by blocks.
  bool at_once(const TileWork& work);

  /// Factors in place, but for LU's exchanges. `prepare_panels` must have been called.
  void panel(solve::Task task, const Stack& a, const Reports& reports, bool pivoting,
             const PanelDesign& design);

  /// Reserves the mailbox, which the first panel that needs it clears.
  void prepare_panels();

  /// Exchanges rows by pivots `first` to `end`, in all columns but those from `skipped` to
  /// `resumed`.
  void swap_rows(const Stack& a, const Stack& pivots, int64_t first, int64_t end, bool undo = false,
                 int64_t skipped = 0, int64_t resumed = 0);

  /// With nothing to copy from, it writes zeros. Outside the part, it always does.
  void copy(const MaybeStack& from, const Stack& to, solve::Part part = solve::Part::whole,
            bool unit_diagonal = false);

  /// `d = c - a @ b`, or without `c`, `d = a @ b`.
  void multiply(const Stack& a, const Stack& b, const MaybeStack& c, const Stack& d,
                std::optional<Triangle> triangle = {});

  /// Workspace with the batch axes of `like`. It is free again when `builder.used` is lowered.
  Stack scratch(const Stack& like, int64_t rows, int64_t columns,
                std::optional<DataType> type = {});

  PlanBuilder builder;
  const SolverLimits limits;
  Router router;

 private:
  void tiles(const TileWork& work, const TileDesign& design);
  void slabs(const TileWork& work, const SlabDesign& design);
  void flow(const Stack& a, const Stack& out, const Reports& reports);

  /// Reserves and clears the tickets, and so many counts of progress.
  void bind_counts(auto& params, int64_t counts);

  MaybeStack mailbox_;
  uint32_t stamps_ = 0;
};

}  // namespace estoc::ops
