// Applies one panel to the columns beside it. Each warp takes whole strips of columns, so warps
// never wait for one another, and a thread keeps the panel's rows of its columns in registers.
#pragma once

#include "estoc/kernel/solve/team.hpp"

namespace estoc::solve {

/// A thread's part of a strip.
template <class Team, Strip Shape>
struct StripPart {
  using T = typename Team::Element;
  using Run = Line<T, Shape.run>;
  using Panel = Line<T, Team::panel>;
  static constexpr int down = Team::lanes / Shape.lanes;
  static_assert(down > 0 && Shape.run * sizeof(T) <= 16,
                "A strip has at most its team's lanes, and a run at most 16 bytes.");

  const SharedMatrix<T>& matrix;
  int first_column;  ///< Of the whole strip.
  int column;
  bool inside;  ///< If not, it shadows the strip's first columns, and writes nothing.
  Run top[Team::panel];

  /// Calls `action` with this thread's part of each of its warp's strips, from `begin` on. With
  /// each `turn`, another warp has the first.
  ESTOC_DEVICE static void for_each(const SharedMatrix<T>& matrix, int begin, const auto& action,
                                    uint32_t turn = 0) {
    constexpr int width = Shape.lanes * Shape.run;
    const int warp = int((Team::uniform_warp() + turn) % Team::warps);
    ESTOC_NO_UNROLL
    for (int first = begin + warp * width; first < matrix.columns; first += Team::warps * width) {
      const int column = first + Team::lane() % Shape.lanes * Shape.run;
      const bool inside = column < matrix.columns;
      StripPart part{matrix, first, inside ? column : first, inside, {}};
      action(part);
    }
  }

  ESTOC_DEVICE static int first_row() { return Team::lane() / Shape.lanes; }

  ESTOC_DEVICE Run& run(int row) const { return matrix.template line<Shape.run>(row, column); }

  ESTOC_DEVICE void read_top(int first) {
    ESTOC_UNROLL
    for (int k = 0; k < Team::panel; ++k) top[k] = run(first + k);
  }

  ESTOC_DEVICE void write_top(int first) const {
    __syncwarp();
    if (!inside || first_row() > 0) return;
    ESTOC_UNROLL
    for (int k = 0; k < Team::panel; ++k) run(first + k) = top[k];
  }

  /// Solves for `top` with a panel's triangle, of which `row_of(k)` gives a row. Past `count` rows,
  /// a stored diagonal stands for ones.
  template <bool Upper, Diagonal Kind>
  ESTOC_DEVICE void substitute(int count, const auto& row_of) {
    substitute_with<Upper, Kind>(
        row_of, [&](int k, T diagonal) { return Divider<T>(k < count ? diagonal : T(1)); });
  }

  /// The same, with `divider_of(k, diagonal)` for a stored diagonal.
  template <bool Upper, Diagonal Kind>
  ESTOC_DEVICE void substitute_with(const auto& row_of, const auto& divider_of) {
    ESTOC_UNROLL
    for (int step = 0; step < Team::panel; ++step) {
      const int k = Upper ? Team::panel - 1 - step : step;
      const Panel row = row_of(k);
      Divider<T> divide{};
      if constexpr (Kind == Diagonal::stored) divide = divider_of(k, row[k]);
      ESTOC_UNROLL
      for (int index = 0; index < Shape.run; ++index) {
        T& x = top[k][index];
        ESTOC_UNROLL
        for (int earlier = 0; earlier < Team::panel; ++earlier) {
          const int j = Upper ? Team::panel - 1 - earlier : earlier;
          if (earlier < step) x = plus_product(x, -row[j], top[j][index]);
        }
        if constexpr (Kind == Diagonal::stored) x = divide(x);
        if constexpr (Kind == Diagonal::inverted) x = x * row[k];
      }
    }
  }

  /// Takes `row_of(row) @ top` from each row in the range. Several go at once, as each sum is a
  /// chain.
  ESTOC_DEVICE void subtract(int begin, int end, const auto& row_of) const {
    constexpr int at_once = !is_real<T>                                           ? 1
                            : Team::warps > 1 && sizeof(T) == 8 && Shape.run == 1 ? 4
                                                                                  : 2;
    ESTOC_NO_UNROLL
    for (int first = begin + first_row(); inside && first < end; first += at_once * down) {
      Run sums[at_once];
      Panel factors[at_once];
      ESTOC_UNROLL
      for (int place = 0; place < at_once; ++place) {
        const int row = first + place * down < end ? first + place * down : first;
        factors[place] = row_of(row);
        sums[place] = run(row);
      }
      ESTOC_UNROLL
      for (int k = 0; k < Team::panel; ++k) {
        ESTOC_UNROLL
        for (int at = 0; at < at_once * Shape.run; ++at) {
          T& sum = sums[at / Shape.run][at % Shape.run];
          sum = plus_product(sum, -factors[at / Shape.run][k], top[k][at % Shape.run]);
        }
      }
      ESTOC_UNROLL
      for (int place = 0; place < at_once; ++place) {
        if (first + place * down < end) run(first + place * down) = sums[place];
      }
    }
    __syncwarp();
  }

  /// One block of a triangular solve with `size` rows: the panel of `a` that starts at `first`.
  template <bool Upper, Diagonal Kind>
  ESTOC_DEVICE void eliminate(const auto& a, int first, int size) {
    const auto row_of = [&](int row) { return a.template line<Team::panel>(row, first); };
    read_top(first);
    substitute<Upper, Kind>(size - first, [&](int k) { return row_of(first + k); });
    write_top(first);
    subtract(Upper ? 0 : first + Team::panel, Upper ? first : size, row_of);
  }
};

/// Calls `action(first)` for the panels of `size` columns, forward or backward.
template <int Panel>
ESTOC_DEVICE void for_each_block(int size, bool backward, const auto& action) {
  const int last = round_up(size, Panel) - Panel;
  ESTOC_NO_UNROLL
  for (int at = 0; at <= last; at += Panel) action(backward ? last - at : at);
}

/// Overwrites the first `size` rows of `b` with the solution, for a triangle of `a`, which may be
/// an `Adjoint`. What the other triangle holds plays no part.
template <bool Upper, Diagonal Kind, Strip Shape, class Team, class T>
ESTOC_DEVICE void solve_triangular(const Team& team, const auto& a, int size,
                                   const SharedMatrix<T>& b) {
  StripPart<Team, Shape>::for_each(b, 0, [&](auto& part) {
    for_each_block<Team::panel>(
        size, Upper, [&](int first) { part.template eliminate<Upper, Kind>(a, first, size); });
  });
  team.sync();
}

}  // namespace estoc::solve
