// Batches given as arrays of pointers, and planar complex operands.
#include "estoc/batches.hpp"

#include <gmock/gmock.h>

#include <list>

#include "estoc/estoc.h"
#include "runtime/views.hpp"
#include "support/numbers.hpp"

namespace estoc::testing {
namespace {

using enum DataType;

void expect_refusal(const std::function<void()>& action, const char* text) {
  EXPECT_THAT(action, ::testing::ThrowsMessage<Error>(::testing::HasSubstr(text)));
}

class Pointers : public ::testing::Test {
 protected:
  /// The matrices from the last to the first.
  MatrixPointers pointers_to(Numbers& numbers) {
    const ArrayView view = runtime::remove_axis(numbers.view(), 0);
    std::vector<const void*> addresses;
    for (int64_t index = view.extents[0]; index-- > 0;)
      addresses.push_back(runtime::slice(view, 0, index, index + 1).data);
    const int64_t bytes = std::ssize(addresses) * 8;
    void* const array = arrays_.emplace_back(test_device(), bytes, nullptr).data();
    test_device().copy(array, static_cast<const void*>(addresses.data()), bytes, nullptr);
    return {static_cast<const void* const*>(array), runtime::remove_axis(view, 0)};
  }

  /// The gap between matrices gives them every alignment.
  void expect_product(DataType type, int64_t count, int64_t m, int64_t n, int64_t k,
                      Storage storage, const GemmTuning& tuning = {}) {
    Random random(count);
    storage.matrix_gap = 1;
    Numbers a = Numbers(type, {1, count, m, k}, {.matrix_gap = 1}).filled(random);
    Numbers b = Numbers(type, {1, count, k, n}, storage).filled(random);
    Numbers c = Numbers(type, {1, count, m, n}).filled(random);
    Numbers out(type, {1, count, m, n}, storage);
    batched_gemm(count, pointers_to(a), pointers_to(b), pointers_to(out),
                 {.alpha = 2, .beta = -3, .c = pointers_to(c), .tuning = tuning});
    EXPECT_TRUE(is_product(out, a, b, &c, 2, -3)) << name_of(type);
  }

 private:
  std::list<runtime::Scratch> arrays_;
};

TEST_F(Pointers, TinyMatricesAreReadInPlace) {
  expect_product(f32, 260, 4, 4, 4, {});
  expect_product(bf16, 9, 16, 24, 8, {.by_columns = true}, {.operation = "gemm_tiny"});
  expect_product(c64, 1, 3, 2, 5, {.line_gap = 1, .conjugated = true}, {.operation = "gemm_tiny"});
}

TEST_F(Pointers, OthersAreCopied) {
  expect_product(f16, 3, 70, 24, 16, {.by_columns = true, .line_gap = 3});
  expect_product(c128, 2, 5, 6, 7, {.conjugated = true});
  expect_product(f32, 300, 2, 3, 0, {});
}

TEST_F(Pointers, TheCCallTakesThem) {
  Random random(0);
  Numbers a = Numbers(f32, {1, 260, 4, 4}).filled(random);
  Numbers out(f32, {1, 260, 4, 4});
  const auto tensor = [&](Numbers& numbers) {
    return estoc_matrix(static_cast<const void*>(pointers_to(numbers).pointers), ESTOC_F32, 4, 4, 4,
                        1);
  };
  estoc_tensor in = tensor(a);
  const estoc_tensor result = tensor(out);
  EXPECT_EQ(estoc_batched_gemm(260, &in, &in, nullptr, &result, nullptr), ESTOC_SUCCESS);
  EXPECT_TRUE(is_product(out, a, a));
  EXPECT_EQ(estoc_batched_gemm(260, &in, nullptr, nullptr, &result, nullptr), ESTOC_BAD_ARGUMENT);
  estoc_gemm_options symmetric = estoc_gemm_defaults();
  symmetric.routine = ESTOC_SYMM;
  EXPECT_EQ(estoc_batched_gemm(260, &in, &in, nullptr, &result, &symmetric), ESTOC_BAD_ARGUMENT);
  EXPECT_THAT(estoc_last_error(), ::testing::HasSubstr("take only a GEMM"));
  in.rank = 1;
  EXPECT_NE(estoc_batched_gemm(260, &in, &in, nullptr, &result, nullptr), ESTOC_SUCCESS);
  EXPECT_THAT(estoc_last_error(), ::testing::HasSubstr("it must have 2"));
}

TEST_F(Pointers, MistakesAreNamed) {
  Numbers square(f32, {1, 2, 4, 4});
  Numbers wide(f32, {1, 2, 4, 5});
  const MatrixPointers in = pointers_to(square);
  const MatrixPointers out = pointers_to(wide);
  batched_gemm(0, {nullptr, in.matrix}, {nullptr, in.matrix}, {nullptr, in.matrix});
  expect_refusal([&] { batched_gemm(-1, in, in, out); }, "the count is -1");
  expect_refusal([&] { batched_gemm(2, in, in, out); }, "batched_gemm: out is 2x4x5");
  expect_refusal([&] { batched_gemm(2, in, in, in); }, "out.pointers overlaps a.pointers");
  expect_refusal([&] { batched_gemm(2, {nullptr, in.matrix}, in, out); }, "its data is null");
  expect_refusal([&] { batched_gemm(2, {in.pointers, square.view()}, in, out); }, "has 4 axes");
  MatrixPointers changed = out;
  changed.matrix.strides[0] = 1;
  expect_refusal([&] { batched_gemm(2, in, out, changed); }, "may not overlap one another");
  changed.matrix.type = i8;
  expect_refusal([&] { batched_gemm(2, changed, in, out); }, "16 bits or more");
  if (!test_device().info().simulated) return;
  const std::array<const void*, 2> holed{in.pointers[0], nullptr};
  expect_refusal([&] { batched_gemm(2, {holed.data(), in.matrix}, pointers_to(wide), out); },
                 "a[1] is");
}

Planar planar(Numbers& numbers, bool conjugated = false) {
  return {numbers.part(0), numbers.part(1), conjugated};
}

void expect_planar_products(std::initializer_list<DataType> types) {
  for (const DataType type : types) {
    Random random(5);
    Numbers a = Numbers(type, {2, 1, 9, 12}, {.line_gap = 1, .conjugated = true, .planar = true})
                    .filled(random);
    Numbers b = Numbers(type, {1, 3, 12, 70}, {.by_columns = true, .planar = true}).filled(random);
    Numbers c = Numbers(type, {1, 1, 1, 70}, {.planar = true}).filled(random);
    Numbers out(type, {2, 3, 9, 70}, {.line_gap = 2, .conjugated = true, .planar = true});
    planar_gemm(planar(a, true), planar(b), planar(out, true),
                {.alpha = {1, -2}, .beta = {0.5, 1}, .c = planar(c)});
    EXPECT_TRUE(is_product(out, a, b, &c, {1, -2}, {0.5, 1})) << name_of(type);
  }
}

TEST(Planar, MultipliesHalvesAndDoubles) { expect_planar_products({bf16, f64}); }

TEST(FullPlanar, MultipliesTheOtherTypes) { expect_planar_products({f16, f32}); }

TEST(Planar, MistakesAreNamed) {
  Numbers square(f32, {1, 1, 4, 4}, {.planar = true});
  Numbers wide(f64, {1, 1, 4, 5}, {.planar = true});
  const Planar one = planar(square);
  Planar other = planar(wide);
  expect_refusal([&] { planar_gemm({one.real, other.imag}, one, one); }, "they must agree");
  expect_refusal([&] { planar_gemm(one, one, {one.real, one.real}); }, "overlaps out.imag");
  expect_refusal([&] { planar_gemm(other, other, other); }, "planar_gemm: a is 1x1x4x5");
  other.real.type = i32;
  expect_refusal([&] { planar_gemm(one, other, one); }, "b.real is int32");
}

}  // namespace
}  // namespace estoc::testing
