// Finds the memory that each of a problem's buffers needs, and fills it with what its role allows.
#include "ops/gemm/trial_arrays.hpp"

#include <bit>
#include <cmath>
#include <numeric>

#include "estoc/weights.hpp"
#include "ops/elements.hpp"
#include "ops/gemm/groups.hpp"
#include "ops/operands.hpp"

namespace estoc::ops {
namespace {

using Bytes = TrialArray::Bytes;
using Random = std::mt19937_64;

constexpr int64_t guard_bytes = 256;
/// With more, sums could outgrow the 14 bits that tensor cores keep for fp8.
constexpr int64_t most_terms = 1 << 15;

// In this order, the four that `draw` takes a little more often cancel.
constexpr std::array whole_numbers{1.0, -1.0, 2.0, -2.0, 0.0, 3.0, -3.0, 4.0, -4.0};
constexpr std::array powers_of_two{0.5, 1.0, 2.0};
constexpr std::array e2m1_codes{0.0, 1.0, 3.0, 4.0, 7.0, 9.0, 11.0, 12.0, 15.0};
constexpr std::array e8m0_codes{126.0, 127.0, 128.0};

/// The side of a factor's buffer, or -1.
int side_of(int buffer) {
  const auto* found = std::ranges::find(factor_buffers, buffer);
  return found == factor_buffers.end() ? -1 : int(found - factor_buffers.begin());
}

bool is_scale(int buffer) { return buffer >= a_scale_buffer && buffer <= second_scale_buffer; }

/// An operand's view has the extents of what it stands for. This one has those of its memory.
ArrayView stored_view(const GemmProblem& piece, const Operand& operand, Role role) {
  ArrayView view = operand.view;
  auto& extents = view.extents;
  const int side = side_of(operand.buffer);
  if (side >= 0 && piece.encodings[side].packing.code != Code::none) {
    extents[3] = piece.encodings[side].packing.matrix_bytes(extents[2], extents[3]);
    view.strides[2] = 0;
    view.strides[3] = 1;
  } else if (is_scale(operand.buffer) && role != Role::m_by_n) {
    const Encoding& encoding = piece.encodings[operand.buffer - a_scale_buffer];
    extents[2] = encoding.block_lines > 0 ? ceil_div(extents[2], encoding.block_lines) : 1;
    extents[3] = encoding.block_k > 0 ? ceil_div(extents[3], encoding.block_k) : 1;
  } else if (piece.fusion && piece.fusion->whole && role == Role::m_by_n) {
    view.type = DataType::i32;
  }
  for (int axis = 0; axis < 4; ++axis) {
    if (view.strides[axis] == 0) extents[axis] = std::min<int64_t>(extents[axis], 1);
  }
  return view;
}

void draw(Bytes& bytes, DataType type, std::span<const double> values, Random& random) {
  const std::size_t size = bytes_of(type);
  std::array<int64_t, 256> elements{};
  for (std::size_t at = 0; at < elements.size(); ++at)
    store_element(type, &elements[at], values[at % values.size()]);
  std::uint64_t digits = 0;
  for (std::size_t index = 0; index < bytes.size() / size; ++index, digits >>= 8) {
    if (index % 8 == 0) digits = random();
    std::memcpy(&bytes[index * size], &elements[digits % 256], size);
  }
}

/// Leaves about `most_terms` of each `k` elements.
void thin_out(Bytes& bytes, DataType type, int64_t k, Random& random) {
  for (std::size_t at = 0; k > most_terms && at < bytes.size(); at += bytes_of(type)) {
    if (int64_t(random() % k) >= most_terms) std::memset(&bytes[at], 0, bytes_of(type));
  }
}

/// `out` is one matrix's bytes on the host.
void pack_matrix(const PackedShape& shape, const ArrayView& out, Random& random) {
  Factor packed = out;
  packed.packed = shape;
  Weights weights = unpack_result(packed);
  std::vector<Bytes> memory;
  const auto make = [&](ArrayView& view, std::span<const double> values) {
    Bytes& bytes = memory.emplace_back(runtime::make_row_major(view));
    draw(bytes, view.type, values, random);
    view.data = bytes.data();
    view.place = ArrayView::on_host;
  };
  const PackedFormat format = format_of(shape.format);
  make(weights.q, shape.format.code == Code::e2m1 ? e2m1_codes : whole_numbers);
  if (weights.scale)
    make(*weights.scale, format == PackedFormat::mxfp4 ? e8m0_codes : powers_of_two);
  if (weights.zero) make(*weights.zero, whole_numbers);
  if (shape.format.sparse())
    keep_two_of_four(weights.q.data, weights.q.type, shape.lines, shape.k, random);
  pack(format, weights, out);
}

void fill_factor(TrialArray& array, const GemmProblem& piece, int side, Random& random) {
  const Packing& format = piece.encodings[side].packing;
  if (format.code == Code::none) {
    draw(array.bytes, array.view.type, whole_numbers, random);
    const bool a_is_dense = piece.encodings[0].packing.code == Code::none;
    if (piece.fusion && (side == 0) == a_is_dense)
      thin_out(array.bytes, array.view.type, piece.k(), random);
    return;
  }
  const PackedShape shape{format, side == 0 ? piece.m() : piece.n(), piece.k(), !format.sparse()};
  const auto& extents = array.view.extents;
  for (int64_t matrix = 0; matrix < extents[0] * extents[1]; ++matrix) {
    auto* const start = &array.bytes[array.offset({matrix / extents[1], matrix % extents[1]})];
    ArrayView out = TensorView<uint8_t, 1>{start, {extents[3]}, {1}};
    out.place = ArrayView::on_host;
    pack_matrix(shape, out, random);
  }
}

/// `out_rows` are those that a scatter can name, or zero.
std::vector<int64_t> indices_for(int buffer, const Routing& routing, int64_t out_rows,
                                 Random& random) {
  std::vector<int64_t> all(buffer == ends_buffer ? routing.groups : routing.total);
  if (buffer == ends_buffer) {
    int64_t shares = 0;
    for (int64_t& end : all) end = shares += 8 + int64_t(random() % 17);
    const int64_t total = out_rows > 0 ? std::min(routing.total, out_rows) : routing.total;
    for (int64_t& end : all) end = std::llround(double(end) / double(shares) * double(total));
  } else if (buffer == gather_buffer) {
    for (int64_t& row : all) row = int64_t(random() % routing.gathered_rows);
  } else {
    all.resize(std::max(routing.total, out_rows));
    std::iota(all.begin(), all.end(), 0);
    std::shuffle(all.begin(), all.begin() + out_rows, random);
  }
  return all;
}

}  // namespace

TrialArray::TrialArray(int own_buffer, const ArrayView& stored) : buffer(own_buffer), view(stored) {
  int64_t below = 0;
  int64_t above = 0;
  for (int axis = 0; axis < view.rank; ++axis) {
    const int64_t reach = (view.extents[axis] - 1) * view.strides[axis] * bytes_of(view.type);
    (reach < 0 ? below : above) += std::abs(reach);
  }
  first = round_up(below, guard_bytes) + guard_bytes + misalignment(view);
  size = round_up(first + above + bytes_of(view.type), guard_bytes) + guard_bytes;
}

int64_t TrialArray::offset(const Index& index) const {
  int64_t elements = 0;
  for (int axis = 0; axis < 4; ++axis) elements += index[axis] * view.strides[axis];
  return first + elements * bytes_of(view.type);
}

double TrialArray::at(const Index& index) const {
  return load_element(view.type, &bytes[offset(index)]);
}

std::vector<TrialArray> trial_arrays(GemmProblem piece) {
  std::vector<TrialArray> all;
  for (const auto& [operand, role] : piece.operands()) {
    const int buffer = operand->buffer;
    if (buffer == no_buffer || buffer == workspace_buffer ||
        std::ranges::count(all, buffer, &TrialArray::buffer) > 0) {
      continue;
    }
    TrialArray& array = all.emplace_back(buffer, stored_view(piece, *operand, role));
    for (int index = 0; index < (piece.fusion ? std::ssize(piece.fusion->results) : 1); ++index) {
      if (buffer == GemmArrays::result_buffer(index)) array.result = index;
    }
  }
  if (!piece.routing) return all;
  const auto add_indices = [&](const Operand& indices) {
    ArrayView view = indices.view;
    view.strides[0] = 1;
    while (view.rank < 4) view = runtime::insert_axis(view, 0);
    all.emplace_back(indices.buffer, view);
  };
  const Routing& routing = *piece.routing;
  add_indices(routing.ends);
  if (routing.gather) add_indices(*routing.gather);
  if (routing.scatter) add_indices(*routing.scatter);
  return all;
}

void fill(TrialArray& array, const GemmProblem& piece) {
  const int buffer = array.buffer;
  const DataType type = array.view.type;
  array.bytes.assign(array.size, TrialArray::poison);
  if (array.result >= 0) return;
  Random random(buffer);
  if (const int side = side_of(buffer); side >= 0) {
    fill_factor(array, piece, side, random);
  } else if (piece.routing && piece.fusion && buffer >= ends_buffer && buffer <= scatter_buffer) {
    const int64_t out_rows = piece.routing->scatter ? scattered_rows(*piece.fusion) : 0;
    const std::vector<int64_t> indices = indices_for(buffer, *piece.routing, out_rows, random);
    for (int64_t at = 0; at < array.view.extents[3]; ++at)
      store_element(type, &array.bytes[array.offset({0, 0, 0, at})], double(indices[at]));
  } else if (is_scale(buffer)) {
    draw(array.bytes, type, powers_of_two, random);
  } else {
    draw(array.bytes, type, whole_numbers, random);
  }
}

std::vector<float> trial_scalars(const GemmProblem& piece, std::vector<float> scalars) {
  // Sums are brought near one, where an epilogue's functions are not flat and 8 bits hold them.
  const int64_t terms = piece.fusion ? std::min(piece.k(), most_terms) : piece.k();
  const float shrinking = std::ldexp(1.0F, -int(std::bit_width(uint64_t(terms))) / 2);
  scalars[alpha_scalar] = piece.fusion && piece.fusion->whole ? 2 : shrinking;
  scalars[beta_scalar] = -1;
  if (piece.fusion) {
    std::ranges::fill(std::span(scalars).last(factor_buffers.size()), 0.5F);
  } else {
    const std::array<Scalar, 2> wide{scalars[alpha_scalar], scalars[beta_scalar]};
    std::memcpy(&scalars[fixed_scalars], wide.data(), sizeof(wide));
  }
  return scalars;
}

}  // namespace estoc::ops
