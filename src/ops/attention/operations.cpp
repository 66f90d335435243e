// Lists the tilings of attention, and writes their configurations out as C++.
#include "ops/attention/operations.hpp"

#include "estoc/attention.hpp"
#include "estoc/kernel/attention/params.hpp"
#include "ops/expression.hpp"
#include "ops/gemm/sources.hpp"
#include "runtime/simulated_device.hpp"
#include "runtime/views.hpp"

namespace estoc {
namespace {

using attend::Tiling;
using runtime::text;

constexpr std::array tilings{
    // Long sequences, from the smallest heads to the largest.
    Tiling{true, 192, 128, 12}, Tiling{true, 128, 128, 8}, Tiling{true, 128, 128, 8, 2},
    Tiling{true, 128, 96, 8}, Tiling{true, 128, 80, 8}, Tiling{true, 128, 64, 8},
    // Few queries.
    Tiling{true, 64, 128, 4}, Tiling{true, 64, 64, 4},
    // Any GPU.
    Tiling{false, 128, 64, 4}, Tiling{false, 128, 32, 4}, Tiling{false, 64, 64, 4},
    Tiling{false, 64, 32, 4}, Tiling{false, 16, 32, 1}, Tiling{false, 16, 16, 1}};

struct AttentionManifest final : Manifest {
  AttentionManifest() {
    for (const Tiling& tiling : tilings) {
      auto one = std::make_unique<ops::AttentionOperation>(tiling);
      all.push_back(one.get());
      add(std::move(one));
    }
  }

  std::vector<const ops::AttentionOperation*> all;
};

const AttentionManifest& only_manifest() {
  static const AttentionManifest& only = *new AttentionManifest;
  return only;
}

std::string tiling_source(const Tiling& tiling) {
  return text("{.wgmma = ", ops::spelled(tiling.wgmma), ", .rows = ", tiling.rows,
              ", .keys = ", tiling.keys, ", .warps = ", tiling.warps,
              ", .cluster = ", tiling.cluster, "}");
}

}  // namespace

const Manifest& attention_manifest() { return only_manifest(); }

namespace ops {

AttentionOperation::AttentionOperation(Tiling tiling)
    : Operation("attention",
                text("attention_", tiling.rows, "x", tiling.keys, tiling.wgmma ? "_wgmma" : "_mma",
                     tiling.cluster > 1 ? text("_cluster", tiling.cluster) : "")),
      tiling(tiling) {}

OperationDescription AttentionOperation::details(int /*architecture*/) const {
  using enum DataType;
  return {.types = {f16, bf16},
          .out_types = {f16, bf16, f32},
          .architectures = tiling.wgmma ? std::vector{hopper} : runtime::simulated_architectures(),
          .tile = {tiling.rows, tiling.keys, 1},
          .cluster = {tiling.cluster, 1},
          .warps = tiling.warps,
          .loop = loop_names.at(tiling.wgmma ? 0 : 1),
          .config = "attend::Tiling" + tiling_source(tiling)};
}

const std::vector<const AttentionOperation*>& attention_operations() { return only_manifest().all; }

std::string config_source(const attend::Config& config) {
  return text("attend::Config{.architecture = ", config.architecture,
              ", .tiling = ", tiling_source(config.tiling), ", .type = ", type_source(config.type),
              ", .out_type = ", type_source(config.out_type), ", .dim = ", config.dim,
              ", .value_dim = ", config.value_dim, ", .causal = ", ops::spelled(config.causal),
              ", .output = attend::Output::",
              std::array{"vectors", "elements", "parts"}.at(int(config.output)), "}");
}

runtime::KernelSource attention_source(const attend::Config& config) {
  const attend::Resources needs(config);
  const bool wgmma = config.tiling.wgmma;
  return kernel(
      {.name = "estoc_attention",
       .header = wgmma ? "hopper_kernel.hpp" : "all_threads_kernel.hpp",
       .bounds = text(needs.threads, ", ", needs.blocks_per_sm),
       .params = wgmma ? "attend::TmaParams" : "attend::Params",
       .function = text(wgmma ? "attend::attend_by_warpgroups<" : "attend::attend_by_warps<",
                        config_source(config), ">"),
       .family = "attention"});
}

runtime::KernelSource merge_source(DataType out_type) {
  return kernel({.name = "estoc_merge_attention",
                 .header = "merge_kernel.hpp",
                 .bounds = text(attend::MergeParams::threads),
                 .params = "attend::MergeParams",
                 .function = text("attend::merge_parts<TypeOf<", type_source(out_type), ">>"),
                 .family = "attention"});
}

}  // namespace ops
}  // namespace estoc
