// Writes configurations out as C++.
#include "ops/gemm/sources.hpp"

#include <array>

#include "runtime/views.hpp"

namespace estoc::ops {
namespace {

using runtime::text;

const char* spelled(bool value) { return value ? "true" : "false"; }

std::string spelled(DataType type) {
  constexpr std::array names{"f16", "bf16", "f32", "f64", "tf32", "e4m3", "e5m2", "e2m1",
                             "i8",  "u8",   "i4",  "u4",  "i32",  "c64",  "c128"};
  static_assert(names.size() == data_type_count);
  return text("DataType::", names[static_cast<int>(type)]);
}

const char* spelled(Loop loop) { return loop_names[static_cast<int>(loop)]; }

std::string spelled(Split split) { return text("Split::", split_names[static_cast<int>(split)]); }

std::string spelled(Store store) {
  return text("Store::", std::array{"aligned", "rows", "elements"}[static_cast<int>(store)]);
}

std::string spelled(Pad pad) {
  return text("Pad::", std::array{"lines", "transpose", "heads"}[static_cast<int>(pad)]);
}

std::string spelled(GemmConfig::Input input) {
  return text("{", spelled(input.type), ", ", spelled(input.k_major), "}");
}

std::string spelled(const GemmConfig& config) {
  return text("{.architecture = ", config.architecture, ", .loop = Loop::", spelled(config.loop),
              ", .tile = {", config.tile.m, ", ", config.tile.n, ", ", config.tile.k,
              "}, .warps = {", config.warps.m, ", ", config.warps.n, "}, .cluster = {",
              config.cluster.m, ", ", config.cluster.n, "}, .consumers = ", config.consumers,
              ", .ping_pong = ", spelled(config.ping_pong), ", .split = ", spelled(config.split),
              ", .blocks_per_sm = ", config.blocks_per_sm, ", .swap = ", spelled(config.swap),
              ", .skewed = ", spelled(config.skewed), ", .a = ", spelled(config.a),
              ", .b = ", spelled(config.b), ", .d = {", spelled(config.d.type), ", ",
              spelled(config.d.store), "}}");
}

std::string epilogue(std::optional<Addend> c) {
  return c ? text("ScaleAndAdd<", spelled(c->type), ", ", spelled(c->whole), ">") : "Scale";
}

runtime::KernelSource kernel(const std::string& name, const std::string& header,
                             const std::string& bounds, const std::string& params,
                             const std::string& body) {
  return {name,
          text("#include \"estoc/kernel/gemm/", header, "\"\nusing namespace estoc;\n",
               "extern \"C\" __global__ void __launch_bounds__(", bounds, ") ", name,
               "(const __grid_constant__ ", params, " params) {\n  ", body, "(params);\n}\n")};
}

}  // namespace

std::string config_source(const GemmConfig& config) { return text("GemmConfig", spelled(config)); }

runtime::KernelSource gemm_source(GemmConfig config, std::optional<Addend> c) {
  config.swap = config.swap && c;  // Only an epilogue that loads can tell.
  if (config.split == Split::cluster) config.d.store = Store::elements;
  const char* source = config.loop == Loop::all_threads ? "Copy"
                       : config.skewed                  ? "Skewed"
                                                        : "Dense";
  return kernel(text("estoc_gemm_", config.tile.m, "x", config.tile.n),
                text(spelled(config.loop), "_kernel.hpp"),
                text(GemmResources(config).threads, ", ", config.blocks_per_sm),
                text("GemmParams<", epilogue(c), ", ", source, "SourceParams>"),
                text("dense_gemm<", config_source(config), ">"));
}

runtime::KernelSource combine_source(DataType type, bool swap, std::optional<Addend> c) {
  return kernel("estoc_combine", "combine.hpp", text(CombineParams<LinearParams>::threads),
                text("CombineParams<", epilogue(c), ">"),
                text("combine_partials<", spelled(type), ", ", spelled(swap && c), ">"));
}

runtime::KernelSource pad_source(Pad a, Pad b) {
  return kernel("estoc_pad", "pad.hpp", text(PadJob::threads), "PadParams",
                text("pad_operands<", spelled(a), ", ", spelled(b), ">"));
}

}  // namespace estoc::ops
