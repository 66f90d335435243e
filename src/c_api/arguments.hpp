// Turns the C API's arguments into the library's. It checks only what C's types cannot.
#pragma once

#include <algorithm>
#include <cstring>
#include <optional>
#include <string>

#include "c_api/status.hpp"
#include "estoc/attention.hpp"
#include "estoc/conv.hpp"
#include "estoc/gemm.hpp"
#include "estoc/linalg.hpp"
#include "estoc/weights.hpp"

namespace estoc::c_api {

/// An argument or one of its fields, as a message spells it.
struct Name {
  const char* argument;
  const char* field = nullptr;
};

[[noreturn]] void refuse(Name name, const std::string& reason);

template <class T>
T& required(T* pointer, const char* name) {
  if (pointer == nullptr) refuse({name}, "is null");
  return *pointer;
}

/// `guarded`, for a function that puts what `body` returns into `answer`, or zero on failure.
template <class T>
estoc_status answering(const char* function, T* answer, const char* name, const auto& body) {
  return guarded(function, [&] {
    required(answer, name) = T{};
    *answer = body();
  });
}

/// `rule` says in words what the range does in numbers.
int32_t within(int32_t value, int32_t first, int32_t last, Name name, const char* rule);

/// Refuses a struct that is smaller than its first version, or uses fields that came later.
void check_size(const void* data, std::size_t first_bytes, std::size_t known_bytes,
                const char* name);

/// For a struct that has never grown.
template <class Struct>
const Struct& sized(const Struct* pointer, const char* name) {
  static_assert(offsetof(Struct, size) == 0);
  check_size(&required(pointer, name), sizeof(Struct), sizeof(Struct), name);
  return *pointer;
}

/// For one that has. A struct of an earlier version, of at least `first_bytes`, gets zeros.
template <class Struct>
Struct grown(const Struct* pointer, std::size_t first_bytes, const char* name) {
  check_size(&required(pointer, name), first_bytes, sizeof(Struct), name);
  Struct whole{};
  std::memcpy(&whole, pointer, std::min(pointer->size, sizeof whole));
  return whole;
}

/// A field that is 0 or 1.
bool to_flag(int64_t flag, Name name);

DataType to_type(int32_t type, Name name);
std::optional<DataType> to_type_if_set(int32_t type, Name name);
std::optional<bool> to_choice(int32_t choice, Name name);
Precision to_precision(int32_t precision);
ArrayView to_view(const estoc_tensor* pointer, const char* name);

/// Reads only the rank and the extents.
std::vector<int64_t> to_shape(const estoc_tensor* pointer, const char* name);

/// For a tensor that may be packed or scaled.
Factor to_factor(const estoc_tensor* pointer, const char* name);

PackedFormat to_format(int32_t format, Name name);
WorkspaceAllocator to_allocator(estoc_allocator allocator, void* context);

/// Sets every field but `size`, and leaves out the scale.
void describe(const Factor& factor, estoc_tensor* pointer, const char* name);

/// Takes the fusion's epilogue and arguments, and appends its further results.
void add_epilogue(const estoc_fusion& fusion, Epilogue& epilogue,
                  std::vector<EpilogueArgument>& args, ArrayViews& out);

void add_fusion(GemmCall& call, const estoc_fusion* pointer);

/// Every field, or the defaults for null.
estoc_gemm_options all_options(const estoc_gemm_options* pointer);

/// The GEMM that computes `options.routine`. `plain` has the options that the two share.
GemmCall to_routine_call(const estoc_tensor* a, const estoc_tensor* b, const estoc_tensor* out,
                         const GemmOptions& plain, const estoc_gemm_options& options);

/// The call refers to the name in `options`.
GemmCall to_call(const estoc_tensor* a, const estoc_tensor* b, const estoc_tensor* c,
                 const estoc_tensor* out, const estoc_gemm_options* options);

ConvCall to_call(const estoc_conv_call* call, const estoc_conv_options* options);
linalg::Call to_call(const estoc_linalg_call* call, const estoc_linalg_options* options);

inline const char* or_empty(const char* text) { return text != nullptr ? text : ""; }

AttentionCall to_call(const estoc_attention_call* call);

/// For options that have a GEMM's overrides.
GemmTuning to_tuning(const auto& options) {
  return {.operation = or_empty(options.operation),
          .swap = to_choice(options.swap, {"options", "swap"}),
          .in_place = to_choice(options.in_place, {"options", "in_place"}),
          .split_k = options.split_k,
          .max_sms = options.max_sms,
          .architecture = options.architecture};
}

/// A copy for the caller to free.
char* copy_of(const std::string& text);

/// Refuses an index past the end of a list.
void check_index(std::size_t index, std::size_t count);

}  // namespace estoc::c_api
