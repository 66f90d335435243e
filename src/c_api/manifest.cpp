// The C API's manifest and operations. Their handles are the library's own objects.
#include "c_api/arguments.hpp"
#include "estoc/gemm_manifest.hpp"

using namespace estoc;
using namespace estoc::c_api;

namespace {

const Manifest& from_handle(const estoc_manifest* manifest) {
  return required(reinterpret_cast<const Manifest*>(manifest), "manifest");
}

const Operation& from_handle(const estoc_operation* operation) {
  return required(reinterpret_cast<const Operation*>(operation), "operation");
}

const estoc_manifest* to_handle(const Manifest& manifest) {
  return reinterpret_cast<const estoc_manifest*>(&manifest);
}

const estoc_operation* to_handle(const Operation* operation) {
  return reinterpret_cast<const estoc_operation*>(operation);
}

OperationFilter to_filter(const estoc_filter& filter) {
  return {.name = or_empty(filter.name),
          .type = to_type_if_set(filter.type, {"filter", "type"}),
          .out_type = to_type_if_set(filter.out_type, {"filter", "out_type"}),
          .layouts = or_empty(filter.layouts),
          .architecture = filter.architecture,
          .tile = std::to_array(filter.tile)};
}

}  // namespace

estoc_status estoc_attention_manifest(const estoc_manifest** manifest) {
  return answering(__func__, manifest, "manifest", [] { return to_handle(attention_manifest()); });
}

estoc_status estoc_gemm_manifest(const estoc_manifest** manifest) {
  return answering(__func__, manifest, "manifest", [] { return to_handle(gemm_manifest()); });
}

estoc_status estoc_conv_manifest(const estoc_manifest** manifest) {
  return answering(__func__, manifest, "manifest", [] { return to_handle(conv_manifest()); });
}

estoc_status estoc_linalg_manifest(const estoc_manifest** manifest) {
  return answering(__func__, manifest, "manifest", [] { return to_handle(linalg::manifest()); });
}

estoc_status estoc_manifest_count(const estoc_manifest* manifest, size_t* count) {
  return answering(__func__, count, "count",
                   [&] { return from_handle(manifest).operations().size(); });
}

estoc_status estoc_manifest_at(const estoc_manifest* manifest, size_t index,
                               const estoc_operation** operation) {
  return answering(__func__, operation, "operation", [&] {
    const std::vector<const Operation*> operations = from_handle(manifest).operations();
    check_index(index, operations.size());
    return to_handle(operations[index]);
  });
}

estoc_status estoc_manifest_find(const estoc_manifest* manifest, const char* name,
                                 const estoc_operation** operation) {
  return answering(__func__, operation, "operation",
                   [&] { return to_handle(from_handle(manifest).find(&required(name, "name"))); });
}

estoc_status estoc_operation_name(const estoc_operation* operation, const char** name) {
  return answering(__func__, name, "name", [&] { return from_handle(operation).name().c_str(); });
}

estoc_status estoc_operation_describe(const estoc_operation* operation, int32_t architecture,
                                      char** text) {
  return answering(__func__, text, "text",
                   [&] { return copy_of(from_handle(operation).describe(architecture).text()); });
}

estoc_status estoc_operation_passes(const estoc_operation* operation, const estoc_filter* filter,
                                    int* passes) {
  return answering(__func__, passes, "passes", [&] {
    return from_handle(operation).passes(to_filter(sized(filter, "filter")));
  });
}

estoc_status estoc_gemm_append(const char* config, const char* name,
                               const estoc_operation** operation) {
  return answering(__func__, operation, "operation", [&] {
    const GemmConfig parsed = parse_gemm_config(&required(config, "config"));
    return to_handle(&gemm_manifest().append(parsed, or_empty(name)));
  });
}

estoc_status estoc_load_plugin(const char* path) {
  return guarded(__func__, [&] { load_plugin(&required(path, "path")); });
}

estoc_status estoc_gemm_refusal(const estoc_operation* operation, const estoc_tensor* a,
                                const estoc_tensor* b, const estoc_tensor* c,
                                const estoc_tensor* out, const estoc_gemm_options* options,
                                const char* gpu, char** reason) {
  return answering(__func__, reason, "reason", [&] {
    const auto* asked = dynamic_cast<const GemmOperation*>(&from_handle(operation));
    const GemmCall call = to_call(a, b, c, out, options);
    const std::string text =
        asked != nullptr ? asked->refusal(call, or_empty(gpu)) : "It is not a GEMM.";
    return text.empty() ? nullptr : copy_of(text);
  });
}
