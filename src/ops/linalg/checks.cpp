// Refuses the calls that no solver could take, in the caller's terms.
#include "ops/linalg/checks.hpp"

#include <algorithm>
#include <utility>

#include "ops/array_rules.hpp"
#include "ops/gemm/shapes.hpp"
#include "runtime/fields.hpp"

namespace estoc::ops {
namespace {

using linalg::Solver;
using runtime::shape_text;

constexpr int64_t most_lines = 1 << 30;
constexpr int64_t longest_diagonal = 1 << 18;  ///< Such a matrix has 275 GB or more.

struct Signature {
  std::vector<SolverBuffer> inputs;
  std::vector<SolverBuffer> results;
  std::vector<const char*> names;
};

const Signature& signature_of(Solver solver) {
  constexpr auto a = matrix_buffer;
  constexpr auto b = sides_buffer;
  constexpr auto x = solution_buffer;
  static const auto& all = *new std::array<Signature, linalg::solver_names.size()>{
      {{{a}, {factors_buffer, info_buffer}, {"a", "out", "info"}},
       {{b, a}, {x}, {"b", "factor", "out"}},
       {{a}, {factors_buffer, line_buffer, info_buffer}, {"a", "lu", "pivots", "info"}},
       {{a, line_buffer, b}, {x}, {"lu", "pivots", "b", "out"}},
       {{a}, {factors_buffer, line_buffer}, {"a", "out", "tau"}},
       {{a, line_buffer}, {x}, {"a", "tau", "out"}},
       {{a}, {x, factors_buffer}, {"a", "q", "r"}},
       {{a, b}, {x}, {"a", "b", "out"}},
       {{a, b}, {x, info_buffer}, {"a", "b", "out", "info"}},
       {{a}, {x, info_buffer}, {"a", "out", "info"}},
       {{a, b}, {x, residuals_buffer, info_buffer}, {"a", "b", "out", "residuals", "info"}}}};
  if (std::size_t(solver) >= all.size())
    refuse("linalg", "the solver is ", int(solver), "; it must be from 0 to ", all.size() - 1);
  return all[int(solver)];
}

bool is_among(const auto& all, auto one) { return std::ranges::count(all, one) > 0; }

void check_options(const SolverArrays& arrays) {
  using enum Solver;
  const linalg::Options& options = *arrays.options;
  const auto only = [&](bool is_set, const char* setting, std::initializer_list<Solver> takers) {
    if (!is_set || is_among(takers, arrays.solver)) return;
    std::vector<const char*> names;
    for (const Solver taker : takers) names.push_back(name_of(taker));
    refuse(arrays.call, setting, "; that is only for ", runtime::joined(names, ", "));
  };
  only(options.upper, "upper is set", {cholesky, cholesky_solve, solve_triangular});
  only(!options.left, "left is false", {lu_solve, solve_triangular, solve});
  only(options.adjoint, "adjoint is set", {lu_solve});
  only(options.unitriangular, "unitriangular is set", {solve_triangular});
  only(!options.pivot, "pivot is false", {lu_factor});
  only(options.mode != linalg::QrMode::reduced, "the mode is set", {qr});
  only(options.check_errors, "check_errors is set", {cholesky, lu_factor, solve, inv, lstsq});
  if (options.mode > linalg::QrMode::r)
    refuse(arrays.call, "the mode is ", int(options.mode), "; it must be reduced, complete or r");
  for (const auto& [name, value] : {std::pair{"max_shared_bytes", options.tuning.max_shared_bytes},
                                    {"max_sms", options.tuning.max_sms}}) {
    if (value < 0) refuse(arrays.call, name, " is ", value, "; it may not be negative");
  }
}

void check_matrix(const SolverArrays& arrays) {
  using enum DataType;
  const auto& [name, a] = arrays.slots[matrix_buffer];
  check_type(arrays.call, name, a->type, {f32, f64, c64, c128});
  const bool square = !is_among(std::array{Solver::lu_factor, Solver::geqrf,
                                           Solver::householder_product, Solver::qr, Solver::lstsq},
                                arrays.solver);
  if (a->rank < 2 || (square && extent_from_end(*a, 1) != extent_from_end(*a, 2))) {
    refuse(arrays.call, name, " is ", shape_text(*a), "; it must be a ", square ? "square " : "",
           "matrix, or a batch of them");
  }
}

/// Refuses another input that does not go with the matrix.
void require(const SolverArrays& arrays, SolverBuffer buffer, bool holds, const auto&... rule) {
  check_shapes(arrays.call, arrays.slots[matrix_buffer], arrays.slots[buffer], holds, rule...);
}

void require_type(const SolverArrays& arrays, SolverBuffer buffer, DataType type) {
  const auto& [name, view] = arrays.slots[buffer];
  if (type == DataType::i32) check_type(arrays.call, name, view->type, {type});
  if (view->type == type) return;
  const Named& a = arrays.slots[matrix_buffer];
  refuse(arrays.call, name, " is ", name_of(view->type), " but ", a.name, " is ",
         name_of(a.view->type), "; ", name, " must be ", name_of(type));
}

ArrayView dense(ArrayView batch, DataType type, std::initializer_list<int64_t> extents) {
  for (const int64_t extent : extents) batch.extents[batch.rank++] = extent;
  batch.data = nullptr;
  batch.type = type;
  batch.writable = true;
  batch.conjugated = false;
  return batch;
}

ArrayView batch_of(ArrayView view, int own_axes) {
  view.rank -= own_axes;
  return view;
}

void check_line(const SolverArrays& arrays) {
  const ArrayView& a = *arrays[matrix_buffer];
  const ArrayView& line = *arrays[line_buffer];
  const bool is_tau = arrays.solver == Solver::householder_product;
  require_type(arrays, line_buffer, is_tau ? a.type : DataType::i32);
  require(arrays, line_buffer,
          line.rank == a.rank - 1 && runtime::same_shape(batch_of(a, 2), batch_of(line, 1)),
          "there must be one vector for each matrix");
  const int64_t columns = extent_from_end(a, 1);
  const int64_t count = extent_from_end(line, 1);
  require(arrays, line_buffer, is_tau || count == columns, "there must be a pivot for each row");
  require(arrays, line_buffer, count <= columns && columns <= extent_from_end(a, 2),
          "a needs at least as many rows as columns, and as many columns as tau has elements");
}

/// The batch axes of the solution.
ArrayView check_sides(const SolverArrays& arrays) {
  const ArrayView& a = *arrays[matrix_buffer];
  const ArrayView& b = *arrays[sides_buffer];
  const char* name = arrays.slots[matrix_buffer].name;
  require_type(arrays, sides_buffer, a.type);
  const int own_axes = arrays.has_vectors() ? 1 : 2;
  const bool left = arrays.options->left;
  require(arrays, sides_buffer,
          b.rank > 0 && extent_from_end(b, left ? own_axes : 1) == extent_from_end(a, 2), "b's ",
          own_axes == 1 ? "length"
          : left        ? "rows"
                        : "columns",
          " must equal ", name, "'s rows");
  const ArrayView first = batch_of(a, 2);
  const ArrayView second = batch_of(b, own_axes);
  ArrayView both = first.rank > second.rank ? first : second;
  for (int axis = 1; axis <= both.rank; ++axis) {
    const int64_t one = extent_from_end(first, axis);
    const int64_t other = extent_from_end(second, axis);
    require(arrays, sides_buffer, one == other || one == 1 || other == 1,
            "their batch axes must broadcast, by being equal or 1");
    both.extents[both.rank - axis] = one == 1 ? other : one;
  }
  return both;
}

void check_size(const SolverArrays& arrays, const ArrayView& batch) {
  double matrices = 1;
  for (int axis = 0; axis < batch.rank; ++axis) matrices *= double(batch.extents[axis]);
  if (matrices > most_lines)
    refuse(arrays.call, "the batch is ", shape_text(batch), "; it may have 2^30 matrices");
  const Named& a = arrays.slots[matrix_buffer];
  if (std::min(extent_from_end(*a.view, 1), extent_from_end(*a.view, 2)) > longest_diagonal)
    refuse(arrays.call, a.name, " is ", shape_text(*a.view),
           "; its shorter side may be 2^18 at most");
  for (const SolverBuffer buffer : arrays.inputs) {
    const auto& [name, view] = arrays.slots[buffer];
    if (std::max(extent_from_end(*view, 1), extent_from_end(*view, 2)) <= most_lines) continue;
    refuse(arrays.call, name, " is ", shape_text(*view), "; it may have 2^30 rows and columns");
  }
}

}  // namespace

SolverArrays::SolverArrays(Solver solver, const linalg::Options& options, const ArrayViews& in,
                           const ArrayViews* out)
    : solver(solver),
      options(&options),
      inputs(signature_of(solver).inputs),
      results(signature_of(solver).results) {
  call = name_of(solver);
  const std::span names(signature_of(solver).names);
  const auto take = [&](const ArrayViews* given, std::span<const SolverBuffer> buffers,
                        std::span<const char* const> own, const char* kind) {
    const std::size_t least = buffers.size() - (buffers.back() == info_buffer ? 1 : 0);
    if (given != nullptr && (given->size() < least || given->size() > buffers.size()))
      refuse(call, "the number of ", kind, " is ", given->size(), "; they are ",
             runtime::joined(own, ", "));
    for (std::size_t index = 0; index < buffers.size(); ++index) {
      const bool is_given = given != nullptr && index < given->size();
      slots[buffers[index]] = {own[index], is_given ? &(*given)[index] : nullptr};
    }
  };
  take(&in, inputs, names.first(inputs.size()), "inputs");
  take(out, results, names.last(results.size()), "results");
}

bool SolverArrays::is_result(int buffer) const { return is_among(results, buffer); }

bool SolverArrays::has_vectors() const {
  const ArrayView* b = (*this)[sides_buffer];
  const ArrayView& a = *(*this)[matrix_buffer];
  if (b == nullptr) return false;
  const bool takes_batches = (solver == Solver::solve && options->left) || solver == Solver::lstsq;
  return b->rank == 1 || (takes_batches && runtime::same_shape(*b, batch_of(a, 1)));
}

ArrayViews solver_results(const SolverArrays& arrays) {
  check_options(arrays);
  for (const SolverBuffer buffer : arrays.inputs) check_layout(arrays.call, arrays.slots[buffer]);
  check_matrix(arrays);
  if (arrays[line_buffer] != nullptr && !arrays.is_result(line_buffer)) check_line(arrays);
  const ArrayView& a = *arrays[matrix_buffer];
  const ArrayView* b = arrays[sides_buffer];
  const ArrayView own = batch_of(a, 2);
  const ArrayView batch = b != nullptr ? check_sides(arrays) : own;
  check_size(arrays, own);
  check_size(arrays, batch);

  const int64_t rows = extent_from_end(a, 2);
  const int64_t columns = extent_from_end(a, 1);
  const bool is_qr = arrays.solver == Solver::qr;
  const linalg::QrMode mode = arrays.options->mode;
  const int64_t inner = mode == linalg::QrMode::complete ? rows : std::min(rows, columns);
  const auto nothing = [&](DataType type) { return dense(batch_of(a, a.rank), type, {0}); };
  const auto solution = [&] {
    if (mode == linalg::QrMode::r) return nothing(a.type);
    if (b == nullptr) return dense(batch, a.type, {rows, is_qr ? inner : columns});
    if (arrays.has_vectors()) return dense(batch, a.type, {columns});
    return arrays.options->left ? dense(batch, a.type, {columns, extent_from_end(*b, 1)})
                                : dense(batch, a.type, {extent_from_end(*b, 2), columns});
  };
  const auto result = [&](SolverBuffer buffer) {
    if (buffer == solution_buffer) return solution();
    if (buffer == factors_buffer) return dense(own, a.type, {is_qr ? inner : rows, columns});
    if (buffer == info_buffer) return dense(own, DataType::i32, {});
    if (buffer == line_buffer)
      return dense(own, arrays.solver == Solver::geqrf ? a.type : DataType::i32, {inner});
    if (rows <= columns) return nothing(real_type(a.type));
    return dense(batch, real_type(a.type), {arrays.has_vectors() ? 1 : extent_from_end(*b, 1)});
  };
  ArrayViews all;
  for (const SolverBuffer buffer : arrays.results) {
    ArrayView view = result(buffer);
    view.strides = {};
    check_layout(arrays.call, {arrays.slots[buffer].name, &view});
    runtime::make_row_major(view);
    all.push_back(view);
  }
  return all;
}

void check_solver(const SolverArrays& arrays) {
  const ArrayViews wanted = solver_results(arrays);
  for (std::size_t index = 0; index < wanted.size(); ++index) {
    const Named& result = arrays.slots[arrays.results[index]];
    if (result.view == nullptr) continue;
    check_layout(arrays.call, result);
    require_type(arrays, arrays.results[index], wanted[index].type);
    if (!runtime::same_shape(*result.view, wanted[index])) {
      refuse(arrays.call, result.name, " is ", shape_text(*result.view), " but the result is ",
             shape_text(wanted[index]), "; ", result.name, " must have the result's shape");
    }
    check_output(arrays.call, result);
    if (result.view->conjugated && is_complex(result.view->type))
      refuse(arrays.call, result.name, " is a lazy conjugate; a result must hold its own values");
  }
}

void check_solver_memory(const SolverArrays& arrays) {
  for (const Named& one : arrays.slots) {
    if (one.view != nullptr) check_address(arrays.call, one);
  }
  const SolverBuffer first = arrays.results[0];
  const bool may_overwrite = first == factors_buffer ||
                             (arrays[sides_buffer] != nullptr && arrays.solver != Solver::lstsq);
  for (const SolverBuffer result : arrays.results) {
    if (arrays[result] == nullptr) continue;
    for (int other = 0; other < solver_buffers; ++other) {
      if (other == result || arrays[other] == nullptr) continue;
      if (other > result && arrays.is_result(other)) continue;
      const bool is_overwritten = may_overwrite && result == first &&
                                  other == (first == factors_buffer ? matrix_buffer : sides_buffer);
      if (is_overwritten && arrays[result]->data == arrays[other]->data &&
          runtime::same_layout(*arrays[result], *arrays[other]))
        continue;
      check_apart(arrays.call, arrays.slots[result], arrays.slots[other]);
    }
  }
}

}  // namespace estoc::ops
