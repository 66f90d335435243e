// Writes configurations out as C++.
#include "ops/gemm/sources.hpp"

#include <array>

#include "estoc/kernel/gemm/gather_rows.hpp"
#include "estoc/kernel/gemm/thin_params.hpp"
#include "ops/expression.hpp"
#include "runtime/views.hpp"

namespace estoc::ops {
namespace {

using ops::spelled;
using runtime::text;

const char* spelled(Loop loop) { return loop_names[static_cast<int>(loop)]; }

std::string spelled(Split split) { return text("Split::", split_names[static_cast<int>(split)]); }

std::string spelled(Store store) {
  return text("Store::",
              std::array{"aligned", "rows", "elements", "columns"}[static_cast<int>(store)]);
}

std::string spelled(Pad pad) {
  return text("Pad::", std::array{"lines", "transpose", "heads"}[static_cast<int>(pad)]);
}

std::string spelled(GemmConfig::Input input) {
  return text("{", type_source(input.type), ", ", spelled(input.k_major),
              input.scale_lines > 0 || input.singly ? text(", ", input.scale_lines) : "",
              input.singly ? ", true" : "", "}");
}

std::string composite_fields(const GemmConfig& config) {
  if (!is_composite(config)) return config.scatters ? ", .scatters = true" : "";
  return text(", .paired = ", spelled(config.paired), ", .groups = Groups::",
              std::array{"none", "rows", "k"}[static_cast<int>(config.groups)],
              ", .gathers = ", spelled(config.gathers), ", .scatters = ", spelled(config.scatters));
}

std::string narrow_fields(const GemmConfig& config) {
  if (!is_narrow(config)) return "";
  const auto [code, type, group, zeros] = config.packing;
  return text(", .packing = {Code::",
              std::array{"none", "int4", "int8", "e2m1", "sparse"}[static_cast<int>(code)], ", ",
              type_source(type), ", ", group, ", ", spelled(zeros),
              "}, .promotion = ", config.promotion, ", .whole = ", spelled(config.whole));
}

std::string scientific_fields(const GemmConfig& config) {
  constexpr std::array trims{"none", "result", "a_lower", "a_upper", "b_lower", "b_upper"};
  return text(config.parts > 1 ? text(", .parts = ", config.parts) : "",
              config.trim != Trim::none ? text(", .trim = Trim::", trims.at(int(config.trim))) : "",
              config.conjugates_a ? ", .conjugates_a = true" : "",
              config.conjugates_b ? ", .conjugates_b = true" : "");
}

std::string window_fields(const GemmConfig& config) {
  if (config.windows.axes == 0) return "";
  return text(", .windows = {", config.windows.axes, ", ", spelled(config.windows.along_k), "}");
}

/// The parts that only some kernels need.
std::string further_headers(const GemmConfig& config) {
  const auto header = [](bool wanted, const char* name) {
    return wanted ? text("#include \"estoc/kernel/gemm/", name, ".hpp\"\n") : "";
  };
  return text(header(is_narrow(config),
                     config.loop == Loop::all_threads ? "narrow_mma_step" : "narrow_wgmma_step"),
              header(config.windows.axes > 0,
                     config.loop == Loop::all_threads ? "windows" : "window_source"),
              header(reads_triangle(config), "triangle_source"),
              header(config.parts > 1, "parts_step"), header(is_wide(config.d.type), "wide"),
              config.a.type == DataType::tf32 ? formats_header : "");
}

std::string spelled(const GemmConfig& config) {
  return text("{.architecture = ", config.architecture, ", .loop = Loop::", spelled(config.loop),
              ", .tile = {", config.tile.m, ", ", config.tile.n, ", ", config.tile.k,
              "}, .warps = {", config.warps.m, ", ", config.warps.n, "}, .cluster = {",
              config.cluster.m, ", ", config.cluster.n, "}, .consumers = ", config.consumers,
              ", .ping_pong = ", spelled(config.ping_pong), ", .split = ", spelled(config.split),
              ", .blocks_per_sm = ", config.blocks_per_sm,
              is_fitted(config) ? text(", .widest = ", config.widest) : "",
              ", .swap = ", spelled(config.swap), ", .skewed = ", spelled(config.skewed),
              ", .a = ", spelled(config.a), ", .b = ", spelled(config.b), ", .d = {",
              type_source(config.d.type), ", ", spelled(config.d.store), "}",
              composite_fields(config), narrow_fields(config), scientific_fields(config),
              window_fields(config), "}");
}

/// Only an epilogue that loads can tell whether the operands are swapped.
bool only_scales(const EpilogueSource& epilogue) { return epilogue.type == EpilogueSource{}.type; }

}  // namespace

runtime::KernelSource kernel(const KernelText& parts) {
  return {parts.name, text("#include \"estoc/kernel/", parts.family, "/", parts.header,
                           "\"\nusing namespace estoc;\n", parts.definitions,
                           "extern \"C\" __global__ void __launch_bounds__(", parts.bounds, ") ",
                           parts.name, "(const __grid_constant__ ", parts.params, " params) {\n  ",
                           parts.function, "(", parts.argument, ");\n}\n")};
}

EpilogueSource adding(DataType c_type, bool whole) {
  return {text("ScaleAndAdd<", type_source(c_type), ", ", spelled(whole), ">")};
}

std::string config_source(const GemmConfig& config) { return text("GemmConfig", spelled(config)); }

runtime::KernelSource gemm_source(GemmConfig config, const EpilogueSource& epilogue, int members) {
  const bool windows = config.windows.axes > 0;
  config = compiled_config(config);
  config.swap = config.swap && (windows || !only_scales(epilogue));
  if (config.split == Split::cluster) config.d.store = Store::elements;
  const char* source = config.loop == Loop::all_threads ? (windows ? "CopyWindows" : "CopySource")
                       : windows                        ? "WindowSource"
                       : reads_triangle(config)         ? "TriangleSource"
                       : config.skewed                  ? "SkewedSource"
                       : is_composite(config)           ? "CompositeSource"
                                                        : "DenseSource";
  const std::string params = text("GemmParams<", epilogue.type, ", ", source, "Params>");
  return kernel({text("estoc_gemm_", config.tile.m, "x", config.tile.n),
                 text(spelled(config.loop), "_kernel.hpp"),
                 text(GemmResources(config).threads, ", ", config.blocks_per_sm),
                 members > 0 ? text("ListParams<", params, ", ", members, ">") : params,
                 text("dense_gemm<", config_source(config), ">"),
                 further_headers(config) + epilogue.definitions,
                 members > 0 ? "params.member_of(isa::cluster_index())" : "params"});
}

runtime::KernelSource combine_source(DataType type, bool swap, const EpilogueSource& epilogue,
                                     int sharers) {
  return kernel({"estoc_combine", "combine.hpp", text(CombineParams<LinearParams>::threads),
                 text("CombineParams<", epilogue.type, ">"),
                 text("combine_partials<", type_source(type), ", ",
                      spelled(swap && !only_scales(epilogue)), ", ", sharers, ">"),
                 epilogue.definitions});
}

runtime::KernelSource thin_source(DataType type, DataType result, int quads, int depth, bool swap,
                                  const EpilogueSource& epilogue) {
  // At this size, ptxas would rather spill than give up a sixth block.
  const char* blocks = quads == 2 && depth == 32 ? ", 5" : "";
  return kernel({"estoc_thin", "thin_kernel.hpp", text(ThinParams<LinearParams>::threads, blocks),
                 text("ThinParams<", epilogue.type, ">"),
                 text("multiply_thin<", type_source(type), ", ", type_source(result), ", ", quads,
                      ", ", depth, ", ", spelled(swap && !only_scales(epilogue)), ">"),
                 epilogue.definitions});
}

runtime::KernelSource pad_source(Pad a, Pad b) {
  return kernel({"estoc_pad", "pad.hpp", text(PadJob::threads), "PadParams",
                 text("pad_operands<", spelled(a), ", ", spelled(b), ">")});
}

runtime::KernelSource spread_source(DataType type, int parts, Other other) {
  constexpr std::array others{"given", "zeros", "unit", "mirrored", "conjugates"};
  return kernel(
      {"estoc_spread", "spread.hpp", text(SpreadParams::threads), "SpreadParams",
       text("spread_operand<TypeOf<", type_source(bytes_of(type) == 1 ? DataType::u8 : type), ">, ",
            parts, ", Other::", others.at(int(other)), ">")});
}

runtime::KernelSource line_scales_source() {
  return kernel({"estoc_line_scales", "spread.hpp", "1024", "SpreadParams", "find_line_scales"});
}

runtime::KernelSource finish_source(DataType c, DataType d) {
  return kernel({"estoc_finish", "wide.hpp", text(FinishParams::threads), "FinishParams",
                 text("finish_partials<TypeOf<", type_source(is_wide(d) ? d : DataType::f32),
                      ">, TypeOf<", type_source(c), ">, TypeOf<", type_source(d), ">>")});
}

runtime::KernelSource fold_source(Fold fold, bool of_all, DataType type) {
  return kernel({"estoc_fold", "fold_kernel.hpp", text(FoldParams::threads), "FoldParams",
                 text("fold_partials<Fold::", fold_names[int(fold)], ", ", of_all ? all_axes : 0,
                      ", TypeOf<", type_source(type), ">>"),
                 bytes_of(type) == 1 ? formats_header : ""});
}

runtime::KernelSource gather_rows_source() {
  return kernel({"estoc_gather_rows", "gather_rows.hpp", text(GatherRowsParams::threads),
                 "GatherRowsParams", "gather_rows"});
}

runtime::KernelSource group_table_source() {
  return kernel({"estoc_group_table", "group_table.hpp", text(GroupTableParams::threads),
                 "GroupTableParams", "tabulate_groups"});
}

}  // namespace estoc::ops
