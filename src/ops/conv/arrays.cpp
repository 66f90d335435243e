// The rules that give a convolution its geometry, and its results their shapes and types.
#include "ops/conv/arrays.hpp"

#include <cmath>

#include "ops/gemm/checks.hpp"
#include "ops/gemm/shapes.hpp"

namespace estoc::ops {
namespace {

using runtime::shape_text;
using runtime::text;

constexpr int element_bits = 36;

struct Names {
  const char* call;
  const char* a;
  const char* b;
  const char* x;
  const char* w;
  const char* result;
};

const Names& names_of(ConvPass pass) {
  static constexpr std::array<Names, 3> all{
      {{"conv", "x", "w", "x", "w", "the convolution"},
       {"conv_grad_input", "w", "dy", "x_shape", "w", "x_shape"},
       {"conv_grad_weight", "x", "dy", "x", "w_shape", "w_shape"}}};
  if (std::size_t(pass) >= all.size())
    refuse("conv", "the pass is ", int(pass), "; there are only 3");
  return all.at(int(pass));
}

/// Gives what the GEMM's rules for formats need to know of an operand.
Factor checked_format(const ConvCall& given, const char* name, const Factor& factor) {
  const char* call = names_of(given.pass).call;
  check_parts(call, name, factor);
  if (factor.packed || factor.structure)
    refuse(call, name, " is packed, sparse or a triangle; a convolution takes only dense arrays");
  const bool forward = given.pass == ConvPass::forward;
  if (bytes_of(factor.type) != 2 && factor.type != DataType::f32 &&
      !(forward && is_byte_type(factor.type))) {
    refuse(call, name, " is ", name_of(factor.type), "; it must be float16, bfloat16",
           forward ? ", float32, either float8, int8 or uint8" : " or float32");
  }
  Factor plain{static_cast<const ArrayView&>(factor)};
  if (!factor.scaling) return plain;
  if (!forward) refuse(call, name, " has a scale; only the forward pass takes one");
  plain.scaling.emplace();
  if (const auto& scale = factor.scaling->array) {
    const bool unbatched = &factor != &given.b && factor.rank < given.b.rank;
    for (int axis = 1; axis < factor.rank + int{unbatched}; ++axis) {
      if (extent_from_end(*scale, axis) == 1 && !factor.scaling->block) continue;
      refuse(
          call, name, " is ", shape_text(factor), " and its scale is ", shape_text(*scale),
          "; a scale has no blocks, and varies only from image to image or from filter to filter");
    }
  }
  return plain;
}

ArrayView with_extents(const char* call, const char* name, const std::vector<int64_t>& extents) {
  if (extents.size() > ArrayView::max_rank)
    refuse(call, name, " has ", extents.size(), " axes; it may have at most 5");
  ArrayView view;
  view.rank = int(extents.size());
  std::ranges::copy(extents, view.extents.begin());
  check_layout(call, {name, &view});
  return view;
}

int64_t per_axis(const char* call, const char* name, const PerAxis& values, int axes, int axis,
                 int64_t least) {
  if (values.size() != 1 && std::ssize(values) != axes) {
    refuse(call, name, " has ", values.size(), " numbers but there ", axes == 1 ? "is " : "are ",
           axes, axes == 1 ? " spatial axis" : " spatial axes",
           "; it must have one, or one for each");
  }
  const int64_t value = values[values.size() == 1 ? 0 : axis];
  if (value < least || value >> position_bits != 0)
    refuse(call, name, " is ", value, "; it must be at least ", least, ", and under 2^",
           position_bits);
  return value;
}

Sweep sweep_of(const Names& names, const ConvOptions& options, const ArrayView& x,
               const ArrayView& w, int axis) {
  const int axes = w.rank - 2;
  Sweep sweep{.size = extent_from_end(x, axes - axis),
              .taps = w.extents[2 + axis],
              .stride = per_axis(names.call, "stride", options.stride, axes, axis, 1),
              .dilation = per_axis(names.call, "dilation", options.dilation, axes, axis, 1),
              .first = -per_axis(names.call, "padding", options.padding, axes, axis, 0)};
  if (sweep.taps == 0)
    refuse(names.call, names.w, " is ", shape_text(w),
           "; a filter needs at least one tap along each axis");
  const int64_t span = (sweep.taps - 1) * sweep.dilation + 1;
  int64_t padded = sweep.size - 2 * sweep.first;
  if (options.same_padding) {
    if (sweep.first != 0)
      refuse(names.call, "padding is ", -sweep.first, " and is also \"same\"; it can be only one");
    padded = std::max(sweep.size, (ceil_div(sweep.size, sweep.stride) - 1) * sweep.stride + span);
    sweep.first = -((padded - sweep.size) / 2);
  }
  if (span > padded || padded >> position_bits != 0) {
    refuse(names.call, names.x, " is ", shape_text(x), " and ", names.w, " is ", shape_text(w),
           "; along spatial axis ", axis, " the padded size is ", padded,
           span > padded ? text(", but the filter spans ", span, " with dilation ", sweep.dilation,
                                "; it must fit")
                         : text("; it must be under 2^", position_bits));
  }
  sweep.places = (padded - span) / sweep.stride + 1;
  if (sweep.places == 1) sweep.stride = 1;
  if (sweep.taps == 1) sweep.dilation = 1;
  return sweep;
}

void check_channels(const Names& names, int64_t groups, const ArrayView& x, const ArrayView& w) {
  const int64_t channels = extent_from_end(x, w.rank - 1);
  if (groups < 1 || groups >> position_bits != 0)
    refuse(names.call, "groups is ", groups, "; it must be at least 1, and under 2^",
           position_bits);
  if (w.extents[0] % groups != 0) {
    refuse(names.call, names.w, " is ", shape_text(w), " and groups is ", groups, "; its ",
           w.extents[0], " filters must divide equally among the groups");
  }
  if (channels != w.extents[1] * groups) {
    refuse(names.call, names.x, " is ", shape_text(x), ", with ", channels, " channels, but ",
           names.w, " is ", shape_text(w), " and groups is ", groups, "; the channels must be ",
           w.extents[1], " for each group");
  }
}

/// An empty axis counts as one element, since the others are still counted through.
void check_size(const char* call, const char* name, const ArrayView& view, int axes,
                bool is_filter) {
  double positions = 1;
  double channels = 1;
  for (int axis = 1; axis <= view.rank; ++axis)
    (axis == axes + 1 ? channels : positions) *=
        double(std::max<int64_t>(extent_from_end(view, axis), 1));
  const int bits = is_filter ? position_bits : element_bits;
  if (std::max(positions, channels) < std::ldexp(1, position_bits) &&
      positions * channels < std::ldexp(1, bits))
    return;
  refuse(call, name, " is ", shape_text(view), "; it must have under 2^", bits, " elements",
         is_filter ? "" : text(", and under 2^", position_bits, " positions in all its images"));
}

bool has_channels_last(const ArrayView& view, int axes) {
  if (extent_from_end(view, axes + 1) == 1) return false;
  for (int axis = 1; axis <= axes; ++axis) {
    if (extent_from_end(view, axis) > 1)
      return std::abs(stride_from_end(view, axes + 1)) < std::abs(stride_from_end(view, axis));
  }
  return false;
}

}  // namespace

GemmOptions gemm_options(const ConvCall& call) {
  const ConvOptions& own = call.options;
  const bool ignored = own.precision == Precision::fast && call.a.type == DataType::f32;
  return {.c = own.bias,
          .epilogue = own.epilogue,
          .args = own.args,
          .precision = ignored ? Precision::full : own.precision,
          .stream = own.stream,
          .allocator = own.allocator,
          .tuning = own.tuning};
}

ConvArrays::ConvArrays(const ConvCall& call, const GemmOptions& options)
    : GemmArrays(names_of(call.pass).call, call.a, {&call.b, 1}, call.out, options), given(&call) {
  slots[a_buffer].name = names_of(call.pass).a;
  slots[b_buffer].name = names_of(call.pass).b;
  slots[c_buffer].name = "bias";
  if (count() <= b_scale_buffer) return;
  slots[a_scale_buffer].name = "x's scale";
  slots[b_scale_buffer].name = "w's scale";
}

ConvShape::ConvShape(const ConvCall& given)
    : call(names_of(given.pass).call),
      formats(call, checked_format(given, names_of(given.pass).a, given.a),
              checked_format(given, names_of(given.pass).b, given.b), nullptr, false,
              {names_of(given.pass).a, names_of(given.pass).b}) {
  const ConvPass pass = given.pass;
  const Names& names = names_of(pass);
  const ArrayView& a = given.a;
  const ArrayView& b = given.b;
  const ArrayView x = pass == ConvPass::grad_input ? with_extents(call, names.x, given.shape) : a;
  const ArrayView w = pass == ConvPass::grad_weight ? with_extents(call, names.w, given.shape)
                      : pass == ConvPass::forward   ? b
                                                    : a;
  axes = w.rank - 2;
  if (axes < 1 || axes > 3) {
    refuse(call, names.w, " is ", shape_text(w),
           "; it must have filters, channels, and from one to three spatial axes");
  }
  batched = x.rank == w.rank;
  if (!batched && x.rank != w.rank - 1) {
    refuse(call, names.x, " is ", shape_text(x), " but ", names.w, " is ", shape_text(w), "; ",
           names.x, " must have as many axes, or lack only that of images");
  }
  check_size(call, names.x, x, axes, false);
  check_size(call, names.w, w, axes, true);
  check_channels(names, given.options.groups, x, w);
  ArrayView y = x;
  y.extents[int{batched}] = w.extents[0];
  products = double(w.extents[1]);
  for (int axis = 0; axis < axes; ++axis) {
    const Sweep& sweep = sweeps[3 - axes + axis] = sweep_of(names, given.options, x, w, axis);
    y.extents[y.rank - axes + axis] = sweep.places;
    products *= double(sweep.taps);
  }
  check_size(call, "the convolution", y, axes, false);
  for (int axis = 0; axis < y.rank; ++axis) products *= double(y.extents[axis]);
  if (pass != ConvPass::forward && !runtime::same_shape(b, y)) {
    refuse(call, "dy is ", shape_text(b), " but the convolution of ", names.x, " and ", names.w,
           " is ", shape_text(y), "; dy must have that shape");
  }
  const ArrayView& shape = pass == ConvPass::forward ? y : pass == ConvPass::grad_input ? x : w;
  view.type = formats.result;
  view.place = a.place;
  view.rank = shape.rank;
  view.extents = shape.extents;
  channel_axis = view.rank - axes - 1;
  channels_last = has_channels_last(a, axes) || has_channels_last(b, axes);
}

int ConvShape::folded_axis(const Epilogue::State::Result& result) const {
  if (!result.axis) return all_axes;
  if (*result.axis == 0 || *result.axis == 1) return *result.axis;
  refuse(call, fold_names[int(result.fold)], " has axis ", *result.axis,
         "; it must be 1 to drop the channels, 0 to keep only them, or none");
}

ArrayView ConvShape::result(const char* name, const Epilogue::State::Result* result,
                            std::optional<DataType> type) const {
  ArrayView made = view;
  made.type = formats.result_type(name, result != nullptr ? result->type : std::nullopt, type);
  if (result == nullptr || result->fold == Fold::none) {
    const int last = channels_last ? made.rank - 1 : channel_axis;
    for (int axis = channel_axis; axis < last; ++axis)
      made = runtime::swap_axes(made, axis, axis + 1);
    runtime::make_row_major(made);
    for (int axis = last; axis > channel_axis; --axis)
      made = runtime::swap_axes(made, axis, axis - 1);
    return made;
  }
  const int folded = folded_axis(*result);
  for (int axis = view.rank - 1; axis >= 0; --axis) {
    if (folded != all_axes && (axis == channel_axis) != (folded == 1)) continue;
    if (view.extents[axis] == 0 && result->fold != Fold::sum) {
      refuse(call, "the result is ", shape_text(view), ", so ", fold_names[int(result->fold)],
             " has no element to choose from; only a sum may be empty");
    }
    made = runtime::remove_axis(made, axis);
  }
  runtime::make_row_major(made);
  return made;
}

void check_conv(const ConvArrays& arrays) {
  const ConvShape shape(*arrays.given);
  const char* call = arrays.call;
  const char* whole = names_of(arrays.given->pass).result;
  std::array<bool, 2> kinds{};
  for (int index = 0; index < arrays.results; ++index) {
    const Named& out = arrays.slots[GemmArrays::result_buffer(index)];
    const auto* result = arrays.epilogue != nullptr ? &arrays.epilogue->results[index] : nullptr;
    const bool folds = result != nullptr && result->fold != Fold::none;
    check_result_array(call, out, shape.result(out.name, result, out.view->type),
                       folds ? "the reduction" : whole, "that shape");
    kinds[0] = kinds[0] || (folds && result->axis == 0);
    kinds[1] = kinds[1] || (folds && !result->axis && finds_index(result->fold));
  }
  if (kinds[0] && kinds[1])
    refuse(call,
           "the epilogue has a reduction with axis 0 and an index among all elements; it may have "
           "only one of them");
  if (const Named& bias = arrays.slots[c_buffer]; bias.view != nullptr) {
    if (arrays.given->pass == ConvPass::grad_weight)
      refuse(call, "a bias is given; a weight gradient takes none");
    check_layout(call, bias);
    shape.formats.check_addend(bias.name, bias.view->type, arrays.exact);
    if (const int64_t channels = shape.view.extents[shape.channel_axis];
        bias.view->rank != 1 || bias.view->extents[0] != channels) {
      refuse(call, "bias is ", shape_text(*bias.view), " but the result has ", channels,
             " channels; it must be a vector of as many");
    }
  }
  for (int index = 0; index < std::ssize(arrays.options->args); ++index) {
    const Named& argument = arrays.slots[arrays.argument_buffer(index)];
    if (arrays.options->args[index].per_group)
      refuse(call, argument.name, " is marked per_group; only grouped_gemm takes that");
    if (argument.view == nullptr) continue;
    check_argument(call, argument);
    for (int axis = 1; axis <= argument.view->rank; ++axis) {
      const int64_t extent = extent_from_end(*argument.view, axis);
      if (axis <= shape.view.rank && (extent == 1 || extent == extent_from_end(shape.view, axis)))
        continue;
      refuse(call, argument.name, " is ", shape_text(*argument.view), " but ", whole, " is ",
             shape_text(shape.view), "; it must broadcast to that shape, from the last axis");
    }
  }
}

}  // namespace estoc::ops
