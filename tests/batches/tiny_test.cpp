// The kernel for batches of tiny matrices: its results, its place in the planner, and its code.
#include <gmock/gmock.h>

#include "ops/gemm/rehearsal.hpp"
#include "runtime/compiler.hpp"
#include "support/numbers.hpp"

namespace estoc::testing {
namespace {

using enum DataType;
using ::testing::HasSubstr;

constexpr GemmTuning by_name{.operation = "gemm_tiny"};

void expect_dense(DataType type, int64_t count, int64_t m, int64_t n, int64_t k, bool by_columns) {
  Random random(1);
  Numbers a = Numbers(type, {1, count, m, k}).filled(random);
  Numbers b = Numbers(type, {1, count, k, n}, {by_columns}).filled(random);
  Numbers out(type, {1, count, m, n});
  gemm(a.view(), b.view(), out.view(), {.tuning = by_name});
  EXPECT_TRUE(is_product(out, a, b)) << name_of(type) << " " << m << "x" << n << "x" << k;
}

void expect_random_case(int seed) {
  SCOPED_TRACE(seed);
  Random random(seed);
  const DataType type = std::array{f16, bf16, f32, f64, c64, c128}[seed % 6];
  const auto other_type = [&] { return bytes_of(type) == 2 && random.one_in(3) ? f32 : type; };
  const int64_t multiple = random.pick({1, 1, 2, 4, 8, 8});
  const auto side = [&] {
    return multiple * random.between(1, random.pick({16, 16, 64}) / multiple);
  };
  const int64_t m = side();
  const int64_t n = side();
  const int64_t k = side();
  const int64_t outer = random.pick({1, 1, 2});
  const int64_t inner = random.between(1, std::min<int64_t>(300, 2 + 40'000 / (m * n * k)));
  const auto storage = [&] {
    Storage drawn{.by_columns = random.one_in(2), .conjugated = random.one_in(3)};
    if (random.one_in(2)) return drawn;
    drawn.line_gap = random.pick({0, 0, 1, 8});
    drawn.matrix_gap = random.pick({0, 2, 8});
    drawn.offset = random.pick({0, 0, 1, 4});
    drawn.step = random.pick({1, 1, 1, 2, -1});
    return drawn;
  };
  const auto some = [&](int64_t extent) { return random.one_in(4) ? 1 : extent; };
  const int64_t b_outer = some(outer);
  Numbers a = Numbers(type, {b_outer == outer ? some(outer) : outer, inner, m, k}, storage())
                  .filled(random);
  Numbers b =
      Numbers(type, {b_outer, outer == 1 ? some(inner) : inner, k, n}, storage()).filled(random);
  Numbers c =
      Numbers(other_type(), {some(outer), some(inner), some(m), some(n)}, storage()).filled(random);
  Numbers out(other_type(), {outer, inner, m, n}, storage());
  const double imag = is_complex(type) ? 0.3 : 0;
  GemmOptions options{.alpha = {-1.1, imag}, .beta = {0.7, -imag}, .tuning = by_name};
  if (random.one_in(2)) options.c = c.view();
  gemm(a.view(), b.view(), out.view(), options);
  EXPECT_TRUE(is_product(out, a, b, options.c ? &c : nullptr, options.alpha, options.beta));
}

void expect_no_spills(const GemmShape& shape, int architecture) {
  GemmCall call = gemm_call(shape);
  call.options.tuning = by_name;
  const auto source = ops::rehearse(call, std::to_string(architecture)).kernels.at(0);
  const std::string log = runtime::compile(source, runtime::Target::gpu, architecture).log;
  EXPECT_THAT(log, HasSubstr(" 0 bytes stack frame, 0 bytes spill stores")) << source.code;
  EXPECT_THAT(log, ::testing::Not(HasSubstr("warning")));
}

TEST(Tiny, MultipliesDenseBatchesThatEndInsideABlock) {
  expect_dense(bf16, 300, 4, 4, 4, true);
  expect_dense(f16, 301, 3, 5, 7, false);
  expect_dense(bf16, 7, 24, 24, 24, false);
  expect_dense(f16, 3, 32, 40, 16, true);
  expect_dense(bf16, 5, 30, 21, 30, false);
  expect_dense(f32, 2, 64, 64, 12, false);
  expect_dense(f64, 35, 8, 8, 8, true);
}

TEST(Tiny, RandomCases) {
  for (int seed = 0; seed < 18; ++seed) expect_random_case(seed);
}

TEST(FullTiny, RandomCases) {
  for (int seed = 18; seed < 200; ++seed) expect_random_case(seed);
}

TEST(FullTiny, TakesMoreMatricesThanAGridsSecondAxis) {
  expect_dense(bf16, 65536, 16, 16, 8, true);
}

TEST(Tiny, APlanAccumulatesInPlaceWithASharedOperand) {
  const auto made = [](int seed, const Index& extents) {
    Random random(seed);
    return Numbers(Numbers(f32, extents).filled(random));
  };
  Numbers a = made(0, {1, 50, 6, 4});
  Numbers b = made(1, {1, 1, 4, 4});
  Numbers out = made(2, {1, 50, 6, 4});
  const Numbers before = made(2, {1, 50, 6, 4});
  const GemmCall call{
      a.view(), b.view(), out.view(), {.beta = 2, .c = out.view(), .tuning = by_name}};
  const GemmPlan plan = plan_gemm(call);
  EXPECT_EQ(plan.description(), "gemm_tiny");
  plan(call, nullptr);
  EXPECT_TRUE(is_product(out, a, b, &before, 1, 2));
}

TEST(Tiny, ThePlannerTakesItForRealBatches) {
  const auto chosen = [](const GemmShape& shape, const char* gpu) {
    return explain(gemm_call(shape), gpu).chosen.value_or(Candidate{}).operation;
  };
  for (const char* gpu : {"80", "90", "120"}) {
    for (const DataType type : {bf16, f32, f64, c64}) {
      for (const int side : {4, 8, 16})
        EXPECT_EQ(chosen({side, side, side, 100'000, type}, gpu), "gemm_tiny") << side << gpu;
    }
  }
  EXPECT_NE(chosen({4, 4, 4, 255}, "90"), "gemm_tiny");
  EXPECT_NE(chosen({64, 64, 64, 8192, c128}, "90"), "gemm_tiny");
}

TEST(Tiny, SaysWhyItCannotRunACall) {
  const GemmOperation& tiny = gemm_manifest().at("gemm_tiny");
  EXPECT_EQ(tiny.refusal(gemm_call({64, 64, 64, 1, c128}), "90"), "");
  EXPECT_THAT(tiny.refusal(gemm_call({64, 64, 64, 1, c128}), "86"), HasSubstr("shared memory"));
  EXPECT_THAT(tiny.refusal(gemm_call({4, 4, 65, 9})), HasSubstr("at most 64"));
  GemmCall call = gemm_call({4, 4, 4, 9});
  call.options.tuning.split_k = 2;
  EXPECT_THAT(tiny.refusal(call), HasSubstr("split of K"));
  call.options = {.triangle = Triangle{}};
  EXPECT_THAT(tiny.refusal(call), HasSubstr("triangle"));
}

TEST(Tiny, DoesNotSpill) {
  expect_no_spills({64, 64, 64, 999, f32}, 90);
  expect_no_spills({24, 24, 24, 999, bf16}, 80);
  expect_no_spills({7, 9, 5, 999, c128}, 120);
}

TEST(FullTiny, DoesNotSpill) {
  for (const DataType type : {bf16, f32, f64, c64, c128}) {
    for (const int side : {4, 13, 32, 63, 64})
      expect_no_spills({side, side, side, 999, type, {}, "rrr", type}, 90);
  }
}

}  // namespace
}  // namespace estoc::testing
