// Plans the second half of each reduction. With no parts, that kernel also writes zeros.
#include "ops/gemm/folds.hpp"

#include "ops/gemm/groups.hpp"
#include "ops/gemm/layouts.hpp"
#include "ops/gemm/pieces.hpp"
#include "ops/gemm/sources.hpp"

namespace estoc::ops {
namespace {

FoldLayout layout_of(const GemmProblem& piece, int axis) {
  const auto& extents = piece.d.view.extents;
  return {{extents[0], piece.has_row_groups() ? 1 : extents[1], piece.m(), piece.n()}, axis};
}

/// The view with extent 1 along what the reduction drops.
ArrayView kept_elements(ArrayView view, int axis) {
  for (int each = 0; each < view.rank; ++each) {
    if (axis == all_axes || each == view.rank - 2 + axis) view.extents[each] = 1;
  }
  return view;
}

void set_lines(PlanBuilder& builder, TensorView<void, 3>& field, const Operand& operand, int axis) {
  const auto& strides = operand.view.strides;
  field = {operand.view.data, {}, {strides[0], strides[1], strides[axis == 0 ? 3 : 2]}};
  builder.bind(field.data, operand);
}

/// `params` may have its counts on the device and its scatter set already.
void add_fold(PlanBuilder& builder, FoldParams& params, const Outcome& result,
              const Partials& partials) {
  const unsigned blocks = partials.layout.set_counts(params);
  if (result.indices) params.first_index = std::bit_cast<int64_t>(result.indices->view.data);
  if (params.parts > 0) builder.bind(params.partials, partials.memory);
  set_lines(builder, params.out, result.out, result.axis);
  if (result.carry) set_lines(builder, params.carry, *result.carry, result.axis);
  builder.emit(fold_source(result.fold, result.axis == all_axes, result.out.view.type),
               {.blocks = blocks, .threads = FoldParams::threads}, builder.parameter(params));
}

void add_fold(PlanBuilder& builder, const GemmProblem& piece, const Outcome& result,
              const Partials& partials, const std::optional<Operand>& table) {
  FoldParams params{};
  if (table && result.axis != all_axes) {
    const auto* first = static_cast<const char*>(table->view.data);
    builder.bind(result.axis == 0 ? params.live_parts : params.live_lines, table->buffer,
                 first + (result.axis == 0 ? offsetof(GroupTable, block_tiles)
                                           : offsetof(GroupTable, rows)));
  }
  if (piece.routing && piece.routing->scatter && result.axis == 1) {
    set_indices(builder, params.scatter, *piece.routing->scatter, result.out.view.extents[2]);
  }
  add_fold(builder, params, result, partials);
}

}  // namespace

std::vector<Partials> reserve_partials(PlanBuilder& builder, const GemmProblem& piece,
                                       const GemmConfig& config, const GemmGrid& grid) {
  std::vector<Partials> all;
  if (!piece.fusion) return all;
  for (const Outcome& result : piece.fusion->results) {
    Partials& own = all.emplace_back();
    if (!result.indices) continue;
    own.layout = layout_of(piece, result.axis);
    own.layout.set_parts(
        config, grid, result.axis, tensor(*result.indices).strides,
        piece.routing && piece.has_row_groups() ? most_group_tiles(*piece.routing, config) : 0);
    own.memory = builder.reserve_bytes(own.layout.bytes(result.fold, result.axis));
  }
  return all;
}

void add_folds(PlanBuilder& builder, const GemmProblem& piece, std::span<const Partials> partials,
               const std::optional<Operand>& table) {
  for (std::size_t index = 0; piece.fusion && index < partials.size(); ++index) {
    const Outcome& result = piece.fusion->results[index];
    if (result.fold == Fold::none) continue;
    add_fold(builder, piece, result, partials[index],
             piece.has_row_groups() ? table : std::nullopt);
  }
}

void reserve_carries(PlanBuilder& builder, GemmProblem& problem) {
  if (!problem.fusion) return;
  static_assert(sizeof(Partial<int64_t>) == bytes_of(DataType::c128));
  for (Outcome& result : problem.fusion->results) {
    if (result.fold == Fold::none) continue;
    ArrayView kept = kept_elements(result.out.view, result.axis);
    kept.type = DataType::c128;
    ArrayView& carry = result.carry.emplace(builder.reserve(kept, 1)).view;
    for (int axis = 0; axis < carry.rank; ++axis) {
      if (carry.extents[axis] == 1) carry.strides[axis] = 0;
    }
    carry.extents = result.out.view.extents;
  }
}

void add_empty_sums(PlanBuilder& builder, const GemmProblem& problem) {
  if (!problem.fusion) return;
  for (const Outcome& result : problem.fusion->results) {
    const Operand sums{kept_elements(result.out.view, result.axis), result.out.buffer};
    if (result.fold == Fold::none || runtime::is_empty(sums.view)) continue;
    if (problem.routing && result.axis == 1 && problem.m() == 0) continue;
    Operand nothing{sums.view, no_buffer};
    nothing.view.extents[sums.view.rank - 1] = 0;
    const GemmProblem whole{
        .a = nothing, .b = nothing, .d = sums, .c = {}, .routing = problem.routing};
    for (const GemmProblem& piece : gemm_pieces(whole, sums, {})) {
      add_fold(builder, piece, {piece.d, Fold::sum, result.axis}, {layout_of(piece, result.axis)},
               {});
    }
  }
}

void stand_in_zeros(PlanBuilder& builder, GemmProblem& problem) {
  if (!problem.fusion) return;
  const bool no_groups = problem.routing && problem.routing->groups == 0;
  if (!runtime::is_empty(problem.a.view) && !no_groups) return;
  Operand zero = builder.reserve(TensorView<float, 4>{nullptr, {1, 1, 1, 1}, {}}, 1);
  FoldParams params{};
  add_fold(builder, params, {zero, Fold::sum, all_axes}, {});
  problem.fusion->vanishes = true;
  problem.fusion->scales.clear();
  problem.encodings = {};
  for (const auto& [operand, role] : problem.operands()) {
    if (role == Role::m_by_n) continue;
    ArrayView& view = operand->view;
    operand->buffer = zero.buffer;
    view.data = zero.view.data;
    view.type = DataType::bf16;
    view.strides = {};
    view.extents[view.rank - 2] = std::max<int64_t>(view.extents[view.rank - 2], 1);
    view.extents[view.rank - 1] = 1;
  }
}

}  // namespace estoc::ops
