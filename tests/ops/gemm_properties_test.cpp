// Seeded random problems, of every rank, stride and type, agree with the reference.
#include <algorithm>
#include <cmath>

#include "runtime/scoped.hpp"
#include "support/gemm_planning.hpp"
#include "support/random_array.hpp"

namespace estoc::testing {
namespace {

/// The extents of `a`, `b` and `out`.
struct Shapes {
  Index a;
  Index b;
  Index out;
};

Shapes random_shapes(Random& random, int64_t batch_axes, int64_t largest) {
  const auto size = [&] {
    if (random.one_in(25)) return int64_t{0};
    const int64_t any = random.between(1, largest);
    return random.pick<int64_t>({1, random.between(2, 9), any, any, round_up<int64_t>(any, 8)});
  };
  const int64_t m = size();
  const int64_t n = size();
  const int64_t k = size() * random.pick({1, 1, 3});
  const bool has_m = !random.one_in(7);
  const bool has_n = !random.one_in(7);
  Shapes shapes;
  for (int64_t axis = 0; axis < batch_axes && (has_m || has_n); ++axis) {
    const int64_t extent = random.one_in(60) ? 0 : random.between(1, batch_axes > 4 ? 2 : 3);
    const bool in_a = has_m && (!has_n || !random.one_in(4));
    const bool in_b = has_n && (!in_a || !random.one_in(3));
    if (in_a || !shapes.a.empty()) shapes.a.push_back(in_a ? extent : 1);
    if (in_b || !shapes.b.empty()) shapes.b.push_back(in_b ? extent : 1);
    shapes.out.push_back(extent);
  }
  shapes.b.push_back(k);
  if (has_m) {
    for (Index* extents : {&shapes.a, &shapes.out}) extents->push_back(m);
  }
  if (has_n) {
    for (Index* extents : {&shapes.b, &shapes.out}) extents->push_back(n);
  }
  shapes.a.push_back(k);
  return shapes;
}

GemmSpec random_layouts(Random& random, const Shapes& shapes, DataType type, DataType out_type) {
  return {.a = random_array(random, type, shapes.a, Repeats::allowed),
          .b = random_array(random, type, shapes.b, Repeats::allowed),
          .out = random_array(random, out_type, shapes.out, Repeats::forbidden),
          .alpha = random.pick({1.0, 1.0, -0.5, 3.0, 0.0}),
          .beta = random.pick({1.0, -2.0, 0.25, 0.0}),
          .exact = !random.one_in(3)};
}

ArraySpec random_addend(Random& random, Index extents, DataType type) {
  if (random.one_in(3)) {
    extents.erase(extents.begin(), extents.begin() + random.between(0, std::ssize(extents)));
    for (int64_t& extent : extents) extent = random.one_in(3) ? 1 : extent;
  }
  return random_array(random, type, extents, Repeats::allowed);
}

std::string describe(const GemmSpec& spec) {
  return (::testing::Message() << "a: " << spec.a << ", b: " << spec.b << ", out: " << spec.out
                               << ", c: " << ::testing::PrintToString(spec.c))
      .GetString();
}

/// Nearly every seed needs a kernel of its own. Odd ones take any operation, on a small GPU.
void check_any_problem(int seed) {
  Random random(seed);
  const int64_t batch_axes = random.pick({0, 0, 0, 1, 2});
  const Shapes shapes = random_shapes(random, batch_axes, batch_axes == 0 ? 400 : 140);
  const DataType type = random.pick({DataType::bf16, DataType::f16});
  GemmSpec spec = random_layouts(random, shapes, type, random.pick({type, type, DataType::f32}));
  spec.c_is_out = random.one_in(5);
  if (!spec.c_is_out && random.one_in(2)) {
    spec.c = random_addend(random, shapes.out, random.pick({type, DataType::f32}));
  }
  SCOPED_TRACE(describe(spec));
  if (seed % 2 == 0 || std::ranges::count(shapes.out, 0) > 0) {
    EXPECT_TRUE(computes(spec, seed));
    return;
  }
  spec.tuning.max_sms = int(random.between(1, 12));
  GemmCase test(spec, seed);
  EXPECT_TRUE(run_with_choice(test, random.between(0, 1 << 20)).verdict);
}

class AnyProblem : public ::testing::TestWithParam<int> {};
using FullAnyProblem = AnyProblem;

TEST_P(AnyProblem, IsRight) { check_any_problem(GetParam()); }
TEST_P(FullAnyProblem, IsRight) { check_any_problem(GetParam()); }

INSTANTIATE_TEST_SUITE_P(, AnyProblem, ::testing::Range(0, 16));
INSTANTIATE_TEST_SUITE_P(, FullAnyProblem, ::testing::Range(16, 400));

void check_on_another_gpu(int seed) {
  const ScopedVariable gpu("ESTOC_ARCHITECTURE",
                           other_architectures[seed % other_architectures.size()]);
  check_any_problem(seed);
}

using OnAnotherGpu = AnyProblem;
using FullOnAnotherGpu = AnyProblem;

TEST_P(OnAnotherGpu, AnyProblemIsRight) { check_on_another_gpu(GetParam()); }
TEST_P(FullOnAnotherGpu, AnyProblemIsRight) { check_on_another_gpu(GetParam()); }

INSTANTIATE_TEST_SUITE_P(, OnAnotherGpu, ::testing::Range(1000, 1003));
INSTANTIATE_TEST_SUITE_P(, FullOnAnotherGpu, ::testing::Range(1003, 1200));

/// Unaligned rows of `a`, with NaN and infinity at the ends where their neighbours' loads reach.
void check_rows_in_place(int seed) {
  Random random(seed);
  const int64_t batch = random.between(1, 3);
  const int64_t m = random.between(8, random.pick({40, 1100}));
  const int64_t n = random.between(2, 150);
  const int64_t k = random.between(128, 330);
  const int64_t row_stride = k + random.pick({0, 0, 1, 2, 4});
  constexpr DataType type = DataType::f16;
  GemmSpec spec = random_layouts(random, {{}, {batch, k, n}, {batch, m, n}}, type,
                                 random.pick({type, DataType::f32}));
  const int64_t batch_stride = random.one_in(4) ? 0 : round_up<int64_t>(m * row_stride, 8) + 8;
  spec.a = {type, {batch, m, k}, {batch_stride, row_stride, 1}, random.between(1, 7)};
  spec.b = {type, spec.b.extents, {}, 1};
  spec.c_is_out = random.one_in(4);
  if (!spec.c_is_out && random.one_in(2)) spec.c = random_addend(random, spec.out.extents, type);
  spec.tuning = {.swap = false, .in_place = true, .max_sms = int(random.between(1, 12))};
  SCOPED_TRACE(describe(spec));
  GemmCase test(spec, seed);
  test.a.set({0, random.between(0, m - 1), 0}, INFINITY);
  test.a.set({0, random.between(0, m - 1), k - 1}, NAN);
  test.b.set({0, random.pick<int64_t>({0, k - 1}), 0}, -INFINITY);
  const PlannedRun run = run_with_choice(test, random.between(0, 1 << 20));
  EXPECT_TRUE(run.verdict);
  EXPECT_NE(run.plan.description.find("read in place"), std::string::npos);
}

using AnyUnalignedRows = AnyProblem;
using FullAnyUnalignedRows = AnyProblem;

TEST_P(AnyUnalignedRows, AreRight) { check_rows_in_place(GetParam()); }
TEST_P(FullAnyUnalignedRows, AreRight) { check_rows_in_place(GetParam()); }

INSTANTIATE_TEST_SUITE_P(, AnyUnalignedRows, ::testing::Range(0, 6));
INSTANTIATE_TEST_SUITE_P(, FullAnyUnalignedRows, ::testing::Range(6, 100));

/// A wide `b` by unaligned rows, or a tall `a` by columns. Lines end in NaN and start with
/// infinity, where their neighbours' loads reach.
void check_classes_of_k(int seed) {
  Random random(seed);
  const int64_t batch = random.pick({1, 1, 2, 3});
  const int64_t few = random.between(1, 12);
  const int64_t length = 8 * random.between(40, 90) + random.between(1, 7);
  const int64_t k = random.pick<int64_t>({512, random.between(450, 900)});
  const bool swap = random.one_in(2);
  const int64_t m = swap ? few : length;
  const int64_t n = swap ? length : few;
  const DataType type = random.pick({DataType::f16, DataType::bf16});
  GemmSpec spec = random_layouts(random, {{batch, m, k}, {batch, k, n}, {batch, m, n}}, type,
                                 random.pick({type, DataType::f32}));
  const int64_t batch_stride = round_up<int64_t>(k * length, 8);
  if (swap) {
    spec.b = {type, {batch, k, n}, {batch_stride, length, 1}};
  } else {
    spec.a = {type, {batch, m, k}, {batch_stride, 1, length}};
  }
  if (seed % 3 == 1) {  // The other operand is not copied either.
    (swap ? spec.a : spec.b) = swap ? ArraySpec{type, {batch, m, k}, {16 * k, 1, 16}}
                                    : ArraySpec{type, {batch, k, n}, {16 * k, 16, 1}};
  }
  spec.c_is_out = random.one_in(4);
  if (!spec.c_is_out && random.one_in(2)) spec.c = random_addend(random, spec.out.extents, type);
  spec.tuning = {.swap = swap, .in_place = true, .architecture = seed % 4 == 3 ? 80 : 0};
  SCOPED_TRACE(describe(spec));
  GemmCase test(spec, seed);
  for (const auto& [line, value] : {std::pair{int64_t{0}, INFINITY}, {length - 1, NAN}}) {
    const int64_t at = random.between(0, k - 1);
    swap ? test.b.set({0, at, line}, value) : test.a.set({0, line, at}, value);
  }
  const PlannedRun run = run_with_choice(test, random.between(0, 1 << 20));
  EXPECT_TRUE(run.verdict);
  EXPECT_NE(run.plan.description.find("read in place"), std::string::npos);
}

using AnyUnalignedColumns = AnyProblem;
using FullAnyUnalignedColumns = AnyProblem;

TEST_P(AnyUnalignedColumns, AreRight) { check_classes_of_k(GetParam()); }
TEST_P(FullAnyUnalignedColumns, AreRight) { check_classes_of_k(GetParam()); }

INSTANTIATE_TEST_SUITE_P(, AnyUnalignedColumns, ::testing::Range(0, 4));
INSTANTIATE_TEST_SUITE_P(, FullAnyUnalignedColumns, ::testing::Range(4, 100));

/// One operation and one type, so that many layouts share a few kernels.
void check_batches(int first_seed, int end_seed, bool with_c, Loop loop = Loop::producer_consumer) {
  const auto* smallest = std::ranges::min(gemm_operations(), {}, [&](const auto* operation) {
    const GemmConfig& config = operation->config();
    return std::tuple(config.loop != loop, config.split, config.tile.m * config.tile.n);
  });
  for (int seed = first_seed; seed < end_seed; ++seed) {
    Random random(seed);
    const Shapes shapes = random_shapes(random, random.between(1, 6), 20);
    GemmSpec spec = random_layouts(random, shapes, DataType::bf16, DataType::bf16);
    if (with_c) spec.c = random_addend(random, shapes.out, DataType::bf16);
    spec.tuning = {.operation = smallest->name(), .swap = false};
    ASSERT_TRUE(computes(spec, seed)) << "seed " << seed << ", " << describe(spec);
  }
}

TEST(AnyBatchAxes, AreRight) { check_batches(0, 100, true); }
TEST(FullAnyBatchAxes, AreRightWithAllThreads) { check_batches(0, 100, false, Loop::all_threads); }
TEST(FullAnyBatchAxes, AreRightWithC) { check_batches(100, 2000, true); }
TEST(FullAnyBatchAxes, AreRightWithoutC) { check_batches(2000, 4000, false); }

}  // namespace
}  // namespace estoc::testing
