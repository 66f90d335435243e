// The GEMM's manifest: it names, checks, describes and runs operations.
#include <algorithm>
#include <cstdio>
#include <set>

#include "ops/factor.hpp"
#include "ops/gemm/fitting.hpp"
#include "ops/gemm/narrow.hpp"
#include "ops/gemm/rehearsal.hpp"
#include "ops/gemm/sources.hpp"
#include "ops/operands.hpp"
#include "runtime/gpu_text.hpp"
#include "runtime/simulated_device.hpp"

namespace estoc {
namespace {

using runtime::text;

std::string operation_name(const GemmConfig& config) {
  constexpr std::array splits{"", "_splitcluster", "_splitworkspace", "_stream"};
  const std::string tile =
      text("gemm_", config.tile.m, "x", config.tile.n, "x", config.tile.k, "_");
  const char* split = splits[static_cast<int>(config.split)];
  if (config.loop == Loop::all_threads) {
    return text(tile, "mma_", config.warps.m, "x", config.warps.n, "warps_", config.blocks_per_sm,
                "persm", split);
  }
  const std::string schedule = config.ping_pong        ? "pingpong"
                               : k_teams(config) > 1   ? text(k_teams(config), "teams")
                               : config.consumers == 1 ? "single"
                                                       : "cooperative";
  return text(tile, config.cluster.m, "x", config.cluster.n, "_", schedule,
              config.blocks_per_sm == 2 ? "_light" : "", split,
              is_fitted(config) ? text("_of", config.widest) : "");
}

/// The config with defaults for all that the GPU and the operands decide. Throws unless a kernel
/// can have it. Hopper has the most shared memory, and a store by elements has no rules.
GemmConfig checked(const GemmConfig& given) {
  const GemmConfig plain = parse_gemm_config(gemm_config_text(given));
  GemmConfig trial = plain;
  trial.d.store = Store::elements;
  const char* const reason = refusal(trial);
  for (int majors = 0; majors < 4; ++majors) {
    trial.a.k_major = majors % 2 == 0;
    trial.b.k_major = majors < 2;
    if (refusal(trial) == nullptr) return plain;
  }
  ops::refuse("gemm", "no kernel can have the config '", gemm_config_text(given), "'. ", reason);
}

/// The kernel for aligned operands of those layouts, in whichever orientation has one.
std::optional<GemmConfig> kernel_for(const GemmConfig& config, std::string_view layouts,
                                     DataType type, DataType out_type) {
  ops::GemmTraits traits{.size = {1, 1, 1, 1}, .out_type = out_type};
  traits.inputs[0].format = {type, layouts[0] == 'r'};
  traits.inputs[1].format = {type, layouts[1] == 'c'};
  traits.promotion = ops::is_fp8(type) ? ops::longest_run : 0;
  traits.whole = ops::is_int8(type);
  traits.parts = type == DataType::f32 || type == DataType::c64 ? 3 : 1;
  traits.store[layouts[2] == 'r' ? 1 : 0] = Store::elements;
  for (const bool swap : {false, true}) {
    const GemmConfig kernel = ops::specialise(config, traits, swap);
    if (refusal(kernel) == nullptr) return kernel;
  }
  return {};
}

GemmOptions with_operation(const GemmOperation& operation, GemmOptions options) {
  if (gemm_manifest().find(operation.name()) != &operation) {
    ops::refuse("gemm", operation.name(), " is not in the manifest; append it first");
  }
  options.tuning.operation = operation.name();
  return options;
}

}  // namespace

std::string GemmOperation::refusal(const GemmCall& call, std::string_view gpu) const {
  if (!gpu.empty()) runtime::parse_gpu(gpu);  // A mistake here is no answer to the question.
  try {
    ops::rehearse({call.a, call.b, call.out, with_operation(*this, call.options), call.grouping},
                  gpu);
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

void GemmOperation::run(const Factor& a, const Factors& b, const ArrayViews& out,
                        GemmOptions options) const {
  gemm(a, b, out, with_operation(*this, std::move(options)));
}

ConfiguredGemm::ConfiguredGemm(const GemmConfig& config, std::string name)
    : GemmOperation(name.empty() ? operation_name(checked(config)) : std::move(name)),
      config_(checked(config)) {}

OperationDescription ConfiguredGemm::details(int architecture) const {
  using enum DataType;
  OperationDescription own{.types = {f16, bf16},
                           .out_types = {f16, bf16, f32},
                           .tile = {config_.tile.m, config_.tile.n, config_.tile.k},
                           .cluster = {config_.cluster.m, config_.cluster.n},
                           .warps = GemmResources(config_).threads / 32,
                           .loop = ops::loop_names[static_cast<int>(config_.loop)],
                           .split = ops::split_names[static_cast<int>(config_.split)]};
  const std::vector<int> known = runtime::simulated_architectures();
  std::set<int> architectures(known.begin(), known.end());
  architectures.insert(architecture);
  for (const int each : architectures) {
    GemmConfig config = config_;
    config.architecture = each;
    std::vector<std::string> layouts;
    std::optional<GemmConfig> first;
    for (const char* form : {"rcr", "rcc", "rrr", "rrc", "ccr", "ccc", "crr", "crc"}) {
      const std::optional<GemmConfig> kernel = kernel_for(config, form, bf16, bf16);
      if (kernel) layouts.emplace_back(form);
      if (!first) first = kernel;
    }
    if (!first) continue;
    own.architectures.push_back(each);
    if (each != architecture && own.architectures.size() > 1) continue;
    own.layouts = std::move(layouts);
    own.stages = GemmResources(*first).stages;
    own.shared_bytes = GemmResources(*first).shared_bytes;
    own.config = ops::config_source(*first);
  }
  GemmConfig described = config_;
  const bool runs =
      std::ranges::count(own.architectures, architecture) > 0 || own.architectures.empty();
  described.architecture = runs ? architecture : own.architectures[0];
  for (const DataType type : {e4m3, e5m2, i8, u8, f32, f64, c64, c128}) {
    if (!kernel_for(described, "rcr", type, is_wide(type) ? type : f32)) continue;
    own.types.push_back(type);
    if (type != f32 && type != u8) own.out_types.push_back(type == i8 ? i32 : type);
  }
  return own;
}

const GemmOperation& GemmManifest::append(const GemmConfig& config, std::string name) {
  return append(std::make_unique<ConfiguredGemm>(config, std::move(name)));
}

const GemmOperation& GemmManifest::append(std::unique_ptr<const GemmOperation> operation) {
  return static_cast<const GemmOperation&>(add(std::move(operation)));
}

const GemmOperation& GemmManifest::at(std::string_view name) const {
  if (const Operation* found = find(name)) return static_cast<const GemmOperation&>(*found);
  ops::refuse("gemm", "the operation is '", name, "'; it must be a name in the manifest, such as ",
              operation_name(ops::built_ins().front().config));
}

const Operation* GemmManifest::unlisted(std::string_view name) const {
  int width = 0;
  GemmConfig::Grid cluster;
  // NOLINTNEXTLINE(*-unchecked-string-to-number-conversion): the name is written again to compare.
  std::sscanf(std::string(name).c_str(), "gemm_%*dx%3dx%*d_%1dx%1d", &width, &cluster.m,
              &cluster.n);
  const std::vector<const Operation*> all = operations();
  for (std::size_t index = 0; index < ops::built_ins().size(); ++index) {
    GemmConfig config = ops::built_ins()[index].config;
    config.tile.n = width;
    config.cluster = cluster;
    if (is_fitted(config) && operation_name(config) == name && refusal(config) == nullptr)
      return &ops::refitted(static_cast<const ConfiguredGemm&>(*all[index]), width, cluster);
  }
  return nullptr;
}

GemmManifest& gemm_manifest() {
  static GemmManifest& manifest = *[] {
    auto made = std::make_unique<GemmManifest>();
    for (const ops::BuiltIn& one : ops::built_ins()) made->append(one.config);
    made->append(std::make_unique<TinyGemm>());
    made->append(std::make_unique<ThinGemm>());
    return made.release();
  }();
  return manifest;
}

}  // namespace estoc
