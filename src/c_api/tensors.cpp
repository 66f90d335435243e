// Turns the C API's tensors into views and factors, and back.
#include <algorithm>
#include <cstring>
#include <limits>

#include "c_api/arguments.hpp"

namespace estoc::c_api {
namespace {

static_assert(ESTOC_MAX_RANK == ArrayView::max_rank);
static_assert(ESTOC_SPARSE_2_4 - ESTOC_INT4 == int(PackedFormat::sparse));

estoc_tensor whole(const estoc_tensor* pointer, const char* name) {
  return grown(pointer, offsetof(estoc_tensor, packing), name);
}

int to_place(const estoc_tensor& tensor, const char* name) {
  within(tensor.place, ESTOC_UNKNOWN_PLACE, ESTOC_ON_GPU, {name, "place"},
         "ESTOC_UNKNOWN_PLACE, ESTOC_ON_HOST or ESTOC_ON_GPU");
  if (tensor.place == ESTOC_UNKNOWN_PLACE) return ArrayView::unknown_place;
  if (tensor.place == ESTOC_ON_HOST) return ArrayView::on_host;
  return within(tensor.gpu, 0, std::numeric_limits<int32_t>::max(), {name, "gpu"}, "0 or more");
}

int rank_of(const estoc_tensor& tensor, const char* name) {
  return within(tensor.rank, 0, ESTOC_MAX_RANK, {name, "rank"}, "from 0 to 8");
}

ArrayView view_of(const estoc_tensor& tensor, const char* name) {
  ArrayView view;
  view.data = const_cast<void*>(tensor.data);
  view.type = to_type(tensor.type, {name, "type"});
  view.rank = rank_of(tensor, name);
  std::copy_n(tensor.extents, view.rank, view.extents.begin());
  std::copy_n(tensor.strides, view.rank, view.strides.begin());
  view.place = to_place(tensor, name);
  view.conjugated = to_flag(tensor.conjugated, {name, "conjugated"});
  return view;
}

PackedShape to_packed(const estoc_packing& packing, const char* name) {
  constexpr std::array codes{Code::int4, Code::int8, Code::e2m1, Code::e2m1, Code::sparse};
  const PackedFormat format = to_format(packing.format, {name, "packing.format"});
  const Packing own{codes.at(int(format)), to_type(packing.type, {name, "packing.type"}),
                    packing.group, packing.zeros != 0};
  if (format_of(own) != format) refuse({name, "packing.type"}, "does not suit its format");
  return {own, packing.lines, packing.k, packing.is_b != 0};
}

Scaling to_scaling(const estoc_scaling* pointer, const char* name) {
  const std::string own = std::string(name) + ".scaling";
  const estoc_scaling& scaling = sized(pointer, own.c_str());
  if (scaling.tensor == nullptr) return {.number = scaling.number};
  Scaling made{.array = to_view(scaling.tensor, (own + ".tensor").c_str())};
  if (scaling.block[0] != 0 || scaling.block[1] != 0) made.block = std::to_array(scaling.block);
  return made;
}

int32_t type_constant(DataType type) { return static_cast<int32_t>(type) + ESTOC_F16; }

}  // namespace

std::vector<int64_t> to_shape(const estoc_tensor* pointer, const char* name) {
  const estoc_tensor tensor = whole(pointer, name);
  return {tensor.extents, tensor.extents + rank_of(tensor, name)};
}

PackedFormat to_format(int32_t format, Name name) {
  within(format, ESTOC_INT4, ESTOC_SPARSE_2_4, name, "one of ESTOC_INT4 to ESTOC_SPARSE_2_4");
  return static_cast<PackedFormat>(format - ESTOC_INT4);
}

ArrayView to_view(const estoc_tensor* pointer, const char* name) {
  const estoc_tensor tensor = whole(pointer, name);
  if (tensor.packing.format != ESTOC_NOT_PACKED || tensor.scaling != nullptr) {
    refuse({name}, "is packed or scaled; here it must be plain");
  }
  return view_of(tensor, name);
}

Factor to_factor(const estoc_tensor* pointer, const char* name) {
  const estoc_tensor tensor = whole(pointer, name);
  Factor factor = view_of(tensor, name);
  if (tensor.packing.format != ESTOC_NOT_PACKED) factor.packed = to_packed(tensor.packing, name);
  if (tensor.scaling != nullptr) factor.scaling = to_scaling(tensor.scaling, name);
  return factor;
}

void describe(const Factor& factor, estoc_tensor* pointer, const char* name) {
  estoc_tensor tensor{};
  tensor.size = (factor.packed ? grown(pointer, offsetof(estoc_tensor, conjugated), name)
                               : whole(pointer, name))
                    .size;
  tensor.data = factor.data;
  tensor.type = type_constant(factor.type);
  tensor.rank = factor.rank;
  std::ranges::copy(factor.extents, tensor.extents);
  std::ranges::copy(factor.strides, tensor.strides);
  tensor.place = factor.place == ArrayView::on_host ? ESTOC_ON_HOST : ESTOC_UNKNOWN_PLACE;
  if (factor.place >= 0) tensor.place = ESTOC_ON_GPU;
  tensor.gpu = std::max(factor.place, 0);
  if (factor.packed) {
    const auto [format, lines, k, is_b] = *factor.packed;
    tensor.packing = {static_cast<int32_t>(format_of(format)) + ESTOC_INT4,
                      type_constant(format.type),
                      format.group,
                      format.zeros,
                      lines,
                      k,
                      is_b};
  }
  std::memcpy(pointer, &tensor, std::min(tensor.size, sizeof tensor));
}

}  // namespace estoc::c_api
