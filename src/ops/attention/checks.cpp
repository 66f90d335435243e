// Refuses attentions that have no meaning, or that the kernels cannot count.
#include "ops/attention/checks.hpp"

#include <cmath>
#include <limits>
#include <numbers>

#include "estoc/kernel/attention/config.hpp"
#include "ops/array_rules.hpp"

namespace estoc::ops {
namespace {

using runtime::shape_text;

constexpr const char* call = AttentionArrays::call;
constexpr int64_t max_length = int64_t{1} << 30;
constexpr int64_t max_rows = (int64_t{1} << 31) - 1;

void check_input(const Named& input, DataType type) {
  const auto& [name, view] = input;
  check_layout(call, input);
  if (view->rank != 4) {
    refuse(call, name, " has ", view->rank, view->rank == 1 ? " axis" : " axes",
           "; it must have 4: batch, heads, length and head size");
  }
  if (view->type != type) {
    refuse(call, "q is ", name_of(type), " but ", name, " is ", name_of(view->type),
           "; q, k and v must have one type");
  }
  check_type(call, name, type, {DataType::f16, DataType::bf16});
  if (view->extents[3] > attend::max_dim)
    refuse(call, name, " is ", shape_text(*view), "; its head size may be at most ",
           attend::max_dim);
  if (view->extents[2] >= max_length)
    refuse(call, name, " is ", shape_text(*view), "; its length must be less than 2^30");
}

void check_lengths(const Named& lengths, const Named& q) {
  check_layout(call, lengths);
  const ArrayView& view = *lengths.view;
  check_type(call, lengths.name, view.type, {DataType::i32, DataType::i64});
  check_shapes(call, lengths, q, view.rank == 1 && view.extents[0] == q.view->extents[0],
               "it must be a vector with a length for each sequence");
}

void check_result(const Named& result, const ArrayView& wanted) {
  check_layout(call, result);
  if (!runtime::same_shape(*result.view, wanted))
    refuse(call, result.name, " is ", shape_text(*result.view), "; it must be ",
           shape_text(wanted));
  check_type(call, result.name, result.view->type, {wanted.type});
  check_output(call, result);
}

}  // namespace

AttentionArrays::AttentionArrays(const AttentionCall& given) : options(&given.options), slots{} {
  slots[query_buffer] = {"q", &given.q};
  slots[key_buffer] = {"k", &given.k};
  slots[value_buffer] = {"v", &given.v};
  slots[out_buffer] = {"out", &given.out};
  slots[lengths_buffer] = {"kv_lengths", ops::given(options->kv_lengths)};
  slots[lse_buffer] = {"lse", ops::given(options->lse)};
}

AttentionSizes AttentionArrays::sizes() const {
  const auto& q = slots[query_buffer].view->extents;
  const auto& v = slots[value_buffer].view->extents;
  return {q[0], q[1], v[1], q[2], v[2], q[3], v[3]};
}

AttentionResults check_attention_inputs(const AttentionArrays& arrays,
                                        std::optional<DataType> out_type) {
  const Named& q = arrays.slots[query_buffer];
  const Named& k = arrays.slots[key_buffer];
  const Named& v = arrays.slots[value_buffer];
  const DataType type = q.view->type;
  for (const Named& input : {q, k, v}) check_input(input, type);
  const AttentionSizes sizes = arrays.sizes();
  const auto& keys = k.view->extents;
  check_shapes(call, q, k, keys[0] == sizes.batches, "their batches must be equal");
  check_shapes(call, q, k, keys[3] == sizes.dim, "their head sizes must be equal");
  check_shapes(call, k, v, std::equal(keys.begin(), keys.begin() + 3, v.view->extents.begin()),
               "only their head sizes may differ");
  check_shapes(call, q, k, keys[1] == 0 ? sizes.heads == 0 : sizes.heads % keys[1] == 0,
               "q's heads must be a multiple of k's");
  if (sizes.rows() > max_rows)
    refuse(call, "q is ", shape_text(*q.view), "; it must hold fewer than 2^31 queries in all");
  if (arrays[lengths_buffer] != nullptr) check_lengths(arrays.slots[lengths_buffer], q);

  AttentionResults results;
  ArrayView& out = results.out;
  out.type = out_type.value_or(type);
  if (out.type != type && out.type != DataType::f32) {
    refuse(call, "out is ", name_of(out.type), " but q is ", name_of(type),
           "; it must have q's type, or be float32");
  }
  out.rank = 4;
  out.extents = {sizes.batches, sizes.heads, sizes.queries, sizes.value_dim};
  results.lse = runtime::remove_axis(out, 3);
  results.lse.type = DataType::f32;
  runtime::make_row_major(out);
  runtime::make_row_major(results.lse);
  return results;
}

void check_attention(const AttentionArrays& arrays) {
  const auto [out, lse] = check_attention_inputs(arrays, arrays[out_buffer]->type);
  check_result(arrays.slots[out_buffer], out);
  if (arrays[lse_buffer] != nullptr) check_result(arrays.slots[lse_buffer], lse);
}

void check_attention_memory(const AttentionArrays& arrays) {
  for (const Named& one : arrays.slots) {
    if (one.view != nullptr) check_address(call, one);
  }
  for (const int result : {int{out_buffer}, int{lse_buffer}}) {
    for (int other = 0; other < attention_buffers; ++other) {
      if (other != result && arrays[result] != nullptr && arrays[other] != nullptr)
        check_apart(call, arrays.slots.at(result), arrays.slots.at(other));
    }
  }
  const double scale = arrays.options->scale.value_or(1);
  if (!std::isfinite(scale))
    refuse(call, "scale is ", std::isnan(scale) ? "NaN" : "infinite", "; it must be finite");
  checked_scalar(call, "scale", scale);
}

std::array<float, 2> attention_scalars(const AttentionArrays& arrays) {
  using Limits = std::numeric_limits<float>;
  const double scale = arrays.options->scale.value_or(
      1 / std::sqrt(double(std::max<int64_t>(arrays.sizes().dim, 1))));
  const double rate = std::abs(scale) * std::numbers::log2e;
  if (rate < Limits::min()) return {1, 0};
  return {float(std::min<double>(rate, Limits::max())), scale < 0 ? -1.0F : 1.0F};
}

}  // namespace estoc::ops
