// Householder's QR: of a panel wherever its rows are, and of a matrix in shared memory. A panel's
// reflectors act together through the triangle of their inner products, with `tau` on its diagonal.
#pragma once

#include "estoc/kernel/solve/rows.hpp"
#include "estoc/kernel/solve/sweep.hpp"

namespace estoc::solve {

/// Keeps a sum of squares above zero where its terms underflow, as only a column that is exactly
/// zero may go unreflected.
template <class T>
ESTOC_DEVICE Real<T> trace(bool is_zero) {
  return is_zero ? 0 : Scale<T>().value();
}

/// A warp scales its part of a column by its own largest element, so that one exchange is enough.
template <class T>
struct ReflectorShare {
  static constexpr bool has_more = true;

  uint32_t scale;
  Words<T> sum;  ///< The inner product of that part with another column's.
  Words<T> top;  ///< The other column's element in the diagonal's row.

  ESTOC_DEVICE static ReflectorShare read(const auto& note, int index) {
    return {note.key[0], Words<T>::of(note.values[index]), Words<T>::of(note.more[index])};
  }

  /// The sum of `count` notes, in their order. The first has the diagonal's row.
  template <class Team, class Memo>
  ESTOC_DEVICE static const Memo& combine(const Team& team, const Memo* notes, int count,
                                          int column, int first) {
    const int index = greater(team.lane() % Team::panel, first);
    const Scale<T> all{team.greatest(notes[team.lane() < count ? team.lane() : 0].key[0])};
    T sums[2] = {};
    bool is_zero = true;
    ESTOC_UNROLL
    for (int warp = 0; warp < Team::warps; ++warp) {
      ReflectorShare own = read(notes[warp < count ? warp : 0], index);
      if (warp >= count) own.scale = 0;
      is_zero &= own.sum.value() == T{};
      sums[warp % 2] += own.rescaled(all, index == column);
    }
    const T sum = sums[0] + sums[1] + T(trace<T>(is_zero || index != column));
    const ReflectorShare total{all.bits, Words<T>::of(sum), read(*notes, index).top};
    if (team.lane() < Team::panel) total.write(team.outcome(), team.lane());
    __syncwarp();
    return team.outcome();
  }

  ESTOC_DEVICE T rescaled(Scale<T> to, bool is_diagonal) const {
    const Real<T> ratio = Scale<T>{scale}.value() * to.inverse();
    return sum.value() * (is_diagonal ? ratio * ratio : ratio);
  }

  ESTOC_DEVICE void merge(const ReflectorShare& other, bool is_diagonal) {
    const Scale<T> both{greater(scale, other.scale)};
    const bool is_zero = sum.value() == T{} && other.sum.value() == T{};
    sum = Words<T>::of(rescaled(both, is_diagonal) + other.rescaled(both, is_diagonal) +
                       T(trace<T>(is_zero || !is_diagonal)));
    scale = both.bits;
  }

  ESTOC_DEVICE void write(auto& note, int index) const {
    if (index == 0) note.key[0] = scale;
    note.values[index] = sum.value();
    note.more[index] = top.value();
  }
};

/// Sums the `count` values before `end`, a power of two of them, over a team's lanes in this warp.
/// At each step a lane hands over half of what it has, so there are about as many shuffles as
/// values.
template <class Team, class T>
ESTOC_DEVICE void sum_lanes(Line<T, Team::panel>& values, int count, int end,
                            Line<T, Team::panel>& sums) {
  const int first = end - count;
  int own = first;
  bool writes = true;
  ESTOC_UNROLL
  for (int bit = Team::lanes / 2; bit > 0; bit /= 2) {
    const bool is_upper = (Team::lane() & bit) != 0;
    if (count == 1) {
      values[first] += isa::exchange(values[first], bit);
      writes &= !is_upper;
      continue;
    }
    count /= 2;
    own += is_upper ? count : 0;
    ESTOC_UNROLL
    for (int index = 0; index < Team::panel / 2; ++index) {
      if (index >= count) continue;
      const T low = values[first + index];
      const T high = values[first + count + index];
      values[first + index] = (is_upper ? high : low) + isa::exchange(is_upper ? low : high, bit);
    }
  }
  ESTOC_UNROLL
  for (int index = 0; index < Team::panel; ++index) {
    if (index < count && writes) sums[own + index] = values[first + index];
  }
}

/// Factors a panel's first `count` columns. It tells `record(column, tau, products)` each
/// reflector, and with `Products` its inner products with the earlier ones. Gives the first column
/// with a zero on the diagonal, from 1, or else 0.
template <bool Products, Extent Limit = Extent{}, class Team>
ESTOC_DEVICE int qr_panel(Team& team, auto& rows, int height, int count, const auto& record) {
  using T = typename Team::Element;
  constexpr int width = lesser(Limit.width, Team::panel);
  // A scaled column's norm is then under 1, so its inner products overflow only where norms do.
  const uint32_t headroom = (35 - __clz(height)) / 2 + !is_real<T>;
  int failed = 0;
  ESTOC_UNROLL
  for (int k = 0; k < lesser(Limit.steps, width); ++k) {
    if (k % Team::shape.grain == 0 && k >= count) break;
    const int first = Products ? 0 : k;
    Scale<T> scale;
    rows.read([&](const auto& row) {
      if (row.is_deep || row.position >= k)
        scale.bits = greater(scale.bits, Scale<T>::above(row[k], headroom).bits);
    });
    scale.bits = team.greatest(scale.bits);
    Line<T, Team::panel> sums{};
    bool is_zero = true;
    // Rows that take no part count as zeros, as a branch would keep the rows from overlapping.
    rows.read([&](const auto& row) {
      const T below = row.is_deep || row.position > k ? row[k] : T{};
      const T x = below * scale.inverse();
      is_zero &= below == T{};
      sums[k] = plus_square(real_part(sums[k]), x);
      ESTOC_UNROLL
      for (int j = 0; j < width; ++j) {
        if (j >= first && j != k) sums[j] = plus_product(sums[j], conjugate(x), row[j]);
      }
    });
    sums[k] = real_part(sums[k]) + trace<T>(is_zero);
    auto& note = team.note(k);
    if (Team::warps > 1 && team.lane() == 0) note.key[0] = scale.bits;
    rows.read_held([&](const auto& row) {
      if (!row.is_deep && row.position == k) part_of<width>(note.more, 0) = part_of<width>(row, 0);
    });
    sum_lanes<Team>(sums, power_of_two_above(width - first), width, note.values);

    const auto& agreed = team.template agree<ReflectorShare<T>>(k, first);
    if constexpr (Team::warps > 1) scale.bits = agreed.key[0];
    sums = agreed.values;
    Line<T, Team::panel> products = agreed.more;
    const T alpha = products[k] * scale.inverse();
    const bool reflects = real_part(sums[k]) != 0 || imag_part(products[k]) != 0;
    const Real<T> beta =
        -copysign(square_root(plus_square(real_part(sums[k]), alpha)), real_part(alpha));
    const T own_tau = plus_product(T(1), -alpha, T(reciprocal(beta)));
    const T own_shrink = reciprocal(alpha - T(beta));
    const T tau = reflects ? own_tau : T{};
    const T shrink = reflects ? own_shrink : T{};
    const T diagonal = reflects ? T(beta * scale.value()) : products[k];
    if (failed == 0 && diagonal == T{}) failed = k + 1;
    ESTOC_UNROLL
    for (int j = 0; j < width; ++j) {
      if (j >= first) products[j] = plus_product(products[j], conjugate(shrink), sums[j]);
    }
    record(k, tau, products);
    rows.update([&](auto& row) {
      const bool is_below = row.is_deep || row.position > k;
      const bool is_diagonal = !row.is_deep && row.position == k;
      const T v = row[k] * scale.inverse() * shrink;
      const T factor = is_below ? v * conjugate(tau) : is_diagonal ? conjugate(tau) : T{};
      row[k] = is_below ? v : is_diagonal ? diagonal : row[k];
      ESTOC_UNROLL
      for (int j = 0; j < width; ++j) {
        if (j > k) row[j] = plus_product(row[j], -factor, products[j]);
      }
    });
  }
  return failed;
}

/// Puts in the ones and zeros that are not stored, for a part of a row of reflectors.
template <class T, int Count>
ESTOC_DEVICE void complete_reflectors(Line<T, Count>& v, int row, int first) {
  ESTOC_UNROLL
  for (int k = 0; k < Count; ++k) v[k] = first + k < row ? v[k] : T(first + k == row ? 1 : 0);
}

/// A row of the reflectors of the panel at `first`.
template <int Panel, class T>
ESTOC_DEVICE Line<T, Panel> reflectors_row(const SharedMatrix<T>& a, int first, int row) {
  auto v = a.template line<Panel>(row, first);
  if (row < first + Panel) complete_reflectors(v, row, first);
  return v;
}

/// Sets a strip's `top` to its inner products with the reflectors of the panel at `first`.
template <class Team, Strip Shape, class T>
ESTOC_DEVICE void project(StripPart<Team, Shape>& part, const SharedMatrix<T>& a, int first) {
  constexpr int panel = Team::panel;
  ESTOC_UNROLL
  for (auto& run : part.top) run = {};
  const auto add_row = [&](int row, const Line<T, panel>& v) {
    const auto run = part.run(row);
    ESTOC_UNROLL
    for (int at = 0; at < panel * Shape.run; ++at) {
      T& sum = part.top[at / Shape.run][at % Shape.run];
      sum = plus_product(sum, conjugate(v[at / Shape.run]), run[at % Shape.run]);
    }
  };
  int row = first + part.first_row();
  ESTOC_NO_UNROLL
  for (; row < lesser(first + panel, a.rows); row += part.down)
    add_row(row, reflectors_row<panel>(a, first, row));
  // Narrow rows go several at a time, or their loads' latency would be all that there is.
  constexpr int at_once = greater<int>(1, 64 / sizeof(Line<T, panel>));
#pragma unroll at_once
  for (; row < a.rows; row += part.down) add_row(row, a.template line<panel>(row, first));
  ESTOC_UNROLL
  for (int bit = Shape.lanes; bit < Team::lanes; bit *= 2) {
    ESTOC_UNROLL
    for (int at = 0; at < panel * Shape.run; ++at) {
      T& sum = part.top[at / Shape.run][at % Shape.run];
      sum += isa::exchange(sum, bit);
    }
  }
}

/// Applies the reflectors of the panel at `first` to a strip: their product, or its adjoint.
template <bool IsAdjoint, class Team, Strip Shape, class T>
ESTOC_DEVICE void reflect(StripPart<Team, Shape>& part, const SharedMatrix<T>& a,
                          const SharedMatrix<T>& triangles, int first) {
  constexpr int panel = Team::panel;
  project(part, a, first);
  SharedMatrix<T> own = triangles;
  own.data = &triangles(first, 0);
  part.template substitute<!IsAdjoint, Diagonal::inverted>(panel, [&](int k) {
    return IsAdjoint ? own.template line<panel>(k, 0) : Adjoint<T>{own}.template line<panel>(k, 0);
  });
  __syncwarp();
  part.subtract(first, a.rows, [&](int row) { return reflectors_row<panel>(a, first, row); });
}

/// As `reflect<true>`, for the columns of `c` from `begin` on. `triangle` is the panel's own, and
/// `room` takes a panel's rows for each warp. Neither they nor `c` are touched until `before` has
/// run, and `triangle` is free when `meanwhile` runs.
template <class Team, class T>
ESTOC_DEVICE void reflect_by_sweep(const auto& a, int first, const SharedMatrix<T>& triangle,
                                   T* room, const SharedMatrix<T>& c, int begin, const auto& before,
                                   const auto& meanwhile) {
  constexpr int panel = Team::panel;
  constexpr int width = Team::shape.sweep;
  const auto products = Team::matrix(room, Team::warps * panel, width);
  const auto complete = [&](auto& v, int row, int column) {
    complete_reflectors(v, row, first + column);
  };
  typename Sweep<Team>::Projector projector(a, first, first, c.rows);
  before();
  projector.for_top(complete);
  projector.project(c, begin, products);
  Sweep<Team> sweep(a, first, first, c.rows);
  Team::sync();
  const auto weigh = [&](auto& part) {
    part.read_top(0);
    _Pragma("unroll 3") for (int warp = 1; warp < Team::warps; ++warp) {
      ESTOC_UNROLL
      for (int k = 0; k < panel; ++k) part.top[k][0] += part.run(warp * panel + k)[0];
    }
    part.template substitute<false, Diagonal::inverted>(
        panel, [&](int k) { return triangle.template line<panel>(k, 0); });
    part.write_top(0);
  };
  StripPart<Team, Strip{32}>::for_each(products, 0, weigh, first / panel);
  Team::sync();
  meanwhile();
  sweep.for_top(complete);
  sweep.subtract(Adjoint<T>{products}, 0, c.from(0, begin), 0);
}

/// Overwrites `a` as LAPACK's `geqrf` does. `triangles` is a matrix of zeros, one panel wide, with
/// a row for each reflector, and it is needed only with `Triangles` or several panels. Only a sweep
/// needs `room`. The team's first warp gets the first column with a zero on the diagonal, from 1,
/// or else 0.
template <bool Triangles = true, class Team, class T>
ESTOC_DEVICE int geqrf(Team& team, const SharedMatrix<T>& a, T* tau,
                       const SharedMatrix<T>& triangles, T* room = nullptr) {
  constexpr int panel = Team::panel;
  constexpr bool products = Triangles || Team::shape.strip.lanes > 0;
  int info = 0;
  const auto factor = [&](auto& rows, int first) {
    const int failed = qr_panel<products>(team, rows, a.rows, lesser(a.rows, a.columns) - first,
                                          [&](int k, T own, Line<T, panel> row) {
                                            if (team.rank() != 0) return;
                                            tau[first + k] = own;
                                            row[k] = conjugate(own);
                                            if constexpr (products)
                                              triangles.template line<panel>(first + k, 0) = row;
                                          });
    if (info == 0 && failed != 0) info = first + failed;
  };
  for_each_panel(team, a, factor, [&]<class Rows>(const Rows&, int first) {
    using Own = typename Rows::Owner;
    if (first + panel >= a.columns) return;
    if constexpr (Own::shape.sweep > 0) {
      reflect_by_sweep<Own>(
          a, first, triangles.from(first, 0), room, a, first + panel, [] {}, [] {});
    } else {
      StripPart<Own, Own::shape.strip>::for_each(
          a, first + panel, [&](auto& part) { reflect<true>(part, a, triangles, first); });
    }
    team.sync();
  });
  return info;
}

/// Fills `triangles`, a matrix of zeros, as `geqrf` would have for the reflectors in `a`: one in
/// each column, below the diagonal. It may overwrite the rest of `a`.
template <Strip Shape, class Team, class T>
ESTOC_DEVICE void form_triangles(const Team& team, const SharedMatrix<T>& a, const T* tau,
                                 const SharedMatrix<T>& triangles) {
  constexpr int panel = Team::panel;
  team.for_each(a.columns, [&](int k) {
    const int first = k / panel * panel;
    a.template line<panel>(k, first) = reflectors_row<panel>(a, first, k);
  });
  team.sync();
  StripPart<Team, Shape.within(panel)>::for_each(a, 0, [&](auto& part) {
    const int first = part.first_column / panel * panel;
    project(part, a, first);
    if (!part.inside || part.first_row() > 0) return;
    ESTOC_UNROLL
    for (int k = 0; k < panel; ++k)
      triangles.template line<Shape.run>(first + k, part.column - first) = part.top[k];
  });
  team.sync();
  team.for_each(a.columns, [&](int k) { triangles(k, k % panel) = conjugate(tau[k]); });
  team.sync();
}

/// Overwrites `b` with its product by Q, or by Q's adjoint, from what `geqrf` left. A strip of `b`
/// that is zero below its `diagonal`, as the identity is, skips the panels that would not change
/// it.
template <bool IsAdjoint, Strip Shape, class Team, class T>
ESTOC_DEVICE void apply_q(const Team& team, const SharedMatrix<T>& a,
                          const SharedMatrix<T>& triangles, const SharedMatrix<T>& b,
                          int diagonal = 1 << 30) {
  StripPart<Team, Shape>::for_each(b, 0, [&](auto& part) {
    const int size =
        lesser(lesser(a.rows, a.columns), diagonal + part.first_column + Shape.lanes * Shape.run);
    for_each_block<Team::panel>(size, !IsAdjoint,
                                [&](int first) { reflect<IsAdjoint>(part, a, triangles, first); });
  });
  team.sync();
}

}  // namespace estoc::solve
