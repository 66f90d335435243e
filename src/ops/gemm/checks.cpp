// Checks a GEMM's results and inputs against its product, and against one another in memory.
#include "ops/gemm/checks.hpp"

#include "estoc/kernel/gemm/params.hpp"

namespace estoc::ops {
namespace {

using runtime::shape_text;

/// `scattered` is the first result whose rows are scattered, if one has been seen.
void check_result(const GemmArrays& arrays, const CallShape& product, int index,
                  const ArrayView*& scattered) {
  const Named& named = arrays.slots[GemmArrays::result_buffer(index)];
  const auto& [name, out] = named;
  const auto* result = arrays.epilogue != nullptr ? &arrays.epilogue->results[index] : nullptr;
  ArrayView wanted = product.result(name, result, out->type);
  check_layout(arrays.call, named);
  const bool folds = result != nullptr && result->fold != Fold::none;
  // Scattered rows may go to arrays of any one height.
  if (arrays[scatter_buffer] != nullptr && out->rank > 0 &&
      (!folds || product.folded_axis(*result) == 1)) {
    if (scattered == nullptr) scattered = out;
    wanted.extents[0] = scattered->extents[0];
    if (out->extents[0] >> 31 > 0) {
      refuse(arrays.call, name, " is ", shape_text(*out),
             "; scattered rows must be fewer than 2^31");
    }
  }
  check_result_array(arrays.call, named, wanted, folds ? "the reduction" : "a @ b",
                     folds ? "the reduction's shape" : "the product's shape");
}

/// With `per_group`, the first axis is the group, and the others broadcast to one matrix.
void check_broadcast(const CallShape& product, const Named& input, bool per_group) {
  const auto& [name, view] = input;
  if (per_group && product.groups == Groups::none) {
    refuse(product.call, name,
           " is marked per_group but the call has no ends; only groups take that");
  }
  if (per_group && (view->rank == 0 || view->extents[0] != product.group_count)) {
    refuse(product.call, name, " is ", shape_text(*view), " but there are ", product.group_count,
           " groups; the first axis of a per_group argument must be the group");
  }
  for (int axis = 1; axis <= view->rank - int{per_group}; ++axis) {
    const int64_t extent = extent_from_end(*view, axis);
    if (axis > (per_group ? 2 : product.view.rank) ||
        (extent != 1 && extent != extent_from_end(product.view, axis))) {
      refuse(product.call, name, " is ", shape_text(*view), " but a @ b is ",
             shape_text(product.view), "; ", per_group ? "each group's part of " : "", name,
             " must broadcast to ", per_group ? "a matrix of the product" : "the product's shape");
    }
  }
}

/// Whether each element of a result is computed from the element of an input that it replaces.
bool replaces(const GemmArrays& arrays, int result, int input) {
  const ArrayView& out = *arrays[GemmArrays::result_buffer(result)];
  const ArrayView& in = *arrays[input];
  const int argument = input - arrays.argument_buffer(0);
  bool same = in.data == out.data && in.type == out.type && arrays[scatter_buffer] == nullptr &&
              (arrays.epilogue == nullptr || arrays.epilogue->results[result].fold == Fold::none) &&
              (argument < 0 || !arrays.options->args[argument].per_group || in.rank == 3);
  for (int axis = 1; same && axis <= std::max(out.rank, in.rank); ++axis) {
    same = stride_from_end(in, axis) == stride_from_end(out, axis);
  }
  return same;
}

IndexView host_indices(const ArrayView& view) {
  return {view.data, view.strides[0], view.type == DataType::i64, 0};
}

}  // namespace

void check_result_array(const char* call, const Named& out, const ArrayView& wanted,
                        const char* what, const char* shape) {
  const auto& [name, view] = out;
  check_layout(call, out);
  if (view->type != wanted.type) {
    refuse(call, name, " is ", name_of(view->type), " but the epilogue's result is ",
           name_of(wanted.type), "; they must agree");
  }
  if (!runtime::same_shape(*view, wanted)) {
    refuse(call, name, " is ", shape_text(*view), " but ", what, " is ", shape_text(wanted), "; ",
           name, " must have ", shape);
  }
  check_output(call, out);
}

void check_argument(const char* call, const Named& argument) {
  check_layout(call, argument);
  if (is_argument_type(argument.view->type)) return;
  refuse(call, argument.name, " is ", name_of(argument.view->type),
         ", which float32 does not hold exactly; it must be ", argument_types_text(false));
}

void check_gemm(const GemmArrays& arrays) {
  const CallShape product(arrays);
  if (arrays.options->triangle &&
      (!product.has_m || !product.has_n ||
       extent_from_end(product.view, 1) != extent_from_end(product.view, 2))) {
    refuse(arrays.call, "a @ b is ", shape_text(product.view),
           "; to have a triangle, it must be a square matrix");
  }
  const ArrayView* scattered = nullptr;
  for (int index = 0; index < arrays.results; ++index)
    check_result(arrays, product, index, scattered);
  if (const Named& c = arrays.slots[c_buffer]; c.view != nullptr) {
    check_layout(arrays.call, c);
    product.formats.check_addend(c.name, c.view->type, arrays.exact || !arrays.reads_c);
    check_broadcast(product, c, false);
  }
  for (int index = 0; index < std::ssize(arrays.options->args); ++index) {
    const Named& argument = arrays.slots[arrays.argument_buffer(index)];
    if (argument.view == nullptr) continue;
    check_argument(arrays.call, argument);
    check_broadcast(product, argument, arrays.options->args[index].per_group);
  }
}

void check_gemm_memory(const GemmArrays& arrays) {
  for (int buffer = 0; buffer < arrays.count(); ++buffer) {
    if (arrays.used(buffer) != nullptr) check_address(arrays.call, arrays.slots[buffer]);
  }
  for (int result = 0; result < arrays.results; ++result) {
    const int own = GemmArrays::result_buffer(result);
    const Named& out = arrays.slots[own];
    for (int buffer = 0; buffer < arrays.count(); ++buffer) {
      if (arrays.used(buffer) == nullptr || buffer == own) continue;
      const Named& other = arrays.slots[buffer];
      if (buffer != c_buffer && buffer < arrays.argument_buffer(0)) {
        check_apart(arrays.call, out, other);
      } else if (!replaces(arrays, result, buffer) &&
                 runtime::may_overlap(*out.view, *other.view)) {
        if (arrays[scatter_buffer] != nullptr) check_apart(arrays.call, out, other);
        refuse(arrays.call, out.name, " overlaps ", other.name, " in memory; ", out.name,
               " must be exactly ", other.name, ", or share no element with it");
      }
    }
  }
}

void check_routing(const GemmArrays& arrays) {
  if (arrays[ends_buffer] == nullptr) return;
  const CallShape product(arrays);
  const int64_t total = product.total;
  const IndexView ends = host_indices(*arrays[ends_buffer]);
  int64_t last = 0;
  for (int group = 0; group < product.group_count; last = ends[group++]) {
    if (ends[group] >= last && ends[group] <= total) continue;
    refuse(arrays.call, "ends[", group, "] is ", ends[group],
           "; ends are running totals, so it must be from ", last, " to ", total);
  }
  const auto check_rows = [&](const Named& indices, const Named& array, bool distinct) {
    const int64_t rows = array.view->extents[0];
    const IndexView all = host_indices(*indices.view);
    std::vector<bool> seen(distinct ? rows : 0);
    for (int row = 0; row < total; ++row) {
      const int64_t given = all[row];
      if (given < 0 || given >= rows) {
        if (row >= last) continue;
        refuse(arrays.call, indices.name, "[", row, "] is ", given, " but ", array.name, " is ",
               shape_text(*array.view), "; it must name a row, counting from 0");
      }
      if (!distinct) continue;
      if (seen[given]) {
        refuse(arrays.call, "scatter[", row, "] is ", given,
               ", as an earlier one is; no row may be named twice");
      }
      seen[given] = true;
    }
  };
  if (arrays[gather_buffer] != nullptr) {
    check_rows(arrays.slots[gather_buffer], arrays.slots[a_buffer], false);
  }
  for (int index = 0; index < arrays.results && arrays[scatter_buffer] != nullptr; ++index) {
    const Epilogue::State::Result& result = arrays.epilogue->results[index];
    if (result.fold != Fold::none && product.folded_axis(result) != 1) continue;
    check_rows(arrays.slots[scatter_buffer], arrays.slots[GemmArrays::result_buffer(index)], true);
  }
}

void check_independent(std::span<const GemmArrays> calls) {
  struct Span {
    std::pair<int64_t, int64_t> bounds;
    int call;
    int buffer;
  };
  std::vector<Span> spans;
  for (int call = 0; call < std::ssize(calls); ++call) {
    for (int buffer = 0; buffer < calls[call].count(); ++buffer) {
      const ArrayView* view = calls[call].used(buffer);
      if (view == nullptr || runtime::is_empty(*view)) continue;
      spans.push_back({runtime::bounds(*view), call, buffer});
    }
  }
  std::ranges::sort(spans, {}, &Span::bounds);
  // Of the spans that start earlier: those that are only read, and those that are written.
  std::array<std::vector<Span>, 2> open;
  for (const Span& span : spans) {
    const bool written = calls[span.call].is_result(span.buffer);
    for (int kind = written ? 0 : 1; kind < 2; ++kind) {
      std::erase_if(open[kind],
                    [&](const Span& one) { return one.bounds.second < span.bounds.first; });
      for (const Span& other : open[kind]) {
        const Named& own = calls[span.call].slots[span.buffer];
        const Named& theirs = calls[other.call].slots[other.buffer];
        if (other.call == span.call || !runtime::may_overlap(*own.view, *theirs.view)) continue;
        refuse(calls[0].call, own.name, " of product ", span.call, " overlaps ", theirs.name,
               " of product ", other.call, " in memory; no product may write what another uses");
      }
    }
    open[written ? 1 : 0].push_back(span);
  }
}

}  // namespace estoc::ops
