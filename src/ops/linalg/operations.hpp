// The solvers' manifest: the ways in which a team can share a matrix.
#pragma once

#include "estoc/kernel/solve/shape.hpp"
#include "estoc/linalg.hpp"

namespace estoc::ops {

/// Its strips follow from the problem.
class TeamOperation final : public Operation {
 public:
  explicit TeamOperation(solve::TeamShape shape);

  /// About what a thread needs to factor a panel. With `reflects`, it also holds their sums.
  [[nodiscard]] static int panel_registers(const solve::TeamShape& shape, DataType type,
                                           bool reflects);

  /// The most that each thread of its block can have.
  [[nodiscard]] int most_registers() const;

  const solve::TeamShape shape;

 private:
  [[nodiscard]] OperationDescription details(int architecture) const override;
};

/// All of `linalg::manifest()`.
const std::vector<const TeamOperation*>& team_operations();

}  // namespace estoc::ops
