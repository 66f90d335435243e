// Cholesky's factorisation of a matrix in shared memory, and solving with it.
#pragma once

#include "estoc/kernel/solve/rows.hpp"
#include "estoc/kernel/solve/sweep.hpp"

namespace estoc::solve {

/// Factors a panel's first `count` columns. Gives the first that is not positive and finite, from
/// 1, or else 0. Columns stay divided by their diagonal elements until the end, so no square root
/// holds them up.
template <class Team>
ESTOC_DEVICE int cholesky_panel(const Team& team, HeldRows<Team>& rows, int count) {
  using T = typename Team::Element;
  constexpr int panel = Team::panel;
  constexpr int places = lesser(Team::shape.rows, ceil_div(panel, Team::lanes));
  const auto pass = [&](Line<T, panel>& line, const auto& element) {
    ESTOC_UNROLL
    for (int place = 0; place < places; ++place) {
      if (team.row(place) < panel) line[team.row(place)] = element(place);
    }
    team.sync_enlisted();
    return line;
  };
  Real<T> diagonals[places] = {};
  uint32_t failures = 0;  // A bit for each column, which takes no branch.
  ESTOC_UNROLL
  for (int k = 0; k < panel; ++k) {
    if (k % Team::shape.grain == 0 && k >= count) break;
    const auto column =
        pass(team.note(k, 0).values, [&](int place) { return rows.held[place][k]; });
    const Real<T> diagonal = real_part(column[k]);
    failures |= uint32_t{!(diagonal > 0 && isfinite(diagonal))} << k;
    if (team.row(k / Team::lanes) == k) diagonals[k / Team::lanes] = diagonal;
    const Divider<Real<T>> divide(diagonal);
    rows.update([&](auto& row) {
      row[k] = divide(is_real<T> || row.position != k ? row[k] : T(diagonal));
      ESTOC_UNROLL
      for (int j = 0; j < panel; ++j) {
        if (j > k) row[j] = plus_product(row[j], -row[k], conjugate(column[j]));
      }
    });
  }
  const auto roots = pass(team.note(0, 0).more, [&](int place) {
    return T(team.row(place) < count ? square_root(diagonals[place]) : 0);
  });
  rows.update([&](auto& row) {
    ESTOC_UNROLL
    for (int k = 0; k < panel; ++k) row[k] = row[k] * real_part(roots[k]);
  });
  return __ffs(int(failures));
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
    if constexpr (Team::shape.strip.lanes == 0 || Team::shape.sweep > 0) return;
    // The mirror image lets the update read both of its factors along rows.
    rows.read([&](const auto& row) {
      if (row.position < panel || first + row.position >= a.columns) return;
      ESTOC_UNROLL
      for (int k = 0; k < panel; ++k) a(first + k, first + row.position) = conjugate(row[k]);
    });
  };
  for_each_panel(team, a, factor, [&]<class Rows>(const Rows&, int first) {
    using Own = typename Rows::Owner;
    if (first + panel >= a.columns) return;
    if constexpr (Own::shape.sweep > 0) {
      Sweep<Own>(a, first, first + panel, a.rows).subtract(a, first, a, first + panel);
    } else {
      StripPart<Own, Own::shape.strip>::for_each(a, first + panel, [&](auto& part) {
        part.read_top(first);
        part.subtract(part.first_column, a.rows,
                      [&](int row) { return a.template line<panel>(row, first); });
      });
    }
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
