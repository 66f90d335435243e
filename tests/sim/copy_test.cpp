// Tensor maps and asynchronous copies: where the bytes go, and when.
#include <numeric>

#include "harness.hpp"

namespace estoc::sim::testing {
namespace {

class Copies : public Harness {
 protected:
  Copies() { std::iota(in.begin(), in.end(), 1U); }

  /// Describes 10 rows of 38 words, 40 words apart.
  void map_matrix(const void* data, std::uint32_t columns, std::uint32_t rows, int swizzle = 0) {
    encode_tensor_map(parameters.map, {data, 4, 2, {38, 10}, {0, 160}, {columns, rows}, swizzle});
  }

  static std::string expecting(int bytes) {
    return "add.u32 %r9, %shared, 8192; mbarrier.init.shared.b64 [%r9], 1;"
           "mbarrier.arrive.expect_tx.shared.b64 _, [%r9], " +
           std::to_string(bytes) + ";";
  }

  static std::string load(const std::string& corner, int offset = 0,
                          const std::string& rank = "2d") {
    return "cp.async.bulk.tensor." + rank + ".shared::cluster.global.mbarrier::complete_tx::bytes" +
           "[%shared+" + std::to_string(offset) + "], [%map, {" + corner + "}], [%r9];";
  }

  static std::string store(const std::string& corner) {
    return "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%map, {" + corner +
           "}], [%shared]; cp.async.bulk.commit_group;";
  }

  const std::string wait =
      "{ spin: mbarrier.try_wait.parity.shared.b64 %p0, [%r9], 0; @!%p0 bra spin; }";
  const std::string wait_for_reads = "cp.async.bulk.wait_group.read 0;";
  /// Copies some of each block's shared memory to the same place in its 2048 bytes of `out`.
  static std::string dump(unsigned bytes, unsigned offset = 0) {
    const std::string at = "+" + std::to_string(offset) + "], ";
    return "mad.wide.u32 %d0, %block, 2048, %out;"
           "cp.async.bulk.global.shared::cta.bulk_group [%d0" +
           at + "[%shared" + at + std::to_string(bytes) +
           "; cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;";
  }

  const std::string load_plain = expecting(2048) +
                                 "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::"
                                 "bytes [%shared], [%in], 2048, [%r9];" +
                                 wait;
};

TEST_F(Copies, LoadsFillWithZerosOutsideTheTensor) {
  map_matrix(in.data(), 48, 4);
  expect_words(expecting(768) + load("-4, 7") + wait + dump(768), 192, [](unsigned word) {
    const unsigned column = word % 48 - 4;
    const unsigned row = word / 48 + 7;
    return column < 38 && row < 10 ? 1 + row * 40 + column : 0;
  });
}

TEST_F(Copies, SwizzlesFollowTheSharedAddress) {
  for (const unsigned span : {32U, 64U, 128U}) {
    map_matrix(in.data(), span / 4, 8, static_cast<int>(span));
    run(expecting(static_cast<int>(8 * span)) + load("0, 0", 384) + wait + dump(8 * span, 384));
    for (unsigned row = 0; row < 8; ++row) {
      for (unsigned chunk = 0; chunk < span / 16; ++chunk) {
        const unsigned start = 384 + row * span;
        const unsigned moved = chunk ^ (start / 128 % (span / 16));
        ASSERT_EQ(out[start / 4 + moved * 4], 1 + row * 40 + chunk * 4) << span << ", row " << row;
      }
    }
  }
}

TEST_F(Copies, FiveAxesMayHaveStridesInAnyOrder) {
  encode_tensor_map(parameters.map,
                    {in.data(), 4, 5, {8, 3, 3, 3, 3}, {0, 4000, 16, 400, 0}, {4, 2, 2, 2, 2}});
  expect_words(expecting(256) + load("4, 1, 0, 2, 1", 0, "5d") + wait + dump(256), 64,
               [](unsigned word) {
                 return word / 16 % 2 == 1
                            ? 0
                            : 1 + 4 + word % 4 + (1 + word / 4 % 2) * 1000 + word / 8 % 2 * 4 + 200;
               });
}

TEST_F(Copies, WindowsRunAlongRowsAndThenThroughImages) {
  // Two images of 3 by 5 pixels. Windows start at columns -1, 1 and 3 of rows -1, 0 and 1.
  encode_tensor_map(
      parameters.map,
      {in.data(), 4, 4, {4, 5, 3, 2}, {0, 16, 80, 240}, {4, 16}, 0, {-1, -1}, {-1, -1}, {2, 1}});
  const std::string copy =
      "cp.async.bulk.tensor.4d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes"
      "[%shared], [%map, {0, 1, 0, 0}], [%r9], {%h0, %h1};";
  expect_words("mov.b16 %h0, 2; mov.b16 %h1, 0;" + expecting(256) + copy + wait + dump(256), 64,
               [](unsigned word) {
                 const unsigned window = 4 + word / 4;
                 const unsigned column = window % 3 * 2 + 1;
                 const unsigned row = window / 3 % 3 - 1;
                 const bool inside = column < 5 && row < 3 && window < 18;
                 return inside ? 1 + window / 9 * 60 + row * 20 + column * 4 + word % 4 : 0;
               });
  EXPECT_TRUE(
      faults("mov.b16 %h0, 256; mov.b16 %h1, 0;" + expecting(256) + copy, misuse, "offset 256"));
  EXPECT_TRUE(faults(expecting(256) + load("0, 0, 0, 0", 0, "4d"), misuse, "its map is not"));
}

TEST_F(Copies, MulticastSignalsEachBlockThatItWrites) {
  launch.grid = launch.cluster = {2};
  map_matrix(in.data(), 32, 1);
  expect_words(expecting(256) + R"(barrier.cluster.arrive; barrier.cluster.wait;
    mad.lo.u32 %r0, %rank, 128, %shared; createpolicy.fractional.L2::evict_first.b64 %d1, 1.0;
    cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster.L2::cache_hint
      [%r0], [%map, {0, %rank}], [%r9], 3, %d1;)" +
                   wait + dump(256),
               1024, [](unsigned word) {
                 return word % 512 < 64 ? 1 + word % 64 / 32 * 40 + word % 32 : 0;
               });
}

TEST_F(Copies, StoresAreClippedAtTheExtents) {
  encode_tensor_map(parameters.map, {out.data(), 4, 2, {36, 10}, {0, 160}, {8, 4}});
  expect_words(load_plain + store("32, 8") + wait_for_reads, 600, [](unsigned word) {
    const unsigned row = word / 40 - 8;
    const unsigned column = word % 40 - 32;
    return row < 2 && column < 4 ? 1 + row * 8 + column : 0;
  });
}

TEST_F(Copies, StoresOverrunARowToTheNextMultipleOf16Bytes) {
  // As measured on an H100: a row of five words takes eight, though the box has twelve.
  encode_tensor_map(parameters.map, {out.data(), 4, 2, {5, 2}, {0, 64}, {12, 2}});
  expect_words(load_plain + store("0, 0") + wait_for_reads, 64, [](unsigned word) {
    return word < 32 && word % 16 < 8 ? 1 + word / 16 * 12 + word % 16 : 0;
  });
  std::vector<std::uint32_t> row(8);
  regions = {Region::dense(row.data(), 20)};
  encode_tensor_map(parameters.map, {row.data(), 4, 2, {5, 1}, {0, 64}, {12, 2}});
  EXPECT_TRUE(faults(load_plain + store("0, 0") + wait_for_reads, out_of_bounds, "a write of 32"));
}

TEST_F(Copies, MissingWaitsAndFencesAreRaces) {
  map_matrix(out.data(), 4, 1);
  const std::string write = "st.shared.v4.u32 [%shared], {1, 2, 3, 4};";
  EXPECT_TRUE(faults(store("0, 0"), race, "exited without waiting"));
  EXPECT_TRUE(faults(store("0, 0") + "cp.async.bulk.wait_group.read 1;", race, "exited without"));
  EXPECT_TRUE(
      faults(store("0, 0") + write + wait_for_reads, race, "not ordered with another write"));
  EXPECT_TRUE(faults(write + store("0, 0") + wait_for_reads, race, "no fence.proxy.async"));
  run(write + "fence.proxy.async;" + store("0, 0") + wait_for_reads + write);
  EXPECT_EQ(out[0], 1U);
  const std::string unawaited = expecting(16) + load("0, 0");
  EXPECT_TRUE(
      always_faults(unawaited + "ld.shared.u32 %r0, [%shared];" + wait, race, "not ordered"));
  EXPECT_TRUE(always_faults(unawaited, race, "has exited"));
  EXPECT_TRUE(
      always_faults("st.shared.u32 [%shared], 9;" + unawaited + wait, race, "no fence.proxy"));
}

TEST_F(Copies, ADependentLaunchMayOnlyPrefetchBeforeItsWait) {
  launch.dependent = true;
  map_matrix(out.data(), 8, 4);
  for (const std::string& use : std::vector<std::string>{
           "ld.global.u32 %r0, [%in];", "st.u32 [%out], 1;", "red.global.add.u32 [%out], 1;",
           "cp.async.cg.shared.global [%shared], [%in], 16; cp.async.wait_all;",
           expecting(128) + load("0, 0") + wait, store("40, 0") + wait_for_reads}) {
    EXPECT_TRUE(
        faults("griddepcontrol.launch_dependents;" + use, race, "before griddepcontrol.wait"))
        << use;
    EXPECT_NO_THROW(
        run("cp.async.bulk.prefetch.tensor.2d.L2.global [%map, {0, 0}];"
            "prefetch.global.L2 [%in]; griddepcontrol.wait;" +
            use))
        << use;
  }
}

TEST_F(Copies, BadOperandsFault) {
  EXPECT_TRUE(faults(expecting(128) + load("0, 0"), uninitialised, "not encoded"));
  map_matrix(in.data(), 8, 4);
  EXPECT_TRUE(faults(expecting(128) + load("0, 0", 64), misaligned, "multiple of 128"));
  EXPECT_TRUE(faults(expecting(128) + load("2, 0"), misaligned, "innermost coordinate 2"));
  EXPECT_TRUE(faults(expecting(128) + load("0, 0", 65536), out_of_bounds));
  EXPECT_TRUE(faults(expecting(128) + load("0", 0, "1d"), misuse, "rank 2"));
  EXPECT_TRUE(faults(expecting(256) + load("0, 0") + wait, deadlock, "128 bytes pending"));
  EXPECT_TRUE(faults(store("0, -1"), misuse, "negative"));
  EXPECT_TRUE(faults(store("0, 0") + wait_for_reads, out_of_bounds, "read-only"));
  replace_tensor_map_address(parameters.map, nullptr);
  EXPECT_TRUE(faults(expecting(128) + load("0, 0") + wait, out_of_bounds, "cp.async.bulk.tensor"));
}

TEST_F(Copies, SmallCopiesLandAtTheirWaitAndPadWithZeros) {
  const std::string copy = "cp.async.cg.shared.global [%shared], [%in], 16, 8;";
  const std::string save =
      "ld.shared.v4.u32 {%r0,%r1,%r2,%r3}, [%shared]; st.global.v4.u32 [%out], {%r0,%r1,%r2,%r3};";
  const auto copied = [](unsigned word) { return word < 2 ? word + 1 : 0; };
  expect_words(copy + "cp.async.commit_group; cp.async.wait_group 0;" + save, 4, copied);
  expect_words(expecting(0) + copy + "mbarrier.init.shared.b64 [%r9], 1;" +
                   "cp.async.mbarrier.arrive.noinc.shared.b64 [%r9];" + wait + save,
               4, copied);
  expect_words(
      "cp.async.ca.shared.global [%shared], [%in], 8, !%first;"
      "cp.async.ca.shared.global [%shared+8], [0], 8, %first; cp.async.wait_all;" +
          save,
      4, copied);
  EXPECT_TRUE(always_faults(copy + "cp.async.commit_group; cp.async.wait_group 1;" + save, race,
                            "cp.async.cg"));
  EXPECT_TRUE(faults("again:" + copy + "bra again;", misuse, "in flight"));
}

TEST_F(Copies, EncodingRefusesWhatTheDriverRefuses) {
  const auto refuses = [&](const TiledTensor& tensor, const char* text) {
    return throws([&] { encode_tensor_map(parameters.map, tensor); }, misuse, text);
  };
  EXPECT_TRUE(refuses({&in[1], 4, 1, {4}, {}, {4}}, "address"));
  EXPECT_TRUE(refuses({in.data(), 3, 1, {4}, {}, {16}}, "elements of 3"));
  EXPECT_TRUE(refuses({in.data(), 4, 6, {4}, {}, {4}}, "rank 6"));
  EXPECT_TRUE(refuses({in.data(), 4, 1, {0}, {}, {4}}, "extent 0"));
  EXPECT_TRUE(refuses({in.data(), 4, 1, {(1ULL << 32) + 1}, {}, {4}}, "extent"));
  EXPECT_TRUE(refuses({in.data(), 4, 2, {4, 4}, {0, 24}, {4, 4}}, "stride 24"));
  EXPECT_TRUE(refuses({in.data(), 4, 2, {4, 4}, {0, 1ULL << 40}, {4, 4}}, "stride"));
  EXPECT_TRUE(refuses({in.data(), 4, 1, {4}, {}, {260}}, "box side 260"));
  EXPECT_TRUE(refuses({in.data(), 4, 1, {4}, {}, {3}}, "row of 12"));
  EXPECT_TRUE(refuses({in.data(), 4, 1, {4}, {}, {16}, 32}, "wider than its swizzle"));
  EXPECT_TRUE(refuses({in.data(), 4, 1, {4}, {}, {4}, 16}, "swizzle of 16"));
  EXPECT_TRUE(refuses({in.data(), 4, 3, {4, 4, 1}, {0, 16, 64}, {4, 4}, 0, {}, {}, {9}}, "step 9"));
  EXPECT_TRUE(
      refuses({in.data(), 4, 3, {4, 4, 1}, {0, 16, 64}, {4, 4}, 0, {}, {-4}, {1}}, "is empty"));
  EXPECT_TRUE(throws([&] { replace_tensor_map_address(parameters.map, in.data()); }, misuse,
                     "not been encoded"));
}

}  // namespace
}  // namespace estoc::sim::testing
