// Checks the types and shapes of what is to be packed, and describes what packing and unpacking
// give.
#include "ops/weights/formats.hpp"

#include <algorithm>

#include "ops/factor.hpp"
#include "ops/weights/run.hpp"

namespace estoc {
namespace {

using ops::check_type;
using ops::refuse;
using runtime::shape_text;

int checked_group(const char* call, int64_t group, int64_t k) {
  if (group == 32 || group == 64 || group == 128) return int(group);
  if (group == Weights::whole_column || group >= k) return 0;
  refuse(call, "group is ", group,
         "; it must be 32, 64 or 128, or for the whole column -1 or at least K, which is ", k);
}

Packing checked_packing(PackedFormat format, const Weights& weights, int64_t k) {
  using enum DataType;
  const auto& [name, call, q_name, code] = ops::rules_of(format);
  const bool is_integer = code == Code::int4 || code == Code::int8;
  if (weights.zero && !is_integer) refuse(call, "zero is given; only int4 and int8 have zeros");
  if (code == Code::sparse) {
    if (weights.scale) refuse(call, "scale is given; a sparse matrix gets one from scaled");
    check_type(call, q_name, weights.q.type, {f16, bf16, e4m3, e5m2, i8, u8});
    return {code, weights.q.type};
  }
  if (!weights.scale) refuse(call, "scale is missing; ", name, " needs one for each group");
  const DataType type = weights.scale->type;
  check_type(call, q_name, weights.q.type, {is_integer ? i8 : u8});
  if (!is_integer) {
    check_type(call, "scale", type, {format == PackedFormat::mxfp4 ? u8 : e4m3});
    return {code, type, type == u8 ? 32 : 16};
  }
  check_type(call, "scale", type, {f16, bf16, f32});
  if (weights.zero) {
    check_type(call, "zero", weights.zero->type,
               {f16, bf16, f32, f64, e4m3, e5m2, i8, u8, i32, i64});
  }
  return {code, type, checked_group(call, weights.group, k), weights.zero.has_value()};
}

/// Row-major scales for `q`, whose K is the axis `k_axis`.
ArrayView scales_of(ArrayView q, int k_axis, const Packing& format) {
  q.type = format.type;
  q.extents[k_axis] = format.records(q.extents[k_axis]);
  runtime::make_row_major(q);
  return q;
}

void check_scales(const ops::FormatRules& rules, const ops::Named& given, const ArrayView& q,
                  const Packing& format) {
  if (given.view == nullptr) return;
  ops::check_layout(rules.call, given);
  const ArrayView wanted = scales_of(q, q.rank - 2, format);
  if (runtime::same_shape(*given.view, wanted)) return;
  // Without K, a whole column is ceil(0 / group) rows too.
  if (q.extents[q.rank - 2] == 0 && runtime::same_shape(*given.view, q)) return;
  refuse(rules.call, rules.q_name, " is ", shape_text(q), " but ", given.name, " is ",
         shape_text(*given.view), "; it must be ", shape_text(wanted), ", one for each ",
         format.group == 0 ? "column" : runtime::text(format.group, " of a column"));
}

}  // namespace

const ops::FormatRules& ops::rules_of(PackedFormat format) {
  static constexpr std::array all{FormatRules{"int4", "pack_int4", "q", Code::int4},
                                  FormatRules{"int8", "pack_int8", "q", Code::int8},
                                  FormatRules{"mxfp4", "pack_mxfp4", "codes", Code::e2m1},
                                  FormatRules{"nvfp4", "pack_nvfp4", "codes", Code::e2m1},
                                  FormatRules{"sparse_2_4", "compress_2_4", "w", Code::sparse}};
  const auto index = static_cast<std::size_t>(format);
  if (index >= all.size()) refuse("pack", "format is ", index, "; it must be a PackedFormat");
  return all[index];
}

PackedShape ops::checked_packed(const char* call, const char* name, const Factor& packed) {
  if (!packed.packed) refuse(call, name, " is a plain array; it must be packed");
  if (packed.scaling) refuse(call, name, " is scaled; it must be the packed weights alone");
  check_parts(call, name, packed);
  return *packed.packed;
}

const char* name_of(PackedFormat format) { return ops::rules_of(format).name; }

PackedFormat format_of(const Packing& packing) {
  using enum PackedFormat;
  if (packing.code == Code::e2m1) return packing.type == DataType::u8 ? mxfp4 : nvfp4;
  return packing.sparse() ? sparse : packing.code == Code::int8 ? int8 : int4;
}

Factor pack_result(PackedFormat format, const Weights& weights) {
  const ops::FormatRules& rules = ops::rules_of(format);
  const ArrayView& q = weights.q;
  ops::check_layout(rules.call, {rules.q_name, &q});
  if (q.rank < 2 || std::max(q.extents[q.rank - 2], q.extents[q.rank - 1]) > ops::most_packed) {
    refuse(rules.call, rules.q_name, " is ", shape_text(q),
           "; it must be a matrix, or a batch of them, with sides of at most ", ops::most_packed);
  }
  const bool is_b = format != PackedFormat::sparse;
  const int64_t k = q.extents[q.rank - (is_b ? 2 : 1)];
  const int64_t lines = q.extents[q.rank - (is_b ? 1 : 2)];
  const Packing packing = checked_packing(format, weights, k);
  check_scales(rules, ops::named("scale", weights.scale), q, packing);
  check_scales(rules, ops::named("zero", weights.zero), q, packing);

  Factor result;
  result.type = DataType::u8;
  result.rank = q.rank - 1;
  std::copy_n(q.extents.begin(), q.rank - 2, result.extents.begin());
  result.extents[q.rank - 2] = packing.matrix_bytes(lines, k);
  result.place = q.place;
  result.packed = {packing, lines, k, is_b};
  ops::check_layout(rules.call, {"the result", &result});
  runtime::make_row_major(result);
  return result;
}

Weights unpack_result(const Factor& packed) {
  const auto [format, lines, k, is_b] = ops::checked_packed("unpack", "the operand", packed);
  Weights result{shape_of(packed)};
  ArrayView& q = result.q;
  q.writable = true;
  ops::check_layout("unpack", {"the result", &q});
  runtime::make_row_major(q);
  if (format.sparse()) return result;
  q.type = format.code == Code::e2m1 ? DataType::u8 : DataType::i8;
  result.scale = scales_of(q, q.rank - (is_b ? 2 : 1), format);
  if (format.zeros) result.zero = result.scale;
  result.group = format.group == 0 ? Weights::whole_column : format.group;
  return result;
}

}  // namespace estoc
