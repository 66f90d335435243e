// Builds the parameters of the solvers' kernels, and hands products to the GEMM's planner.
#include "ops/linalg/steps.hpp"

#include "ops/gemm/candidates.hpp"
#include "ops/gemm/choice.hpp"
#include "ops/gemm/planner.hpp"
#include "ops/linalg/sources.hpp"

namespace estoc::ops {
namespace {

using solve::Access;
using solve::Order;

/// Larger products work in panels, which costs them little.
constexpr std::size_t most_split_bytes = std::size_t{1} << 29;

/// The batch axes of one launch's operands: those that are broadcast against one another, merged
/// where all their strides allow.
class Batching {
 public:
  Batching(PlanBuilder& builder, std::initializer_list<MaybeStack> operands) : builder_(builder) {
    std::vector<ArrayView> views;
    for (const MaybeStack& operand : operands) {
      if (operand) views.push_back(operand->view);
    }
    for (int axis = views[0].rank - 3; axis >= 0; --axis) {
      const auto extent_of = [&](const ArrayView& view) { return view.extents[axis]; };
      const int64_t extent = extent_of(std::ranges::max(views, {}, extent_of));
      count *= extent;
      if (extent == 1) continue;
      const bool merges = !axes_.empty() && std::ranges::all_of(views, [&](const ArrayView& view) {
        return stride(view, axis) == stride(view, axes_.back().own) * axes_.back().extent;
      });
      if (merges) {
        axes_.back().extent *= extent;
      } else {
        axes_.push_back({axis, extent});
      }
    }
  }

  [[nodiscard]] int axes() const { return std::max(1, int(axes_.size())); }

  void set(solve::Batch& batch) const {
    for (std::size_t axis = 0; axis < axes_.size(); ++axis)
      batch.extents[axis] = Divisor(axes_[axis].extent);
  }

  void set(solve::Matrices& matrices, const MaybeStack& operand) const {
    if (!operand) return;
    matrices = {operand->view.data, operand->row_stride(), operand->column_stride()};
    for (std::size_t axis = 0; axis < axes_.size(); ++axis)
      matrices.batch_strides[axis] = stride(operand->view, axes_[axis].own);
    builder_.bind(matrices.data, *operand);
  }

  void set(solve::Findings& findings, const Reports& reports) const {
    set(findings.line, reports.line);
    set(findings.info, reports.info);
    findings.first = int(reports.first);
  }

  int64_t count = 1;

 private:
  struct Axis {
    int own;  ///< The innermost of those merged.
    int64_t extent;
  };

  static int64_t stride(const ArrayView& view, int axis) {
    return view.extents[axis] == 1 ? 0 : view.strides[axis];
  }

  PlanBuilder& builder_;
  std::vector<Axis> axes_;
};

int vector_width(const Stack& stack) { return 16 / bytes_of(stack.view.type); }

bool in_vectors(const Stack& stack) { return has_vectors(stack.view, vector_width(stack)); }

Access access_to(const MaybeStack& stack) {
  if (!stack) return {};
  const bool runs_down =
      stack->diagonal() > 1 && std::abs(stack->row_stride()) < std::abs(stack->column_stride());
  return {in_vectors(*stack) ? Order::vectors
          : runs_down        ? Order::columns
                             : Order::rows,
          stack->view.conjugated};
}

/// Sizes are run-time arguments, but a kernel may know that its panels are whole, or come in fours.
solve::TeamShape with_grain(solve::TeamShape team, const Stack& a, solve::Task task) {
  // Without their branches, complex panels and those of Cholesky's strips spill registers.
  if (!factors(task) || is_complex(a.view.type) ||
      (task == solve::Task::cholesky && team.sweep == 0))
    return team;
  team.grain = a.diagonal() % team.panel == 0 ? team.panel : a.diagonal() % 4 == 0 ? 4 : 1;
  return team;
}

unsigned checked_blocks(const char* call, int64_t blocks) {
  if (blocks >= int64_t{1} << 31)
    refuse(call, "a step needs ", blocks, " blocks; it may have 2^31 - 1, so cut the batch");
  return unsigned(blocks);
}

}  // namespace

std::span<const float> solver_scalars() {
  static const auto& scalars = *[] {
    auto* all = new std::vector<float>;
    ArrayView one = TensorView<float, 2>{nullptr, {1, 1}, {1, 1}};
    for (const double alpha : {1, -1}) {
      const GemmCall call{one, one, one, {.alpha = alpha, .c = one}};
      GemmArrays(call).add_scalars(*all);
    }
    return all;
  }();
  return scalars;
}

void SolverSteps::bind_counts(auto& params, int64_t counts) {
  const Stack all{{builder.reserve(
      TensorView<float, 2>{nullptr, {1 + counts, 2 * solve::FlowParams::spacing}, {}}, 1)}};
  copy({}, all);
  builder.bind(params.tickets, all);
  builder.bind(params.progress, all.from(1, 0));
}

void SolverSteps::slabs(const TileWork& work, const SlabDesign& design) {
  const int64_t before = builder.used;
  const bool solves = work.task == solve::Task::triangular;
  const bool takes_tickets = !solves && !design.alone;
  const Stack from = work.b.value_or(work.a);
  const Stack to = work.x.value_or(work.factors.value_or(from));
  const Stack panels = solves ? work.a : to;
  MaybeStack triangles;
  if (reflects(work.task) && takes_tickets)
    triangles = scratch(to, to.columns(), design.team.panel);
  const Batching batching(builder,
                          {to, from, panels, triangles, work.reports.line, work.reports.info});
  solve::SlabParams params{};
  if (takes_tickets) bind_counts(params, batching.count);
  batching.set(params.batch);
  batching.set(params.from, from);
  batching.set(params.to, to);
  batching.set(params.panels, panels);
  batching.set(params.triangles, triangles);
  batching.set(params.findings, work.reports);
  params.rows = int(to.rows());
  params.columns = int(to.columns());
  const int slabs = ceil_div(params.columns, design.team.sweep);
  params.slabs = Divisor(slabs);
  params.matrices = Divisor(batching.count);
  const solve::SlabConfig config{work.task,
                                 with_grain(design.team, work.a, work.task),
                                 design.alone,
                                 batching.axes(),
                                 access_to(from),
                                 access_to(to),
                                 access_to(panels),
                                 solves ? work.read : solve::Part::whole,
                                 solves ? work.diagonal : solve::Diagonal::unit,
                                 work.pivoting};
  const int jobs = design.alone ? 1 : slab_jobs(config, slabs);
  builder.emit(slab_source(to.view.type, config, design.blocks),
               {.blocks = checked_blocks(limits.call, batching.count * jobs),
                .threads = unsigned(design.team.threads),
                .shared_bytes = unsigned(design.shared_bytes)},
               builder.parameter(params));
  builder.used = before;
}

bool SolverSteps::at_once(const TileWork& work) {
  const Route& route = router.best(work);
  if (route.way == Route::tiles) tiles(work, route.designs[0]);
  if (route.way == Route::slabs) slabs(work, route.slab);
  if (route.way == Route::flow) flow(work.a, work.factors.value_or(work.a), work.reports);
  return route.way != Route::blocks;
}

void SolverSteps::tiles(const TileWork& work, const TileDesign& design) {
  if (const MaybeStack& tau = work.reports.line; tau && tau->view.conjugated && work.x) {
    // The kernel reads `tau` as memory holds it, so it forms the conjugate of Q.
    TileWork mirrored = work;
    mirrored.a = work.a.conjugated();
    mirrored.x = work.x->conjugated();
    mirrored.reports.line = tau->conjugated();
    return tiles(mirrored, design);
  }
  const Batching batching(builder, {work.a, work.factors, work.b, work.x, work.residuals,
                                    work.reports.line, work.reports.info});
  const auto rows = [](const MaybeStack& stack) { return stack ? int(stack->rows()) : 0; };
  solve::TileParams params{};
  batching.set(params.batch);
  batching.set(params.a, work.a);
  batching.set(params.factors, work.factors);
  batching.set(params.b, work.b);
  batching.set(params.x, work.x);
  batching.set(params.residuals, work.residuals);
  batching.set(params.findings, work.reports);
  params.memory = design.memory;
  params.rows = rows(work.a);
  params.columns = int(work.a.columns());
  params.factor_rows = rows(work.factors);
  params.b_rows = rows(work.b ? work.b : work.x);
  params.x_rows = rows(work.x);
  params.x_columns = work.x ? int(work.x->columns()) : 0;
  params.slab = design.slab;
  params.slabs = Divisor(design.slab > 0 ? ceil_div(params.x_columns, design.slab) : 1);
  params.matrices = uint32_t(batching.count);
  const solve::TileConfig config{work.task,
                                 with_grain(design.team, work.a, work.task),
                                 design.strip,
                                 design.teams,
                                 batching.axes(),
                                 access_to(work.a),
                                 access_to(work.factors),
                                 access_to(work.b),
                                 access_to(work.x),
                                 work.read,
                                 work.written,
                                 work.diagonal,
                                 work.pivoting};
  builder.emit(
      tile_source(work.a.view.type, config, design.registers),
      {.blocks = unsigned(ceil_div<int64_t>(design.jobs, design.teams * design.team.lanes() / 32)),
       .threads = unsigned(design.teams * design.team.threads),
       .shared_bytes = unsigned(design.teams * design.memory.end)},
      builder.parameter(params));
}

void SolverSteps::prepare_panels() {
  const int64_t words = int64_t{2} * solve::Mailbox::slots_per_block;
  mailbox_ = {{builder.reserve(TensorView<float, 2>{nullptr, {limits.sm_count, words}, {}}, 1)}};
  stamps_ = 0;
}

void SolverSteps::panel(solve::Task task, const Stack& a, const Reports& reports, bool pivoting,
                        const PanelDesign& design) {
  const Stack mailbox = mailbox_.value();  // NOLINT(*-unchecked-optional-access)
  if (stamps_ == 0 && !design.clustered) copy({}, mailbox);
  const Batching batching(builder, {a, reports.line, reports.info});
  solve::PanelParams params{};
  batching.set(params.batch);
  batching.set(params.a, a);
  batching.set(params.findings, reports);
  builder.bind(params.mailbox.slots, mailbox);
  params.mailbox.first_stamp = stamps_;
  if (!design.clustered)
    stamps_ += uint32_t(a.columns() * ceil_div<int64_t>(batching.count, design.teams));
  const int64_t before = builder.used;
  if (design.streams && task == solve::Task::lu)
    builder.bind(params.positions, builder.reserve_bytes(4 * a.rows() * design.teams));
  params.rows = int(a.rows());
  params.columns = int(a.columns());
  params.blocks = design.blocks;
  params.matrices = uint32_t(batching.count);
  const bool is_staged = design.staged_bytes > 0;
  const solve::PanelConfig config{.task = task,
                                  .team = with_grain(design.team, a, task),
                                  .batch_axes = batching.axes(),
                                  .vectors = is_staged || in_vectors(a),
                                  .staged = {is_staged ? access_to(a).order : Order::absent},
                                  .steps = design.steps,
                                  .streams = design.streams,
                                  .clustered = design.clustered,
                                  .pivoting = pivoting};
  builder.emit(panel_source(a.view.type, config),
               {.blocks = unsigned(design.teams * design.blocks),
                .threads = PanelDesign::threads,
                .cluster = design.clustered ? unsigned(design.blocks) : 1,
                .shared_bytes = unsigned(design.staged_bytes),
                .cooperative = !design.clustered && design.blocks > 1},
               builder.parameter(params));
  builder.used = before;
}

void SolverSteps::flow(const Stack& a, const Stack& out, const Reports& reports) {
  using solve::FlowParams;
  if (out.view.conjugated) return flow(a.conjugated(), out.conjugated(), reports);
  const Batching batching(builder, {a, out, reports.info});
  const int64_t down = ceil_div<int64_t>(a.rows(), FlowParams::side);
  const int64_t across = ceil_div<int64_t>(a.columns(), FlowParams::side);
  const int64_t before = builder.used;
  FlowParams params{};
  bind_counts(params, batching.count * down);
  batching.set(params.batch);
  batching.set(params.a, a);
  batching.set(params.factors, out);
  batching.set(params.findings, reports);
  params.rows = int(a.rows());
  params.columns = int(a.columns());
  params.tiles_down = int(down);
  params.tiles = uint32_t(across * down - across * (across - 1) / 2);
  params.matrices = Divisor(batching.count);
  const unsigned tiles = checked_blocks(limits.call, batching.count * params.tiles);
  // A neighbour's products would hold up the diagonal, so each block has a multiprocessor.
  const int shared_bytes = std::max(FlowParams::shared_bytes(bytes_of(a.view.type)),
                                    sm_shared_bytes(limits.architecture) / 2);
  builder.emit(flow_source(a.view.type, {batching.axes(), access_to(a), access_to(out)}),
               {.blocks = std::min(tiles, unsigned(limits.sm_count)),
                .threads = FlowParams::threads,
                .shared_bytes = unsigned(shared_bytes)},
               builder.parameter(params));
  builder.used = before;
}

void SolverSteps::swap_rows(const Stack& a, const Stack& pivots, int64_t first, int64_t end,
                            bool undo, int64_t skipped, int64_t resumed) {
  const int64_t columns = a.columns() - (resumed - skipped);
  if (a.is_empty() || columns == 0) return;
  const int width = vector_width(a);
  const bool vectors = in_vectors(a) && skipped % width == 0 && resumed % width == 0;
  const int64_t slabs = ceil_div<int64_t>(columns, vectors ? 32 * width : 32);
  const Batching batching(builder, {a, pivots});
  solve::SwapParams params{
      {},       {},           {},           int(a.rows()), int(a.columns()), int(first),
      int(end), int(skipped), int(resumed), undo,          Divisor(slabs)};
  batching.set(params.batch);
  batching.set(params.a, a);
  batching.set(params.pivots, pivots);
  builder.emit(swap_source(a.view.type, batching.axes(), vectors),
               {.blocks = checked_blocks(limits.call, batching.count * slabs),
                .threads = solve::SwapParams::threads},
               builder.parameter(params));
}

void SolverSteps::copy(const MaybeStack& from, const Stack& to, solve::Part part,
                       bool unit_diagonal) {
  if (to.is_empty()) return;
  const DataType type = to.view.type == DataType::i32 ? DataType::f32 : to.view.type;
  const int elements = 16384 / bytes_of(type);
  // Tiles are square where they can be, so that they suit either order.
  const auto columns =
      int(std::min(round_up<int64_t>(to.columns(), 4),
                   std::max<int64_t>(64, elements / round_up<int64_t>(to.rows(), 4) / 4 * 4)));
  const int rows = std::max(4, elements / columns / 4 * 4);
  const Batching batching(builder, {to, from});
  solve::CopyParams params{{},
                           {},
                           {},
                           int(to.rows()),
                           int(to.columns()),
                           rows,
                           columns,
                           Divisor(ceil_div<int64_t>(to.rows(), rows)),
                           Divisor(ceil_div<int64_t>(to.columns(), columns))};
  batching.set(params.batch);
  batching.set(params.from, from);
  batching.set(params.to, to);
  const bool in_place = from && from->buffer == to.buffer && from->view.data == to.view.data;
  const int64_t tiles = int64_t{params.tiles_down.value} * params.tiles_across.value;
  builder.emit(
      copy_source(type,
                  {batching.axes(), access_to(from), access_to(to), part, unit_diagonal, in_place}),
      {.blocks = checked_blocks(limits.call, batching.count * tiles),
       .threads = solve::CopyParams::threads,
       .shared_bytes = unsigned(rows * solve::pitch_for(columns, bytes_of(type)) * bytes_of(type))},
      builder.parameter(params));
}

void SolverSteps::multiply(const Stack& a, const Stack& b, const MaybeStack& c, const Stack& d,
                           std::optional<Triangle> triangle) {
  if (d.is_empty()) return;
  GemmCall call{
      a.view, b.view, d.view, {.triangle = triangle, .max_split_bytes = most_split_bytes}};
  if (c) call.options.c = c->view;
  GemmProblem problem = gemm_problem(GemmArrays(call), 0, c ? int(solver_scalars().size() / 2) : 0);
  for (const auto& [operand, role] : problem.operands()) {
    operand->buffer = operand->buffer == a_buffer        ? a.buffer
                      : operand->buffer == b_buffer      ? b.buffer
                      : operand->buffer == c_buffer && c ? c->buffer
                                                         : d.buffer;
  }
  const GemmTuning tuning{
      .max_sms = limits.sm_count < limits.device->sm_count ? limits.sm_count : 0,
      .architecture = limits.architecture == limits.device->architecture ? 0 : limits.architecture};
  add_problem(builder, problem, [&](const GemmProblem& piece, const GemmTraits& traits) {
    return choose_gemm(piece, traits, *limits.device, tuning).candidate;
  });
}

Stack SolverSteps::scratch(const Stack& like, int64_t rows, int64_t columns,
                           std::optional<DataType> type) {
  ArrayView view = like.view;
  view.type = type.value_or(view.type);
  view.conjugated = false;
  view.writable = true;
  view.extents[view.rank - 2] = rows;
  view.extents[view.rank - 1] = columns;
  return {builder.reserve(view, columns > 1 ? 4 : 1)};
}

}  // namespace estoc::ops
