// Takes rows again without the tensor cores, if values that they may not see have spoiled them.
//
// Tensor cores multiply a causally masked value by a weight of zero, which gives NaN if the value
// is not finite. Looking for that in each step would slow every call, so only results are looked
// at.
#pragma once

#include "estoc/isa/memory.hpp"
#include "estoc/kernel/attention/output.hpp"

namespace estoc::attend {

/// A row of a view, of which each lane has every 32nd column.
template <class T>
class DealtRow {
 public:
  ESTOC_DEVICE DealtRow(const TensorView<T, 4>& view, int batch, int head, int row)
      : first_(&view(batch, head, row, isa::lane())),
        stride_(32 * view.strides[3]),
        columns_(int(view.extents[3]) - int(isa::lane())) {}

  ESTOC_DEVICE float operator[](int part) const {
    return float(isa::load_if(32 * part < columns_, first_ + part * stride_));
  }

  ESTOC_DEVICE void set(int part, float value) const {
    if (32 * part < columns_) first_[part * stride_] = convert<T>(value);
  }

  /// The whole warp calls it.
  ESTOC_DEVICE bool is_finite(int parts) const {
    float zero = 0;
    ESTOC_NO_UNROLL
    for (int part = 0; part < parts; ++part) zero += 0 * (*this)[part];
    return !isa::any_lane(zero != 0);
  }

 private:
  T* first_;
  int64_t stride_;
  int columns_;
};

template <Config config>
ESTOC_DEVICE void repair_row(const Params& params, const Work& work, uint32_t row) {
  using Element = const TypeOf<config.type>;
  constexpr int parts = config.value_dim / 32;
  const auto [head, query, exists] = params.list.row(work, row);
  const DealtRow out(params.results.out.as<TypeOf<config.out_type>>(), work.out_batch, head, query);
  if (!exists || out.is_finite(parts)) return;
  const auto values = [&](int key) {
    return DealtRow(params.v.as<Element>(), work.batch, work.key_head, key);
  };
  const int first = greater(work.first_key, 0);
  const int stop = lesser(greater(work.end_key - params.list.lag(row), first), work.stop_key);
  int hidden = greater(stop, 0);
  while (hidden < work.stop_key && values(hidden).is_finite(parts)) ++hidden;
  if (hidden >= work.stop_key) return;

  const Element* q = &params.q.as<Element>()(work.batch, head, query, 0);
  float sums[parts] = {};
  RowTotal total = no_keys();
  ESTOC_NO_UNROLL
  for (int base = first; base < stop && total.sum == total.sum; base += 32) {
    // Each lane scores one key, and then each takes its columns of them all.
    const int own = lesser<int>(base + isa::lane(), stop - 1);
    const Element* k = &params.k.as<Element>()(work.batch, work.key_head, own, 0);
    float product = 0;
    ESTOC_NO_UNROLL
    for (int at = 0; at < int(params.k.extents[3]); ++at) product += float(q[at]) * float(k[at]);
    ESTOC_NO_UNROLL
    for (int key = base; key < lesser(base + 32, stop); ++key) {
      const float score = isa::from_lane(product, key - base) * params.scale.sign;
      const auto [earlier, weight] = absorb(total, {score, 1}, params.scale.rate);
      ESTOC_UNROLL
      for (int part = 0; part < parts; ++part)
        sums[part] = sums[part] * earlier + weight * values(key)[part];
    }
  }
  ESTOC_UNROLL
  for (int part = 0; part < parts; ++part) out.set(part, sums[part] * normaliser(total.sum));
}

/// A warp calls it for the rows that it has written.
template <Config config>
ESTOC_DEVICE void repair_rows(const Params& params, const Work& work) {
  constexpr uint32_t rows = config.tiling.rows / config.tiling.warps;
  const uint32_t first = isa::warp() * rows;
  __syncwarp();
  ESTOC_NO_UNROLL
  for (uint32_t row = first; row < first + rows; ++row) repair_row<config>(params, work, row);
}

}  // namespace estoc::attend
