// What the steps of a solver take of a multiprocessor.
#pragma once

#include <cmath>

#include "estoc/core/data_type.hpp"
#include "estoc/kernel/solve/params.hpp"

namespace estoc::ops {

/// In cycles, of a team or of a warp of small teams.
struct Effort {
  double issue = 0;   ///< Of one of a multiprocessor's four schedulers.
  double shared = 0;  ///< Of its shared memory.
  double chain = 0;

  Effort operator+(const Effort& more) const {
    return {issue + more.issue, shared + more.shared, chain + more.chain};
  }
  Effort operator*(double times) const { return {issue * times, shared * times, chain * times}; }
};

/// The slots that arithmetic in a type takes.
struct Prices {
  explicit Prices(DataType type)
      : words(bytes_of(type) / 4.0),
        scalar(bytes_of(real_type(type)) / 4.0),
        product(scalar * (is_complex(type) ? 4 : 1)) {}

  /// Instructions of 16 bytes.
  [[nodiscard]] double lines(double elements) const { return std::ceil(elements * words / 4); }

  double words;
  double scalar;
  double product;
};

/// Code of so many instructions takes twice as long to fetch and run.
inline constexpr double slow_to_fetch = 6000;

inline double whole(double value, double unit) { return std::ceil(value / unit); }

/// One column of a panel with that many rows.
Effort column_effort(solve::Task task, const Prices& price, const solve::TeamShape& team,
                     double rows, bool products);

enum class StripPass : unsigned char { subtract, eliminate, reflect };

/// One panel with that many rows, applied to that many columns.
Effort sweep_effort(StripPass sweep, const Prices& price, const solve::TeamShape& team,
                    const solve::Strip& strip, double rows, double columns);

/// The same on the tensor cores, for the task's own kind of pass and the team's `sweep`.
Effort patches_effort(solve::Task task, const Prices& price, const solve::TeamShape& team,
                      double rows);

}  // namespace estoc::ops
