// Layouts, swizzles and shared tiles give the offsets that plain loops give.
#include <gtest/gtest.h>

#include <set>
#include <vector>

#include "estoc/core/layout_text.hpp"
#include "estoc/tile/shared_tile.hpp"
#include "support/random.hpp"

namespace estoc::testing {
namespace {

static_assert(Layout{.modes = {{4, 6}, {6, 1}}}(9) == 8, "A layout works at compile time.");

TEST(Layout, WithNoModesHasOneElement) {
  EXPECT_EQ(Layout{}.size(), 1);
  EXPECT_EQ(Layout{}(0), 0);
}

TEST(Layout, RunsThroughItsFirstModeFastest) {
  Random random(1);
  for (int trial = 0; trial < 200; ++trial) {
    Layout layout;
    std::vector<uint32_t> offsets{0};
    for (int64_t mode = 0, rank = random.between(1, 8); mode < rank; ++mode) {
      layout.modes[mode] = {uint32_t(random.between(1, 4)), uint32_t(random.between(0, 99))};
      const std::vector<uint32_t> earlier = offsets;
      for (uint32_t step = 1; step < layout.modes[mode].extent; ++step) {
        for (const uint32_t offset : earlier)
          offsets.push_back(offset + step * layout.modes[mode].stride);
      }
    }
    ASSERT_EQ(layout.size(), std::ssize(offsets));
    for (uint32_t index = 0; index < offsets.size(); ++index)
      ASSERT_EQ(layout(index), offsets[index]);
  }
}

TEST(Layout, HasTheSameValueInEachSpelling) {
  constexpr Layout nested{.modes = {{4, 1}, {2, 4}, {3, 8, 1}}};
  static_assert(nested == parse_layout("(4,(2,3)):(1,(4,8))"));
  static_assert(nested.rank() == 2 && nested.mode(1) == parse_layout("(2,3):(4,8)"));
  static_assert(offset_in<nested>(3, 5) == 23 && offset_in<nested>(23U) == 23);
  EXPECT_EQ(flatten(nested), Layout::column_major(4, 2, 3));
  EXPECT_EQ(to_string(Layout::row_major(4, 2, 3)), "(4,2,3):(6,3,1)");
}

TEST(Layout, RefusesAnOffsetThatTheIndexTypeCannotHold) {
  const Layout layout{.modes = {{2, -1}, {2, int64_t{1} << 31}}};
  EXPECT_EQ(layout(1), -1);
  EXPECT_EQ(layout(2U), 1U << 31);
  EXPECT_EQ(layout(int64_t{4}), int64_t{1} << 32);
  EXPECT_THROW(layout(2), Error);
  EXPECT_THROW(layout(1U), Error);
  EXPECT_THROW(layout(4U), Error);
  EXPECT_THROW(layout(~uint64_t{0}), Error);
}

TEST(Layout, WrittenByHandIsCheckedBeforeUse) {
  Layout gap{.modes = {{2, 1}}};
  gap.modes[2] = {2, 2};
  for (const Layout& layout :
       {Layout{}, gap, Layout{.modes = {{0, 0}}}, Layout{.modes = {{2, 1, 1}}},
        Layout{.modes = {{2, 1}}, .swizzle = {3, 0, 1}}}) {
    EXPECT_THROW(flatten(layout), Error);
  }
}

TEST(Layout, SurvivesTextAtItsLongest) {
  Layout layout;
  for (int leaf = 0; leaf < Layout::capacity; ++leaf) {
    layout.modes[leaf] = {1, -max_int64, leaf % 2 * (Layout::capacity - 1)};
  }
  EXPECT_EQ(parse_layout(to_string(layout).c_str()), layout);
}

TEST(Swizzle, FlipsEachLowBitWhoseHighBitIsSet) {
  for (const Swizzle swizzle : {Swizzle{}, {1, 4, 3}, {2, 4, 3}, {3, 4, 3}, {2, 0, 5}}) {
    for (uint32_t offset = 0; offset < 4096; ++offset) {
      uint32_t wanted = offset;
      for (int bit = swizzle.base; bit < swizzle.base + swizzle.bits; ++bit) {
        if ((offset >> (bit + swizzle.shift)) % 2 == 1) wanted ^= 1U << bit;
      }
      ASSERT_EQ(swizzle(offset), wanted);
      ASSERT_EQ(swizzle(wanted), offset);
    }
  }
}

TEST(SharedTile, CutsLinesIntoSwizzledPanels) {
  for (const SharedTile tile : {SharedTile{DataType::bf16, 8, 64},
                                {DataType::f16, 24, 192},
                                {DataType::bf16, 64, 72},
                                {DataType::f32, 16, 8},
                                {DataType::f32, 40, 96}}) {
    const int element = bytes_of(tile.type);
    std::set<uint32_t> seen;
    for (int line = 0; line < tile.lines; ++line) {
      for (int position = 0; position < tile.length; ++position) {
        const int byte = position * element;
        const uint32_t wanted =
            (byte / 128 * tile.lines + line) * 128 + (byte % 128 / 16 ^ line % 8) * 16 + byte % 16;
        ASSERT_EQ(tile.offset(line, position), wanted) << line << ", " << position;
        ASSERT_EQ(tile.layout()(line, position) * element, int(wanted));
        seen.insert(wanted);
      }
    }
    EXPECT_EQ(std::ssize(seen), tile.lines * tile.length);
    EXPECT_LE(*seen.rbegin() + element, uint32_t(tile.bytes()));
    EXPECT_EQ(tile.bytes(), tile.lines * ((tile.length * element + 127) / 128 * 128));
  }
}

}  // namespace
}  // namespace estoc::testing
