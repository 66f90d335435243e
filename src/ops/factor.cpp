// Makes factors, and checks that their parts agree with one another.
#include "ops/factor.hpp"

#include <algorithm>

namespace estoc {
namespace {

using ops::refuse;
using runtime::shape_text;

Factor with_scaling(Factor q, const Scaling& scaling) {
  if (q.scaling) refuse("scaled", "q has a scale already; it may have only one");
  q.scaling = scaling;
  ops::check_parts("scaled", "q", q);
  return q;
}

/// With at least two axes, of which the last two are then exchanged.
ArrayView turned(ArrayView view) {
  while (view.rank < 2) view = runtime::insert_axis(view, 0);
  return runtime::swap_axes(view, view.rank - 2, view.rank - 1);
}

bool is_format(const Packing& format) {
  const auto [code, type, group, zeros] = format;
  const bool is_half = type == DataType::f16 || type == DataType::bf16;
  if (code == Code::sparse) return (is_half || ops::is_byte_type(type)) && group == 0 && !zeros;
  if (code == Code::e2m1) {
    return !zeros &&
           ((type == DataType::u8 && group == 32) || (type == DataType::e4m3 && group == 16));
  }
  return (code == Code::int4 || code == Code::int8) && (is_half || type == DataType::f32) &&
         (group == 0 || group == 32 || group == 64 || group == 128);
}

void check_packed(const char* call, const char* name, const ArrayView& bytes,
                  const PackedShape& packed) {
  if (!is_format(packed.format)) refuse(call, name, " is packed in a format that does not exist");
  if (std::min(packed.lines, packed.k) < 0 || std::max(packed.lines, packed.k) > ops::most_packed) {
    refuse(call, name, " has ", packed.lines, " lines of ", packed.k,
           " elements; in a packed matrix each must be from 0 to ", ops::most_packed);
  }
  const int64_t wanted = packed.format.matrix_bytes(packed.lines, packed.k);
  const int last = bytes.rank - 1;
  if (bytes.type != DataType::u8 || last < 0 || last > ArrayView::max_rank - 2 ||
      bytes.extents[last] != wanted) {
    refuse(call, name, "'s packed data is ", name_of(bytes.type), " and ", shape_text(bytes),
           "; it must be uint8, with up to ", ArrayView::max_rank - 2, " batch axes and then ",
           wanted, " bytes");
  }
  bool aligned = ops::misalignment(bytes) == 0 && bytes.strides[last] == 1;
  for (int axis = 0; axis < last; ++axis) {
    aligned = aligned && (bytes.extents[axis] == 1 || bytes.strides[axis] % 16 == 0);
  }
  if (!aligned && !runtime::is_empty(bytes)) {
    refuse(call, name, "'s packed data has strides ", runtime::strides_text(bytes), " and lies ",
           ops::misalignment(bytes),
           " bytes past a multiple of 16; each matrix must be contiguous and start at one");
  }
}

void check_scale(const char* call, const char* name, const ArrayView& shape, const ArrayView& scale,
                 const std::optional<std::array<int64_t, 2>>& block) {
  ops::check_layout(call, {"the scale", &scale});
  if (bytes_of(scale.type) != 2 && scale.type != DataType::f32) {
    refuse(call, name, "'s scale is ", name_of(scale.type),
           "; it must be float32, float16 or bfloat16");
  }
  ArrayView counts = shape;
  if (block) {
    const auto [rows, columns] = *block;
    if (shape.rank < 2 || rows < 1 || columns < 1) {
      refuse(call, name, " is ", shape_text(shape), " with blocks of ", rows, "x", columns,
             "; it must be a matrix, and a block must have at least one row and column");
    }
    for (const int side : {0, 1}) {
      int64_t& count = counts.extents[shape.rank - 2 + side];
      count = count == 0 ? 0 : (count - 1) / (*block)[side] + 1;
    }
  }
  bool fits = scale.rank <= counts.rank;
  for (int axis = 1; fits && axis <= scale.rank; ++axis) {
    const int64_t extent = scale.extents[scale.rank - axis];
    fits = extent == 1 || extent == counts.extents[counts.rank - axis];
  }
  if (fits) return;
  refuse(call, name, " is ", shape_text(shape), " but its scale is ", shape_text(scale),
         "; the scale must broadcast to ", shape_text(counts),
         block ? runtime::text(", one for each block of ", (*block)[0], "x", (*block)[1]) : "");
}

}  // namespace

void ops::check_parts(const char* call, const char* name, const Factor& factor) {
  check_layout(call, {name, &factor});
  if (factor.packed) check_packed(call, name, factor, *factor.packed);
  if (!factor.scaling) return;
  const Scaling& scaling = *factor.scaling;
  checked_scalar(call, "the scale", scaling.number);
  if (scaling.array) check_scale(call, name, shape_of(factor), *scaling.array, scaling.block);
}

Factor scaled(Factor q, const ArrayView& scale, std::optional<std::array<int64_t, 2>> block) {
  return with_scaling(q, {.array = scale, .block = block});
}

Factor scaled(Factor q, double scale) { return with_scaling(q, {.number = scale}); }

Factor transposed(Factor factor) {
  ops::check_parts("transposed", "the operand", factor);
  if (factor.packed) {
    factor.packed->is_b = !factor.packed->is_b;
  } else if (factor.rank < 2) {
    return factor;
  } else {
    static_cast<ArrayView&>(factor) = turned(factor);
  }
  if (factor.structure) factor.structure->lower = !factor.structure->lower;
  if (!factor.scaling) return factor;
  Scaling& scaling = *factor.scaling;
  if (scaling.array) scaling.array = turned(*scaling.array);
  if (scaling.block) std::ranges::reverse(*scaling.block);
  return factor;
}

ArrayView shape_of(const Factor& factor) {
  if (!factor.packed) return static_cast<const ArrayView&>(factor);
  check_packed("shape_of", "the operand", factor, *factor.packed);
  const auto [format, lines, k, is_b] = *factor.packed;
  ArrayView shape = runtime::insert_axis(factor, factor.rank, is_b ? lines : k);
  shape.extents[factor.rank - 1] = is_b ? k : lines;
  shape.strides = {};
  shape.data = nullptr;
  shape.type = format.type;
  return shape;
}

}  // namespace estoc
