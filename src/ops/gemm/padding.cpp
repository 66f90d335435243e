// Plans the padded copies of a GEMM's inputs, and the classes of rows that are read in place.
#include "ops/gemm/padding.hpp"

#include "ops/gemm/layouts.hpp"
#include "ops/gemm/sources.hpp"
#include "ops/gemm/spreading.hpp"

namespace estoc::ops {
namespace {

struct Copy {
  Pad kind;
  Operand from;
  Operand to;
};

/// Replaces `input` by a copy with the contiguous axis that the kernel wants.
Copy pad(PlanBuilder& builder, Operand& input, bool wants_k_major) {
  const bool is_k_major = runs_along_rows(input);
  const Operand distinct = distinct_matrices(input);
  const ArrayView shape = transposed(distinct, !wants_k_major).view;
  const Operand to = builder.reserve(shape, line_multiple(shape.extents[3]));
  input = with_batches_of(transposed(to, !wants_k_major), input);
  return {is_k_major == wants_k_major ? Pad::lines : Pad::transpose,
          transposed(distinct, !is_k_major), to};
}

/// Moves the one batch axis outwards, and makes `classes` the inner one. With `dealt`, row `r` goes
/// to class `r % classes`; without, every class has all the rows.
Operand by_class(Operand operand, int classes, bool dealt) {
  ArrayView& view = operand.view;
  view = runtime::swap_axes(view, 0, 1);
  view.extents[1] = classes;
  view.strides[1] = dealt ? view.strides[2] : 0;
  if (dealt) {
    view.extents[2] = ceil_div<int64_t>(view.extents[2], classes);
    view.strides[2] *= classes;
  }
  return operand;
}

/// See `SkewedSource`.
Copy skew(PlanBuilder& builder, KernelProblem& problem, int classes, const GemmConfig& config) {
  GemmProblem& all = problem.operands;
  Operand& a = all.a;
  const int64_t rows = a.view.extents[2];
  problem.full_classes = int((rows - 1) % classes + 1);
  for (const auto& [operand, role] : all.operands()) {
    const bool turned = config.swap && role == Role::m_by_n && operand != &all.d;
    *operand =
        transposed(by_class(transposed(*operand, turned), classes, role != Role::n_by_k), turned);
  }
  for (int index = 0; index < classes; ++index) {
    Operand& one = problem.classes.emplace_back(a);
    one.view = runtime::slice(one.view, 1, index, index + 1);
    one.view.extents[2] = ceil_div<int64_t>(rows - index, classes);
  }
  const Operand from = distinct_matrices(a);
  const Operand heads = builder.reserve(runtime::slice(from.view, 3, 0, config.tile.k), 1);
  a = with_batches_of(heads, a);
  return {Pad::heads, from, heads};
}

/// One launch makes up to two copies.
void add_copies(PlanBuilder& builder, const std::array<std::optional<Copy>, 2>& copies,
                int full_classes) {
  if (!copies[0] && !copies[1]) return;
  PadParams params{};
  std::array kinds{Pad::lines, Pad::lines};
  for (const int side : {0, 1}) {
    const auto& copy = copies[side];
    if (!copy) continue;
    kinds[side] = copy->kind;
    params.jobs[side] =
        pad_job(copy->kind, tensor(copy->from).as<const void>(), tensor(copy->to), full_classes);
    builder.bind(params.jobs[side].from.data, copy->from);
    builder.bind(params.jobs[side].to.data, copy->to);
  }
  builder.emit(
      pad_source(kinds[0], kinds[1]),
      {.blocks = params.jobs[0].blocks + params.jobs[1].blocks, .threads = PadJob::threads},
      builder.parameter(params));
}

}  // namespace

KernelProblem add_padding(PlanBuilder& builder, const GemmProblem& problem,
                          const GemmTraits& traits, const GemmConfig& config,
                          const std::optional<Operand>& table) {
  KernelProblem ready{problem};
  GemmProblem& operands = ready.operands;
  if (config.swap) {
    std::swap(operands.a, operands.b);
    std::swap(operands.encodings[0], operands.encodings[1]);
  }
  operands.d = transposed(problem.d, config.swap);
  const InputTraits& a = traits.kernel_a(config.swap);
  const InputTraits& b = traits.kernel_a(!config.swap);
  const int side_of_a = config.swap ? 1 : 0;
  const auto copy = [&](int side, Operand& input, bool k_major) -> std::optional<Copy> {
    if (bytes_of(input.view.type) == 2 && traits.inputs[std::min(side, 1)].other == Other::given) {
      return pad(builder, input, k_major);
    }
    const bool diagonal = reads_triangle(config) && (side == side_of_a) == trims_a(config) &&
                          addressable(transposed(input, !k_major));
    if (diagonal) ready.triangle = input;
    add_spread_copy(builder, operands, side, traits, config, table, diagonal);
    return {};
  };
  std::array<std::optional<Copy>, 2> copies;
  const bool shared =
      config.parts > 1 && problem.triangle && builder.are_one(operands.a, operands.b);
  if (!b.direct) copies[1] = copy(1 - side_of_a, operands.b, config.b.k_major);
  if (config.skewed) {
    copies[0] = skew(builder, ready, a.skew_classes, config);
  } else if (shared) {
    operands.a = operands.b;
  } else if (!a.direct) {
    copies[0] = copy(side_of_a, operands.a, config.a.k_major);
  }
  add_copies(builder, copies, ready.full_classes);
  if (operands.second && !traits.inputs[1].direct) {
    add_copies(builder, {std::nullopt, copy(2, *operands.second, config.b.k_major)}, 0);
  }
  for (const int operand : {0, 1}) {
    if (traits.inputs[operand].direct) continue;
    ready.notes += runtime::text(operand == 0 ? ", a " : ", b ",
                                 config.skewed && operand == int{config.swap} ? "read in place"
                                 : config.parts > 1                           ? "split"
                                                                              : "padded");
  }
  return ready;
}

}  // namespace estoc::ops
