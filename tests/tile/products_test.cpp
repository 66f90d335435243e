// The atoms' products, and arithmetic on fragments. Inputs are small, so every result is exact.
#include <algorithm>

#include "runtime/scoped.hpp"
#include "tile/harness.hpp"

namespace estoc::testing {
namespace {

using enum DataType;

double product_at(const TestArray& a, const TestArray& b, int64_t row, int64_t column) {
  double sum = 0;
  for (int64_t k = 0; k < a.extents()[1]; ++k) sum += a.at({row, k}) * b.at({k, column});
  return sum;
}

/// An unsigned operand is always the second.
void expect_product(const std::string& kernel, int threads, int64_t m, int64_t n, int64_t k) {
  SCOPED_TRACE(kernel);
  Random random(5);
  TestArray a = small_numbers({f32, {m, k}}, random, 4);
  TestArray b({f32, {k, n}});
  const bool is_unsigned = std::regex_search(kernel, std::regex("uint8_t|::u8"));
  b.fill([&] { return double(is_unsigned ? random.between(0, 255) : random.between(-4, 4)); });
  TestArray d({f32, {m, n}});
  run(kernel, threads, {&a, &b, &d});
  EXPECT_TRUE(holds(d, [&](int64_t row, int64_t column) { return product_at(a, b, row, column); }));
}

void expect_by_warps(const char* atom, const char* orders, int n = 48, int k = 64) {
  expect_product(
      text("multiply_by_warps<", atom, ", ProductShape{64, ", n, ", ", k, "}, 2, 2, ", orders, ">"),
      128, 64, n, k);
}

constexpr const char* along_k = "Order::row_major, Order::column_major";
constexpr const char* across_k = "Order::column_major, Order::row_major";

/// A GPU runs every test as itself.
class Warps : public ::testing::TestWithParam<const char*> {
  ScopedVariable architecture_{"ESTOC_ARCHITECTURE", GetParam()};
};
using FullWarps = Warps;

TEST_P(Warps, MultiplySixteenBitsInEitherOrder) {
  expect_by_warps("MmaAtom<bf16>", along_k);
  expect_by_warps("MmaAtom<f16>", across_k);
}

TEST_P(Warps, MultiplyDoubles) { expect_by_warps("MmaAtom<double>", along_k, 16, 16); }

TEST_P(Warps, MultiplyEveryOtherType) {
  if (GetParam() == std::string("80")) return expect_by_warps("FmaAtom<double>", across_k, 16, 4);
  expect_by_warps("MmaAtom<tf32>", along_k, 32, 16);
  expect_by_warps("MmaAtom<int8_t, uint8_t>", along_k);
  expect_by_warps("MmaAtom<e4m3, e5m2>", along_k);
  expect_by_warps("FmaAtom<float>", along_k, 16, 8);
}

TEST_P(FullWarps, MultiplyEveryTypeInEitherOrder) {
  for (const char* orders : {along_k, across_k}) {
    for (const char* atom : {"MmaAtom<f16>", "MmaAtom<bf16>", "MmaAtom<tf32>", "MmaAtom<double>",
                             "MmaAtom<int8_t>", "FmaAtom<float>"}) {
      expect_by_warps(atom, orders, 32, 32);
    }
    if (std::stoi(GetParam()) >= 89) expect_by_warps("MmaAtom<e5m2, e4m3>", orders);
  }
}

INSTANTIATE_TEST_SUITE_P(, Warps, ::testing::Values("80", "90"));
INSTANTIATE_TEST_SUITE_P(, FullWarps, ::testing::Values("80", "86", "89", "90", "100", "120"));

void expect_by_warpgroups(const char* a, const char* b, const Index& shape, bool transposed,
                          bool from_registers, int warpgroups = 1) {
  expect_product(
      text("multiply_by_warpgroups<shared_tile(DataType::", a, ", {", shape[0], ", ", shape[2],
           transposed ? "}, Order::column_major" : "}", "), shared_tile(DataType::", b, ", {",
           shape[2], ", ", shape[1], transposed ? "}" : "}, Order::column_major", "), ", warpgroups,
           ", ", from_registers ? "true>" : "false>"),
      128 * warpgroups, shape[0], shape[1], shape[2]);
}

TEST(Warpgroups, MultiplyLinesOfEachWidth) {
  expect_by_warpgroups("bf16", "bf16", {256, 40, 48}, false, false, 2);
  expect_by_warpgroups("f16", "f16", {64, 24, 96}, false, false);
  expect_by_warpgroups("bf16", "bf16", {128, 48, 32}, true, false);
  expect_by_warpgroups("f16", "f16", {128, 96, 32}, true, true);
}

TEST(Warpgroups, MultiplyEveryOtherType) {
  for (const bool from_registers : {false, true}) {
    expect_by_warpgroups("tf32", "tf32", {64, 16, 64}, false, from_registers);
    expect_by_warpgroups("e4m3", "e5m2", {128, 8, 64}, false, from_registers);
    expect_by_warpgroups("i8", "u8", {64, 48, 128}, false, from_registers);
  }
}

TEST(FullWarpgroups, MultiplyAtEveryWidth) {
  for (int n = 8; n <= 256; n += 8) {
    expect_by_warpgroups("bf16", "bf16", {64, n, 16}, false, true);
    if (n % 16 == 0) expect_by_warpgroups("i8", "i8", {64, n, 32}, false, n % 32 == 0);
  }
}

TEST(Products, FeedOneAnotherInRegisters) {
  Random random(6);
  TestArray a = small_numbers({f32, {128, 32}}, random, 2);
  TestArray b = small_numbers({f32, {32, 32}}, random, 2);
  TestArray first({f32, {128, 32}});
  for_each_index(first.extents(),
                 [&](const Index& at) { first.set(at, product_at(a, b, at[0], at[1])); });
  for (const char* kernel : {"multiply_twice<false>", "multiply_twice<true>"}) {
    TestArray d({f32, {128, 32}});
    run(kernel, 128, {&a, &b, &d});
    EXPECT_TRUE(holds(d, [&](int64_t row, int64_t column) {
      return product_at(first, b, row, column);
    })) << kernel;
  }
}

TEST(Fragments, ReduceAndBroadcastAlongBothAxes) {
  Random random(7);
  TestArray a = small_numbers({f32, {64, 48}}, random);
  std::vector<double> largest(64, -1000);
  std::vector<double> sums(48);
  double least = 1000;
  for_each_index(a.extents(), [&](const Index& at) {
    largest[at[0]] = std::max(largest[at[0]], a.at(at));
    sums[at[1]] += a.at(at);
    least = std::min(least, a.at(at));
  });
  for (const auto& [map, threads] : {std::pair{"over_warps(mma_sums_map(), {64, 48}, 2, 2)", 128},
                                     {"over_warpgroups(mma_sums_map(), {64, 48}, 1)", 128},
                                     {"striped_map({64, 48}, 256, 1, Order::column_major)", 256},
                                     {"striped_map({64, 48}, 32, 4).copied(2)", 64}}) {
    TestArray d({f32, {64, 48}});
    run(text("reduce_and_broadcast<", map, ">"), threads, {&a, nullptr, &d});
    EXPECT_TRUE(holds(d, [&](int64_t row, int64_t column) {
      return a.at({row, column}) - largest[row] + sums[column] + 2 * least;
    })) << map;
  }
}

}  // namespace
}  // namespace estoc::testing
