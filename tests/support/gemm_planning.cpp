// Picks operations from the manifest, and runs plans that the cost model would not have made.
#include "support/gemm_planning.hpp"

#include <set>

#include "ops/gemm/candidates.hpp"

namespace estoc::testing {

std::vector<const ConfiguredGemm*> gemm_operations() {
  std::vector<const ConfiguredGemm*> all;
  for (const Operation* operation : gemm_manifest().operations()) {
    if (const auto* own = dynamic_cast<const ConfiguredGemm*>(operation)) all.push_back(own);
  }
  return all;
}

std::vector<const ConfiguredGemm*> gemm_operations(Share share) {
  std::vector<const ConfiguredGemm*> chosen;
  for (int index = 0; const ConfiguredGemm* operation : gemm_operations()) {
    if ((index++ % 14 == 0) == (share == Share::quick)) chosen.push_back(operation);
  }
  return chosen;
}

std::vector<const ConfiguredGemm*> one_operation_per_split() {
  std::set<std::pair<Loop, Split>> seen;
  std::vector<const ConfiguredGemm*> chosen;
  for (const ConfiguredGemm* operation : gemm_operations()) {
    if (seen.emplace(operation->config().loop, operation->config().split).second)
      chosen.push_back(operation);
  }
  return chosen;
}

GemmSpec deep_layer(const ConfiguredGemm& operation) {
  const GemmConfig& config = operation.config();
  GemmSpec spec = linear_layer(config.tile.m - 8, config.tile.n, int64_t{config.tile.k} * 10 - 8);
  const bool takes_parts = config.split == Split::cluster || config.split == Split::workspace;
  spec.tuning = {.operation = operation.name(),
                 .swap = false,
                 .split_k = takes_parts ? 5 : 0,
                 .max_sms = 5 * config.cluster.m * config.cluster.n};
  return spec;
}

GemmTuning tuning_for(Split split) {
  for (const ConfiguredGemm* operation : gemm_operations()) {
    if (operation->config().split == split) return deep_layer(*operation).tuning;
  }
  throw std::logic_error("the manifest has no operation with that split");
}

PlannedRun run_with_choice(GemmCase& test, uint64_t choice, const ops::LaunchLimits& limits,
                           runtime::Device& device) {
  const GemmOptions options = test.options();
  std::array buffers{test.a.on_device(), test.b.on_device(), test.out.on_device(), ArrayView{},
                     options.c.value_or(ArrayView{})};
  const ArrayView* c = options.c && options.beta != 0 ? &buffers[ops::c_buffer] : nullptr;
  const auto choose = [&](const ops::GemmTraits& traits) {
    const auto candidates = ops::gemm_candidates(traits, device.info(), options.tuning);
    return candidates[choice % candidates.size()];
  };
  runtime::Plan plan =
      ops::plan_launches(device,
                         ops::gemm_problem(buffers[ops::a_buffer], buffers[ops::b_buffer], c,
                                           buffers[ops::out_buffer]),
                         choose, limits);
  TestArray workspace = workspace_of(plan.workspace_bytes);
  buffers[ops::workspace_buffer] = workspace.on_device();
  for (const auto input : {ops::a_buffer, ops::b_buffer, ops::c_buffer})
    buffers[input].writable = false;
  plan.run(std::span(buffers).first(ops::c_buffer + (c != nullptr ? 1 : 0)),
           std::array{float(options.alpha.real), float(options.beta.real)}, nullptr);
  test.out.fetch();
  workspace.fetch();
  ::testing::AssertionResult verdict =
      workspace.guards_intact() ? test.verify()
                                : ::testing::AssertionFailure() << "the workspace was overrun";
  verdict << " (" << plan.description << ")";
  return {verdict, std::move(plan)};
}

TestArray workspace_of(std::size_t bytes) {
  return TestArray({DataType::f32, {static_cast<int64_t>(bytes / 4)}});
}

}  // namespace estoc::testing
