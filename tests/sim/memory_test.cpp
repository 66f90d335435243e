// Loads, stores and atomics in every space, and the bounds of strided regions.
#include <numeric>
#include <set>

#include "harness.hpp"

namespace estoc::sim::testing {
namespace {

using Memory = Harness;

TEST_F(Memory, ValuesPassThroughEverySpace) {
  launch.block = {40};
  std::iota(in.begin(), in.end(), 0xf0U);
  expect_words(R"(.local .align 8 .b8 stack[16]; .shared .align 4 .b32 fixed[64];
    mad.wide.u32 %d0, %thread, 8, %in; ld.global.nc.L1::no_allocate.v2.u32 {%r0, %r1}, [%d0];
    st.local.v2.u32 [stack+8], {%r1, %r0}; mov.u64 %d1, stack; cvta.local.u64 %d1, %d1;
    ld.s8 %r2, [%d1+12];
    mov.u32 %r3, fixed; mad.lo.u32 %r3, %thread, 4, %r3; st.shared.u32 [%r3], %r2;
    cvt.u64.u32 %d2, %r3; cvta.shared.u64 %d2, %d2; ld.volatile.u32 %r4, [%d2];
    st.release.gpu.u32 [%mine], %r4;)",
               40, [](unsigned thread) { return static_cast<std::int8_t>(0xf0 + 2 * thread); });
}

TEST_F(Memory, ParametersCanBeIndexed) {
  launch.block = {128};
  for (unsigned index = 0; index < 128; ++index) parameters.map[index] = std::byte(index ^ 5);
  expect_words(R"(mov.b64 %d0, map; cvt.u64.u32 %d1, %thread; add.s64 %d0, %d0, %d1;
    ld.param.u8 %r0, [%d0]; st.global.u32 [%mine], %r0;)",
               128, [](unsigned thread) { return thread ^ 5; });
}

TEST_F(Memory, AtomicsFromEveryBlockAddUp) {
  launch.grid = {5};
  launch.block = {50};
  expect_words(R"(atom.global.add.u32 %r0, [%out], 2; red.relaxed.gpu.global.max.s32 [%out+4], %r0;
    red.global.add.f32 [%out+8], 1.0; atom.inc.u32 %r1, [%out+12], 99;
    atom.cas.b32 %r1, [%out+16], 0, 7; setp.eq.u32 %p0, %r1, 0; @%p0 red.add.u32 [%out+20], 1;)",
               6, [](unsigned word) { return std::array{500, 498, 0x437a0000, 50, 7, 1}[word]; });
}

TEST_F(Memory, BadAddressesFault) {
  EXPECT_TRUE(faults("ld.global.u32 %r0, [%out+2];", misaligned));
  EXPECT_TRUE(faults("ld.shared.v4.u32 {%r0,%r1,%r2,%r3}, [%shared+8];", misaligned));
  EXPECT_TRUE(faults("st.global.u32 [%in], 1;", out_of_bounds, "read-only"));
  EXPECT_TRUE(faults("ld.global.u8 %r0, [%out+131072];", out_of_bounds, "byte 0 after"));
  EXPECT_TRUE(faults("ld.global.u32 %r0, [0];", out_of_bounds, "outside every region"));
  EXPECT_TRUE(faults("ld.shared.u8 %r0, [%shared+65536];", out_of_bounds));
  EXPECT_TRUE(faults("ld.shared.u8 %r0, [%shared+-1];", out_of_bounds));
  EXPECT_TRUE(faults(".local .b32 word; st.local.u32 [word+4], 1;", out_of_bounds, "local"));
  EXPECT_TRUE(faults("ld.param.u8 %r0, [map+128];", out_of_bounds));
  EXPECT_TRUE(faults("mapa.shared::cluster.u32 %r0, %shared, 1; ld.shared::cluster.u32 %r0, [%r0];",
                     out_of_bounds, "rank 1 in a cluster of 1"));
}

class Regions : public Harness {
 protected:
  bool can_write(int offset, const char* type = "u16") {
    const auto address = reinterpret_cast<std::uintptr_t>(&space[origin + offset]);
    return !faults(std::string("st.global.") + type + " [" + std::to_string(address) + "], 1;",
                   out_of_bounds);
  }

  static constexpr int origin = 64;
  alignas(16) std::array<std::uint16_t, 2 * origin> space{};
};

TEST_F(Regions, NestedStridesAllowExactlyTheElements) {
  using Axes = std::array<std::int64_t, Region::max_rank>;
  const Axes extents{2, 3, 4};
  for (const Axes& strides : {Axes{12, 4, 1}, Axes{20, 5, 1}, Axes{1, -16, 3}, Axes{0, 2, -6},
                              Axes{-1, -2, -6}, Axes{0, 0, 0}}) {
    regions = {{&space[origin], 2, 3, extents, strides}};
    std::set<std::int64_t> elements;
    for (int index = 0; index < 24; ++index) {
      elements.insert(index % 2 * strides[0] + index / 2 % 3 * strides[1] + index / 6 * strides[2]);
    }
    for (int offset = -40; offset < 40; ++offset) {
      ASSERT_EQ(can_write(offset), elements.contains(offset)) << strides[0] << " at " << offset;
    }
  }
}

TEST_F(Regions, AnAccessMaySpanInterleavedRegionsButNotAGap) {
  regions = {{&space[origin], 2, 1, {8}, {2}}};
  EXPECT_FALSE(can_write(0, "u32"));
  regions.push_back({&space[origin + 1], 2, 1, {8}, {2}});
  EXPECT_TRUE(can_write(4, "u64"));
}

TEST_F(Regions, OverlappingEmptyAndHugeViews) {
  regions = {{&space[origin], 2, 2, {3, 3}, {2, 3}}};
  EXPECT_TRUE(can_write(1));
  EXPECT_FALSE(can_write(11));
  regions = {{&space[origin], 2, 2, {3, 0}, {1, 3}}};
  EXPECT_FALSE(can_write(0));
  regions = {{&space[origin], 2, 2, {1 << 10, 4}, {std::int64_t{1} << 34, 1}}};
  EXPECT_TRUE(can_write(3));
  EXPECT_FALSE(can_write(4));
}

/// Shared memory starts as 16-bit elements numbered from 0, and lane `l` names row `l` of 8.
constexpr const char* numbered_rows = R"(mad.lo.u32 %r9, %thread, 16, %shared;
  mad.wide.u32 %d0, %thread, 16, %in; ld.global.v4.u32 {%r0,%r1,%r2,%r3}, [%d0];
  mad.wide.u32 %d1, %thread, 16, %out;)";

class Matrices : public Harness {
 protected:
  Matrices() {
    launch.block = {32};
    for (unsigned word = 0; word < 128; ++word) in[word] = pair(2 * word, 2 * word + 1);
  }

  static unsigned pair(unsigned low, unsigned high) { return low | high << 16; }

  static std::string load(const std::string& modifier) {
    return std::string(numbered_rows) + "st.shared.v4.u32 [%r9], {%r0,%r1,%r2,%r3};" +
           "ldmatrix.sync.aligned.m8n8.x4" + modifier + ".shared.b16 {%r0,%r1,%r2,%r3}, [%r9];";
  }

  const std::string save = "st.global.v4.u32 [%d1], {%r0,%r1,%r2,%r3};";
};

TEST_F(Matrices, LoadsGiveEachLaneTwoNeighboursOfARowOrAColumn) {
  expect_words(load("") + save, 128, [](unsigned word) {
    const unsigned first = word % 4 * 64 + word / 4 * 2;
    return pair(first, first + 1);
  });
  expect_words(load(".trans") + save, 128, [](unsigned word) {
    const unsigned lane = word / 4;
    const unsigned first = word % 4 * 64 + lane % 4 * 16 + lane / 4;
    return pair(first, first + 8);
  });
}

TEST_F(Matrices, StoresUndoLoads) {
  const auto round_trip = [&](const std::string& modifier) {
    const std::string store = "stmatrix.sync.aligned.m8n8.x2" + modifier + ".shared.b16 ";
    return load(modifier) + store + "[%r9+512], {%r0,%r1};" + store + "[%r9+768], {%r2,%r3};" +
           "bar.warp.sync -1; ld.shared.v4.u32 {%r0,%r1,%r2,%r3}, [%r9+512];" + save;
  };
  const auto unchanged = [&](unsigned word) { return in[word]; };
  expect_words(round_trip(""), 128, unchanged);
  expect_words(round_trip(".trans"), 128, unchanged);
}

}  // namespace
}  // namespace estoc::sim::testing
