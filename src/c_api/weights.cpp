// The C API for packing, unpacking, saving, loading and quantising.
#include <algorithm>

#include "c_api/arguments.hpp"
#include "estoc/quantize.hpp"

using namespace estoc;
using namespace estoc::c_api;

struct estoc_loaded {
  LoadedWeights weights;
};

namespace {

static_assert(ESTOC_WHOLE == Weights::whole_column && ESTOC_WHOLE == whole_side);

RunOptions to_options(const estoc_run_options* pointer) {
  if (pointer == nullptr) return {};
  const estoc_run_options& options = sized(pointer, "options");
  return {options.stream, to_allocator(options.allocator, options.allocator_context)};
}

Weights to_weights(const estoc_tensor* q, const estoc_tensor* scale, const estoc_tensor* zero,
                   int64_t group = 0) {
  Weights weights{.q = to_view(q, "q"), .group = group};
  if (scale != nullptr) weights.scale = to_view(scale, "scale");
  if (zero != nullptr) weights.zero = to_view(zero, "zero");
  return weights;
}

ScaleBlock to_block(const int64_t* block) {
  return block != nullptr ? ScaleBlock({block[0], block[1]}) : std::nullopt;
}

void describe_part(const std::optional<ArrayView>& view, estoc_tensor* tensor, const char* name) {
  if (view) return describe(*view, tensor, name);
  if (tensor != nullptr) refuse({name}, "is given; it must be null, as these weights have none");
}

}  // namespace

estoc_status estoc_pack_result(int32_t format, const estoc_tensor* q, const estoc_tensor* scale,
                               const estoc_tensor* zero, int64_t group, estoc_tensor* out) {
  return guarded(__func__, [&] {
    describe(pack_result(to_format(format, {"format"}), to_weights(q, scale, zero, group)), out,
             "out");
  });
}

estoc_status estoc_pack(const estoc_tensor* q, const estoc_tensor* scale, const estoc_tensor* zero,
                        const estoc_tensor* out, const estoc_run_options* options) {
  return guarded(__func__, [&] {
    const Factor bytes = to_factor(out, "out");
    if (!bytes.packed) refuse({"out"}, "has no packing; it must come from estoc_pack_result");
    const Packing packing = bytes.packed->format;
    const Weights weights =
        to_weights(q, scale, zero, packing.group == 0 ? Weights::whole_column : packing.group);
    if (pack_result(format_of(packing), weights).packed != bytes.packed) {
      refuse({"out", "packing"}, "is not what estoc_pack_result gives for these tensors");
    }
    pack(format_of(packing), weights, bytes, to_options(options));
  });
}

estoc_status estoc_unpack_result(const estoc_tensor* packed, estoc_tensor* q, estoc_tensor* scale,
                                 estoc_tensor* zero) {
  return guarded(__func__, [&] {
    const Weights parts = unpack_result(to_factor(packed, "packed"));
    describe(parts.q, q, "q");
    describe_part(parts.scale, scale, "scale");
    describe_part(parts.zero, zero, "zero");
  });
}

estoc_status estoc_unpack(const estoc_tensor* packed, const estoc_tensor* q,
                          const estoc_tensor* scale, const estoc_tensor* zero,
                          const estoc_run_options* options) {
  return guarded(__func__, [&] {
    unpack(to_factor(packed, "packed"), to_weights(q, scale, zero), to_options(options));
  });
}

estoc_status estoc_save(const estoc_tensor* packed, const char* path, estoc_stream stream) {
  return guarded(__func__,
                 [&] { save(to_factor(packed, "packed"), &required(path, "path"), stream); });
}

estoc_status estoc_load_packed(const char* path, estoc_tensor* packed, estoc_loaded** loaded) {
  return answering(__func__, loaded, "loaded", [&] {
    LoadedWeights weights = load_packed(&required(path, "path"));
    describe(weights.packed, packed, "packed");
    return new estoc_loaded{std::move(weights)};
  });
}

void estoc_loaded_destroy(estoc_loaded* loaded) { delete loaded; }

estoc_status estoc_quantize_result(const estoc_tensor* x, int32_t type, const int64_t* block,
                                   estoc_tensor* q, estoc_tensor* scale) {
  return guarded(__func__, [&] {
    const Factor result =
        quantize_result(to_view(x, "x"), to_type(type, {"type"}), to_block(block));
    describe(result, q, "q");
    describe_part(result.scaling.value_or(Scaling{}).array, scale, "scale");
  });
}

estoc_status estoc_quantize(const estoc_tensor* x, const int64_t* block, const estoc_tensor* q,
                            const estoc_tensor* scale, estoc_scaling* scaling,
                            const estoc_run_options* options) {
  return guarded(__func__, [&] {
    if (scaling != nullptr) sized(scaling, "scaling");
    // `q` may point to `scaling` already.
    const Factor result = quantize(to_view(x, "x"), to_factor(q, "q"), to_view(scale, "scale"),
                                   to_block(block), to_options(options));
    if (scaling == nullptr) return;
    const auto sides = result.scaling.value_or(Scaling{}).block.value_or(std::array<int64_t, 2>{});
    *scaling = {scaling->size, scale, 1, {sides[0], sides[1]}};
  });
}
