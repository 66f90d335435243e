// The kernel that sums partial products from the workspace and applies the epilogue. With no
// parts, it gives the result of a product whose K is zero.
#pragma once

#include "estoc/isa/control.hpp"
#include "estoc/kernel/gemm/epilogue.hpp"

namespace estoc {

/// A thread finishes one pair of neighbouring columns. Rows of `partials` are padded to even.
/// Several `Sharers` in a warp may each sum every so many of its parts first.
template <DataType Type, bool Swap, int Sharers = 1, class Epilogue>
ESTOC_DEVICE void combine_partials(const CombineParams<Epilogue>& params) {
  using Pair = Vector<float, 2>;
  constexpr int batch = 16;  // Loads in flight for each thread.
  constexpr uint32_t warp_pairs = 32 / Sharers;
  const uint32_t thread = blockIdx.x * params.threads + threadIdx.x;
  const uint32_t pair = Sharers == 1 ? thread : thread / 32 * warp_pairs + thread % warp_pairs;
  const int sharer = int(isa::lane() / warp_pairs);
  const auto [line, in_strip] = params.strip_pairs.divide(pair);
  const auto [all_strips, row] = params.rows.divide(line);
  const auto [matrix, strip] = params.strips.divide(all_strips);
  const uint32_t column = strip * params.strip_pairs.value + in_strip;
  const auto [outer, inner] = params.inner_batch.divide(matrix);
  const TensorView<const float, 4> partials = params.partials.template as<const float>();
  const float* next = &partials[{sharer, matrix, row, 2 * column}];
  isa::wait_for_previous_kernel();
  isa::allow_next_kernel();
  const bool exists = pair < params.pairs && 2 * column < partials.extents[3];
  if (Sharers == 1 && !exists) return;

  Pair total{};
  ESTOC_NO_UNROLL
  for (int left = exists ? int(partials.extents[0]) - sharer : 0; left > 0;
       left -= batch * Sharers) {
    Pair loaded[batch] = {};
    ESTOC_UNROLL
    for (int part = 0; part < batch; ++part, next += Sharers * partials.strides[0]) {
      if (part * Sharers < left) loaded[part] = *reinterpret_cast<const Pair*>(next);
    }
    ESTOC_UNROLL
    for (const Pair& part : loaded) total += part;
  }
  ESTOC_UNROLL
  for (int bit = warp_pairs; bit < 32; bit *= 2) total += isa::exchange(total, bit);
  if (!exists || sharer > 0) return;
  finish_fragment<TypeOf<Type>, Swap>(params.epilogue, params.d,
                                      {int(outer), int(inner), int(row), int(2 * column)}, total);
}

}  // namespace estoc
