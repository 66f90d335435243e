// Gathers the terms of one element of a convolution or a gradient, by the definition.
#include "profiler/gemm/reference.hpp"

#include "profiler/conv/problem.hpp"

namespace estoc::profiler {
namespace {

/// The row of `wanted` that goes with those of the other two tensors, if there is one. On each
/// axis, `input + padding == output * stride + tap * dilation`.
std::optional<int64_t> meeting_row(const ConvProblem& problem, ConvTensor wanted, int64_t tap,
                                   int64_t other) {
  int64_t row = 0;
  int64_t unit = 1;
  for (auto axis = problem.axes.rbegin(); axis != problem.axes.rend(); ++axis) {
    const auto [own_side, other_side] = wanted == activation
                                            ? std::pair(axis->size, axis->outputs())
                                            : std::pair(axis->outputs(), axis->size);
    const int64_t step = problem.flips ? axis->taps - 1 - tap % axis->taps : tap % axis->taps;
    const int64_t shift = step * axis->dilation - axis->padding;
    const int64_t known = other % other_side;
    if (wanted == output && (known - shift) % axis->stride != 0) return {};
    const int64_t place =
        wanted == output ? (known - shift) / axis->stride : known * axis->stride + shift;
    if (place < 0 || place >= own_side) return {};
    row += place * std::exchange(unit, unit * own_side);
    tap /= axis->taps;
    other /= other_side;
  }
  return row;
}

/// Calls `visit` with the positions in `a` and in `b` of each term of the element `at`.
void for_each_term(const ConvProblem& problem, const ConvOperands<Matrices>& operands, Position at,
                   const auto& visit) {
  const int64_t inputs = problem.inputs / problem.groups;
  const int64_t outputs = problem.outputs / problem.groups;
  const bool of_x = problem.pass == ConvPass::grad_input;
  // They are the taps, or for a weight gradient the positions of `dy`.
  const int64_t rows = (of_x ? operands.a : operands.b).shape().extents[1];
  for (int64_t row = 0; row < rows; ++row) {
    const auto met = problem.pass == ConvPass::grad_weight
                         ? meeting_row(problem, activation, at.row, row)
                         : meeting_row(problem, of_x ? output : activation, row, at.row);
    if (!met) continue;
    if (problem.pass == ConvPass::forward) {
      for (int64_t own = 0; own < inputs; ++own)
        visit({at.batch, *met, at.column / outputs * inputs + own}, {at.column, row, own});
    } else if (of_x) {
      for (int64_t own = 0, first = at.column / inputs * outputs; own < outputs; ++own)
        visit({first + own, row, at.column % inputs}, {at.batch, *met, first + own});
    } else {
      for (int64_t image = 0; image < problem.images; ++image)
        visit({image, *met, at.batch / outputs * inputs + at.column}, {image, row, at.batch});
    }
  }
}

}  // namespace

Reference conv_reference(const ConvProblem& problem, const ConvOperands<Matrices>& operands,
                         std::uint64_t seed) {
  const auto formula = [&problem, &operands](Position at) {
    std::vector<double> of_a;
    std::vector<double> of_b;
    for_each_term(problem, operands, at, [&](Position in_a, Position in_b) {
      of_a.push_back(operands.a.at(in_a));
      of_b.push_back(operands.b.at(in_b));
    });
    const GemmProblem& gemm = problem.gemm;
    const double c = gemm.beta == 0 ? 0 : operands.c.at(at);
    const double bias = gemm.epilogue.has_bias ? operands.bias.at({0, 0, at.column}) : 0;
    return gemm.epilogue.exact(
        std::array{expected_sum(gemm, std::move(of_a), std::move(of_b), c), Expected{bias, 0}});
  };
  const auto terms = int64_t(problem.flops() / 2 / double(operands.d.size()));
  return {operands.d, formula, sample_size(terms), seed, {}};
}

}  // namespace estoc::profiler
