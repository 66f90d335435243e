// Thread maps, and the iterators and copies that move tiles by them.
#include <algorithm>

#include "estoc/core/bank_conflicts.hpp"
#include "estoc/tile/mma_maps.hpp"
#include "estoc/tile/tma_maps.hpp"
#include "support/random_array.hpp"
#include "tile/harness.hpp"

namespace estoc::testing {
namespace {

using enum DataType;

TEST(ThreadMap, CoversExactlyWhenEachElementHasOneOwner) {
  Random random(1);
  int covering = 0;
  for (int turn = 0; turn < 2000; ++turn) {
    const Place shape{random.pick({1, 6, 8, 16, 48}), random.pick({4, 12, 32, 40, 64})};
    const ThreadMap map = striped_map(shape, random.pick({1, 3, 32, 96}), random.pick({1, 2, 4, 8}),
                                      random.pick({Order::row_major, Order::column_major}));
    std::vector<int> owners(shape.product());
    bool inside = true;
    for (int index = 0; inside && index < map.threads.size() * map.values.size(); ++index) {
      const Place at = map.threads(index) + map.values(index / map.threads.size());
      inside = shape.contains(at);
      if (inside) ++owners[at[0] * shape[1] + at[1]];
    }
    ASSERT_EQ(map.covers(), inside && std::ranges::count(owners, 1) == shape.product()) << turn;
    ASSERT_EQ(map.transposed().transposed(), map);
    ASSERT_EQ(map.reduced(0).transposed(), map.transposed().reduced(1));
    covering += int{map.covers()};
  }
  EXPECT_GT(covering, 400);
}

TEST(ThreadMap, AsALayoutGivesTheSamePlaces) {
  const ThreadMap map = over_warps(mma_sums_map(), {64, 32}, 2, 2);
  const Layout layout = thread_value_layout(map);
  for (int index = 0; index < 64 * 32; ++index) {
    const Place at = map.threads(index) + map.values(index / 128);
    ASSERT_EQ(layout(index % 128, index / 128), at[0] + 64 * at[1]);
  }
}

TEST(SharedTile, IsItsLayoutAndHasNoConflictsDownALine) {
  for (const int length : {8, 16, 32, 64, 96, 128}) {
    const SharedTile tile = shared_tile(bf16, {32, length});
    for (int index = 0; index < 32 * length; ++index) {
      const Place at{index % 32, index / 32};
      ASSERT_EQ(tile.offset(at), 2 * tile.layout()(at[0], at[1]));
      ASSERT_EQ(tile.offset(at), 2 * tile.transposed().layout()(at[1], at[0]));
    }
    EXPECT_EQ(tile.bytes(), 2 * 32 * length);
    EXPECT_EQ(bank_conflicts(tile.layout().mode(0), {2, 8}), 0) << length;
  }
}

struct Walker {
  DataType type;
  Place shape;
  int threads;
  int alignment;
  int advance;
  const char* order = "Order::row_major";

  [[nodiscard]] std::string arguments() const {
    return text(type == bf16  ? "bf16"
                : type == f32 ? "float"
                              : "double",
                ", striped_map({", shape[0], ", ", shape[1], "}, ", threads, ", ", alignment, ", ",
                order, "), ", advance, ", ", alignment);
  }
};

/// Calls `check(view's spec, dense spec of the tiles, origin)` for views and origins of all kinds.
void for_random_walks(const Walker& walker, const auto& check) {
  Random random(2);
  Index walked{walker.shape[0], walker.shape[1]};
  walked[walker.advance] *= walked_tiles;
  for (int turn = 0; turn < 40; ++turn) {
    const auto start = [&] { return random.between(-1, 2) * random.pick({1, 8, 8, 8}); };
    const Index extents{random.between(0, 3 * walked[0] / 2), random.between(0, 3 * walked[1] / 2)};
    const ArraySpec spec = random_array(random, walker.type, extents, Repeats::forbidden);
    const Coord<2> origin{start(), turn == 0   ? int64_t{1} << 32
                                   : turn == 1 ? -(int64_t{1} << 32)
                                               : start()};
    SCOPED_TRACE(::testing::Message() << spec << " from " << origin[0] << ", " << origin[1]);
    check(spec, ArraySpec{f32, walked}, origin, random);
  }
}

void expect_loads(const Walker& walker, const std::string& via) {
  for_random_walks(
      walker, [&](const auto& spec, const auto& dense, Coord<2> origin, Random& random) {
        TestArray from = small_numbers(spec, random);
        TestArray to(dense);
        run(text("load_tiles<", walker.arguments(), ", Via::", via, ">"), walker.threads,
            {&from, nullptr, &to}, [&](Job& job) { job.origin = origin; });
        ASSERT_TRUE(holds(to, [&](int64_t row, int64_t column) {
          return at_or(from, origin[0] + row, origin[1] + column,
                       via.starts_with("async") ? 0 : outside);
        }));
      });
}

class GlobalTiles : public ::testing::TestWithParam<Walker> {};

TEST_P(GlobalTiles, Load) { expect_loads(GetParam(), "registers"); }
TEST_P(GlobalTiles, LoadAsynchronously) { expect_loads(GetParam(), "async"); }

TEST_P(GlobalTiles, Store) {
  for_random_walks(GetParam(),
                   [&](const auto& spec, const auto& dense, Coord<2> origin, Random& random) {
                     TestArray from = small_numbers(dense, random);
                     TestArray to(spec);
                     run(text("store_tiles<", GetParam().arguments(), ">"), GetParam().threads,
                         {&from, nullptr, &to}, [&](Job& job) { job.origin = origin; });
                     ASSERT_TRUE(holds(to, [&](int64_t row, int64_t column) {
                       return at_or(from, row - origin[0], column - origin[1], NAN);
                     }));
                   });
}

INSTANTIATE_TEST_SUITE_P(, GlobalTiles,
                         ::testing::Values(Walker{bf16, {32, 64}, 32, 8, 1},
                                           Walker{bf16, {24, 8}, 32, 2, 0, "Order::column_major"},
                                           Walker{bf16, {4, 16}, 32, 1, 0},
                                           Walker{f32, {16, 24}, 48, 4, 0},
                                           Walker{f64, {8, 8}, 32, 1, 1, "Order::column_major"}));

TEST(MappedTiles, Load) { expect_loads({f32, {16, 8}, 32, 4, 1}, "mapping"); }
TEST(MappedTiles, LoadAsynchronously) { expect_loads({f32, {16, 8}, 32, 1, 1}, "async_mapping"); }

TEST(Fragments, ConvertEveryValueOfFourBits) {
  for (const char* type : {"i4", "u4", "e2m1", "int8_t"}) {
    Random random(4);
    TestArray from({f32, {16, 8}});
    from.fill([&] { return random.pick({2.0, 3.0, 4.0}) + 0.75; });
    TestArray to({f32, {16, 8}});
    run(text("round_down<", type, ", striped_map({16, 8}, 32, 4)>"), 32, {&from, nullptr, &to});
    EXPECT_TRUE(holds(to, [&](int64_t row, int64_t column) {
      return std::floor(from.at({row, column}));
    })) << type;
  }
}

struct Resident {
  const char* type;
  const char* map;
  const char* layout;
  Index shape;
  int advance = 1;
};

class SharedTiles : public ::testing::TestWithParam<Resident> {};

TEST_P(SharedTiles, LoadAndStore) {
  const auto& [type, map, layout, shape, advance] = GetParam();
  Random random(3);
  TestArray given = small_numbers({f32, shape}, random);
  TestArray loaded({f32, shape});
  TestArray stored({f32, shape});
  run(text("increment_shared<", type, ", ", map, ", ", layout, ", ", advance, ">"), 32,
      {&given, &loaded, &stored});
  EXPECT_TRUE(holds(loaded, [&](int64_t row, int64_t column) { return given.at({row, column}); }));
  EXPECT_TRUE(
      holds(stored, [&](int64_t row, int64_t column) { return given.at({row, column}) + 1; }));
}

INSTANTIATE_TEST_SUITE_P(
    , SharedTiles,
    ::testing::Values(
        // Four matrices, two transposed, one, and the same map where matrices cannot serve.
        Resident{"bf16", "mma_a_map(2)", "shared_tile(DataType::bf16, {32, 128})", {32, 128}},
        Resident{"f16",
                 "mma_sums_map().repeated(1, 3)",
                 "shared_tile(DataType::f16, {32, 48}, Order::column_major)",
                 {32, 48},
                 0},
        Resident{"float",
                 "ThreadMap{}.spread(1, 4).spread(0, 8).repeated(1, 3)",
                 "Layout{.modes = {{16, 28}, {24, 1}}}",
                 {16, 24}},
        Resident{"bf16", "mma_a_map(2)", "Layout{.modes = {{16, 34}, {32, 1}}}", {16, 32}},
        // Vectors: swizzled, cut short by a swizzle, across lines, and with carries.
        Resident{"int8_t",
                 "striped_map({16, 64}, 32, 16)",
                 "shared_tile(DataType::i8, {32, 64})",
                 {32, 64},
                 0},
        Resident{"float",
                 "striped_map({8, 16}, 32, 4)",
                 "Layout{.modes = {{16, 32}, {32, 1}}, .swizzle = {2, 1, 4}}",
                 {16, 32}},
        Resident{"double",
                 "striped_map({16, 8}, 32, 2, Order::column_major)",
                 "shared_tile(DataType::f64, {16, 16})",
                 {16, 16}},
        Resident{"bf16",
                 "striped_map({32, 24}, 32, 8)",
                 "shared_tile(DataType::bf16, {32, 192})",
                 {32, 192}}));

TEST(TmaTiles, LoadWithZerosAndStoreClipped) {
  Random random(4);
  for (const SharedTile tile :
       {shared_tile(bf16, {24, 128}), shared_tile(f32, {24, 16}, Order::column_major),
        shared_tile(f16, {8, 32}), shared_tile(f64, {5, 2})}) {
    const bool by_rows = tile.order == Order::row_major;
    const ArraySpec spec{tile.type, {32, 40}, {by_rows ? 48 : 1, by_rows ? 1 : 40}};
    const Coord origin{16, 32};
    const auto [rows, columns] = tile.shape();
    TestArray from = small_numbers(spec, random);
    TestArray seen({f32, {rows, columns}});
    TestArray to(spec);
    const auto encode = [&](TensorMap& map, TensorView<void, 2> view) {
      if (!by_rows) view = view.transposed();
      test_device().encode(map, swizzled_map({view.data,
                                              {1, 1, view.extents[0], view.extents[1]},
                                              {0, 0, view.strides[0], 1}},
                                             tile.type, tile.lines, tile.line_bytes));
    };
    run(text("pass_through_tma<shared_tile(DataType(", int(tile.type), "), {", rows, ", ", columns,
             "}, Order(", int(tile.order), "))>"),
        32, {&from, &seen, &to}, [&](Job& job) {
          job.origin = origin;
          encode(job.a_map, job.a);
          encode(job.d_map, job.d);
        });
    EXPECT_TRUE(holds(seen, [&](int64_t row, int64_t column) {
      return at_or(from, origin[0] + row, origin[1] + column, 0);
    }));
    EXPECT_TRUE(holds(to, [&](int64_t row, int64_t column) {
      return tile.shape().contains(Coord{row, column} - origin) ? from.at({row, column}) : NAN;
    }));
  }
}

}  // namespace
}  // namespace estoc::testing
