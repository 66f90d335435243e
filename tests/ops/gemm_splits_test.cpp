// Every way of splitting K repeats its bits, keeps NaN in its place, and shares nothing between
// runs.
#include <cmath>
#include <thread>

#include "runtime/scoped.hpp"
#include "support/gemm_planning.hpp"

namespace estoc::testing {
namespace {

class Splits : public ::testing::TestWithParam<const ConfiguredGemm*> {
 protected:
  GemmSpec spec = deep_layer(*GetParam());
};

TEST_P(Splits, GiveTheSameBitsUnderEverySchedule) {
  spec.exact = false;
  spec.out.type = DataType::f32;
  GemmCase first(spec);
  ASSERT_TRUE(first.run());
  for (const char* seed : {"1", "2", "3", "4", "5", "6"}) {
    const ScopedVariable schedule("ESTOC_SIM_SEED", seed);
    GemmCase again(spec);
    ASSERT_TRUE(again.run());
    ASSERT_TRUE(again.out.bytes() == first.out.bytes()) << "seed " << seed;
  }
}

TEST_P(Splits, LetNanAndInfinityReachOnlyTheirRowsAndColumns) {
  for (const int64_t offset : {0, 1}) {
    spec.a.offset = spec.b.offset = offset;
    GemmCase test(spec);
    const int64_t m = test.out.extents()[0];
    const int64_t n = test.out.extents()[1];
    const int64_t k = test.a.extents()[1];
    test.a.set({m - 1, k - 1}, NAN);
    test.a.set({1, 0}, INFINITY);
    test.b.set({k / 2, n - 1}, -INFINITY);
    EXPECT_TRUE(test.run());
    int64_t finite = 0;
    for_each_index({m, n}, [&](const Index& at) { finite += int{std::isfinite(test.out.at(at))}; });
    EXPECT_EQ(finite, (m - 2) * (n - 1));
  }
}

TEST_P(Splits, RunAgainWithOtherOperandsAndAUsedWorkspace) {
  GemmCase planned(spec);
  const GemmPlan plan = plan_gemm(planned.a.on_device(), planned.b.on_device(),
                                  planned.out.on_device(), planned.options());
  const Split split = GetParam()->config().split;
  EXPECT_EQ(plan.workspace_bytes() > 0, split == Split::workspace || split == Split::stream);
  TestArray workspace = workspace_of(plan.workspace_bytes());
  void* const memory = workspace.on_device().data;
  for (int seed = 2; seed < 6; ++seed) {
    const ScopedVariable schedule("ESTOC_SIM_SEED", std::to_string(seed).c_str());
    GemmCase test(spec, seed);
    plan(test.a.on_device(), test.b.on_device(), test.out.on_device(), memory);
    test.out.fetch();
    EXPECT_TRUE(test.verify()) << "seed " << seed;
  }
  workspace.fetch();
  EXPECT_TRUE(workspace.guards_intact());
}

TEST_P(Splits, RunFromManyThreadsAtOnce) {
  std::vector<std::jthread> threads(6);
  for (std::size_t index = 0; index < threads.size(); ++index) {
    threads[index] = std::jthread([&, index] {
      for (int round = 0; round < 2; ++round) EXPECT_TRUE(computes(spec, 2 * index + round));
    });
  }
  threads.clear();
}

INSTANTIATE_TEST_SUITE_P(, Splits, ::testing::ValuesIn(one_operation_per_split()), OperationName{});

// These have helpers of one tile and of several, middle parts, and up to two whole waves.
TEST(StreamK, GivesTheProductWithAnyTilesLeftOver) {
  for (const int resident : {4, 7}) {
    for (int tiles = 1; tiles < 3 * resident; tiles += tiles < resident ? 1 : 3) {
      for (const int steps : {2, 23}) {
        GemmSpec spec = linear_layer(24, 16 * tiles, 64 * steps - 8);
        spec.tuning = {.operation = "gemm_128x16x64_1x1_cooperative_stream_of128",
                       .swap = false,
                       .max_sms = resident};
        EXPECT_TRUE(computes(spec)) << tiles << " tiles of " << steps << " on " << resident;
      }
    }
  }
}

}  // namespace
}  // namespace estoc::testing
