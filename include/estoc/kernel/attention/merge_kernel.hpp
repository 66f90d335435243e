// The kernel that joins the parts of rows whose keys were split, always in one order.
#pragma once

#include "estoc/kernel/attention/softmax.hpp"

namespace estoc::attend {

/// A few lanes make four columns of a row. Each takes every so many splits, four at a time.
template <class Out>
ESTOC_DEVICE void merge_parts(const MergeParams& params) {
  using Four = Vector<float, 4>;
  const uint32_t unit =
      blockIdx.x * (MergeParams::threads / params.sharers) + threadIdx.x / params.sharers;
  const uint32_t sharer = threadIdx.x % params.sharers;
  const auto [row, vector] = params.vectors.divide(unit);
  const uint32_t splits = row < params.rows ? params.splits : 0;
  isa::allow_next_kernel();
  isa::wait_for_previous_kernel();

  RowTotal total = no_keys();
  Four sums{};
  const auto add = [&](RowTotal more, const Four& values, float weight) {
    const auto [earlier, later] = absorb(total, more, params.rate);
    ESTOC_UNROLL
    for (int lane = 0; lane < 4; ++lane)
      sums[lane] = sums[lane] * earlier + values[lane] * (weight * later);
  };
  ESTOC_NO_UNROLL
  for (uint32_t first = sharer; first < splits; first += 4 * params.sharers) {
    RowTotal totals[4];
    Four parts[4];
    ESTOC_UNROLL
    for (uint32_t index = 0; index < 4; ++index) {
      const int64_t line =
          int64_t{lesser(first + index * params.sharers, splits - 1)} * params.rows + row;
      totals[index] = params.totals[line];
      parts[index] =
          reinterpret_cast<const Four*>(params.parts)[line * params.vectors.value + vector];
    }
    ESTOC_UNROLL
    for (uint32_t index = 0; index < 4; ++index) {
      if (first + index * params.sharers < splits)
        add(totals[index], parts[index], totals[index].sum);
    }
  }
  for (uint32_t bit = 1; bit < params.sharers; bit *= 2)
    add(isa::exchange(total, bit), isa::exchange(sums, bit), 1);
  if (sharer > 0 || splits == 0) return;

  const auto [matrix, query] = params.queries.divide(row);
  const auto [batch, head] = params.heads.divide(matrix);
  const auto out = params.results.out.as<Out>();
  ESTOC_UNROLL
  for (uint32_t lane = 0; lane < 4; ++lane) {
    if (4 * vector + lane >= out.extents[3]) continue;
    out(batch, head, query, 4 * vector + lane) = convert<Out>(sums[lane] * normaliser(total.sum));
  }
  if (vector == 0 && params.results.totals.data != nullptr)
    params.results.totals.as<float>()(batch, head, query) = log_sum_exp(total, params.rate);
}

}  // namespace estoc::attend
