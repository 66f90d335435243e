// The kernel for a short K: its results, its place in the planner, and its code.
#include <gmock/gmock.h>

#include "estoc/explain.hpp"
#include "ops/gemm/sources.hpp"
#include "support/assembly.hpp"
#include "support/gemm_planning.hpp"
#include "support/numbers.hpp"

namespace estoc::testing {
namespace {

using enum DataType;
using ::testing::HasSubstr;

constexpr GemmTuning by_name{.operation = "gemm_thin"};

void expect_product(int64_t m, int64_t n, int64_t k, const Storage& result = {}) {
  Random random(1);
  Numbers a = Numbers(bf16, {1, 1, m, k}).filled(random);
  Numbers b = Numbers(bf16, {1, 1, k, n}).filled(random);
  Numbers out(bf16, {1, 1, m, n}, result);
  gemm(a.view(), b.view(), out.view(), {.tuning = by_name});
  EXPECT_TRUE(is_product(out, a, b)) << m << "x" << n << "x" << k << " at " << result.offset;
}

void expect_random_case(int seed) {
  SCOPED_TRACE(seed);
  Random random(seed);
  const DataType type = random.pick({f16, bf16});
  const int64_t multiple = random.pick({1, 1, 2, 4, 8});
  const auto side = [&](int64_t most) {
    return multiple * random.between(1, random.pick<int64_t>({8, 40, most}) / multiple);
  };
  const int64_t m = side(600);
  const int64_t n = side(600);
  const int64_t k = side(128);
  const int64_t outer = random.pick({1, 1, 2});
  const int64_t inner = random.pick({1, 1, 3});
  const auto storage = [&](int64_t step) {
    if (random.one_in(3)) return Storage{.by_columns = random.one_in(2)};
    return Storage{random.one_in(2), random.pick({0, 1, 2, 8}), random.pick({0, 3, 8}),
                   random.pick({0, 1, 4, 8}), step};
  };
  const auto input = [&](DataType own, const Index& extents) -> Numbers {
    return Numbers(own, extents, storage(random.pick({1, 1, 2, -1}))).filled(random);
  };
  const auto some = [&](int64_t extent) { return random.one_in(3) ? 1 : extent; };
  Numbers a = input(type, {outer, some(inner), m, k});
  Numbers b = input(type, {some(outer), inner, k, n});
  Numbers c = input(random.pick({type, f32}), {outer, some(inner), some(m), some(n)});
  Numbers out(type, {outer, inner, m, n}, storage(1));
  GemmOptions options{.alpha = -1.1, .beta = 0.7, .tuning = by_name};
  if (random.one_in(2)) options.c = c.view();
  gemm(a.view(), b.view(), out.view(), options);
  EXPECT_TRUE(is_product(out, a, b, options.c ? &c : nullptr, options.alpha, options.beta));
}

TEST(Thin, StoresRowsThatStartAnywhereInASector) {
  for (int64_t offset = 0; offset < 16; ++offset) {
    for (const int64_t n : {1, 7, 9, 64, 131}) expect_product(300, n, 3, {.offset = offset});
  }
}

TEST(Thin, TakesEachKUpToItsLimit) {
  for (const int64_t k : {1, 2, 8, 9, 12, 16, 17, 33, 64, 65, 127, 128}) expect_product(19, 40, k);
}

TEST(Thin, GivesAWarpSeveralSlabsAndWideStripsInALargeProduct) {
  expect_product(4100, 250, 20);
  expect_product(2051, 1001, 8, {.by_columns = true});
}

TEST(Thin, AccumulatesInPlace) {
  EXPECT_TRUE(computes({.a = matrix(f16, 150, 5),
                        .b = matrix(f16, 5, 77),
                        .out = matrix(f16, 150, 77),
                        .tuning = by_name,
                        .c_is_out = true}));
}

TEST(Thin, RandomCases) {
  for (int seed = 0; seed < 12; ++seed) expect_random_case(seed);
}

TEST(FullThin, RandomCases) {
  for (int seed = 12; seed < 400; ++seed) expect_random_case(seed);
}

TEST(Thin, ThePlannerTakesItInPlaceOfACopy) {
  for (const char* gpu : {"80", "90", "120"}) {
    const Explanation short_k = explain(gemm_call({1000, 333, 3}), gpu);
    EXPECT_EQ(short_k.description, "gemm_thin") << gpu;
    EXPECT_EQ(short_k.workspace_bytes, 0);
    EXPECT_NE(explain(gemm_call({8192, 8192, 128}), gpu).description, "gemm_thin") << gpu;
  }
}

TEST(Thin, SaysWhyItCannotRunACall) {
  const GemmOperation& thin = gemm_manifest().at("gemm_thin");
  EXPECT_EQ(thin.refusal(gemm_call({9, 9, 128})), "");
  EXPECT_THAT(thin.refusal(gemm_call({9, 9, 129})), HasSubstr("at most 128"));
  EXPECT_THAT(thin.refusal(gemm_call({9, 9, 9, 1, f32})), HasSubstr("16 bits"));
  GemmCall call = gemm_call({9, 9, 9});
  call.options.tuning.split_k = 2;
  EXPECT_THAT(thin.refusal(call), HasSubstr("split of K"));
  call.options.tuning = {.in_place = false};
  EXPECT_EQ(thin.refusal(call), "");
  EXPECT_THAT(explain(call).description, HasSubstr("padded"));
  call.options = {.triangle = Triangle{}};
  EXPECT_THAT(thin.refusal(call), HasSubstr("triangle"));
  Numbers square(bf16, {1, 1, 9, 9});
  Numbers spaced(bf16, {1, 1, 9, 9}, {.step = 2});
  EXPECT_THAT(thin.refusal({square.view(), square.view(), spaced.view()}), HasSubstr("contiguous"));
}

TEST(Thin, ItsLargestKernelAssemblesCleanly) {
  EXPECT_TRUE(assembles_cleanly(ops::thin_source(bf16, bf16, 2, 64, false, {})));
}

TEST(FullThin, EachKernelAssemblesCleanly) {
  for (const int architecture : {80, 86, 89, 90, 100, 120}) {
    for (int quads = 1; quads <= 2; ++quads) {
      for (int depth = 8; quads * depth <= 128; depth *= 2) {
        for (const auto& epilogue : {ops::EpilogueSource{}, ops::adding(f32, false)}) {
          EXPECT_TRUE(assembles_cleanly(ops::thin_source(f16, f16, quads, depth, true, epilogue),
                                        architecture));
        }
      }
    }
  }
}

}  // namespace
}  // namespace estoc::testing
