// The kernel that sums partial products from the workspace and applies the epilogue. With no
// parts, it gives the result of a product whose K is zero.
#pragma once

#include "estoc/isa/control.hpp"
#include "estoc/kernel/gemm/epilogue.hpp"

namespace estoc {

/// A thread finishes one pair of neighbouring columns. Rows of `partials` are padded to even.
template <DataType Type, bool Swap, class Epilogue>
ESTOC_DEVICE void combine_partials(const CombineParams<Epilogue>& params) {
  using Pair = Vector<float, 2>;
  constexpr int batch = 16;  // Loads in flight for each thread.
  const uint32_t pair = blockIdx.x * params.threads + threadIdx.x;
  const auto [line, in_strip] = params.strip_pairs.divide(pair);
  const auto [all_strips, row] = params.rows.divide(line);
  const auto [matrix, strip] = params.strips.divide(all_strips);
  const uint32_t column = strip * params.strip_pairs.value + in_strip;
  const auto [outer, inner] = params.inner_batch.divide(matrix);
  const TensorView<const float, 4> partials = params.partials.template as<const float>();
  const float* next = &partials[{0, matrix, row, 2 * column}];
  isa::wait_for_previous_kernel();
  isa::allow_next_kernel();
  if (pair >= params.pairs || 2 * column >= partials.extents[3]) return;

  Pair total{};
  ESTOC_NO_UNROLL
  for (int left = int(partials.extents[0]); left > 0; left -= batch) {
    Pair loaded[batch] = {};
    ESTOC_UNROLL
    for (int part = 0; part < batch; ++part, next += partials.strides[0]) {
      if (part < left) loaded[part] = *reinterpret_cast<const Pair*>(next);
    }
    ESTOC_UNROLL
    for (const Pair& part : loaded) total += part;
  }
  finish_fragment<TypeOf<Type>, Swap>(params.epilogue, params.d,
                                      {int(outer), int(inner), int(row), int(2 * column)}, total);
}

}  // namespace estoc
