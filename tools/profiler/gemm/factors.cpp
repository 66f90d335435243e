// Counts, describes, fills and packs a factor's values and scales.
#include "profiler/gemm/factors.hpp"

#include <algorithm>
#include <cmath>

#include "ops/elements.hpp"
#include "runtime/views.hpp"

namespace estoc::profiler {
namespace {

constexpr int e8m0_bias = 127;

/// The packers take coded weights as a B, and sparse ones as an A.
bool is_turned(const FactorForm& form) { return form.is_b == form.is_sparse(); }

/// The type of the scales in the library's memory.
DataType stored_scale_type(const FactorForm& form) {
  return form.packing == PackedFormat::mxfp4 ? DataType::u8
                                             : form.scale_type.value_or(DataType::f32);
}

Weights weights_of(const FactorForm& form, const ArrayView& values, const ArrayView& scales) {
  const auto as_packed = [&](const ArrayView& view) {
    return is_turned(form) ? runtime::swap_axes(view, 1, 2) : view;
  };
  Weights weights{as_packed(values)};
  if (form.is_sparse()) return weights;
  weights.q.type = values.type == DataType::e2m1 ? DataType::u8 : DataType::i8;
  ArrayView& scale = weights.scale.emplace(as_packed(scales));
  scale.type = stored_scale_type(form);
  scale.extents[2] = weights.q.extents[2];
  if (form.block_lines == 0) scale.strides[2] = 0;
  weights.group = form.block_k > 0 ? form.block_k : Weights::whole_column;
  return weights;
}

/// The same elements in `type`, after `recode`.
Matrices recoded(const Matrices& source, Format format, double (*recode)(double)) {
  Matrices made(format, source.shape());
  std::array<double, 4096> values{};
  for (int64_t first = 0; first < source.size(); first += std::ssize(values)) {
    const auto part = std::span(values).first(std::min(std::ssize(values), source.size() - first));
    source.read(first, 1, part);
    std::ranges::transform(part, part.begin(), recode);
    made.write(first, part);
  }
  return made;
}

void pack_factor(HostFactor& factor) {
  const FactorForm& form = factor.form;
  const PackedFormat format = form.packing.value_or(PackedFormat{});
  Matrices codes = format != PackedFormat::int4
                       ? factor.values
                       : recoded(factor.values, {DataType::i8, form.format.row_major},
                                 [](double code) { return code; });
  Matrices scales = format != PackedFormat::mxfp4
                        ? factor.scales
                        : recoded(factor.scales, {DataType::u8},
                                  [](double scale) { return std::logb(scale) + e8m0_bias; });
  const Weights weights =
      weights_of(form, codes.view_at(codes.bytes().data()), scales.view_at(scales.bytes().data()));
  ArrayView out = pack_result(format, weights);
  factor.packed.resize(runtime::make_row_major(out));
  out.data = factor.packed.data();
  if (!factor.packed.empty()) pack(format, weights, out);
}

}  // namespace

bool is_packed_for(DataType type, DataType other) {
  return bits_of(other) == 16 &&
         (type == DataType::i4 || type == DataType::i8 || type == DataType::e2m1);
}

double FactorForm::bytes(double lines, double k) const {
  const auto count = [](double side, int64_t block) {
    return block == 0 ? 1 : std::ceil(side / double(block));
  };
  // Each element that is kept has a position of two bits.
  const double bits = is_sparse() ? (bits_of(format.type) + 2) / 2.0 : bits_of(format.type);
  const double scales = (is_coded() ? lines : count(lines, block_lines)) * count(k, block_k);
  return lines * k * bits / 8 + (scale_type ? scales * bytes_of(stored_scale_type(*this)) : 0);
}

ArrayView FactorForm::scale_shape(const ArrayView& values) const {
  const auto count = [&](int axis) {
    const int64_t block = (axis == 2) == is_b ? block_lines : block_k;
    return block == 0 ? 1 : values.extents[axis] / block + int{values.extents[axis] % block != 0};
  };
  return dense_shape({scale_type.value_or(DataType::f32)}, scale_type ? values.extents[0] : 0,
                     count(1), count(2));
}

Position FactorForm::scale_position(Position element) const {
  const auto block_of = [](int64_t index, int64_t block) { return block == 0 ? 0 : index / block; };
  return {element.batch, block_of(element.row, is_b ? block_k : block_lines),
          block_of(element.column, is_b ? block_lines : block_k)};
}

Factor FactorForm::shape(const ArrayView& values) const {
  Factor factor = values;
  if (packing) {
    factor = pack_result(*packing, weights_of(*this, values, scale_shape(values)));
    if (is_turned(*this)) factor = transposed(factor);
  }
  if (!scale_type || is_coded()) return factor;
  factor.scaling = {.array = scale_shape(values)};
  if (block_k > 0)
    factor.scaling->block = {is_b ? block_k : block_lines, is_b ? block_lines : block_k};
  return factor;
}

HostFactor::HostFactor(const FactorForm& own_form, const ArrayView& shape)
    : form(own_form),
      values(form.format, shape),
      scales({form.scale_type.value_or(DataType::f32)}, form.scale_shape(shape)) {}

void HostFactor::fill(const Distribution& distribution, std::uint64_t seed) {
  values.fill(distribution, seed);
  std::mt19937_64 random(~seed);
  const bool unrounded = distribution.scale < 0 && form.packing != PackedFormat::mxfp4;
  std::vector<double> drawn(scales.size(), 1);
  for (double& scale : drawn) {
    if (form.has_unit_scales) break;
    scale = std::exp2(unrounded ? 0x1p-63 * double(random()) - 1 : double(random() % 3) - 1);
  }
  scales.write(0, drawn);
  if (form.is_sparse() && values.size() > 0) {
    const int64_t k = values.shape().extents[form.is_b ? 1 : 2];
    ops::keep_two_of_four(values.bytes().data(), form.format.type, values.size() / k, k, random);
  }
  if (form.packing) pack_factor(*this);
}

void HostFactor::read_line(Position first, std::span<double> line,
                           std::span<double> line_scales) const {
  values.read(values.index_of(first), values.shape().strides[form.is_b ? 1 : 2], line);
  int64_t& along_k = form.is_b ? first.row : first.column;
  double scale = 1;
  for (double& own : line_scales) {
    const bool is_new =
        &own == line_scales.data() || (form.block_k > 0 && along_k % form.block_k == 0);
    if (form.scale_type && is_new) scale = scales.at(form.scale_position(first));
    own = scale;
    ++along_k;
  }
}

}  // namespace estoc::profiler
