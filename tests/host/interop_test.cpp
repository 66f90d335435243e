// Views of an `mdspan` and of a DLPack tensor find the same elements, or say why there is none.
#include <gmock/gmock.h>

#include <array>
#include <cuda/std/mdspan>

#include "estoc/host/dlpack.hpp"
#include "estoc/host/mdspan.hpp"
#include "src/dlpack.hpp"

namespace estoc::testing {
namespace {

using Extents = cuda::std::extents<unsigned, 3, cuda::std::dynamic_extent>;

/// A layout without strides: odd rows run backwards.
struct Snake {
  template <class Given>
  struct mapping : cuda::std::layout_right::mapping<Given> {
    using layout_type = Snake;

    static constexpr bool is_always_strided() { return false; }
    constexpr unsigned operator()(unsigned row, unsigned column) const {
      return row * 4 + (row % 2 == 0 ? column : 3 - column);
    }
  };
};

TEST(FromMdspan, FindsTheElementsOfEveryLayout) {
  std::array<float, 40> data{};
  const Extents extents(4);
  const auto check = [&](const auto& mapping) {
    const cuda::std::mdspan span(data.data(), mapping);
    const auto view = from_mdspan(span);
    ASSERT_EQ(view.extents, (Coord{3, 4}));
    EXPECT_EQ(view.capacity(), mapping.required_span_size());
    for (int at = 0; at < 12; ++at) EXPECT_EQ(&view(at / 4, at % 4), &span(at / 4, at % 4));
  };
  check(cuda::std::layout_right::mapping(extents));
  check(cuda::std::layout_left::mapping(extents));
  check(cuda::std::layout_stride::mapping<Extents>(extents, cuda::std::array{2, 9}));
  check(Snake::mapping<Extents>{extents});

  const TensorView<const float, 1> empty = from_mdspan(cuda::std::mdspan(data.data(), 0));
  EXPECT_EQ(empty.size(), 0);
}

class FromDlpack : public ::testing::Test {
 protected:
  template <class T = float>
  static void expect_refusal(const auto& given, const char* text, ReadBy reader = ReadBy::either) {
    EXPECT_THAT(([&] { from_dlpack<T, 2>(given, reader); }),
                ::testing::ThrowsMessage<Error>(::testing::HasSubstr(text)));
  }

  std::array<float, 20> data{};
  std::array<int64_t, 2> shape{2, 3};
  python::dlpack::Tensor tensor{data.data(), {1, 0}, 2, {2, 32, 1}, shape.data(), nullptr, 0};
};

TEST_F(FromDlpack, FollowsTheOffsetAndTheStridesIfThereAreAny) {
  tensor.byte_offset = 40;
  EXPECT_EQ((&from_dlpack<float, 2>(tensor)(1, 2)), &data[15]);
  const std::array<int64_t, 2> strides{-7, 2};
  tensor.strides = strides.data();
  EXPECT_EQ((&from_dlpack<const float, 2>(tensor, ReadBy::host)(1, 2)), &data[7]);
  shape[0] = 0;
  tensor.data = nullptr;
  EXPECT_EQ((from_dlpack<float, 2>(tensor).extents), (Coord{0, 3}));
}

TEST_F(FromDlpack, NamesWhatDoesNotFit) {
  expect_refusal<int>(tensor, "has type float32; the view's is int32");
  expect_refusal<uint16_t>(tensor, "has type float32; the view's is uint16");
  expect_refusal(tensor, "is on the host; a GPU cannot read it", ReadBy::gpu);
  // Each fault below is looked for before the one above it.
  tensor.byte_offset = 6;
  expect_refusal(tensor, "starts 2 bytes past a multiple of 4");
  tensor.data = nullptr;
  expect_refusal(tensor, "has null data");
  shape = {int64_t{1} << 32, int64_t{1} << 32};
  expect_refusal(tensor, "has 2^63 elements or more");
  shape[1] = -3;
  expect_refusal(tensor, "has extent -3");
  tensor.shape = nullptr;
  expect_refusal(tensor, "has a null shape");
  tensor.device.device_type = 2;
  expect_refusal(tensor, "is on a GPU; the host cannot read it", ReadBy::host);
  tensor.device.device_type = 10;
  expect_refusal(tensor, "has device type 10");
  tensor.ndim = 3;
  expect_refusal(tensor, "has rank 3; the view's is 2");
  tensor.dtype.lanes = 4;
  expect_refusal(tensor, "has 4 lanes");
  tensor.dtype = {14, 8, 1};
  expect_refusal(tensor, "has type code 14 with 8 bits");
}

TEST_F(FromDlpack, HeedsTheVersionAndFlagsOfAManagedTensor) {
  struct {
    struct {
      int major;
    } version;
    uint64_t flags;
    python::dlpack::Tensor dl_tensor;
  } managed{{1}, 1, tensor};
  EXPECT_EQ((from_dlpack<const float, 2>(managed).data), data.data());
  expect_refusal(managed, "is read-only");
  managed.version.major = 2;
  expect_refusal<const float>(managed, "has major version 2");
}

}  // namespace
}  // namespace estoc::testing
