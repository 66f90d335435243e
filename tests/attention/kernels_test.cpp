// No attention kernel spills or has its wgmma serialised, and every head size has one on every GPU.
#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>

#include "estoc/attention.hpp"
#include "ops/attention/operations.hpp"
#include "runtime/simulated_device.hpp"
#include "support/assembly.hpp"

namespace estoc::testing {
namespace {

using attend::Config;
using attend::Output;
using enum DataType;

TEST(AttentionAssembly, IsCleanInTheCommonestKernels) {
  EXPECT_TRUE(assembles_cleanly(ops::attention_source({.causal = true})));
  EXPECT_TRUE(assembles_cleanly(ops::merge_source(bf16)));
}

class FullAttentionAssembly : public ::testing::TestWithParam<const ops::AttentionOperation*> {
 protected:
  /// With the largest heads that fit, of one size or as far apart as may be.
  static std::vector<Config> tightest(Config config) {
    std::vector<Config> all;
    config.tiling = GetParam()->tiling;
    for (const int dim : {0, attend::max_dim}) {
      for (config.value_dim = attend::max_dim; config.value_dim > 0;
           config.value_dim -= attend::dim_multiple) {
        config.dim = dim > 0 ? dim : config.value_dim;
        if (attend::verdict(config).rule == 0) break;
      }
      if (config.value_dim > 0 && (all.empty() || all[0].dim != config.dim)) all.push_back(config);
    }
    return all;
  }
};

TEST_P(FullAttentionAssembly, IsCleanForCommonHeads) {
  for (const int dim : {64, 96, 128}) {
    const Config config{.architecture = GetParam()->tiling.wgmma ? hopper : 80,
                        .tiling = GetParam()->tiling,
                        .dim = dim,
                        .value_dim = dim,
                        .causal = GetParam()->tiling.cluster == 1};
    if (attend::verdict(config).rule != 0) continue;
    EXPECT_TRUE(assembles_cleanly(ops::attention_source(config), config.architecture));
  }
}

TEST_P(FullAttentionAssembly, IsCleanForTheLargestHeadsInEveryForm) {
  for (const Config& form :
       {Config{.causal = true}, Config{.type = f16, .out_type = f16, .output = Output::elements},
        Config{.out_type = f32, .output = Output::parts},
        Config{.architecture = 80, .causal = true}, Config{.architecture = 86},
        Config{.architecture = 100}, Config{.architecture = 120, .causal = true}}) {
    for (const Config& config : tightest(form))
      EXPECT_TRUE(assembles_cleanly(ops::attention_source(config), config.architecture));
  }
}

// If a block starts with fewer, its consumers wait for ever for registers that do not exist.
TEST_P(FullAttentionAssembly, StartsWithTheRegistersThatItHandsOn) {
  const Config config{.tiling = GetParam()->tiling, .dim = 32, .value_dim = 32};
  const attend::Resources needs(config);
  if (needs.producer_registers == 0) return;
  const std::string log = runtime::compile(ops::attention_source(config), runtime::Target::gpu).log;
  EXPECT_GE(needs.threads * std::stoi(log.substr(log.find("Used ") + 5)),
            128 * needs.producer_registers + (needs.threads - 128) * needs.registers);
}

INSTANTIATE_TEST_SUITE_P(, FullAttentionAssembly, ::testing::ValuesIn(ops::attention_operations()),
                         [](const auto& info) { return info.param->name(); });

TEST(AttentionOperations, CoverEveryHeadSizeOnEveryGpuWithoutWgmma) {
  for (const int architecture : runtime::simulated_architectures()) {
    for (int dim = 32; dim <= attend::max_dim; dim += 32) {
      for (int value_dim = 32; value_dim <= attend::max_dim; value_dim += 32) {
        const auto fits = [&](const ops::AttentionOperation* operation) {
          const Config config{architecture, operation->tiling, bf16, bf16, dim, value_dim, true};
          return !config.tiling.wgmma && config.tiling.rows >= 64 &&
                 attend::verdict(config).rule == 0;
        };
        EXPECT_TRUE(std::ranges::any_of(ops::attention_operations(), fits))
            << architecture << " " << dim << " " << value_dim;
      }
    }
  }
}

TEST(AttentionConfig, ThatBreaksARuleFailsToCompileWithItsSentence) {
  const Config config{.tiling = {true, 192, 128, 12}, .dim = 256, .value_dim = 256};
  EXPECT_THAT(
      [&] { runtime::compile(ops::attention_source(config), runtime::Target::simulator); },
      ::testing::ThrowsMessage<Error>(::testing::HasSubstr(attend::verdict(config).sentence)));
}

TEST(AttentionKernels, AreMadeOnlyOfThePublicToolkit) {
  const std::filesystem::path folder = ESTOC_SOURCE_DIR "/include/estoc/kernel/attention";
  for (const auto& file : std::filesystem::directory_iterator(folder)) {
    std::ifstream text(file.path());
    for (std::string line; std::getline(text, line);) {
      if (!line.starts_with("#include")) continue;
      EXPECT_THAT(line, ::testing::ContainsRegex("\"estoc/(core|isa|tile|kernel/attention)/"));
    }
  }
}

}  // namespace
}  // namespace estoc::testing
