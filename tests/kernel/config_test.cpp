// Each rule of `refusal` turns down a configuration that breaks only that rule, and a grid
// has no idle block.
#include <gmock/gmock.h>

#include "estoc/kernel/gemm/launch.hpp"

namespace estoc::testing {
namespace {

using enum DataType;

static_assert(refusal({}) == nullptr, "The default configuration has a kernel.");

void expect_refusal(const char* text, std::initializer_list<GemmConfig> configs) {
  for (const GemmConfig& config : configs) {
    EXPECT_THAT(refusal(config), ::testing::HasSubstr(text))
        << "number " << &config - configs.begin();
  }
}

TEST(GemmGrid, GivesEachStreamingBlockWork) {
  const GemmConfig config{.architecture = 80, .split = Split::stream};
  for (int tiles = 1; tiles < 400; ++tiles) {
    for (const int steps : {1, 2, 3, 7, 64, 200, 1 << 24}) {
      SCOPED_TRACE(std::to_string(tiles) + " tiles of " + std::to_string(steps));
      const GemmGrid grid(config, {tiles, 1, 1, int64_t{64} * steps}, 1, 132);
      const StreamPlan& plan = grid.stream;
      ASSERT_TRUE(plan.tiles == tiles % 132 || (plan.tiles == 0 && steps < 1 << 24));
      ASSERT_LE(plan.length, steps + 6);
      ASSERT_LE(grid.clusters, 132);
      ASSERT_LE(grid.clusters, std::max(plan.clusters(), tiles - plan.tiles));
      if (plan.tiles == 0) continue;
      ASSERT_LE(plan.clusters(), grid.clusters);
      ASSERT_EQ(plan.helpers, ceil_div(plan.tiles, plan.helped));
      ASSERT_GE(plan.first_steps, 1);
      ASSERT_GE(plan.middle_steps, plan.parts > 2 ? 1 : 0);
      ASSERT_LT(plan.first_steps + (plan.parts - 2) * plan.middle_steps, steps);
      // A helper takes whole parts. At worst, a tile gets one cluster and a half in place of two.
      ASSERT_TRUE(steps < 1 << 24 || plan.length < 4.0 / 3 * steps * double(plan.tiles) / 132);
    }
  }
}

TEST(Refusal, OfTypes) {
  expect_refusal("The operands must", {{.a = {f16}}, {.a = {i32}, .b = {i32}}});
  expect_refusal("float32 operands need", {{.a = {f32}, .b = {f32}}});
  expect_refusal("The result must be", {{.d = {f64}}, {.a = {f64}, .b = {f64}}});
}

TEST(Refusal, OfSchedules) {
  expect_refusal("from 1 to 4 consumers", {{.consumers = 0}, {.consumers = 5}});
  // A team that held its only stage would wait for ever.
  expect_refusal("Each team needs",
                 {{.tile = {64, 64, 256}, .consumers = 2, .split = Split::cluster}});
  expect_refusal("blocks_per_sm must be 1 or 2", {{.blocks_per_sm = 0}, {.blocks_per_sm = 3}});
  expect_refusal("Ping-pong needs", {{.consumers = 1, .ping_pong = true},
                                     {.ping_pong = true, .split = Split::stream}});
}

TEST(Refusal, OfTiles) {
  expect_refusal("The tile's M", {{.tile = {0}}, {.tile = {64}}, {.tile = {384}}});
  expect_refusal("The tile's N", {{.tile = {128, 0}}, {.tile = {128, 100}}, {.tile = {128, 264}}});
  expect_refusal("The tile's K",
                 {{.tile = {128, 64, 0}}, {.tile = {128, 64, 96}}, {.tile = {128, 64, 320}}});
}

TEST(Refusal, OfClusters) {
  expect_refusal("from 1 to 8 blocks",
                 {{.cluster = {0, 1}}, {.cluster = {-1, -1}}, {.cluster = {4, 4}}});
  expect_refusal("split K or multicast", {{.cluster = {2, 1}, .split = Split::cluster}});
  expect_refusal("a multiple of 8 lines",
                 {{.cluster = {1, 3}}, {.tile = {128, 72}, .cluster = {2, 1}}});
}

TEST(Refusal, OfFittedTiles) {
  EXPECT_STREQ(refusal({.tile = {128, 176}, .cluster = {3, 2}, .widest = 256}), nullptr);
  expect_refusal("widest must be", {{.widest = 264}, {.tile = {128, 64}, .widest = 64}});
  expect_refusal("eight multiples", {{.tile = {128, 128}, .widest = 256},
                                     {.widest = 128},
                                     {.tile = {128, 200}, .widest = 256},
                                     {.tile = {128, 64, 128}, .widest = 128}});
  expect_refusal("one plain product", {{.split = Split::workspace, .widest = 256},
                                       {.architecture = 80, .widest = 256},
                                       {.widest = 256, .paired = true}});
}

TEST(Refusal, OfSkewedRows) {
  constexpr GemmConfig::Input transposed{bf16, false};
  EXPECT_STREQ(refusal({.skewed = true, .b = transposed}), nullptr);
  expect_refusal("Skewed rows need",
                 {{.skewed = true},
                  {.skewed = true, .a = transposed, .b = transposed},
                  {.tile = {128, 64, 128}, .skewed = true, .b = transposed},
                  {.cluster = {1, 2}, .skewed = true, .b = transposed},
                  {.split = Split::workspace, .skewed = true, .b = transposed}});
}

TEST(Refusal, OfWhatDoesNotFit) {
  expect_refusal("registers", {{.tile = {256, 256}}, {.blocks_per_sm = 2}});
  expect_refusal("shared memory", {{.tile = {128, 256, 256}}});
}

TEST(Refusal, OfArchitectures) {
  expect_refusal("80 or later", {{.architecture = 75}, {.architecture = 9}});
  expect_refusal("Only architecture 90", {{.architecture = 100, .loop = Loop::producer_consumer}});
  EXPECT_STREQ(refusal({.architecture = 80}), nullptr);
  expect_refusal("shared memory", {{.architecture = 86}, {.architecture = 120}});
}

TEST(Refusal, OfTheLoopOfAllThreads) {
  expect_refusal("need Hopper's", {{.architecture = 80, .cluster = {2, 1}},
                                   {.architecture = 80, .ping_pong = true},
                                   {.architecture = 80, .split = Split::cluster},
                                   {.architecture = 80, .skewed = true}});
  expect_refusal("16 warps", {{.architecture = 80, .warps = {0, 1}},
                              {.architecture = 80, .warps = {3, 1}},
                              {.architecture = 80, .warps = {8, 4}}});
  expect_refusal("blocks_per_sm", {{.architecture = 80, .blocks_per_sm = 0},
                                   {.architecture = 80, .blocks_per_sm = 7}});
  expect_refusal("The tile's M and N", {{.architecture = 80, .tile = {96}},
                                        {.architecture = 80, .tile = {16}},
                                        {.architecture = 80, .tile = {128, 16}}});
  expect_refusal("The tile's K", {{.architecture = 80, .tile = {128, 128, 16}},
                                  {.architecture = 80, .tile = {128, 128, 48}}});
  expect_refusal("for each thread", {{.architecture = 80, .tile = {32, 128, 32}}});
  expect_refusal("registers", {{.architecture = 80, .tile = {256, 256, 32}},
                               {.architecture = 80, .tile = {128, 256, 32}, .blocks_per_sm = 2}});
}

TEST(Refusal, OfStores) {
  expect_refusal("A TMA store needs", {{.tile = {128, 32}}});
  expect_refusal("Storing unaligned rows", {{.tile = {128, 24}, .d = {bf16, Store::rows}}});
}

}  // namespace
}  // namespace estoc::testing
