// The owning tensor, and the fills, comparison, printing and reference operations around it.
#include "estoc/host/tensor.hpp"

#include <gmock/gmock.h>

#include <vector>

#include "estoc/array_view.hpp"
#include "estoc/core/formats.hpp"
#include "estoc/host/compare.hpp"
#include "estoc/host/print.hpp"
#include "estoc/host/reference.hpp"
#include "kernels.hpp"
#include "support/random.hpp"

namespace estoc::testing {
namespace {

using ::testing::ElementsAre;
using Matrix = Tensor<float, 2>;

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double nan = std::numeric_limits<double>::quiet_NaN();

auto refuses(const char* text) {
  return ::testing::ThrowsMessage<Error>(::testing::HasSubstr(text));
}

std::vector<double> values_of(const auto& array) {
  const auto view = view_to_read(array);
  std::vector<double> values;
  for_each_coord(view.extents, [&](const auto& at) { values.push_back(wide_at(view, at)); });
  return values;
}

std::string printed(const auto& array, const PrintOptions& options = {}) {
  ::testing::internal::CaptureStdout();
  print(array, options);
  return ::testing::internal::GetCapturedStdout();
}

template <class T = double>
Tensor<T, 1> vector_of(std::initializer_list<double> values) {
  Tensor<T, 1> tensor({std::ssize(values)});
  fill_with(tensor, [&](Coord<1> at) { return values.begin()[at[0]]; });
  return tensor;
}

TEST(Tensor, CopiesWhicheverSideWasWrittenLast) {
  Matrix matrix({2, 2}, ColumnMajor{.pitch = 3});
  EXPECT_TRUE(std::isnan(matrix.host()(1, 1)));
  fill_sequence(matrix, 1);
  scale(matrix.device(), 2);
  scale(matrix.device(), 5);
  matrix.host()(0, 1) += 1;
  scale(matrix.device(), -1);
  const Matrix copy = matrix.clone();
  fill(matrix, 0);
  EXPECT_THAT(values_of(copy), ElementsAre(-10, -21, -30, -40));
  EXPECT_EQ(copy.read_host().strides, (Coord{1, 3}));
}

TEST(Tensor, CopiesForAKeptViewOnlyWhenTold) {
  Matrix matrix({1, 1});
  const auto on_host = matrix.host();
  on_host(0, 0) = 1;
  const auto on_device = matrix.device();
  matrix.copy_to_host();
  scale(on_device, 2);
  EXPECT_EQ(matrix.read_host()(0, 0), 1);
  matrix.copy_to_host();
  EXPECT_EQ(on_host(0, 0), 2);
  on_host(0, 0) = 7;
  matrix.copy_to_device();
  scale(matrix.device(), 3);
  EXPECT_EQ(matrix.read_host()(0, 0), 21);
}

TEST(Tensor, FreesItsMemoryWhenItIsReplaced) {
  const auto type_at = [](const void* address) {
    cudaPointerAttributes attributes{};
    cudaPointerGetAttributes(&attributes, address);
    return attributes.type;
  };
  Matrix matrix({2, 2});
  Matrix empty({0, 5});
  const float* const address = matrix.read_device().data;
  EXPECT_EQ(type_at(address), cudaMemoryTypeDevice);
  matrix = std::move(empty);
  EXPECT_EQ(type_at(address), cudaMemoryTypeUnregistered);
  EXPECT_EQ(matrix.device().size(), 0);
  EXPECT_THAT([&] { empty.host(); }, refuses("moved from"));  // NOLINT(bugprone-use-after-move)
}

TEST(Tensor, RefusesAShapeThatItCannotHold) {
  EXPECT_THAT([] { Matrix({3, -1}); }, refuses("the extents are 3x-1; none may be negative"));
  EXPECT_THAT([] { Matrix({1L << 32, 1L << 32}); }, refuses("so many elements"));
  EXPECT_THAT([] { Matrix({1L << 27, 1L << 27}); }, refuses("the host cannot allocate"));
  EXPECT_THAT([] { Matrix({3, 4}, RowMajor{3}); }, refuses("two elements one place"));
  EXPECT_THAT([] { Matrix({3, 4}, RowMajor{-4}); }, refuses("pitch may not be negative"));
  EXPECT_THAT([] { Matrix({3, 4}, RowMajor{1L << 62}); }, refuses("pitch is too large"));
  using Banded = Tensor<float, 2, RowMajorInterleaved<4>>;
  EXPECT_THAT([] { Banded({5, 3}, {.pitch = 11}); }, refuses("two elements one place"));
  const auto below = [](Coord<2> at) { return 2 * at[0] + at[1] - 1 + 9 * at[0] * at[1]; };
  using Below = Tensor<float, 2, std::remove_const_t<decltype(below)>>;
  EXPECT_THAT([] { Below({2, 2}); }, refuses("outside its memory"));
}

TEST(Tensor, PacksFourBitElementsAndFindsThemFromAnyOrigin) {
  Tensor<i4, 2> packed({3, 3});
  fill_sequence(packed, -4);
  const auto view = packed.host();
  view.subview({1, 0}, {9, 9}).transposed()(2, 0) = i4(7);
  const auto* bytes = reinterpret_cast<const uint8_t*>(view.data.byte());
  EXPECT_THAT(std::vector(bytes, bytes + 5), ElementsAre(0xdc, 0xfe, 0x70, 0x32, 0xf4));
  EXPECT_THAT(values_of(slice<1>(slice<0>(view, 2, 0, -1), 2, -1, -2)), ElementsAre(4, 2, 7, -1));
  EXPECT_EQ(ArrayView(view.moved({2, 0})).data, bytes + 3);
  EXPECT_THAT([&] { return ArrayView(view.moved({1, 0})); }, refuses("starts mid-byte"));

  Tensor<e2m1, 2, ColumnMajorInterleaved<2>> small({3, 3});
  reference::copy(packed, small);
  EXPECT_THAT(values_of(small), ElementsAre(-4, -3, -2, -1, 0, 6, 2, 3, 4));
}

TEST(Fill, WritesOnlyItsView) {
  Matrix matrix({3, 4});
  fill(matrix, 9);
  fill_identity(matrix.host().subview({1, 1}, {2, 2}));
  EXPECT_THAT(values_of(matrix), ElementsAre(9, 9, 9, 9, 9, 1, 0, 9, 9, 0, 1, 9));
}

TEST(Fill, RoundsOnceAndSaturatesIntegers) {
  EXPECT_THAT(values_of(vector_of<int8_t>({2.5, -3.5, 300, -infinity, nan})),
              ElementsAre(2, -4, 127, -128, 0));
  EXPECT_EQ(rounded_to<int64_t>(1e30), INT64_MAX);
  EXPECT_EQ(rounded_to<uint64_t>(INT64_MAX - 1), uint64_t{INT64_MAX - 1});
  // Through a float, each of these would become a tie and round down.
  EXPECT_THAT(values_of(vector_of<f16>({1 + 0x1p-11 + 0x1p-40})), ElementsAre(1 + 0x1p-10));
  EXPECT_THAT(values_of(vector_of<bf16>({1 + 0x1p-8 + 0x1p-40})), ElementsAre(1 + 0x1p-7));
  EXPECT_THAT(values_of(vector_of<tf32>({1 + 0x1p-11 + 0x1p-40})), ElementsAre(1 + 0x1p-10));
  EXPECT_THAT(values_of(vector_of<e4m3>({1 + 0x1p-4 + 0x1p-40, 1e9})), ElementsAre(1.125, 448));
}

TEST(Fill, DrawsBySeedAndCoordinateFromTheStatedDistribution) {
  Tensor<double, 2> rows({200, 200});
  Tensor<double, 2, ColumnMajorInterleaved<8>> bands({200, 200});
  const auto moment = [&](int power) {
    const auto add = [&](double total, double value) { return total + std::pow(value - 3, power); };
    return reference::reduce(rows, 0, add) / 40000;
  };
  fill_uniform(rows, 1, 2, 4);
  fill_uniform(bands, 1, 2, 4);
  EXPECT_TRUE(compare(rows, bands));
  fill_uniform(bands, 2, 2, 4);
  EXPECT_EQ(compare(rows, bands).mismatches, 40000);
  // Each bound is about four standard errors.
  EXPECT_NEAR(moment(1), 0, 0.012);
  EXPECT_NEAR(moment(2), 1 / 3.0, 0.006);
  fill_normal(rows, 1, 3, 2);
  EXPECT_NEAR(moment(1), 0, 0.04);
  EXPECT_NEAR(moment(2), 4, 0.12);
  EXPECT_NEAR(moment(4), 48, 3.2);

  Tensor<i4, 1> whole({4000});
  fill_uniform(whole, 1, -2, 1.5);
  const std::vector<double> drawn = values_of(whole);
  for (const int value : {-2, -1, 0, 1}) EXPECT_NEAR(std::ranges::count(drawn, value), 1000, 110);
  EXPECT_THAT([&] { fill_uniform(whole, 1, 0.2, 0.8); }, refuses("the range is 0.2 to 0.8"));
}

TEST(Compare, NamesTheFirstAndTheWorstMismatch) {
  const auto expected = vector_of({100, 1, 2, 3});
  const auto found = vector_of<f16>({109, 1.5, 2, 5});
  EXPECT_STREQ(compare(found, expected, {.relative = 0.1}).text().c_str(),
               "2 of 4 elements differ; the first at (1): 1.5 instead of 1; "
               "the worst at (3): 5 instead of 3");
  EXPECT_STREQ(compare(found, expected, {.absolute = 9}).text().c_str(),
               "all 4 elements match; the largest error is 9");
  const auto shorter = vector_of({1});
  EXPECT_THAT([&] { return compare(found, shorter); }, refuses("found is 4 but expected is 1"));
  EXPECT_THAT([&] { return compare(found, found, {nan}); }, refuses("must be 0 or more"));
}

TEST(Compare, LetsNoToleranceExcuseNanOrInfinity) {
  const auto found = vector_of({nan, nan, 1, infinity, infinity, 1, -0.0});
  const auto expected = vector_of({nan, 1, nan, infinity, -infinity, infinity, 0});
  EXPECT_EQ(compare(found, expected).mismatches, 5);
  EXPECT_EQ(compare(found, expected, {infinity, infinity, true}).mismatches, 4);
  const std::array<int64_t, 2> close{INT64_MAX, INT64_MAX - 1};
  EXPECT_EQ(compare(row_major(&close[0], 1, 1), row_major(&close[1], 1, 1)).largest_error, 1);
}

TEST(Print, AlignsColumnsAndLeavesOutTheMiddle) {
  Tensor<int, 3> numbers({3, 3, 5});
  fill_sequence(numbers, -1);
  EXPECT_EQ(printed(numbers, {.edge = 1}),
            "(0, :, :)\n-1 ...  3\n...\n 9 ... 13\n...\n(2, :, :)\n29 ... 33\n...\n39 ... 43\n");
  EXPECT_EQ(printed(vector_of({1 / 3.0, -nan}), {.digits = 2}), "0.33  nan\n");
  EXPECT_EQ(printed(Matrix({2, 0})), "(empty, 2x0)\n");
}

TEST(Reference, MultipliesBatchesAsTheDefinitionDoes) {
  Random random(1);
  for (int trial = 0; trial < 200; ++trial) {
    const auto [batches, m, n, k] = Coord{random.between(1, 3), random.between(0, 5),
                                          random.between(0, 5), random.between(0, 5)};
    Tensor<bf16, 3> a({random.one_in(2) ? 1 : batches, m, k}, ColumnMajor{7});
    Tensor<i4, 2, RowMajorInterleaved<2>> b({k, n});
    Tensor<float, 3> d({batches, m, n}, PitchLinear{});
    fill_with(a, [&](Coord<3>) { return random.between(-9, 9); });
    fill_uniform(b, trial, -8, 7);
    const double beta = random.pick({0, -3});
    if (beta != 0) fill_sequence(d);
    std::vector<double> expected;
    for_each_coord(d.extents(), [&, depth = k](Coord<3> at) {
      double sum = 0;
      for (int inner = 0; inner < depth; ++inner) {
        sum += float(a.host()(at[0] % a.extents()[0], at[1], inner)) * int(b.host()(inner, at[2]));
      }
      expected.push_back(2 * sum + beta * std::ssize(expected));
    });
    reference::gemm(a, b, d, 2, beta);
    ASSERT_EQ(values_of(d), expected);
  }
}

TEST(Reference, MultipliesComplexNumbers) {
  Tensor<Complex<float>, 2> z({1, 1});
  fill(z, Complex<double>{1, 2});
  reference::gemm(z, z, z, {0, 1}, 2);
  EXPECT_EQ(printed(z), "-2+1i\n");
  EXPECT_DOUBLE_EQ(reference::norm(z), std::sqrt(5.0));
  Tensor<Complex<double>, 2> other({1, 1});
  fill_normal(other, 1);
  EXPECT_NE(other.host()(0, 0).imag, 0);
  EXPECT_FALSE(compare(z, other));
}

TEST(Reference, LetsAResultOverlapItsInputs) {
  Matrix matrix({2, 2});
  fill_sequence(matrix, 1);
  reference::copy(matrix.host().transposed(), matrix);
  EXPECT_THAT(values_of(matrix), ElementsAre(1, 3, 2, 4));
  reference::gemm(matrix, matrix, matrix);
  EXPECT_THAT(values_of(matrix), ElementsAre(7, 15, 10, 22));
  reference::map(matrix, std::minus(), matrix, slice_at<0>(matrix.host(), 0));
  EXPECT_THAT(values_of(matrix), ElementsAre(0, 0, 3, 7));
}

TEST(Reference, ReducesAlongAnyAxes) {
  Matrix matrix({2, 3});
  Matrix rows({2, 1});
  Tensor<int, 1> columns({3});
  fill_sequence(matrix, -3);
  reference::reduce(matrix, rows, 10, std::plus());
  reference::reduce(matrix, columns, -infinity, greater<double>);
  EXPECT_THAT(values_of(rows), ElementsAre(4, 13));
  EXPECT_THAT(values_of(columns), ElementsAre(0, 1, 2));
  EXPECT_EQ(reference::sum(matrix), -3);
  EXPECT_EQ(reference::largest_magnitude(matrix), 3);
  EXPECT_DOUBLE_EQ(reference::norm(vector_of({3e300, -4e300})), 5e300);
  EXPECT_TRUE(std::isnan(reference::norm(vector_of({1, nan, 2}))));
}

TEST(Reference, NamesShapesThatDoNotFit) {
  Matrix wide({2, 3});
  Matrix square({2, 2});
  EXPECT_THAT([&] { reference::gemm(wide, wide, square); },
              refuses("a is 2x3, b is 2x3 and d is 2x2"));
  EXPECT_THAT([&] { reference::copy(wide, square); }, refuses("is 2x3; it must broadcast to 2x2"));
}

}  // namespace
}  // namespace estoc::testing
