// Writes a tile's finished rows, straight from the tensor cores' registers.
#pragma once

#include "estoc/kernel/attention/config.hpp"
#include "estoc/kernel/attention/softmax.hpp"

namespace estoc::attend {

/// `pair(patch)` gives this lane's two of that patch's eight columns. The four lanes of a row store
/// 32 contiguous bytes at a time; in 16 bits, neighbours first trade pairs for that.
template <Config config, class Out, class Pair>
ESTOC_DEVICE void store_row(Out* to, int columns, int64_t stride, const Pair& pair) {
  const int lane = isa::lane() % 4;
  ESTOC_UNROLL
  for (int patch = 0; patch < config.value_dim / 8; ++patch) {
    if constexpr (config.output == Output::elements) {
      to += (patch == 0 ? 2 * lane : 8) * stride;
      if (8 * patch < columns - 2 * lane) *to = pair(patch)[0];
      if (8 * patch + 1 < columns - 2 * lane) to[stride] = pair(patch)[1];
    } else if constexpr (sizeof(Out) == 4) {
      if (8 * patch < columns - 2 * lane)
        *reinterpret_cast<Vector<Out, 2>*>(to + 2 * lane + 8 * patch) = pair(patch);
    } else if (patch % 2 == 0) {
      const bool odd = lane % 2 == 1;
      const auto left = bits_as<uint32_t>(pair(patch));
      const auto right = bits_as<uint32_t>(pair(patch + 1));
      const uint32_t traded = isa::exchange(odd ? left : right, 1);
      const Vector<uint32_t, 2> four{odd ? traded : left, odd ? right : traded};
      const int first = lane % 2 * 8 + lane / 2 * 4;
      if (8 * patch < columns - first)
        *reinterpret_cast<Vector<uint32_t, 2>*>(to + first + 8 * patch) = four;
    }
  }
}

/// `sums` are those of the weights times the values. Whole warps call it. It gives true if values
/// have brought NaN into one of this thread's rows.
template <Config config, ThreadMap map, ThreadMap rows>
ESTOC_DEVICE bool write_rows(const Params& params, const Work& work,
                             const Fragment<float, map>& sums,
                             const Fragment<RowTotal, rows>& totals) {
  using Out = TypeOf<config.out_type>;
  constexpr Places<rows.values> offsets;
  const auto out = params.results.out.template as<Out>();
  const int batch = work.out_batch;
  const int first_row = totals.origin(threadIdx.x)[0];
  bool spoiled = false;
  ESTOC_UNROLL
  for (int line = 0; line < totals.size; ++line) {
    const auto [head, query, exists] = params.list.row(work, first_row + offsets[line][0]);
    const float factor = normaliser(totals[line].sum);
    const auto pair = [&](int patch) {
      const int index = 4 * (line / 2 * (config.value_dim / 8) + patch) + line % 2 * 2;
      return convert<Out>(Vector<float, 2>{sums[index] * factor, sums[index + 1] * factor});
    };
    store_row<config>(&out(batch, head, query, 0), exists ? int(out.extents[3]) : 0, out.strides[3],
                      pair);
    if (exists && isa::lane() % 4 == 0 && params.results.totals.data != nullptr) {
      if constexpr (config.output == Output::parts) {
        params.results.totals.template as<RowTotal>()(batch, head, query) = totals[line];
      } else {
        params.results.totals.template as<float>()(batch, head, query) =
            log_sum_exp(totals[line], params.scale.rate);
      }
    }
    const float all = reduce_in_threads<1>(sums, Add{})[line];
    spoiled |= exists && all != all && factor == factor;
  }
  return spoiled;
}

}  // namespace estoc::attend
