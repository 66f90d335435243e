// Prices each way to take a piece of work, and the GEMMs that would join its halves.
#include "ops/linalg/routes.hpp"

#include "ops/gemm/all_threads_cost.hpp"
#include "ops/gemm/cost.hpp"
#include "ops/linalg/effort.hpp"

namespace estoc::ops {
namespace {

using solve::Part;
using solve::Task;

/// Up to this size, a matrix that fits in shared memory takes one launch and no workspace.
constexpr int64_t small = solve::SlabConfig::most_alone;

/// Blocks must be so much faster, as their first copy is not priced.
constexpr double doubt = 1.15;

/// A matrix's factors or triangles are not formed again for each of many slabs that outnumber the
/// GPU's multiprocessors.
bool repeats_too_much(const TileWork& work, const TileDesign& design, const SolverLimits& limits) {
  return (factors(work.task) || reflects(work.task)) &&
         design.jobs > std::max<int64_t>(4 * work.a.count(), 2 * limits.sm_count);
}

/// The microseconds of `c -= a @ b` between two blocks, for a share of `c`'s elements.
double join(const Stack& c, int64_t depth, const SolverLimits& limits, double share = 1) {
  const DataType type = c.view.type;
  // Floats are copied into parts, of which the GEMM takes six products.
  const bool has_parts = real_type(type) == DataType::f32 && limits.architecture == hopper;
  const double launches = has_parts ? 10 : 5;
  constexpr double products_of_parts = 340;  // In a cycle of a multiprocessor.
  const double rate = has_parts ? products_of_parts / Prices(type).product
                                : 0.95 * products_each(type, limits.architecture);
  const double sums = double(c.rows()) * double(c.columns()) * share;
  const double factors = double(c.rows() + c.columns()) * double(depth) * (has_parts ? 4 : 1);
  const runtime::DeviceInfo& device = *limits.device;
  const double multiplying = sums * double(depth) / rate / limits.sm_count / device.clock_hertz;
  const double moving = (2 * sums + factors) * bytes_of(type) / device.dram_bytes_per_second;
  return launches + 1e6 * double(c.count()) * soft_max(1.5, {multiplying, moving});
}

/// Those of a launch that only reads and writes `a`: a copy, or exchanges of rows.
double pass_over(const Stack& a, const SolverLimits& limits) { return join(a, 0, limits); }

}  // namespace

const Route& Router::best(const TileWork& work) {
  const Stack& a = work.a;
  const std::array<int64_t, 9> key{int(work.task),
                                   a.count(),
                                   a.rows(),
                                   a.columns(),
                                   work.x ? work.x->count() : 0,
                                   work.x ? work.x->columns() : 0,
                                   int(work.read),
                                   work.factors.has_value(),
                                   suits_slabs(work)};
  if (const auto found = known_.find(key); found != known_.end()) return found->second;
  Route route = in_one_kernel(work);
  if (route.way != Route::blocks && a.diagonal() > small && limits_.operation == nullptr) {
    if (route.way == Route::tiles && repeats_too_much(work, route.designs[0], limits_)) {
      route = {.reason = "One launch would factor it again for each slab of right-hand sides."};
    } else if (const double cut = in_blocks(work); cut * doubt < route.microseconds) {
      route = {.reason = "Its blocks are faster than one launch.", .microseconds = cut};
    }
  }
  return known_[key] = std::move(route);
}

Route Router::in_one_kernel(const TileWork& work) const {
  const Stack& a = work.a;
  const bool is_cholesky = work.task == Task::cholesky;
  Route route;
  // Rows below the diagonal block need no exchange, so idle multiprocessors had better take them.
  if (!is_cholesky || a.rows() == a.columns() || a.count() >= limits_.sm_count / 2)
    route.designs = tile_designs(work, limits_);
  if (!route.designs.empty()) {
    route.way = Route::tiles;
    route.reason = "One launch takes it, in shared memory.";
    route.microseconds = route.designs[0].microseconds;
  }
  if (limits_.operation != nullptr || !has_fast_doubles(limits_.architecture)) return route;
  if (const SlabDesign slab = slab_design(work, limits_); slab.microseconds < route.microseconds) {
    route = {Route::slabs, "It is fastest in slabs of columns.", {}, slab, slab.microseconds};
  }
  if (const double flow =
          is_cholesky && a.rows() > small ? flow_microseconds(a, limits_) : INFINITY;
      flow < route.microseconds) {
    route = {Route::flow, "Its tiles flow through one launch.", {}, {}, flow};
  }
  return route;
}

double Router::least(const TileWork& work) {
  const Route& route = best(work);
  return std::isinf(route.microseconds) ? in_blocks(work) : route.microseconds;
}

/// As the recursions cut it. It is infinite for the tasks that are not cut for speed.
double Router::in_blocks(const TileWork& work) {
  const Stack& a = work.a;
  if (a.columns() <= 4) return INFINITY;
  const int64_t half =
      std::min(first_half(a.columns()), reflects(work.task) ? reflectors_at_once(a) : a.columns());
  const auto solving = [&](const Stack& triangle, const Stack& x) {
    return least({.task = Task::triangular, .a = triangle, .b = x, .x = x, .read = Part::lower});
  };
  const Stack corner = a.rows(0, std::min(half, a.rows())).columns(0, half);
  if (work.x && !factors(work.task) && !reflects(work.task)) {
    if (work.task != Task::triangular) return 2 * solving(a, *work.x);
    const Stack rest = work.x->from(half, 0);
    return solving(corner, work.x->rows(0, half)) + join(rest, half, limits_) +
           solving(a.from(half, half), rest);
  }
  if (has_x(work.task) || a.rows() < a.columns() || !work.factors) return INFINITY;
  const auto factoring = [&](const Stack& part) {
    TileWork own = work;
    own.factors = own.a = part;
    return least(own);
  };
  const Stack rest = a.from(half, half);
  const Stack upper = a.from(0, half).rows(0, half);
  const double halves = factoring(a.columns(0, half)) + factoring(rest);
  if (work.task == Task::cholesky) {
    // Its triangle and the rows below that take a GEMM each.
    const double share = 1 - double(rest.columns()) / double(2 * rest.rows());
    return halves + join(rest, half, limits_, share) + pass_over(rest.rows(0, 0), limits_);
  }
  if (work.task == Task::lu) {
    return halves + pass_over(a.rows(0, half), limits_) + solving(corner, upper) +
           join(rest, half, limits_);
  }
  return halves + pass_over(a.columns(0, half), limits_) +
         join(a.rows(0, half), a.rows(), limits_) + solving(corner, upper) +
         join(a.from(0, half), half, limits_);
}

}  // namespace estoc::ops
