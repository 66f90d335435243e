// The rows of a panel that one thread holds in registers.
#pragma once

#include "estoc/kernel/solve/shared_matrix.hpp"

namespace estoc::solve {

/// A pivoted row stays in its thread, and only its `position` in the panel changes.
template <class T, int Panel>
struct Row : Line<T, Panel> {
  static constexpr int absent = -1;

  int position;
  bool is_deep = false;  ///< It starts below the panel's triangle, as the compiler can tell.
};

/// How much of a panel one call factors, which is unrolled.
struct Extent {
  int steps = 32;  ///< At most so many columns are factored.
  int width = 32;  ///< And so many updated: a power of two.
};

/// The factorisations of a panel reach its rows only through this, so others can live in memory.
template <class Team>
struct HeldRows {
  using Owner = Team;
  using T = typename Team::Element;
  using Own = Row<T, Team::panel>;
  static constexpr int count = Team::shape.rows;

  Own held[count];

  /// `fetch(row)` gives the elements of each of the panel's `rows`.
  ESTOC_DEVICE HeldRows(const Team& team, int rows, const auto& fetch) {
    ESTOC_UNROLL
    for (int place = 0; place < count; ++place) {
      const int row = team.row(place);
      held[place] = {{}, Own::absent};
      if (row < rows) held[place] = {fetch(row), row};
      held[place].is_deep = place * Team::lanes >= Team::panel;
    }
  }

  /// Those in registers, among which are the first of the panel.
  ESTOC_DEVICE void read_held(const auto& action) const {
    ESTOC_UNROLL
    for (const Own& row : held) action(row);
  }

  ESTOC_DEVICE void read(const auto& action) const { read_held(action); }

  ESTOC_DEVICE void update(const auto& action) {
    ESTOC_UNROLL
    for (Own& row : held) action(row);
  }
};

/// Calls `action(rows, first)` on each panel, in the warps that hold its rows, and puts them back
/// at their positions. Then it calls `after(rows, first)` in all, unless there is only one panel.
template <class Team, class T>
ESTOC_DEVICE void for_each_panel(Team& team, const SharedMatrix<T>& a, const auto& action,
                                 const auto& after) {
  constexpr int panel = Team::panel;
  constexpr bool is_single = Team::shape.strip.lanes == 0;
  static_assert(Team::shape.threads * Team::shape.rows >= panel,
                "A team must hold at least as many rows as its panel has columns.");
  const int end = is_single ? 1 : lesser(a.rows, a.columns);
  ESTOC_NO_UNROLL
  for (int first = 0; first < end; first += panel) {
    HeldRows<Team> rows(team, a.rows - first,
                        [&](int row) { return a.template line<panel>(first + row, first); });
    if (team.enlist(a.rows - first)) action(rows, first);
    rows.read([&](const auto& row) {
      if (row.position != row.absent) a.template line<panel>(first + row.position, first) = row;
    });
    team.sync();
    if constexpr (!is_single) after(rows, first);
  }
}

}  // namespace estoc::solve
