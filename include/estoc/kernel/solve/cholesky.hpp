// Cholesky's factorisation of a matrix in shared memory, and solving with it.
#pragma once

#include "estoc/kernel/solve/rows.hpp"
#include "estoc/kernel/solve/strips.hpp"

namespace estoc::solve {

/// Factors a panel's first `count` columns. Gives the first that is not positive, from 1, or else
/// 0. A column is passed on before it is scaled, so its square root holds up nothing.
template <class Team>
ESTOC_DEVICE int cholesky_panel(const Team& team, HeldRows<Team>& rows, int count) {
  using T = typename Team::Element;
  int failed = 0;
  ESTOC_UNROLL
  for (int k = 0; k < Team::panel; ++k) {
    if (k >= count) break;
    auto& passed = team.note(k, 0).values;
    ESTOC_UNROLL
    for (int place = 0; place < rows.count && place * Team::lanes < Team::panel; ++place) {
      if (team.row(place) < Team::panel) passed[team.row(place)] = rows.held[place][k];
    }
    team.sync_enlisted();
    const auto column = passed;
    const Real<T> diagonal = real_part(column[k]);
    if (failed == 0 && !(diagonal > 0)) failed = k + 1;
    const Divider<Real<T>> divide(diagonal);
    const Real<T> root = square_root(diagonal);
    rows.update([&](auto& row) {
      const T factor = divide(row[k]);
      row[k] = row.position == k ? T(root) : factor * root;
      ESTOC_UNROLL
      for (int j = 0; j < Team::panel; ++j) {
        if (j > k) row[j] = plus_product(row[j], -factor, conjugate(column[j]));
      }
    });
  }
  return failed;
}

/// Replaces the lower triangle of `a` with its factor, and leaves rubbish in the upper one. `a` may
/// be only a matrix's first columns. The team's first warp gets LAPACK's `info`.
template <class Team, class T>
ESTOC_DEVICE int cholesky(Team& team, const SharedMatrix<T>& a) {
  constexpr int panel = Team::panel;
  int info = 0;
  const auto factor = [&](auto& rows, int first) {
    const int failed = cholesky_panel(team, rows, a.columns - first);
    if (info == 0 && failed != 0) info = first + failed;
    if constexpr (Team::shape.strip.lanes == 0) return;
    // The mirror image lets the update read both of its factors along rows.
    rows.read([&](const auto& row) {
      if (row.position < panel || first + row.position >= a.columns) return;
      ESTOC_UNROLL
      for (int k = 0; k < panel; ++k) a(first + k, first + row.position) = conjugate(row[k]);
    });
  };
  for_each_panel(team, a, factor, [&]<class Rows>(const Rows&, int first) {
    StripPart<typename Rows::Owner, Team::shape.strip>::for_each(a, first + panel, [&](auto& part) {
      part.read_top(first);
      part.subtract(part.first_column, a.rows,
                    [&](int row) { return a.template line<panel>(row, first); });
    });
    team.sync();
  });
  return info;
}

/// Overwrites `b` with the solution, given the lower factor.
template <Strip Shape, class Team, class T>
ESTOC_DEVICE void cholesky_solve(const Team& team, const SharedMatrix<T>& factor,
                                 const SharedMatrix<T>& b) {
  solve_triangular<false, Diagonal::stored, Shape>(team, factor, factor.rows, b);
  solve_triangular<true, Diagonal::stored, Shape>(team, Adjoint<T>{factor}, factor.rows, b);
}

}  // namespace estoc::solve
