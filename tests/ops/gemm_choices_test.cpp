// What the planner's choices promise on an H100, for problems too large to simulate.
#include <gmock/gmock.h>

#include <cmath>
#include <set>

#include "ops/gemm/rehearsal.hpp"
#include "support/random.hpp"

namespace estoc::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

std::string kernel_of(GemmShape shape, const GemmTuning& tuning) {
  GemmCall call = gemm_call(shape);
  call.options.tuning = tuning;
  return ops::rehearse(call, "90").kernels.at(0).code;
}

TEST(Choices, ForTwoHundredShapesNeedAtMostFortyKernels) {
  for (const int64_t multiple : {1, 64}) {
    Random random(multiple);
    const auto side = [&](double least, double most, int64_t unit) {
      const double share = double(random.between(0, 1000)) / 1000;
      return round_up(int64_t(least * std::pow(most / least, share)), unit);
    };
    std::set<std::string> kernels;
    for (int count = 0; count < 200; ++count) {
      const int64_t m = count % 2 == 0 ? side(1, 256, 1) : side(256, 16384, multiple);
      const GemmCall call = gemm_call({m, side(256, 16384, multiple), side(256, 16384, multiple)});
      for (const auto& source : ops::rehearse(call, "90").kernels) kernels.insert(source.code);
    }
    EXPECT_LE(kernels.size(), 40U) << "in multiples of " << multiple;
  }
}

TEST(Choices, StoreWholeRowsWhereBoxesWouldSplitSectorsAndKIsShort) {
  const GemmTuning wide{.operation = "gemm_128x256x64_2x1_cooperative", .swap = false};
  EXPECT_THAT(kernel_of({65536, 1848, 64}, wide), HasSubstr("Store::rows"));
  for (const GemmShape& shape : {GemmShape{65536, 1840, 64}, {65536, 1848, 512}, {512, 1848, 64}})
    EXPECT_THAT(kernel_of(shape, wide), Not(HasSubstr("Store::rows"))) << shape.m << "x" << shape.n;
}

TEST(Choices, StoreASwappedResultByVectorsIfItIsAligned) {
  const GemmTuning swapped{.operation = "gemm_128x160x64_2x2_cooperative_of256", .swap = true};
  EXPECT_THAT(kernel_of({640, 4096, 512}, swapped), HasSubstr("Store::columns"));
  EXPECT_THAT(kernel_of({640, 4095, 512}, swapped), HasSubstr("Store::elements"));
}

TEST(Choices, ReadANarrowOperandInPlaceOverALongK) {
  const GemmCall call = gemm_call({.m = 32, .n = 115, .k = 400'000, .layouts = "crr"});
  const ops::Rehearsal plan = ops::rehearse(call, "90");
  EXPECT_THAT(plan.description, AllOf(HasSubstr("b read in place"), HasSubstr(" parts")));
  EXPECT_THAT(plan.description, Not(HasSubstr("padded")));
  EXPECT_LT(plan.workspace_bytes, 2 * 32 * 400'000 / 2);
}

}  // namespace
}  // namespace estoc::testing
