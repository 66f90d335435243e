// Each recursion halves its columns until a launch can take them.
#include "ops/linalg/blocks.hpp"

namespace estoc::ops {
namespace {

using solve::Diagonal;
using solve::Part;
using solve::Task;

/// Blocks of a few elements always fit, unless an operation was asked for.
void require_larger(const SolverSteps& steps, int64_t columns) {
  if (columns > 4) return;
  const TeamOperation* asked = steps.limits.operation;
  refuse(steps.limits.call, "the operation ", asked != nullptr ? asked->name() : "chosen",
         " cannot take this problem, or the blocks that it is cut into");
}

/// The first columns of a matrix, from the diagonal down.
void add_cholesky_columns(SolverSteps& steps, const Stack& a, const Stack& out,
                          const Reports& reports) {
  const int64_t width = a.columns();
  const auto factor = [&](int64_t rows) {
    return TileWork{.task = Task::cholesky,
                    .a = a.rows(0, rows),
                    .factors = out.rows(0, rows),
                    .reports = reports,
                    .read = Part::lower,
                    .written = Part::lower};
  };
  if (steps.at_once(factor(a.rows()))) return;
  if (steps.router.best(factor(width)).way == Route::tiles) {
    steps.at_once(factor(width));
    return add_triangular_solve(steps, {out.rows(0, width).conjugated(), Part::lower},
                                a.from(width, 0).transposed(), out.from(width, 0).transposed());
  }
  require_larger(steps, width);
  const int64_t half = first_half(width);
  add_cholesky_columns(steps, a.columns(0, half), out.columns(0, half), reports);
  const Stack left = out.from(half, 0).columns(0, half);
  const auto update = [&](int64_t begin, int64_t end, std::optional<Triangle> triangle) {
    steps.multiply(left.rows(begin, end), left.rows(0, width - half).adjoint(),
                   a.from(half, half).rows(begin, end), out.from(half, half).rows(begin, end),
                   triangle);
  };
  // A small triangle saves less than its own launch costs.
  const int64_t rest = width - half;
  const bool trims =
      rest == left.rows() || double(a.count()) * double(rest * rest) * double(half) > 1e9;
  if (trims) update(0, rest, Triangle{});
  update(trims ? rest : 0, left.rows(), {});
  add_cholesky_columns(steps, out.from(half, half), out.from(half, half), reports.from(half));
}

/// Factors the columns in one launch, if one suits them. Gives whether LU's rows there have moved.
std::optional<bool> add_leaf(SolverSteps& steps, Task task, const Stack& a, const Reports& reports,
                             bool pivoting) {
  TileWork work{.task = task, .a = a, .factors = a, .reports = reports, .pivoting = pivoting};
  const PanelDesign design = panel_design(task, a, steps.limits);
  // Shared memory is slow for so many rows, and these matrices leave multiprocessors for clusters.
  const bool spreads = design.clustered && a.rows() > 2 * int64_t{PanelDesign::threads} &&
                       steps.limits.operation == nullptr &&
                       a.count() * runtime::DeviceInfo::max_cluster <= steps.limits.sm_count;
  if (!(spreads && steps.router.best(work).way == Route::tiles) && steps.at_once(work)) return true;
  if (a.columns() > design.team.panel) return {};
  if (a.count() > design.teams && a.columns() > 8) {
    // In a large batch, a block for each narrower panel beats teams that take turns.
    work.a = a.columns(0, 8);
    if (!tile_designs(work, steps.limits).empty()) return {};
  }
  steps.panel(task, a, reports, pivoting, design);
  return false;
}

/// Each leaf makes its exchanges in all columns at once, so no later step has to.
void add_lu_columns(SolverSteps& steps, const Stack& a, const Reports& reports, bool pivoting,
                    int64_t begin, int64_t end) {
  const Stack own = a.columns(0, end).from(begin, begin);
  if (const auto moved = add_leaf(steps, Task::lu, own, reports.from(begin), pivoting)) {
    if (pivoting && reports.line)
      steps.swap_rows(a, *reports.line, begin, end, false, begin, *moved ? end : begin);
    return;
  }
  const int64_t half = first_half(end - begin);
  add_lu_columns(steps, a, reports, pivoting, begin, begin + half);
  const Stack upper = own.from(0, half).rows(0, half);
  add_triangular_solve(steps, {own.rows(0, half).columns(0, half), Part::lower, Diagonal::unit},
                       upper, upper);
  steps.multiply(own.from(half, 0).columns(0, half), upper, own.from(half, half),
                 own.from(half, half));
  add_lu_columns(steps, a, reports, pivoting, begin + half, end);
}

/// Their product is `1 - v @ inverse(t) @ v.H`, where `t` is a triangle of `v.H @ v` with the
/// reciprocals of `tau` on its diagonal. For the adjoint, `both` may be `a` and `c` side by side.
/// Below the diagonal `v.H @ a` is `v.H @ v`, so one product then does for two.
void add_block_reflection(SolverSteps& steps, const Stack& a, const Stack& tau, const Stack& c,
                          bool adjoint, const MaybeStack& both = {}) {
  if (c.is_empty()) return;
  const int64_t before = steps.builder.used;
  const Stack v = steps.scratch(a, a.rows(), a.columns());
  steps.copy(a, v, Part::lower, true);
  const int64_t count = a.columns();
  const auto product_with = [&](const Stack& right) {
    const Stack product = steps.scratch(right, count, right.columns());
    steps.multiply(v.adjoint(), right, {}, product);
    return product;
  };
  const Stack first = product_with(both.value_or(v));
  const Stack triangle = first.columns(0, count);
  const Stack weights = both ? first.from(0, count) : product_with(c);
  add_triangular_solve(steps,
                       {triangle, adjoint ? Part::lower : Part::upper, Diagonal::inverted, tau},
                       weights, weights);
  steps.multiply(v, weights, c, c);
  steps.builder.used = before;
}

void add_qr_columns(SolverSteps& steps, Stack a, Reports reports, int64_t at_once) {
  while (!add_leaf(steps, Task::geqrf, a, reports, true).has_value()) {
    const int64_t half = std::min(first_half(a.columns()), at_once);
    add_qr_columns(steps, a.columns(0, half), reports, at_once);
    if (reports.line)
      add_block_reflection(steps, a.columns(0, half), *reports.line, a.from(0, half), true, a);
    a = a.from(half, half);
    reports = reports.from(half);
  }
}

}  // namespace

void add_triangular_solve(SolverSteps& steps, const TriangularMatrix& matrix, const Stack& b,
                          const Stack& x) {
  if (x.is_empty()) return;
  const auto& [a, part, diagonal, tau] = matrix;
  if (steps.at_once({.task = Task::triangular,
                     .a = a,
                     .b = b,
                     .x = x,
                     .reports = {tau},
                     .read = part,
                     .diagonal = diagonal}))
    return;
  const int64_t size = a.rows();
  require_larger(steps, size);
  using Range = std::pair<int64_t, int64_t>;
  Range first{0, first_half(size)};
  Range second{first.second, size};
  if (part == Part::upper) std::swap(first, second);
  const auto rows = [](const Stack& stack, Range range) {
    return stack.rows(range.first, range.second);
  };
  const auto solve = [&](Range range, const Stack& sides) {
    add_triangular_solve(steps,
                         {rows(a, range).columns(range.first, range.second), part, diagonal,
                          Reports{tau}.from(range.first).line},
                         rows(sides, range), rows(x, range));
  };
  solve(first, b);
  steps.multiply(rows(a, second).columns(first.first, first.second), rows(x, first),
                 rows(b, second), rows(x, second));
  solve(second, x);
}

void add_cholesky(SolverSteps& steps, const Stack& a, const Stack& out, const MaybeStack& info) {
  if (a.is_empty()) return;
  add_cholesky_columns(steps, a, out, {.info = info});
  steps.copy(out, out, Part::lower);
}

void add_lu(SolverSteps& steps, const Stack& a, const Reports& reports, bool pivoting) {
  if (a.is_empty()) return;
  steps.prepare_panels();
  const int64_t size = a.diagonal();
  add_lu_columns(steps, a, reports, pivoting, 0, size);
  const Stack rest = a.from(0, size).rows(0, size);
  add_triangular_solve(steps, {a.rows(0, size).columns(0, size), Part::lower, Diagonal::unit}, rest,
                       rest);
}

void add_geqrf(SolverSteps& steps, const Stack& a, const Reports& reports) {
  if (a.is_empty() || !reports.line) return;
  steps.prepare_panels();
  add_qr_columns(steps, a.columns(0, a.diagonal()), reports, reflectors_at_once(a));
  add_reflection(steps, a, *reports.line, a.from(0, a.diagonal()), Reflection::adjoint);
}

void add_reflection(SolverSteps& steps, const Stack& a, const Stack& tau, const Stack& c,
                    Reflection way) {
  const int64_t at_once = reflectors_at_once(a);
  const int64_t blocks = ceil_div(tau.columns(), at_once);
  for (int64_t block = 0; block < blocks; ++block) {
    const int64_t first = (way == Reflection::adjoint ? block : blocks - 1 - block) * at_once;
    const int64_t end = std::min(first + at_once, tau.columns());
    add_block_reflection(steps, a.columns(0, end).from(first, first), tau.columns(first, end),
                         c.from(first, way == Reflection::of_identity ? first : 0),
                         way == Reflection::adjoint);
  }
}

}  // namespace estoc::ops
