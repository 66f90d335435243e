// Halves a problem along its longest axis until each piece fits one launch.
#include "ops/gemm/pieces.hpp"

#include <algorithm>
#include <bit>

#include "ops/operands.hpp"

namespace estoc::ops {
namespace {

/// A problem's axes are numbered as `d`'s, and K follows them.
struct Piece {
  GemmProblem problem;
  Operand carry;

  [[nodiscard]] int k_axis() const { return problem.d.view.rank; }

  [[nodiscard]] int64_t extent(int axis) const {
    return axis == k_axis() ? problem.k() : problem.d.view.extents[axis];
  }

  [[nodiscard]] Piece slice(int axis, int64_t begin, int64_t end) const {
    Piece part = *this;
    const int row = problem.batch_axes();
    const auto cut = [&](Operand& operand, int row_axis, int column_axis) {
      const int own = axis < row            ? axis
                      : axis == row_axis    ? row
                      : axis == column_axis ? row + 1
                                            : -1;
      if (own >= 0) operand.view = runtime::slice(operand.view, own, begin, end);
    };
    for (const auto& [operand, role] : part.problem.operands()) {
      cut(*operand, role == Role::n_by_k ? row + 1 : row,
          role == Role::m_by_n ? row + 1 : k_axis());
    }
    cut(part.carry, row, row + 1);
    return part;
  }

  /// The axis to halve, or -1 if the piece fits.
  [[nodiscard]] int excess_axis(const LaunchLimits& limits) const {
    const int row = problem.batch_axes();
    for (int axis = 0; axis <= k_axis(); ++axis) {
      if (extent(axis) > (axis < row - 2 ? 1 : limits.extent)) return axis;
    }
    const auto longest = [&](std::initializer_list<int> axes) {
      const auto length = [&](int axis) {
        return axis < row || problem.is_loose(axis - row) ? extent(axis) : 1;
      };
      const int axis = std::ranges::max(axes, {}, length);
      return length(axis) > 1 ? axis : -1;
    };
    const int64_t matrices = extent(row - 2) * extent(row - 1);
    if (matrices > limits.extent) return longest({row - 2, row - 1});
    const int64_t most = limits.elements / matrices;
    int axis = -1;
    if (problem.m() * problem.n() > most) axis = longest({row - 2, row - 1, row, row + 1});
    if (axis < 0 && problem.m() * problem.k() > most) axis = longest({row - 2, row - 1, row});
    if (axis < 0 && problem.n() * problem.k() > most) axis = longest({row - 2, row - 1, row + 1});
    return axis;
  }
};

void keep_last_four_axes(Operand& operand) {
  ArrayView& view = operand.view;
  std::shift_left(view.extents.begin(), view.extents.end(), view.rank - 4);
  std::shift_left(view.strides.begin(), view.strides.end(), view.rank - 4);
  view.rank = 4;
}

void collect(const Piece& piece, const LaunchLimits& limits, std::vector<GemmProblem>& pieces) {
  const int axis = piece.excess_axis(limits);
  if (axis < 0) {
    if (pieces.size() == limits.pieces) {
      refuse("gemm", "the problem needs more than ", limits.pieces,
             " launches, which is the limit; ", "each takes two batch axes that do not merge, and ",
             limits.elements, " elements of an operand");
    }
    GemmProblem& problem = pieces.emplace_back(piece.problem);
    for (const auto& [operand, role] : problem.operands()) keep_last_four_axes(*operand);
    return;
  }
  // A power of two keeps the second piece as aligned as the first.
  const auto middle = static_cast<int64_t>(std::bit_floor(uint64_t(piece.extent(axis) - 1)));
  Piece first = piece.slice(axis, 0, middle);
  Piece second = piece.slice(axis, middle, piece.extent(axis));
  if (axis == piece.k_axis()) {
    first.problem.d = piece.carry;
    second.problem.c = piece.carry;
  }
  collect(first, limits, pieces);
  collect(second, limits, pieces);
}

}  // namespace

std::vector<GemmProblem> halves(const GemmProblem& problem) {
  constexpr int64_t least_side = 256;
  const auto folds = [](const Outcome& result) { return result.fold != Fold::none; };
  if (problem.routing || (problem.fusion && std::ranges::any_of(problem.fusion->results, folds)))
    return {};
  const Piece whole{problem, problem.d};
  // Batches come first.
  const auto length = [&](int axis) {
    if (axis < 2) return whole.extent(axis) > 1 ? whole.extent(axis) << 32 : 0;
    return problem.is_loose(axis - 2) && whole.extent(axis) > least_side ? whole.extent(axis) : 0;
  };
  const int axis = std::ranges::max({0, 1, 2, 3}, {}, length);
  if (length(axis) == 0) {
    if (!problem.triangle || problem.fusion || problem.k() < 2 * least_side ||
        problem.encodings[0].structure || problem.encodings[1].structure)
      return {};
    // A triangle keeps its sides, so the second half of K is added to the first.
    const int64_t middle = problem.k() / 2 / least_side * least_side;
    GemmProblem second = whole.slice(whole.k_axis(), middle, problem.k()).problem;
    second.c = second.d;
    second.continues = true;
    return {whole.slice(whole.k_axis(), 0, middle).problem, second};
  }
  const int64_t middle = round_up<int64_t>(whole.extent(axis) / 2, axis < 2 ? 1 : least_side / 2);
  return {whole.slice(axis, 0, middle).problem,
          whole.slice(axis, middle, whole.extent(axis)).problem};
}

std::vector<GemmProblem> gemm_pieces(const GemmProblem& problem, const Operand& carry,
                                     const LaunchLimits& limits) {
  if (problem.routing) return {problem};
  if (problem.fusion && problem.k() > limits.extent) {
    refuse("gemm", "K is ", problem.k(),
           "; with an epilogue, two b operands or narrow ones, the limit is ", limits.extent);
  }
  std::vector<GemmProblem> pieces;
  collect({problem, carry}, limits, pieces);
  return pieces;
}

}  // namespace estoc::ops
