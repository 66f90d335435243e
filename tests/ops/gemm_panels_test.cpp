// float32 is split in panels when the workspace for the whole is not to be had.
#include <gmock/gmock.h>

#include <bit>

#include "estoc/explain.hpp"
#include "runtime/with_fake_driver.hpp"
#include "support/gemm_case.hpp"
#include "support/numbers.hpp"

namespace estoc::testing {
namespace {

constexpr DataType f32 = DataType::f32;

TEST(Panels, KeepToTheLimitAndGiveTheProduct) {
  const int64_t m = 300;
  const int64_t n = 290;
  const int64_t k = 256;
  GemmCase test({.a = matrix(f32, m, k),
                 .b = matrix(f32, k, n),
                 .out = matrix(f32, m, n),
                 .tuning = {.operation = "gemm_128x128x64_2x1_cooperative"},
                 .c_is_out = true});
  GemmCall call{test.a.on_device(), test.b.on_device(), test.out.on_device(), test.options()};
  call.options.c = call.out[0];
  EXPECT_EQ(plan_gemm(call).workspace_bytes(), 6U * (m + n) * k);
  call.options.max_split_bytes = 6UL * 512 * k;
  EXPECT_LE(plan_gemm(call).workspace_bytes(), call.options.max_split_bytes);
  gemm(call);
  test.out.fetch();
  EXPECT_TRUE(test.verify());
}

TEST(Panels, CutTheKOfATriangle) {
  constexpr int64_t n = 40;
  Random random(1);
  Numbers a = Numbers(f32, {1, 1, n, 800}).filled(random);
  Numbers b = Numbers(f32, {1, 1, 800, n}).filled(random);
  Numbers c = Numbers(f32, {1, 1, n, n}).filled(random);
  Numbers out(f32, {1, 1, n, n});
  GemmCall call{a.view(),
                b.view(),
                out.view(),
                {.alpha = 2,
                 .beta = 3,
                 .c = c.view(),
                 .max_split_bytes = 12UL * n * 320,
                 .tuning = {.operation = "gemm_128x128x64_2x1_cooperative"}}};
  for (const bool lower : {true, false}) {
    call.options.triangle = Triangle{lower};
    EXPECT_EQ(explain(call).pieces, 3U);
    EXPECT_LE(plan_gemm(call).workspace_bytes(), call.options.max_split_bytes);
    gemm(call);
  }
  EXPECT_TRUE(is_product(out, a, b, &c, 2, 3));
}

TEST(Panels, ShrinkUntilTheAllocatorServesThem) {
  with_fake_driver([](FakeDriver& driver) {
    constexpr int64_t side = 2048;
    auto* const memory = std::bit_cast<float*>(uintptr_t{1} << 56);
    const auto array = [&](int index) {
      return row_major(memory + index * side * side, side, side);
    };
    std::vector<std::size_t> asked;
    const WorkspaceAllocator allocator = [&](std::size_t bytes) -> void* {
      asked.push_back(bytes);
      if (bytes > 3 * side * side) throw std::bad_alloc();
      return array(3).data;
    };
    gemm(array(0), array(1), array(2), {.allocator = allocator});
    ASSERT_GE(asked.size(), 2U);
    EXPECT_EQ(asked[0], 12U * side * side);
    EXPECT_TRUE(std::ranges::is_sorted(asked, std::greater{}));
    EXPECT_EQ(driver.launch_gpu, 0);
  });
}

TEST(Panels, ShrinkForAListToo) {
  with_fake_driver([](FakeDriver& /*driver*/) {
    constexpr int64_t side = 1024;
    auto* const memory = std::bit_cast<float*>(uintptr_t{1} << 56);
    const auto array = [&](int index) {
      return row_major(memory + index * side * side, side, side);
    };
    constexpr std::size_t room = 12UL * side * side;
    std::vector<std::size_t> asked;
    GemmOptions options{.allocator = [&](std::size_t bytes) -> void* {
      asked.push_back(bytes);
      if (bytes > room) throw std::bad_alloc();
      return array(4).data;
    }};
    const auto multiply = [&] {
      asked.clear();
      grouped_gemm(std::array{GemmCall{array(0), array(1), array(2), options},
                              GemmCall{array(0), array(1), array(3), options}});
    };
    multiply();
    EXPECT_THAT(asked, ::testing::ElementsAre(2 * room, room));
    options.max_split_bytes = room;
    multiply();
    EXPECT_THAT(asked, ::testing::ElementsAre(room));
  });
}

}  // namespace
}  // namespace estoc::testing
