// Builds what the parameters of the convolution's own kernels share.
#include "ops/conv/direct.hpp"

#include <algorithm>
#include <numeric>

#include "ops/gemm/layouts.hpp"
#include "ops/gemm/product.hpp"

namespace estoc::ops {
namespace {

template <class T>
TensorView<T, 6> six_axes(const ArrayView& view) {
  TensorView<T, 6> made{static_cast<T*>(view.data), {}, {}};
  std::copy_n(view.extents.begin(), 6, &made.extents[0]);
  std::copy_n(view.strides.begin(), 6, &made.strides[0]);
  return made;
}

/// A weight gradient as one matrix with a row for each filter, if the epilogue's arrays allow that.
std::optional<Form> weights_form(const Convolution& convolution) {
  if (convolution.folds()) return {};
  for (const std::vector<int>& columns : {std::vector{3, 4, 5, 2}, std::vector{2, 3, 4, 5}}) {
    Form form{{{}, {}, {0, 1}, columns}};
    if (as_matrices(convolution, form)) return form;
  }
  return {};
}

/// Images by rows by positions by channels, if TMA can address those.
std::optional<Operand> by_positions(const Operand& operand) {
  const std::optional<Operand> flat = flattened(operand, {{{0}, {4}, {5}, {1, 2}}});
  const auto repeats = [&](int axis) {
    return flat->view.extents[axis] > 1 && flat->view.strides[axis] == 0;
  };
  if (!flat || repeats(0) || repeats(1) || !tma_can_address(tensor(*flat), flat->view.type))
    return {};
  return flat;
}

}  // namespace

Candidate direct_candidate(const std::string& operation, const DirectKernel& kernel,
                           double microseconds, const std::string& details) {
  return {.operation = operation,
          .predicted_microseconds = microseconds,
          .description = operation + details,
          .config = "convolution::" + kernel.config};
}

void set_geometry(PlanBuilder& builder, convolution::Geometry& geometry,
                  const Convolution& convolution) {
  geometry.images = six_axes<const void>(convolution.images().view);
  for (int axis = 3; axis < 6; ++axis)
    geometry.images.strides[axis] = position_stride(convolution.images().view, axis);
  geometry.filter = six_axes<const void>(convolution.filter());
  geometry.places = six_axes<void>(convolution.places());
  for (int axis = 0; axis < 3; ++axis) {
    const Sweep& sweep = convolution.sweeps[axis];
    geometry.first[axis] = int(sweep.first);
    geometry.stride[axis] = Divisor(sweep.stride);
    geometry.dilation[axis] = Divisor(sweep.dilation);
  }
  geometry.read_channels = Divisor(std::max<int64_t>(convolution.read(), 1));
  geometry.written_channels = Divisor(convolution.written());
  geometry.transposed = convolution.pass == ConvPass::grad_input;
  const GemmProblem& arrays = convolution.arrays;
  builder.bind(geometry.images.data, convolution.images());
  builder.bind(geometry.places.data, convolution.sums_weights() ? arrays.a : arrays.d);
  if (!convolution.sums_weights()) builder.bind(geometry.filter.data, arrays.b);
}

std::optional<GemmProblem> direct_epilogue(const Convolution& convolution) {
  if (convolution.folds()) return {};
  return as_matrices(convolution, {{{0}, {3, 4}, {5}, {1, 2}}}, true);
}

void with_direct_result(ConvBuilder& builder, const Convolution& convolution, bool in_phases,
                        const ConvMethod& method) {
  const auto reaches = [](const Convolution& some) {
    return some.sums_weights() ? weights_form(some).has_value() : direct_epilogue(some).has_value();
  };
  if (in_phases ? std::ranges::all_of(phases_of(convolution), reaches) : reaches(convolution))
    return method(convolution);
  builder.through_workspace(convolution, 1, method);
}

void fit_for_boxes(ConvBuilder& builder, Convolution& convolution, const char* name) {
  const auto fit = [&](const char* own, Operand& operand) {
    if (!by_positions(operand))
      operand = builder.copy(own, operand, {.multiples = {1, 1, 1, 1, 1, 8}});
  };
  if (name != nullptr) fit(name, convolution.images());
  if (convolution.sums_weights()) fit("dy", convolution.arrays.a);
}

void check_stores_boxes(const Convolution& convolution) {
  if (convolution.sums_weights()) return;
  const std::optional<Operand> flat = by_positions(convolution.arrays.d);
  if (!flat || bytes_of(flat->view.type) != 2 || flat->view.extents[3] % 8 != 0)
    throw Error("TMA stores only aligned vectors of channels, here of 16 bits.");
}

void set_box_map(PlanBuilder& builder, TensorMap& map, const Operand& operand, Coord<4, int> box) {
  TensorMapSpec spec =
      swizzled_map(tensor(certain(by_positions(operand))), operand.view.type, box[1], 2 * box[0]);
  spec.box[2] = box[2];
  spec.box[3] = box[3];
  builder.plan.device->encode(map, spec);
  builder.bind(map, operand);
}

double moving_once(const ConvBuilder& builder, const Convolution& convolution) {
  const auto bytes = [](const ArrayView& view) {
    return double(count_elements(view)) * bytes_of(view.type);
  };
  return builder.moving(bytes(convolution.images().view) + bytes(convolution.places()));
}

double count_pieces(int64_t rows, int64_t band_rows) {
  return 1 + double(rows - std::gcd(rows, band_rows)) / double(band_rows);
}

WeightParts::WeightParts(ConvBuilder& builder, const Convolution& convolution, int64_t parts)
    : builder_(builder),
      convolution_(convolution),
      form_(certain(weights_form(convolution))),
      problem_(certain(as_matrices(convolution, form_))) {
  ArrayView shape = problem_.d.view;
  shape.type = DataType::f32;
  shape.extents[0] = parts;
  memory_ = builder.reserve(shape, 2);
}

void WeightParts::set(convolution::PartialWeights& field) const {
  field = {six_axes<float>(unflattened(convolution_.filter(), form_, memory_.view)),
           memory_.view.strides[0]};
  builder_.bind(field.first.data, memory_);
}

void WeightParts::add_sum() const { add_combine(builder_, problem_, memory_, false); }

double WeightParts::microseconds(const ConvBuilder& builder, const Convolution& convolution,
                                 double parts) {
  constexpr double start = 2;
  constexpr double each_part = 0.035;
  constexpr double passes = 2.5;  // They are written and read, with nothing beside them.
  if (!convolution.sums_weights()) return 0;
  return start + each_part * parts +
         builder.moving(passes * 4 * parts * double(count_elements(convolution.filter())));
}

}  // namespace estoc::ops
