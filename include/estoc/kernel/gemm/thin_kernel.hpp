// The kernel for a short K. Operands of any strides go straight to the tensor cores' registers, and
// results leave them as whole sectors, wherever their rows start.
#pragma once

#include "estoc/isa/control.hpp"
#include "estoc/isa/mma.hpp"
#include "estoc/kernel/gemm/epilogue.hpp"
#include "estoc/kernel/gemm/thin_params.hpp"
#include "estoc/tile/realign.hpp"

namespace estoc {

/// Some `Rows` of one matrix. Each of four neighbouring lanes holds a run of every 16 along K. That
/// is not the order of `mma.sync`, but a sum needs only that both operands agree.
template <int Rows, int Depth>
class ThinRows {
 public:
  static constexpr int steps = ceil_div(Depth, 16);
  using Runs = Vector<uint32_t, 2>[Rows][steps];

  ESTOC_DEVICE ThinRows(const ThinInput& input, uint32_t outer, uint32_t inner)
      : input_(input),
        corner_(&input.view.as<const uint16_t>()(outer, inner, 0, isa::lane() % 4 * run)),
        left_(int(input.view.extents[3]) - int(isa::lane() % 4 * run)) {}

  /// The last row stands in for those past it, whose sums are not stored.
  ESTOC_DEVICE void load(Runs& runs, const auto& row_of) const {
    const uint32_t last = uint32_t(input_.view.extents[2]) - 1;
    const uint16_t* rows[Rows];
    ESTOC_UNROLL
    for (int row = 0; row < Rows; ++row)
      rows[row] = corner_ + lesser<uint32_t>(row_of(row), last) * input_.view.strides[2];
    if (input_.in_runs) {
      load_by<Either<run == 2, uint32_t, uint64_t>>(runs, rows, 1);
    } else {
      load_by<uint16_t>(runs, rows, input_.view.strides[3]);
    }
  }

 private:
  static constexpr int run = thin_run(Depth);

  template <class Unit>
  ESTOC_DEVICE void load_by(Runs& runs, const uint16_t* (&rows)[Rows], int64_t stride) const {
    constexpr int length = sizeof(Unit) / 2;
    ESTOC_UNROLL
    for (int step = 0; step < steps; ++step) {
      Vector<Unit, 4 / length> units[Rows] = {};
      ESTOC_UNROLL
      for (int k = 16 * step; k < 16 * step + run; k += length) {
        ESTOC_UNROLL
        for (int row = 0; row < Rows; ++row) {
          units[row][k % run] =
              isa::load_if(k < left_, reinterpret_cast<const Unit*>(rows[row] + k * stride));
        }
      }
      ESTOC_UNROLL
      for (int row = 0; row < Rows; ++row)
        runs[row][step] = bits_as<Vector<uint32_t, 2>>(units[row]);
    }
  }

  const ThinInput& input_;
  const uint16_t* corner_;
  int left_;
};

/// Finishes up to eight neighbours in a row. They are the upper or the lower pairs of four patches.
template <class T>
ESTOC_DEVICE void finish_eight(const auto& epilogue, auto fragment, const float (&sums)[4][4],
                               int half, uint16_t* to) {
  Vector<uint32_t, 4> words;
  ESTOC_UNROLL
  for (int patch = 0; patch < 4; ++patch, fragment.shift += 2) {
    fragment.values = {sums[patch][2 * half], sums[patch][2 * half + 1]};
    words[patch] = bits_as<uint32_t>(convert<T>(apply(epilogue, fragment)));
  }
  const bool is_vector = (fragment.length >= 8) & (past_16(to) == 0);
  if (is_vector) *reinterpret_cast<Vector<uint32_t, 4>*>(to) = words;
  if (is_vector || fragment.length <= 0) return;
  ESTOC_UNROLL
  for (int index = 0; index < 8; ++index) {
    if (index < fragment.length) to[index] = words[index / 2] >> index % 2 * 16;
  }
}

/// A strip is `Quads` of four patches, whose columns are dealt so that each thread sums eight
/// neighbours. A warp keeps its strip of B in registers, for a K of up to `Depth`.
template <DataType Type, DataType Result, int Quads, int Depth, bool Swap, class Epilogue>
ESTOC_DEVICE void multiply_thin(const ThinParams<Epilogue>& params) {
  const uint32_t warp = blockIdx.x * (params.threads / 32) + isa::warp();
  const auto [all_classes, strip] = params.strips.divide(warp);
  const auto [all_stretches, own_class] = params.classes.divide(all_classes);
  const auto [matrix, stretch] = params.stretches.divide(all_stretches);
  const auto [outer, inner] = params.inner_batch.divide(matrix);
  const TensorView<uint16_t, 4> d = params.d.view.template as<uint16_t>();
  const uint32_t classes = params.classes.value;
  const uint32_t top = stretch * params.stretch_rows + own_class;
  const uint32_t end = lesser(top + params.stretch_rows, uint32_t(d.extents[2]));
  uint16_t* const corner = &d(outer, inner, top, 0);
  const uint32_t lead = (reinterpret_cast<uint64_t>(corner) & params.unit_mask) / 2;
  const int left = int(strip * 32 * Quads - lead);
  if (warp >= params.warps || top >= end || left >= int(d.extents[3])) return;

  // Eight columns that would start before the row start with it, and end early.
  const auto first_of = [&](int quad, uint32_t lane) { return left + 32 * quad + 8 * int(lane); };
  const uint32_t line = isa::lane() / 4;
  using A = ThinRows<2, Depth>;
  using B = ThinRows<4 * Quads, Depth>;
  const A a_rows(params.a, outer, inner);
  const B b_rows(params.b, outer, inner);
  isa::wait_for_previous_kernel();
  isa::allow_next_kernel();

  typename B::Runs b;
  b_rows.load(b, [&](int patch) {
    return greater(first_of(patch / 4, line / 2), 0) + patch % 4 * 2 + line % 2;
  });
  ESTOC_NO_UNROLL
  for (uint32_t first = top; first < end; first += 16 * classes) {
    const auto row_of = [&](int half) { return first + (line + 8 * half) * classes; };
    typename A::Runs a;
    a_rows.load(a, row_of);
    ESTOC_UNROLL
    for (int quad = 0; quad < Quads; ++quad) {
      float sums[4][4] = {};
      ESTOC_UNROLL
      for (int step = 0; step < A::steps; ++step) {
        ESTOC_UNROLL
        for (int patch = 0; patch < 4; ++patch) {
          isa::mma<Type, Type>(sums[patch],
                               {a[0][step][0], a[1][step][0], a[0][step][1], a[1][step][1]},
                               b[4 * quad + patch][step]);
        }
      }
      const int start = first_of(quad, isa::lane() % 4);
      const int column = greater(start, 0);
      ESTOC_UNROLL
      for (int half = 0; half < 2; ++half) {
        const uint32_t row = row_of(half);
        auto fragment = fragment_at<Swap>(params.d, {int(outer), int(inner), int(row), column});
        fragment.length = lesser(fragment.length, start + 8 - column);
        finish_eight<TypeOf<Result>>(params.epilogue, fragment, sums, half,
                                     corner + (row - top) * d.strides[2] + column);
      }
    }
  }
}

}  // namespace estoc
