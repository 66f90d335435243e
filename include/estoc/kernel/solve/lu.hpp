// LU with partial pivoting: of a panel wherever its rows are, and of a matrix in shared memory.
#pragma once

#include "estoc/kernel/solve/rows.hpp"
#include "estoc/kernel/solve/sweep.hpp"

namespace estoc::solve {

/// A row's claim to be the pivot: the bits of its magnitude, and then a word that is greater for an
/// earlier row. A first word under 32 is left for lanes that have no row, so that they do not tie.
template <class T>
struct Claim {
  static constexpr int count = sizeof(Real<T>) / 4 + 1;

  uint32_t words[count];

  ESTOC_DEVICE static Claim of(Real<T> size, uint32_t order) {
    if constexpr (count == 2) {
      return {{high_word(size) + 32, order}};
    } else {
      return {{high_word(size) + 32, uint32_t(bits_as<uint64_t>(size)), order}};
    }
  }

  ESTOC_DEVICE static Claim read(const Line<uint32_t, 4>& key) {
    Claim claim;
    for (int word = 0; word < count; ++word) claim.words[word] = key[word];
    return claim;
  }

  ESTOC_DEVICE void write(Line<uint32_t, 4>& key) const {
    for (int word = 0; word < count; ++word) key[word] = words[word];
  }

  ESTOC_DEVICE int position() const { return int(~words[count - 1]); }

  ESTOC_DEVICE bool beats(const Claim& other) const {
    const auto lead = [](const Claim& any) { return uint64_t{any.words[0]} << 32 | any.words[1]; };
    return lead(*this) + (count > 2 && words[count - 1] > other.words[count - 1]) > lead(other);
  }

  struct Outcome {
    bool wins;
    uint32_t winners;  ///< A bit for each such lane in the warp.
  };

  /// Whether no other among a team's lanes in this warp beats it. The first word nearly always
  /// decides.
  template <class Team>
  ESTOC_DEVICE Outcome contest() const {
    bool leads = words[0] == Team::greatest(words[0]);
    uint32_t leaders = __ballot_sync(~0U, leads);
    const auto has_tie = [&] {
      return Team::lanes == 32 ? (leaders & (leaders - 1)) != 0
                               : __popc(leaders) != 32 / Team::lanes;
    };
    // Unrolled, the rare turns would be predicated, and ptxas would keep a register for each.
    ESTOC_NO_UNROLL
    for (int word = 1; __builtin_expect(word < 3 && has_tie(), 0); ++word) {
      const uint32_t own = word == 1 ? words[1] : words[count - 1];
      leads &= own == Team::greatest(leads ? own : 0);
      leaders = __ballot_sync(~0U, leads);
    }
    return {leads, leaders};
  }
};

/// One lane's part of a note about a pivot.
template <class T>
struct PivotShare {
  static constexpr bool has_more = false;  ///< Whether it uses that part of a note.

  Claim<T> claim;
  Words<T> element;

  ESTOC_DEVICE static PivotShare read(const auto& note, int index) {
    return {Claim<T>::read(note.key), Words<T>::of(note.values[index])};
  }

  /// The note with the best claim, of `count`. A lane reads each.
  template <class Team, class Memo>
  ESTOC_DEVICE static const Memo& combine(const Team& team, const Memo* notes, int count,
                                          int /*column*/, int /*first*/) {
    Claim<T> own{};  // Even a warp with no rows left beats this. Several such warps may tie.
    if (team.lane() < count) own = Claim<T>::read(notes[team.lane()].key);
    return notes[31 - __clz(own.template contest<Team>().winners)];
  }

  ESTOC_DEVICE void merge(const PivotShare& other, bool /*is_diagonal*/) {
    if (other.claim.beats(claim)) *this = other;
  }

  ESTOC_DEVICE void write(auto& note, int index) const {
    if (index == 0) claim.write(note.key);
    note.values[index] = element.value();
  }
};

/// Where a row is after rows `first` and `second` are exchanged.
ESTOC_DEVICE int swapped(int position, int first, int second) {
  return position == first ? second : position == second ? first : position;
}

/// Factors a panel's first `count` columns, and tells `record(column, position)` each pivot. Gives
/// the first column whose pivot is zero, from 1, or else 0.
template <Extent Limit = Extent{}, class Team>
ESTOC_DEVICE int lu_panel(Team& team, auto& rows, int count, bool pivoting, const auto& record) {
  using T = typename Team::Element;
  constexpr int run = 16 / sizeof(T);
  constexpr int width = lesser(Limit.width, Team::panel);
  int failed = 0;
  ESTOC_UNROLL
  for (int k = 0; k < lesser(Limit.steps, width); ++k) {
    if (k % Team::shape.grain == 0 && k >= count) break;
    Claim<T> best{{uint32_t(team.lane())}};
    bool is_first = true;
    rows.read([&](const auto& row) {
      const auto own = Claim<T>::of(pivoting ? magnitude(row[k]) : 0, ~row.position);
      if ((row.position >= k) & (is_first || own.beats(best))) best = own;
      is_first = false;
    });
    if (best.template contest<Team>().wins) {
      auto& note = team.note(k);
      best.write(note.key);
      rows.read([&](const auto& row) {
        if (row.position != best.position()) return;
        ESTOC_UNROLL
        for (int j = 0; j < width; j += run) {
          if (j + run > k) part_of<run>(note.values, j) = part_of<run>(row, j);
        }
      });
    }
    const auto& agreed = team.template agree<PivotShare<T>>(k, k);
    const auto pivot = agreed.values;
    const int position = Claim<T>::read(agreed.key).position();
    record(k, position);
    const bool is_zero = pivot[k] == T{};
    if (failed == 0 && is_zero) failed = k + 1;
    const Divider<T> divide(is_zero && pivoting ? T(1) : pivot[k]);
    rows.update([&](auto& row) {
      row.position = swapped(row.position, k, position);
      // Finished rows take a factor of zero, as a branch would keep the rows from overlapping.
      const T quotient = divide(row[k]);
      const T factor = row.position > k ? quotient : T{};
      if (row.position > k) row[k] = quotient;
      ESTOC_UNROLL
      for (int j = 0; j < width; ++j) {
        if (j > k) row[j] = plus_product(row[j], -factor, pivot[j]);
      }
    });
  }
  return failed;
}

/// Moves `Width` columns of this thread's rows, counted from `first`, to `target(place)`.
template <int Width, class Team, class T>
ESTOC_DEVICE void move_rows(const Team& team, const SharedMatrix<T>& matrix, int first, int column,
                            const auto& target) {
  Line<T, Width> moving[Team::shape.rows] = {};  // Or they would keep their registers for good.
  const auto for_each_move = [&](const auto& action) {
    ESTOC_UNROLL
    for (int place = 0; place < Team::shape.rows; ++place) {
      if (target(place) >= 0 && target(place) != team.row(place)) action(place);
    }
  };
  for_each_move([&](int place) {
    moving[place] = matrix.template line<Width>(first + team.row(place), column);
  });
  team.sync();
  for_each_move([&](int place) {
    matrix.template line<Width>(first + target(place), column) = moving[place];
  });
}

/// Overwrites `a` with its factors, and writes a pivot, from 1, for each element of the diagonal.
/// The team's first warp gets LAPACK's `info`.
template <class Team, class T>
ESTOC_DEVICE int lu_factor(Team& team, const SharedMatrix<T>& a, int* pivots,
                           bool pivoting = true) {
  constexpr int panel = Team::panel;
  int info = 0;
  const auto factor = [&](auto& rows, int first) {
    const int failed =
        lu_panel(team, rows, lesser(a.rows, a.columns) - first, pivoting, [&](int k, int position) {
          if (team.rank() == 0) pivots[first + k] = first + position + 1;
        });
    if (info == 0 && failed != 0) info = first + failed;
  };
  for_each_panel(team, a, factor, [&]<class Rows>(const Rows& rows, int first) {
    ESTOC_NO_UNROLL
    for (int column = 0; pivoting && column < a.columns; column += panel) {
      if (column == first) continue;
      move_rows<panel>(team, a, first, column, [&](int at) { return rows.held[at].position; });
    }
    team.sync();
    using Own = typename Rows::Owner;
    if (first + panel >= a.columns) return;
    if constexpr (Own::shape.sweep > 0) {
      eliminate<false, Diagonal::unit>(Sweep<Own>(a, first, first + panel, a.rows),
                                       a.from(first, first), a, first, first + panel, [] {});
    } else {
      StripPart<Own, Own::shape.strip>::for_each(a, first + panel, [&](auto& part) {
        part.template eliminate<false, Diagonal::unit>(a, first, a.rows);
      });
    }
    team.sync();
  });
  return info;
}

/// Makes the exchanges that `pivots` name in the rows of `b`, or undoes them. A pivot that names no
/// row exchanges nothing.
template <class Team, class T>
ESTOC_DEVICE void swap_rows(const Team& team, const int* pivots, const SharedMatrix<T>& b,
                            bool undo = false) {
  int targets[Team::shape.rows];
  ESTOC_UNROLL
  for (int place = 0; place < Team::shape.rows; ++place) targets[place] = team.row(place);
  for (int step = 0; step < b.rows; ++step) {
    const int k = undo ? b.rows - 1 - step : step;
    const uint32_t other = uint32_t(pivots[k]) - 1;
    ESTOC_UNROLL
    for (int& target : targets) target = swapped(target, k, other < uint32_t(b.rows) ? other : k);
  }
  ESTOC_NO_UNROLL
  for (int column = 0; column < b.columns; column += 16 / sizeof(T))
    move_rows<16 / sizeof(T)>(team, b, 0, column, [&](int place) { return targets[place]; });
  team.sync();
}

/// Overwrites `b` with the solution. With `Transposed`, `lu` holds the transpose of the factors,
/// and the solution is for the transposed matrix.
template <Strip Shape, bool Transposed = false, class Team, class T>
ESTOC_DEVICE void lu_solve(const Team& team, const SharedMatrix<T>& lu, const int* pivots,
                           const SharedMatrix<T>& b) {
  using enum Diagonal;
  if constexpr (!Transposed) swap_rows(team, pivots, b);
  solve_triangular<false, Transposed ? stored : unit, Shape>(team, lu, lu.rows, b);
  solve_triangular<true, Transposed ? unit : stored, Shape>(team, lu, lu.rows, b);
  if constexpr (Transposed) swap_rows(team, pivots, b, true);
}

}  // namespace estoc::solve
