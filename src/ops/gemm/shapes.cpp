// The rules that give a GEMM's product and results their shapes and types.
#include "ops/gemm/shapes.hpp"

namespace estoc::ops {
namespace {

using runtime::shape_text;

/// A grouped product is never cut into pieces, so its counts must fit one launch.
constexpr int grouped_element_bits = 34;

void check_indices(const char* call, const Named& indices) {
  if (indices.view == nullptr) return;
  check_layout(call, indices);
  if (const DataType type = indices.view->type; type != DataType::i32 && type != DataType::i64) {
    refuse(call, indices.name, " is ", name_of(type), "; it must be int32 or int64");
  }
  if (indices.view->rank != 1) {
    refuse(call, indices.name, " is ", shape_text(*indices.view), "; it must be a vector");
  }
}

void check_grouped_size(const char* call, const Named& operand) {
  const ArrayView& view = *operand.view;
  double elements = 1;
  for (int axis = 1; axis <= view.rank; ++axis) {
    const int64_t extent = std::max<int64_t>(extent_from_end(view, axis), 1);
    elements *= double(round_up<int64_t>(extent, axis <= 2 ? 64 : 1));
  }
  if (elements > double(int64_t{1} << grouped_element_bits)) {
    refuse(call, operand.name, " is ", shape_text(view), "; with groups it may have at most 2^",
           grouped_element_bits, " elements, counting rows and columns in multiples of 64");
  }
}

void set_groups(CallShape& product, const ArrayView& a, const ArrayView& b, const ArrayView& ends,
                const ArrayView* gather, const ArrayView* scatter) {
  const char* call = product.call;
  for (const Named& indices : {Named{"ends", &ends}, {"gather", gather}, {"scatter", scatter}}) {
    check_indices(call, indices);
  }
  if (a.rank != 2 || b.rank < 2 || b.rank > 3) {
    refuse(call, "a is ", shape_text(a), " and b is ", shape_text(b),
           "; they must be TxK and GxKxN for groups of rows, or MxT and TxN for groups of K");
  }
  product.groups = b.rank == 3 ? Groups::rows : Groups::k;
  product.group_count = ends.extents[0];
  ArrayView& view = product.view;
  view.rank = 2;
  view.extents = {gather != nullptr ? gather->extents[0] : a.extents[0], extent_from_end(b, 1)};
  product.total = product.groups == Groups::k ? a.extents[1] : view.extents[0];
  if (product.groups == Groups::k) {
    if (gather != nullptr || scatter != nullptr) {
      refuse(call, gather != nullptr ? "gather" : "scatter", " is given but b is ", shape_text(b),
             ", which makes groups of K; only groups of rows can be gathered or scattered");
    }
    view = runtime::insert_axis(view, 0, product.group_count);
  } else if (b.extents[0] != product.group_count) {
    refuse(call, "ends is ", shape_text(ends), " but b is ", shape_text(b),
           "; there must be one end for each matrix of b");
  } else if (scatter != nullptr && scatter->extents[0] != view.extents[0]) {
    refuse(call, "scatter is ", shape_text(*scatter), " but the product is ", shape_text(view),
           "; there must be one index for each row of the product");
  }
  for (const Named& operand : {Named{"a", &a}, {"b", &b}, {"the product", &view}}) {
    check_grouped_size(call, operand);
  }
}

}  // namespace

CallShape::CallShape(const char* call, const Factor& first, const Factor& other,
                     const Factor* second, const ArrayView* ends, const ArrayView* gather,
                     const ArrayView* scatter)
    : call(call), formats(call, first, other, second, gather != nullptr) {
  const ArrayView a = shape_of(first);
  const ArrayView b = shape_of(other);
  has_m = a.rank > 1;
  has_n = b.rank > 1;
  const auto refuse_shapes = [&](const char* rule) {
    refuse(call, "a is ", shape_text(a), " but b is ", shape_text(b), "; ", rule);
  };
  if (extent_from_end(a, 1) != extent_from_end(b, has_n ? 2 : 1)) {
    refuse_shapes("a's columns must equal b's rows");
  }
  view.type = formats.result;
  view.place = a.place;
  if (ends != nullptr) {
    set_groups(*this, a, b, *ends, gather, scatter);
    if (first.packed || (other.packed && groups == Groups::k)) {
      refuse(call, first.packed ? "a" : "b", " is packed or sparse, and the groups would cut it; ",
             "only a b with a matrix for each group of rows may be");
    }
  } else {
    for (int axis = std::max(a.rank, b.rank); axis >= 3; --axis) {
      const int64_t in_a = extent_from_end(a, axis);
      const int64_t in_b = extent_from_end(b, axis);
      if (in_a != in_b && in_a != 1 && in_b != 1) {
        refuse_shapes("their batch axes must broadcast, by being equal or 1");
      }
      view.extents[view.rank++] = in_a == 1 ? in_b : in_a;
    }
    if (has_m) view.extents[view.rank++] = extent_from_end(a, 2);
    if (has_n) view.extents[view.rank++] = extent_from_end(b, 1);
  }
  check_layout(call, {"a @ b", &view});
  runtime::make_row_major(view);
}

CallShape::CallShape(const GemmArrays& arrays)
    : CallShape(arrays.call, *arrays.factors[0], *arrays.factors[1], arrays.factors[2],
                arrays[ends_buffer], arrays[gather_buffer], arrays[scatter_buffer]) {}

int CallShape::folded_axis(const Epilogue::State::Result& result) const {
  if (!result.axis) return all_axes;
  const int given = *result.axis;
  const int axis = given < 0 ? given + view.rank : given;
  if (axis < view.rank - int{has_m} - int{has_n} || axis >= view.rank) {
    refuse(call, fold_names[int(result.fold)], " has axis ", given, " but the product is ",
           shape_text(view), "; the axis must be that of its rows or of its columns, or none");
  }
  return axis;
}

ArrayView CallShape::result(const char* name, const Epilogue::State::Result* result,
                            std::optional<DataType> type) const {
  ArrayView made = view;
  made.type = formats.result_type(name, result != nullptr ? result->type : std::nullopt, type);
  if (result == nullptr || result->fold == Fold::none) return made;
  const int axis = folded_axis(*result);
  if (result->fold != Fold::sum &&
      (axis == all_axes ? runtime::is_empty(view) : view.extents[axis] == 0)) {
    refuse(call, "the product is ", shape_text(view), ", so ", fold_names[int(result->fold)],
           " has no element to choose from; only a sum may be empty");
  }
  if (axis == all_axes) {
    made.rank = 0;
  } else {
    made = runtime::remove_axis(made, axis);
  }
  runtime::make_row_major(made);
  return made;
}

}  // namespace estoc::ops

namespace estoc {

ArrayView gemm_result(const Factor& a, const Factor& b, std::optional<DataType> out_type) {
  return ops::CallShape("gemm", a, b, nullptr, nullptr, nullptr, nullptr)
      .result("out", nullptr, out_type);
}

ArrayViews gemm_results(const GemmCall& call, std::optional<DataType> out_type) {
  const Grouping* groups = call.grouping ? &*call.grouping : nullptr;
  const bool grouped = groups != nullptr;
  const char* name = ops::call_name(call.a, call.b, call.options, grouped);
  const Epilogue::State* epilogue = ops::epilogue_of(name, call.a, call.b, call.options, grouped);
  const ops::CallShape product(name, call.a, call.b[0], call.b.size() > 1 ? &call.b[1] : nullptr,
                               grouped ? &groups->ends : nullptr,
                               grouped ? ops::given(groups->gather) : nullptr,
                               grouped ? ops::given(groups->scatter) : nullptr);
  return ops::describe_results(product, epilogue, call.options, out_type);
}

}  // namespace estoc
