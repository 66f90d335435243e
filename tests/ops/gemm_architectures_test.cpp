// Every GPU since Ampere gets kernels that fit it, and a setting runs them on any that has room.
#include <gmock/gmock.h>

#include "ops/gemm/candidates.hpp"
#include "runtime/scoped.hpp"
#include "runtime/simulated_device.hpp"
#include "support/gemm_planning.hpp"

namespace estoc::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::ThrowsMessage;

std::string description_of(const GemmSpec& spec) {
  GemmCase test(spec);
  return plan_gemm(test.a.on_device(), test.b.on_device(), test.out.on_device(), test.options())
      .description();
}

class Architecture : public ::testing::TestWithParam<const char*> {
  ScopedVariable gpu_{"ESTOC_ARCHITECTURE", GetParam()};
};

TEST_P(Architecture, HasCandidatesOfEverySizeThatFitIt) {
  // From CUDA's table of compute capabilities: the most shared memory that a block may have.
  const std::map<std::string, int> kilobytes{
      {"80", 163}, {"86", 99}, {"89", 99}, {"100", 227}, {"120", 99}};
  const runtime::DeviceInfo& device = runtime::simulated_device().info();
  ASSERT_EQ(std::to_string(device.architecture), GetParam());
  const auto chosen = [&](const GemmSize& size) {
    const auto candidates = ops::gemm_candidates({.size = size}, device, {});
    for (const ops::GemmCandidate& candidate : candidates) {
      EXPECT_EQ(candidate.config.loop, Loop::all_threads);
      EXPECT_LE(GemmResources(candidate.config).shared_bytes, 1024 * kilobytes.at(GetParam()));
    }
    return std::ranges::min(candidates, {}, &ops::GemmCandidate::microseconds);
  };
  EXPECT_GE(chosen({1, 8192, 8192, 8192}).config.tile.m, 128);
  EXPECT_EQ(chosen({1, 1, 4096, 4096}).config.tile.m, 16);
  EXPECT_GT(chosen({1, 64, 64, 65536}).grid.parts, 16);
}

TEST_P(Architecture, MultipliesWithItsWidestTile) {
  GemmSpec spec = linear_layer(200, 300, 333);
  spec.tuning.operation = "gemm_128x256x32_mma_2x4warps_1persm";
  spec.tuning.max_sms = 1;
  EXPECT_TRUE(computes(spec));
}

INSTANTIATE_TEST_SUITE_P(, Architecture, ::testing::ValuesIn(other_architectures));

TEST(Architectures, AreChosenByTheTuningBeforeTheEnvironment) {
  const ScopedVariable unset("ESTOC_ARCHITECTURE", "");
  GemmSpec spec = linear_layer(64, 64, 192);
  EXPECT_THAT(description_of(spec), Not(HasSubstr("_mma_")));
  spec.tuning.architecture = 86;
  EXPECT_THAT(description_of(spec), HasSubstr("_mma_"));
  EXPECT_TRUE(computes(spec));
}

TEST(Architectures, AreRefusedWhereTheGpuCannotRunThem) {
  const ScopedVariable gpu("ESTOC_ARCHITECTURE", "86");
  const auto refuses = [](const GemmTuning& tuning, const char* text) {
    EXPECT_THAT(
        [&] {
          ops::gemm_candidates({.size = {1, 8, 8, 8}}, runtime::simulated_device().info(), tuning);
        },
        ThrowsMessage<Error>(HasSubstr(text)));
  };
  refuses({.architecture = 90}, "the architecture is 90, whose kernels need wgmma");
  refuses({.architecture = 80}, "need more shared memory; the GPU is simulated RTX 3090");
  refuses({.architecture = 8}, "the architecture is 8; it must be 80 or later");
  refuses({.operation = "gemm_128x256x64_2x1_cooperative"}, "Only architecture 90");
  const ScopedVariable wrong("ESTOC_ARCHITECTURE", "sm_80");
  refuses({}, "ESTOC_ARCHITECTURE is 'sm_80'; it must be 80, 86, 89, 90, 100, 120, or unset");
}

}  // namespace
}  // namespace estoc::testing
