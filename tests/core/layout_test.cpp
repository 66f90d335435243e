// Layouts, swizzles and shared tiles give the offsets that plain loops give.
#include <gtest/gtest.h>

#include <set>
#include <vector>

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
        ASSERT_EQ(tile.layout()(line + tile.lines * position), wanted);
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
