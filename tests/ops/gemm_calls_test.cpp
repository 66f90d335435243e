// The ways to call a GEMM: on the host, through a plan, and again with a small difference.
#include <set>
#include <thread>

#include "ops/plan_cache.hpp"
#include "support/gemm_planning.hpp"

namespace estoc::testing {
namespace {

constexpr DataType bf16 = DataType::bf16;

/// Negative strides, steps and a broadcast, with a padded copy of each factor.
GemmSpec awkward() {
  return {.a = {bf16, {2, 9, 21}, {0, -50, 2}, 1},
          .b = {bf16, {21, 12}, {1, 21}},
          .out = {bf16, {2, 9, 12}, {200, 13, 1}, 3},
          .c = ArraySpec{DataType::f32, {12}, {-1}},
          .alpha = -0.5,
          .beta = 3,
          .tuning = {.in_place = false}};
}

TEST(Calls, TakeOperandsOnTheHost) {
  GemmCase test(awkward());
  GemmOptions options = test.options();
  options.c = test.c.value().on_host();  // NOLINT(*-unchecked-optional-access)
  gemm(test.a.on_host(), test.b.on_host(), test.out.on_host(), options);
  EXPECT_TRUE(test.verify());
}

TEST(Calls, ShareAPlanAmongThreadsAfterItsOperandsAreGone) {
  const GemmPlan plan = [] {
    GemmCase test(awkward());
    return plan_gemm(test.a.on_device(), test.b.on_device(), test.out.on_device(), test.options());
  }();
  std::vector<std::jthread> threads(8);
  for (std::size_t seed = 0; seed < threads.size(); ++seed) {
    threads[seed] = std::jthread([&, seed] {
      GemmCase test(awkward(), seed);
      TestArray workspace = workspace_of(plan.workspace_bytes());
      plan(test.a.on_device(), test.b.on_device(), test.options().c.value_or(ArrayView{}),
           test.out.on_device(), workspace.on_device().data);
      test.out.fetch();
      EXPECT_TRUE(test.verify());
    });
  }
  threads.clear();
}

TEST(Calls, LeaveCUnreadWhenBetaIsZeroInFloat32) {
  GemmSpec spec = awkward();
  spec.beta = 0;
  for (const bool planned : {false, true}) {
    GemmCase test(spec);
    GemmOptions options = test.options();
    options.beta = 1e-60;
    const ArrayView a = test.a.on_device();
    const ArrayView b = test.b.on_device();
    const ArrayView out = test.out.on_device();
    const GemmPlan plan = plan_gemm(a, b, out, options);
    TestArray workspace = workspace_of(plan.workspace_bytes());
    planned ? plan(a, b, options.c.value_or(ArrayView{}), out, workspace.on_device().data)
            : gemm(a, b, out, options);
    test.out.fetch();
    EXPECT_TRUE(test.verify()) << (planned ? "plan" : "call");
  }
}

TEST(Calls, ThatDifferInOneThingDoNotShareAPlan) {
  GemmSpec spec = linear_layer(16, 16, 16);
  spec.c = spec.out;
  const std::vector<std::function<void()>> changes{
      [&] { spec.alpha = 2; },         [&] { spec.beta = 0; },
      [&] { spec.beta = -1; },         [&] { spec.a.offset = 1; },
      [&] { spec.b.strides[1] = 24; }, [&] { spec.c = {bf16, {16, 16}, {16, 1}, 1}; },
      [&] { spec.out.offset = 4; },    [&] { spec.c = {DataType::f32, {16, 16}}; },
      [&] { spec.c.reset(); }};
  ASSERT_TRUE(computes(spec));
  for (std::size_t index = 0; index < changes.size(); ++index) {
    changes[index]();
    ASSERT_TRUE(computes(spec, index)) << "change " << index;
  }
}

TEST(PlanKey, DependsOnTheLayoutButNotOnTheAddress) {
  const auto key = [](const std::function<void(ArrayView&)>& change) {
    ArrayView view = row_major(reinterpret_cast<float*>(4096), 3, 4);
    view.place = 0;
    change(view);
    ops::PlanKey key;
    key.add("test", std::array{ops::Named{"view", &view}});
    return std::string(key.bytes());
  };
  const std::string plain = key([](ArrayView&) {});
  EXPECT_EQ(key([](ArrayView& view) { view.data = reinterpret_cast<void*>(16); }), plain);
  const std::set keys{plain,
                      key([](ArrayView& view) { view.data = reinterpret_cast<void*>(20); }),
                      key([](ArrayView& view) { view.data = reinterpret_cast<void*>(24); }),
                      key([](ArrayView& view) { view.type = bf16; }),
                      key([](ArrayView& view) { view.rank = 1; }),
                      key([](ArrayView& view) { view.extents[1] = 3; }),
                      key([](ArrayView& view) { view.strides[0] = -4; }),
                      key([](ArrayView& view) { view.place = 1; }),
                      key([](ArrayView& view) { view.writable = false; })};
  EXPECT_EQ(keys.size(), 9U);
}

TEST(GemmResult, IsDenseAndBroadcast) {
  TestArray a({bf16, {5, 1, 3, 4}});
  TestArray b({bf16, {2, 4, 7}});
  const ArrayView result = gemm_result(a.on_host(), b.on_host(), DataType::f32);
  EXPECT_EQ(result.type, DataType::f32);
  EXPECT_EQ(runtime::shape_text(result), "5x2x3x7");
  EXPECT_EQ(runtime::strides_text(result), "(42, 21, 7, 1)");
}

}  // namespace
}  // namespace estoc::testing
