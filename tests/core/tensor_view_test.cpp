// Coordinates and views, with every mapping: which elements they find, on the host and in a kernel.
#include <gmock/gmock.h>

#include <limits>
#include <numeric>
#include <vector>

#include "estoc/array_view.hpp"
#include "estoc/core/formats.hpp"
#include "estoc/core/slices.hpp"
#include "runtime/kernels.hpp"
#include "support/random.hpp"

namespace estoc::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

constexpr int64_t highest = std::numeric_limits<int64_t>::max();
constexpr int64_t lowest = std::numeric_limits<int64_t>::min();

static_assert(Coord{7, 8} + Coord{1, 2} * 3 - 2 * Coord{1, 0} == Coord{8, 14});
static_assert(Coord{7, 8} * Coord{2, 3} / Coord{3, 5} % Coord{3, 9} == Coord{1, 4});
static_assert(-Coord{6, -8} / 2 == Coord{-3, 4} && ceil_div(Coord{8, 9}, {4, 4}) == Coord{2, 3});
static_assert(Coord{1, 9} < Coord{2, 0} && Coord{1, 2} < Coord{1, 3} && Coord{1, 2} != Coord{1, 3});
static_assert(Coord{1, 2} <= Coord{1, 2} && Coord{1, 2} >= Coord{0, 5} && !(Coord{1} > Coord{1}));
static_assert(Coord<2, int>{1 << 20, 1 << 20}.product() == int64_t{1} << 40);
static_assert(std::is_convertible_v<Coord<2, int>, Coord<2>> &&
              !std::is_convertible_v<Coord<2>, Coord<2, int>> &&
              !std::is_convertible_v<Coord<2, int>, Coord<2, uint64_t>>);

using Matrix = TensorView<float, 2>;
using Banded = TensorView<float, 2, RowMajorInterleaved<4>>;
static_assert(std::is_aggregate_v<Matrix> && std::is_trivial_v<Matrix> && sizeof(Matrix) == 40);
static_assert(std::is_trivially_copyable_v<Banded>);
static_assert(std::is_convertible_v<Matrix, TensorView<const float, 2>> &&
              !std::is_convertible_v<TensorView<const float, 2>, Matrix> &&
              std::is_convertible_v<Banded, TensorView<const float, 2, RowMajorInterleaved<4>>>);

/// Each element holds its own offset.
const std::array<int, 1024> memory = [] {
  std::array<int, 1024> offsets{};
  std::iota(offsets.begin(), offsets.end(), 0);
  return offsets;
}();

template <class View>
std::vector<int> elements_of(const View& view) {
  std::vector<int> elements;
  Coord<View::rank> at{};
  for (bool more = view.contains(at); more; more = at.advance(view.extents)) {
    elements.push_back(view[at]);
  }
  return elements;
}

/// A user's mapping, whose offsets do not add: the Z-order curve.
constexpr auto morton = [](Coord<2> at) {
  int64_t offset = 0;
  for (int bit = 0; bit < 4; ++bit) {
    offset |= (at[0] >> bit & 1) << (2 * bit + 1) | (at[1] >> bit & 1) << (2 * bit);
  }
  return offset;
};

/// Calls `check` with an 11x13 view in each kind of mapping.
void for_each_mapping(const auto& check) {
  check(TensorView<const int, 2>{&memory[500], {11, 13}, {-2, 23}});
  check(make_view(memory.data(), {11, 13}, ColumnMajorInterleaved<4>{}));
  check(make_view(memory.data(), {11, 13}, morton));
}

TEST(Coord, BindsItsIndicesByValueAndByReference) {
  Coord at{3, 4U};
  const auto [row, column] = at;
  auto& [same_row, same_column] = at;
  same_row = column;
  same_column = row;
  EXPECT_THAT(at.values, ElementsAre(4, 3));
}

TEST(TensorView, FollowsNegativeAndZeroStrides) {
  std::array<float, 12> data{};
  std::iota(data.begin(), data.end(), 0.0F);
  const TensorView<float, 3> view{&data[8], {2, 3, 2}, {0, -4, 3}};
  std::array<float, 12> elements{};
  for (int index = 0; index < 12; ++index) {
    elements[index] = view[{index / 6, index / 2 % 3, index % 2}];
  }
  EXPECT_THAT(elements, ElementsAre(8, 11, 4, 7, 0, 3, 8, 11, 4, 7, 0, 3));
}

TEST(TensorView, ComputesOffsetsIn64BitsFromNarrowIndices) {
  const TensorView<float, 2> view{nullptr, {1 << 20, 1 << 20}, {1 << 20, -3}};
  EXPECT_EQ(view.offset(Coord<2, int>{1 << 19, 1}), (int64_t{1} << 39) - 3);
  EXPECT_EQ(view.offset(Coord<2, uint32_t>{0, 5}), -15);
}

TEST(TensorView, ContainsOnlyCoordinatesFromZeroToItsExtents) {
  const auto view = row_major<float>(nullptr, 2, 3);
  for (int row = -2; row < 5; ++row) {
    for (int column = -2; column < 5; ++column) {
      EXPECT_EQ(view.contains({row, column}), (row == 0 || row == 1) && column >= 0 && column <= 2);
    }
  }
  EXPECT_FALSE(row_major<float>(nullptr, 0, 3).contains({0, 0}));
}

TEST(TensorView, TransposesItsLastTwoAxes) {
  const auto view = TensorView<float, 3>{nullptr, {2, 3, 4}, {50, 7, 1}}.transposed();
  EXPECT_THAT(view.extents.values, ElementsAre(2, 4, 3));
  EXPECT_THAT(view.strides.values, ElementsAre(50, 1, 7));
}

TEST(TensorView, KeepsItsElementsWhileItsTypeIsErased) {
  std::array<float, 6> data{};
  const auto by_rows = row_major(data.data(), 2, 3).as<void>().as<const float>();
  const auto by_columns = column_major(data.data(), 2, 3);
  EXPECT_EQ((&by_rows[{1, 1}]), &data[4]);
  EXPECT_EQ((&by_columns[{1, 1}]), &data[3]);
}

TEST(TensorView, ClampsASubviewAndKeepsTheExtentsOfAMovedView) {
  for_each_mapping([](const auto& view) {
    Random random(1);
    const auto index = [&] {
      return random.one_in(8) ? random.pick({lowest, highest}) : random.between(-6, 16);
    };
    for (int trial = 0; trial < 2000; ++trial) {
      const Coord shift{random.between(0, 3), random.between(0, 3)};
      const auto outer = view.moved(shift).subview({0, 0}, {8, 10});
      const Coord origin{index(), index()};
      const Coord extents{index(), index()};
      const auto covers = [&](int axis, int64_t at) {
        return at >= origin[axis] && at < static_cast<long double>(origin[axis]) + extents[axis];
      };
      std::vector<int> expected;
      for (int at = 0; at < 80; ++at) {
        if (!covers(0, at / 10) || !covers(1, at % 10)) continue;
        expected.push_back(view(shift[0] + at / 10, shift[1] + at % 10));
      }
      const auto part = outer.subview(origin, extents);
      ASSERT_EQ(elements_of(part), expected);
      ASSERT_EQ(part.size(), std::ssize(expected));
    }
    EXPECT_EQ(view.moved({9, 9}).extents, view.extents);
    EXPECT_EQ(view.moved({5, 6}).moved({-2, -1})(1, 1), view(4, 6));
    EXPECT_FALSE(view.moved({5, 6}).contains({-1, 0}));
  });
}

TEST(TensorView, CountsTheMemoryThatItSpans) {
  EXPECT_EQ(row_major(memory.data(), 3, 4, 10).capacity(), 24);
  EXPECT_EQ((Matrix{nullptr, {3, 4}, {-10, 0}}.capacity()), 21);
  EXPECT_EQ(row_major(memory.data(), 3, 0, 10).capacity(), 0);
  EXPECT_EQ(make_view(memory.data(), {5, 3}, RowMajorInterleaved<4>{}).capacity(), 24);
  EXPECT_EQ(make_view(memory.data(), {3, 5}, ColumnMajorInterleaved<4>{20}).capacity(), 32);
  EXPECT_EQ(make_view(memory.data(), {0, 3}, RowMajorInterleaved<4>{}).capacity(), 0);
  EXPECT_EQ(make_view(memory.data(), {3, 3}, morton).moved({1, 1}).capacity(), 13);
}

TEST(Mappings, PlaceElementsAsTheirNamesSay) {
  const auto strides = [](auto mapping) { return mapping.strides(Coord{2, 3, 4, 5}); };
  EXPECT_EQ(strides(RowMajor{}), (Coord{60, 20, 5, 1}));
  EXPECT_EQ(strides(RowMajor{8}), (Coord{96, 32, 8, 1}));
  EXPECT_EQ(strides(ColumnMajor{}), (Coord{60, 20, 1, 4}));
  EXPECT_EQ(strides(PitchLinear{7}), (Coord{1, 7, 21, 84}));
  EXPECT_EQ(strides(Nhwc{}), (Coord{60, 1, 15, 3}));
  EXPECT_THAT(elements_of(make_view(memory.data(), {3, 3}, RowMajorInterleaved<2>{})),
              ElementsAre(0, 2, 4, 1, 3, 5, 6, 8, 10));
  EXPECT_THAT(elements_of(make_view(memory.data(), {2, 3}, ColumnMajorInterleaved<2>{10})),
              ElementsAre(0, 1, 10, 2, 3, 12));
  const auto huge = make_view<int>(nullptr, {1 << 20, 1 << 20}, RowMajorInterleaved<4>{});
  EXPECT_EQ(huge.offset({1 << 19 | 1, 2}), (int64_t{1} << 39) + 9);
}

TEST(Slices, TakeTheIndicesOfARangeThatLieInside) {
  for_each_mapping([](const auto& view) {
    for (int begin = -7; begin < 20; ++begin) {
      for (int end = -3; end < 16; ++end) {
        for (const int step : {-14, -3, -1, 1, 2, 5}) {
          std::vector<int> expected;
          for (int column = begin; step > 0 ? column < end : column > end; column += step) {
            if (column >= 0 && column < 13) expected.push_back(view(6, column));
          }
          ASSERT_EQ(elements_of(slice_at<0>(slice<1>(view, begin, end, step), 6)), expected);
        }
      }
    }
    EXPECT_EQ(elements_of(slice<0>(view, lowest, highest)), elements_of(view));
    EXPECT_EQ(slice<0>(view, highest, lowest, -1)(0, 2), view(10, 2));
    EXPECT_EQ(slice<0>(view, 3, highest, highest).extents, (Coord{1, 13}));
    EXPECT_EQ(slice<0>(view, 3, lowest, lowest).extents, (Coord{1, 13}));
  });
}

TEST(Slices, PermuteAndBroadcastAnyMapping) {
  for_each_mapping([](const auto& view) {
    const auto column = view.subview({2, 5}, {3, 1});
    const auto result = permuted<2, 0, 1>(broadcast_to(column, Coord{2, 3, 4})).transposed();
    ASSERT_EQ(result.extents, (Coord{4, 3, 2}));
    Coord<3> at{};
    do {
      EXPECT_EQ(result[at], view(2 + at[1], 5));
    } while (at.advance(result.extents));
    EXPECT_EQ(view.transposed().subview({7, 3}, {9, 9})(1, 2), view(5, 8));
  });
}

TEST(Slices, RefuseWhatHasNoMeaning) {
  const auto view = row_major(memory.data(), 3, 4);
  const auto says = [](const char* text) { return ThrowsMessage<Error>(HasSubstr(text)); };
  EXPECT_THAT([&] { slice<0>(view, 0, 3, 0); }, says("the step is 0"));
  EXPECT_THAT([&] { slice_at<1>(view, 4); },
              says("index is 4; it must be at least 0 and less than 4"));
  EXPECT_THAT([&] { slice_at<1>(view, -1); }, says("index is -1"));
  EXPECT_THAT([&] { broadcast_to(view, Coord{3, 8}); }, says("extent 4; it must have 1 or 8"));
}

TEST(Slices, PairsAreTheBytesOfFourBitElements) {
  std::array<uint8_t, 12> bytes{};
  const auto view = row_major(reinterpret_cast<i4*>(bytes.data()), 3, 6, 8);
  view(2, 4) = convert<i4>(3);
  view(2, 5) = convert<i4>(-2);
  const auto pairs = as_pairs(view.subview({1, 2}, {2, 4}).as_const());
  EXPECT_EQ(pairs.extents, (Coord<2>{2, 2}));
  EXPECT_EQ(convert<int>(pairs(1, 1)[0]), 3);
  EXPECT_EQ(convert<int>(pairs(1, 1)[1]), -2);

  const auto says = [](const char* text) { return ThrowsMessage<Error>(HasSubstr(text)); };
  EXPECT_THAT([&] { as_pairs(view.subview({0, 1}, {3, 4})); }, says("starts at element 1"));
  EXPECT_THAT([&] { as_pairs(view.subview({0, 0}, {3, 5})); }, says("the last extent is 5"));
  EXPECT_THAT([&] { as_pairs(view.transposed()); }, says("the last stride is 8"));
  EXPECT_THAT([&] { as_pairs(row_major(view.data.base, 2, 6, 7)); }, says("a stride is 7"));
}

TEST(TensorView, FindsTheSameElementsInAKernel) {
  const runtime::KernelSource source{"offsets", R"(
      #include "estoc/core/slices.hpp"
      using namespace estoc;
      extern "C" __global__ void offsets(int* out) {
        asm volatile("griddepcontrol.wait;" ::: "memory");
        const auto banded = make_view(out, {6, 5}, RowMajorInterleaved<4>{});
        const auto view = slice<1>(banded.subview({1, 3}, {9, 9}).transposed(), 4, -1, -2);
        const auto [row, column] = Coord{threadIdx.x / 4, threadIdx.x % 4};
        if (view.contains({row, column})) view(row, column) = 10 * row + column;
      })"};
  std::vector<int> found(40, -1);
  std::vector<int> expected = found;
  for (const auto& [offset, value] :
       {std::pair{33, 0}, {15, 1}, {13, 2}, {37, 10}, {19, 11}, {17, 12}}) {
    expected[offset] = value;
  }
  runtime::Device& device = runtime::device_at(ArrayView::on_host);
  void* const out = device.allocate(160, nullptr);
  device.copy(out, found.data(), 160, nullptr);
  device.kernel(source).launch({.threads = 32}, as_parameter(out), nullptr, {{words_at(out, 40)}});
  device.copy(found.data(), out, 160, nullptr);
  device.release(out, nullptr);
  EXPECT_EQ(found, expected);
}

TEST(ArrayView, TakesTypeShapeAndConstnessFromATensorView) {
  std::array<double, 6> data{};
  const ArrayView view = column_major<const double>(data.data(), 2, 3);
  EXPECT_EQ(view.data, data.data());
  EXPECT_EQ(view.type, DataType::f64);
  EXPECT_EQ(view.rank, 2);
  EXPECT_THAT(view.extents, ElementsAre(2, 3, 0, 0, 0, 0, 0, 0));
  EXPECT_THAT(view.strides, ElementsAre(1, 2, 0, 0, 0, 0, 0, 0));
  EXPECT_FALSE(view.writable);
  EXPECT_TRUE(ArrayView(row_major(data.data(), 2, 3)).writable);
}

}  // namespace
}  // namespace estoc::testing
