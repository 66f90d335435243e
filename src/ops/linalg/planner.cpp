// Brings each call to a form with the matrix on the left, and takes it whole or in steps.
#include "ops/linalg/planner.hpp"

#include "ops/gemm/choice.hpp"
#include "ops/linalg/blocks.hpp"

namespace estoc::ops {
namespace {

using linalg::Solver;
using solve::Diagonal;
using solve::Part;
using solve::Task;

static_assert(factors_buffer == int{workspace_buffer} + 1 && line_buffer < int{workspace_buffer});

/// The call's arrays, as stacks of one rank.
std::array<MaybeStack, solver_buffers> stacks_of(const SolverArrays& arrays) {
  std::array<MaybeStack, solver_buffers> stacks;
  int rank = 2;
  for (int buffer = 0; buffer < solver_buffers; ++buffer) {
    if (arrays[buffer] == nullptr) continue;
    ArrayView view = *arrays[buffer];
    view.conjugated = view.conjugated && is_complex(view.type);
    if (buffer == info_buffer) view = runtime::insert_axis(view, view.rank);
    if (buffer == line_buffer || buffer >= residuals_buffer) {
      view = runtime::insert_axis(view, view.rank - 1);
    } else if (buffer != matrix_buffer && (arrays.has_vectors() || view.rank == 1)) {
      view = runtime::insert_axis(view, arrays.options->left ? view.rank : view.rank - 1);
    }
    stacks[buffer] = Stack{{view, buffer}};
    rank = std::max(rank, view.rank);
  }
  for (MaybeStack& stack : stacks) {
    if (!stack) continue;
    for (ArrayView& view = stack->view; view.rank < rank;) view = runtime::insert_axis(view, 0);
  }
  return stacks;
}

/// Right-hand sides that share a matrix become columns of one, where their strides allow.
void merge_sides(const Stack& a, Stack& b, Stack& x, MaybeStack& residuals) {
  const int last = a.view.rank - 1;
  std::vector all{&b.view, &x.view};
  if (residuals) all.push_back(&residuals->view);
  for (int axis = last - 2; axis >= 0; --axis) {
    const int64_t columns = x.columns();
    const bool merges = std::ranges::all_of(all, [&](const ArrayView* view) {
      return columns == 1 || view->strides[axis] == view->strides[last] * columns;
    });
    if (a.view.extents[axis] != 1 || !merges || x.is_empty() ||
        columns * x.view.extents[axis] > 1 << 30)
      continue;
    for (ArrayView* view : all) {
      if (columns == 1) view->strides[last] = view->strides[axis];
      view->extents[last] *= std::exchange(view->extents[axis], 1);
    }
  }
}

TileWork work_of(const SolverArrays& arrays) {
  const linalg::Options& options = *arrays.options;
  const auto stacks = stacks_of(arrays);
  TileWork work{.task = Task::solve,
                .a = stacks[matrix_buffer].value(),  // NOLINT(*-unchecked-optional-access)
                .factors = stacks[factors_buffer],
                .b = stacks[sides_buffer],
                .x = stacks[solution_buffer],
                .residuals = stacks[residuals_buffer],
                .reports = {stacks[line_buffer], stacks[info_buffer]},
                .pivoting = options.pivot};
  Stack& a = work.a;
  if (a.rows() <= a.columns()) work.residuals.reset();
  if (work.b && work.x) {
    if (!options.left)
      std::tie(a, work.b, work.x) =
          std::tuple{a.transposed(), work.b->transposed(), work.x->transposed()};
    merge_sides(a, *work.b, *work.x, work.residuals);
  }
  switch (arrays.solver) {
    case Solver::cholesky:
      work.task = Task::cholesky;
      work.read = work.written = Part::lower;
      if (options.upper && work.factors)
        std::tie(a, work.factors) = std::pair{a.transposed(), work.factors->transposed()};
      break;
    case Solver::cholesky_solve:
      work.task = Task::cholesky_solve;
      work.read = Part::lower;
      if (options.upper) a = a.adjoint();
      break;
    case Solver::lu_factor:
      work.task = Task::lu;
      break;
    case Solver::lu_solve:
      if (options.adjoint) a = a.adjoint();
      work.task = options.adjoint == options.left ? Task::transposed_lu_solve : Task::lu_solve;
      break;
    case Solver::geqrf:
      work.task = Task::geqrf;
      break;
    case Solver::householder_product:
      work.task = Task::householder_product;
      work.read = Part::lower;
      if (work.reports.line) a = a.columns(0, work.reports.line->columns());
      break;
    case Solver::qr:
      work.task = options.mode == linalg::QrMode::r ? Task::geqrf : Task::qr;
      work.written = Part::upper;
      if (options.mode == linalg::QrMode::r) work.x.reset();
      break;
    case Solver::solve_triangular:
      work.task = Task::triangular;
      work.read = options.upper == options.left ? Part::upper : Part::lower;
      work.diagonal = options.unitriangular ? Diagonal::unit : Diagonal::stored;
      break;
    case Solver::lstsq:
      work.task = a.rows() < a.columns() ? Task::least_norm : Task::least_squares;
      if (work.task == Task::least_norm) a = a.adjoint();
      break;
    case Solver::solve:
    case Solver::inv:
      break;
  }
  return work;
}

/// Each task as steps. An operand that the task has no use for is empty.
class Composer {
 public:
  Composer(SolverSteps& steps, const TileWork& work)
      : steps_(steps),
        work_(work),
        a_(work.a),
        x_(work.x.value_or(a_.columns(0, 0))),
        factors_(work.factors.value_or(x_)),
        line_(work.reports.line.value_or(x_)) {}

  void add() {
    const Task task = work_.task;
    if (a_.diagonal() == 0 && work_.reports.info) steps_.copy({}, *work_.reports.info);
    if (task == Task::cholesky) return add_cholesky(steps_, a_, factors_, work_.reports.info);
    if (task == Task::triangular) return triangle(a_, work_.read, sides(), work_.diagonal);
    if (task == Task::cholesky_solve) {
      triangle(a_, Part::lower, sides());
      return triangle(a_.adjoint(), Part::upper, x_);
    }
    if (factors(task) && x_.is_empty() && !work_.factors && !a_.is_empty()) {
      // With no right-hand sides, only `info` is wanted.
      if (steps_.at_once({.task = factoring(), .a = a_, .reports = work_.reports})) return;
    }
    if (factors(task)) factor();
    if (work_.written == Part::upper)
      steps_.copy(a_.rows(0, factors_.rows()), factors_, Part::upper);
    if (x_.is_empty() && !work_.residuals) return;
    if (forms_q(task)) {
      if (line_.view.conjugated) {  // The kernels read `tau` as memory holds it.
        const Stack given = std::exchange(line_, steps_.scratch(line_, 1, line_.columns()));
        steps_.copy(given, line_);
      }
      steps_.copy({}, x_, Part::whole, true);
      return add_reflection(steps_, a_, line_, x_, Reflection::of_identity);
    }
    if (task == Task::least_squares) return least_squares();
    if (task == Task::least_norm) return least_norm();
    lu_solve(task == Task::transposed_lu_solve);
  }

 private:
  [[nodiscard]] Stack sides() const { return work_.b.value_or(x_); }

  [[nodiscard]] Task factoring() const {
    return factors_by_lu(work_.task) ? Task::lu : Task::geqrf;
  }

  void triangle(const Stack& a, Part part, const Stack& b, Diagonal diagonal = Diagonal::stored) {
    add_triangular_solve(steps_, {a.rows(0, a.diagonal()).columns(0, a.diagonal()), part, diagonal},
                         b.rows(0, a.diagonal()), x_.rows(0, a.diagonal()));
  }

  /// Leaves the factors in `a_`, and the pivots or `tau` in `line_`.
  void factor() {
    const bool is_lu = factors_by_lu(work_.task);
    const bool is_kept = work_.reports.line.has_value();
    const Stack own = is_kept ? factors_ : steps_.scratch(a_, a_.rows(), a_.columns());
    if (!is_kept)
      line_ = steps_.scratch(a_, 1, a_.diagonal(), is_lu ? DataType::i32 : a_.view.type);
    const Reports reports{line_, work_.reports.info};
    const Stack given = std::exchange(a_, own);
    if (a_.is_empty() || steps_.at_once({.task = factoring(),
                                         .a = given,
                                         .factors = own,
                                         .reports = reports,
                                         .pivoting = work_.pivoting}))
      return;
    steps_.copy(given, own);
    is_lu ? add_lu(steps_, own, reports, work_.pivoting) : add_geqrf(steps_, own, reports);
  }

  void lu_solve(bool transposed) {
    if (!transposed) {
      steps_.copy(work_.b, x_, Part::whole, !work_.b);
      steps_.swap_rows(x_, line_, 0, a_.rows());
    }
    triangle(a_, Part::lower, transposed ? sides() : x_,
             transposed ? Diagonal::stored : Diagonal::unit);
    triangle(a_, Part::upper, x_, transposed ? Diagonal::unit : Diagonal::stored);
    if (transposed) steps_.swap_rows(x_, line_, 0, a_.rows(), true);
  }

  void least_squares() {
    const Stack rotated = steps_.scratch(x_, a_.rows(), x_.columns());
    steps_.copy(sides(), rotated);
    add_reflection(steps_, a_, line_, rotated, Reflection::adjoint);
    triangle(a_, Part::upper, rotated);
    if (work_.residuals) add_residuals(rotated.from(a_.columns(), 0), *work_.residuals);
  }

  /// The squared norms of the columns, as a batch of inner products. Their real parts are kept.
  void add_residuals(const Stack& rest, const Stack& residuals) {
    Stack sums = steps_.scratch(rest, 1, rest.columns());
    const auto each_column = [&](Stack stack) {
      ArrayView& view = stack.view;
      const int last = view.rank - 1;
      view.extents = {stack.count(), stack.columns(), stack.rows(), 1};
      view.strides = {last > 1 ? view.strides[last - 2] : 0, 1, view.strides[last - 1], 1};
      view.rank = 4;
      return stack;
    };
    steps_.multiply(each_column(rest).adjoint(), each_column(rest), {}, each_column(sums));
    for (int64_t& stride : sums.view.strides) stride *= is_complex(sums.view.type) ? 2 : 1;
    sums.view.type = real_type(sums.view.type);
    steps_.copy(sums, residuals);
  }

  void least_norm() {
    triangle(a_.adjoint(), Part::lower, sides());
    steps_.copy({}, x_.from(a_.columns(), 0));
    add_reflection(steps_, a_, line_, x_, Reflection::plain);
  }

  SolverSteps& steps_;
  const TileWork& work_;
  Stack a_;
  Stack x_;
  Stack factors_;
  Stack line_;
};

}  // namespace

SolverPlan plan_solver(runtime::Device& device, const SolverArrays& arrays) {
  check_gemm_device(device.info());
  SolverSteps steps(device, {arrays.call, device.info(), arrays.options->tuning});
  for (int buffer = 0; buffer < solver_buffers; ++buffer) {
    if (arrays[buffer] != nullptr) steps.builder.adopt(Operand{*arrays[buffer], buffer});
  }
  TileWork work = work_of(arrays);
  if (arrays.options->check_errors && !work.reports.info)
    work.reports.info = steps.scratch(work.a, 1, 1, DataType::i32);
  Route route;
  if (!work.a.is_empty() && !(work.x && work.x->is_empty())) route = steps.router.best(work);
  // The flow leaves the zeros above its tiles to another launch.
  if (route.way == Route::blocks || route.way == Route::flow) {
    Composer(steps, work).add();
  } else {
    steps.at_once(work);
  }
  runtime::Plan plan = steps.builder.build();
  plan.description = route.way == Route::tiles
                         ? route.designs[0].operation->name()
                         : runtime::text("blocks, in ", plan.launches.size(),
                                         plan.launches.size() == 1 ? " launch" : " launches");
  return {std::move(plan), std::move(route)};
}

}  // namespace estoc::ops
