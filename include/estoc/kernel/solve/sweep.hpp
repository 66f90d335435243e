// Applies one panel to the columns beside it on the tensor cores for doubles. Warps take tiles of
// 16 rows in turn, and hold their share of the panel in registers.
#pragma once

#include "estoc/kernel/solve/strips.hpp"
#include "estoc/tile/mma.hpp"

namespace estoc::solve {

/// One of `Lanes` shares of a row, of `Count` elements each. Lanes take runs of 16 bytes in turn.
template <class T, int Count, int Lanes>
struct RowShare : Line<T, Count> {
  static constexpr int run = lesser<int>(16 / sizeof(T), Count);

  ESTOC_DEVICE static int column(int element, int lane) {
    return (element / run * Lanes + lane) * run + element % run;
  }

  /// Calls `action(elements, column)` on each run.
  ESTOC_DEVICE void for_each(int lane, const auto& action) {
    ESTOC_UNROLL
    for (int at = 0; at < Count; at += run) action(part_of<run>(*this, at), column(at, lane));
  }

  /// `matrix` starts at this lane's first element.
  ESTOC_DEVICE static RowShare of(const auto& matrix, int row) {
    RowShare share;
    share.for_each(0, [&](auto& own, int column) { own = matrix.template line<run>(row, column); });
    return share;
  }

  /// The same, with zeros from that column on.
  ESTOC_DEVICE static RowShare within(const SharedMatrix<T>& matrix, int row, int end) {
    RowShare share{};
    share.for_each(0, [&](auto& own, int column) {
      if (column < end) own = matrix.template line<run>(row, column);
    });
    return share;
  }

  ESTOC_DEVICE void put(const SharedMatrix<T>& matrix, int row, int end) {
    for_each(0, [&](auto& own, int column) {
      if (column < end) matrix.template line<run>(row, column) = own;
    });
  }
};

/// The rows from `begin` to `end` of the panel at `first`, in a matrix that has a `line`. It acts
/// on `Team::shape.sweep` columns of real numbers.
template <class Team>
class Sweep {
  using T = typename Team::Element;
  static constexpr int panel = Team::panel;
  static constexpr int width = Team::shape.sweep;
  static constexpr int tiles = 2 * Team::shape.rows;
  static_assert(is_real<T> && Team::lanes == 32 && panel >= 8,
                "A sweep takes real numbers, whole warps, and panels of at least 8 columns.");

 public:
  ESTOC_DEVICE Sweep(const auto& a, int first, int begin, int end)
      : begin_(first_row(begin)), end_(end) {
    const int own_row = begin_ + row_in_tile();
    const auto own = a.from(own_row, first + Factors::column(0, quad()));
    ESTOC_UNROLL
    for (int at = 0; at < 2 * tiles; ++at)
      held_[at] = eighth(at) < end - own_row ? Factors::of(own, eighth(at)) : Factors{};
  }

  /// Calls `action(elements, row, column)` on the runs of the first tile.
  ESTOC_DEVICE void for_top(const auto& action) {
    if (Team::uniform_warp() > 0) return;
    ESTOC_UNROLL
    for (int half = 0; half < 2; ++half) {
      held_[half].for_each(quad(), [&](auto& own, int column) {
        action(own, begin_ + 8 * half + row_in_tile(), column);
      });
    }
  }

  /// Takes its product with the transpose of `b` from the columns of `c` at `column`. `b` has a row
  /// for each column of `c`, and its panel starts at `first`.
  ESTOC_DEVICE void subtract(const auto& b, int first, const SharedMatrix<T>& c, int column) const {
    using Sums = RowShare<T, width / 4, 4>;
    if (begin_ >= end_) return;
    double right[width / 8][panel / 4];
    ESTOC_UNROLL
    for (int patch = 0; patch < width / 8; ++patch) {
      const int own = column + Sums::column(2 * patch + group() % 2, group() / 2);
      const auto share = Factors::of(
          b.from(lesser(own, c.padded_columns - 1), first + Factors::column(0, quad())), 0);
      ESTOC_UNROLL
      for (int k = 0; k < panel / 4; ++k) right[patch][k] = share[k];
    }
    const auto mine = c.from(begin_ + row_in_tile(), column + Sums::column(0, quad()));
    const int room = 4 * Sums::run <= panel ? c.padded_columns - column : mine.padded_columns;
    ESTOC_UNROLL
    for (int tile = 0; tile < tiles; ++tile) {
      const int row = begin_ + eighth(2 * tile);
      if (row >= end_) break;
      const auto end = [&](int half) { return half == 0 || has_both_halves(row, end_) ? room : 0; };
      Sums own[] = {Sums::within(mine, eighth(2 * tile), end(0)),
                    Sums::within(mine, eighth(2 * tile + 1), end(1))};
      const auto element = [&](int at) -> T& { return own[at % 4 / 2][at / 4 * 2 + at % 2]; };
      // Floats are added afterwards, which saves a slow conversion.
      constexpr bool is_wide = sizeof(T) == 8;
      double sums[width / 2];
      ESTOC_UNROLL
      for (int at = 0; at < width / 2; ++at) sums[at] = is_wide ? element(at) : 0;
      ESTOC_UNROLL
      for (int k = 0; k < panel / 4; k += 2) {
        const Factors* a = &held_[2 * tile];
        const double left[] = {-a[0][k], -a[1][k], -a[0][k + 1], -a[1][k + 1]};
        ESTOC_UNROLL
        for (int patch = 0; patch < width / 8; ++patch)
          MmaAtom<double>::multiply(&sums[4 * patch], left, &right[patch][k]);
      }
      ESTOC_UNROLL
      for (int at = 0; at < width / 2; ++at)
        element(at) = is_wide ? T(sums[at]) : element(at) + T(sums[at]);
      ESTOC_UNROLL
      for (int half = 0; half < 2; ++half) own[half].put(mine, eighth(2 * tile + half), end(half));
    }
  }

  /// A panel's rows as `project` takes them.
  class Projector {
    using Share = RowShare<T, panel / 8, 8>;

   public:
    ESTOC_DEVICE Projector(const auto& a, int first, int begin, int end)
        : begin_(first_row(begin)) {
      const auto own = a.from(row(0), first + Share::column(0, group()));
      ESTOC_UNROLL
      for (int at = 0; at < 4 * tiles; ++at)
        held_[at] = offset(at) < end - row(0) ? Share::of(own, offset(at)) : Share{};
    }

    ESTOC_DEVICE void for_top(const auto& action) {
      if (Team::uniform_warp() > 0) return;
      ESTOC_UNROLL
      for (int at = 0; at < 4; ++at)
        held_[at].for_each(group(), [&](auto& own, int column) { action(own, row(at), column); });
    }

    /// Writes this warp's part of the panel's inner products with the columns of `c` at `column`.
    ESTOC_DEVICE void project(const SharedMatrix<T>& c, int column,
                              const SharedMatrix<T>& products) const {
      using Columns = RowShare<T, width / 8, 8>;
      double sums[panel / 8][width / 4] = {};
      const auto mine = c.from(row(0), column + Columns::column(0, group()));
      ESTOC_UNROLL
      for (int at = 0; at < 4 * tiles; at += 2) {
        if ((at % 4 == 0 || panel < 16) && begin_ + offset(at) >= c.rows) break;
        const Columns own[] = {Columns::within(mine, offset(at), mine.padded_columns),
                               Columns::within(mine, offset(at + 1), mine.padded_columns)};
        ESTOC_UNROLL
        for (int j = 0; j < width / 8; j += 2) {
          const double left[] = {own[0][j], own[0][j + 1], own[1][j], own[1][j + 1]};
          ESTOC_UNROLL
          for (int k = 0; k < panel / 8; ++k) {
            const double right[] = {held_[at][k], held_[at + 1][k]};
            MmaAtom<double>::multiply(&sums[k][2 * j], left, right);
          }
        }
      }
      ESTOC_UNROLL
      for (int at = 0; at < panel / 4; ++at) {
        Columns own;
        ESTOC_UNROLL
        for (int j = 0; j < width / 8; ++j) own[j] = T(sums[at / 2][2 * j + at % 2]);
        const int row = Team::warp() * panel + Share::column(at / 2, 2 * quad() + at % 2);
        own.put(products.from(row, Columns::column(0, group())), 0, width);
      }
    }

   private:
    ESTOC_DEVICE static int offset(int at) { return eighth(at / 2) + at % 2; }
    ESTOC_DEVICE int row(int at) const { return begin_ + 2 * quad() + offset(at); }

    int begin_;
    Share held_[4 * tiles];
  };

 private:
  using Factors = RowShare<T, panel / 4, 4>;

  ESTOC_DEVICE static int quad() { return Team::lane() % 4; }
  ESTOC_DEVICE static int group() { return Team::lane() / 4; }

  ESTOC_DEVICE static int first_row(int begin) { return begin + 16 * Team::uniform_warp(); }

  /// Where each eight of a warp's rows start, from its first.
  ESTOC_DEVICE static int eighth(int at) { return at / 2 * 16 * Team::warps + at % 2 * 8; }

  ESTOC_DEVICE static bool has_both_halves(int row, int end) {
    return panel >= 16 || row + 8 < end;
  }

  /// Rows that are four apart meet in no bank.
  ESTOC_DEVICE static int row_in_tile() { return group() % 2 * 4 + group() / 2; }

  int begin_;
  int end_;
  Factors held_[2 * tiles];
};

/// One block of a triangular solve, in the columns of `b` from `begin` on. `triangle` is the
/// panel's, which acts on the rows at `first`, and `sweep` holds the rest of the panel. The
/// triangle is free when `meanwhile` runs.
template <bool Upper, Diagonal Kind, class Team, class T>
ESTOC_DEVICE void eliminate(const Sweep<Team>& sweep, const SharedMatrix<T>& triangle,
                            const SharedMatrix<T>& b, int first, int begin, const auto& meanwhile) {
  const auto solve = [&](auto& part) {
    part.read_top(first);
    // A lane prepares each divider, as doubles would queue behind other warps' products.
    const int own = Team::lane() % Team::panel;
    const auto words =
        Words<Divider<T>>::of(Divider<T>(first + own < b.rows ? triangle(own, own) : 1));
    part.template substitute_with<Upper, Kind>(
        [&](int k) { return triangle.template line<Team::panel>(k, 0); },
        [&](int k, T /*diagonal*/) {
          auto passed = words;
          for (uint32_t& word : passed.at) word = isa::from_lane(word, k);
          return passed.value();
        });
    part.write_top(first);
  };
  StripPart<Team, Strip{32}>::for_each(b, begin, solve, first / Team::panel);
  Team::sync();
  meanwhile();
  sweep.subtract(Adjoint<T>{b}, first, b, begin);
}

}  // namespace estoc::solve
