// Turns the C API's arguments into the library's. It checks only what C's types cannot.
#include "c_api/arguments.hpp"

#include <algorithm>
#include <span>

namespace estoc::c_api {
namespace {

/// A garbage `size` must not send the search for new fields far past the struct.
constexpr std::size_t max_struct_bytes = 1024;

static_assert(ESTOC_I64 == data_type_count, "Give each DataType a constant, in the same order.");
static_assert(ESTOC_FAST == int(Precision::fast) && ESTOC_AS_TF32 == int(Precision::tf32));

GemmOptions to_options(const estoc_gemm_options& options) {
  return {.alpha = {options.alpha, options.alpha_imag},
          .beta = {options.beta, options.beta_imag},
          .precision = to_precision(options.precision),
          .stream = options.stream,
          .allocator = to_allocator(options.allocator, options.allocator_context),
          .tuning = to_tuning(options)};
}

}  // namespace

void refuse(Name name, const std::string& reason) {
  std::string text = name.argument;
  if (name.field != nullptr) text.append(".").append(name.field);
  throw Failure(ESTOC_BAD_ARGUMENT, Error(text + " " + reason));
}

int32_t within(int32_t value, int32_t first, int32_t last, Name name, const char* rule) {
  if (value < first || value > last) {
    refuse(name, "is " + std::to_string(value) + "; it must be " + rule);
  }
  return value;
}

void check_size(const void* data, std::size_t first_bytes, std::size_t known_bytes,
                const char* name) {
  const std::size_t size = *static_cast<const std::size_t*>(data);
  if (size < first_bytes || size > max_struct_bytes) {
    refuse({name, "size"}, "is " + std::to_string(size) + "; it must be the struct's size, " +
                               std::to_string(known_bytes));
  }
  const auto later =
      std::span(static_cast<const char*>(data), size).subspan(std::min(size, known_bytes));
  if (std::ranges::any_of(later, [](char byte) { return byte != 0; })) {
    refuse({name}, std::string("sets a field that Estoc ") + estoc_version() + " does not have");
  }
}

bool to_flag(int64_t flag, Name name) {
  if (flag != 0 && flag != 1) refuse(name, "is " + std::to_string(flag) + "; it must be 0 or 1");
  return flag == 1;
}

DataType to_type(int32_t type, Name name) {
  within(type, ESTOC_F16, ESTOC_I64, name, "one of ESTOC_F16 to ESTOC_I64");
  return static_cast<DataType>(type - ESTOC_F16);
}

std::optional<DataType> to_type_if_set(int32_t type, Name name) {
  return type == 0 ? std::nullopt : std::optional(to_type(type, name));
}

std::optional<bool> to_choice(int32_t choice, Name name) {
  within(choice, ESTOC_AUTOMATIC, ESTOC_YES, name, "ESTOC_AUTOMATIC, ESTOC_NO or ESTOC_YES");
  return choice == ESTOC_AUTOMATIC ? std::nullopt : std::optional(choice == ESTOC_YES);
}

Precision to_precision(int32_t precision) {
  return static_cast<Precision>(within(precision, ESTOC_FULL, ESTOC_AS_TF32,
                                       {"options", "precision"},
                                       "ESTOC_FULL, ESTOC_FAST or ESTOC_AS_TF32"));
}

WorkspaceAllocator to_allocator(estoc_allocator allocator, void* context) {
  if (allocator == nullptr) return {};
  return [allocator, context](std::size_t bytes) {
    if (void* const memory = allocator(bytes, context)) return memory;
    throw Failure(ESTOC_OUT_OF_MEMORY,
                  Error("the allocator gave null for " + std::to_string(bytes) + " bytes"));
  };
}

estoc_gemm_options all_options(const estoc_gemm_options* pointer) {
  if (pointer == nullptr) return estoc_gemm_defaults();
  return grown(pointer, offsetof(estoc_gemm_options, alpha_imag), "options");
}

GemmCall to_call(const estoc_tensor* a, const estoc_tensor* b, const estoc_tensor* c,
                 const estoc_tensor* out, const estoc_gemm_options* options) {
  const estoc_gemm_options all = all_options(options);
  GemmOptions plain = to_options(all);
  if (c != nullptr) plain.c = to_view(c, "c");
  if (all.routine != ESTOC_GEMM) return to_routine_call(a, b, out, plain, all);
  if (all.upper != 0 || all.right != 0 || all.unit_diagonal != 0) {
    refuse({"options"}, "sets upper, right or unit_diagonal; a GEMM takes none of them");
  }
  GemmCall call{to_factor(a, "a"), to_factor(b, "b"), to_view(out, "out"), std::move(plain)};
  add_fusion(call, all.fusion);
  return call;
}

char* copy_of(const std::string& text) {
  char* const copy = new char[text.size() + 1];
  std::copy_n(text.c_str(), text.size() + 1, copy);
  return copy;
}

void check_index(std::size_t index, std::size_t count) {
  if (index < count) return;
  refuse({"index"},
         "is " + std::to_string(index) + "; it must be less than " + std::to_string(count));
}

}  // namespace estoc::c_api

void estoc_free(char* text) { delete[] text; }
