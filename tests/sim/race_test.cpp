// Happens-before: each edge lets a hand-over pass, and its absence is a fault under every seed.
#include <algorithm>
#include <random>

#include "harness.hpp"

namespace estoc::sim::testing {
namespace {

class Races : public Harness {
 protected:
  Races() { launch.block = {64}; }

  ::testing::AssertionResult passes(const std::string& body) {
    try {
      run_seeds(body, [] {});
    } catch (const Fault& fault) {
      return ::testing::AssertionFailure() << fault.what() << "\nunder seed " << launch.seed;
    }
    return ::testing::AssertionSuccess();
  }

  /// Only the thread of that number, counted through the grid, runs `code`.
  static std::string in_thread(unsigned number, const std::string& code) {
    return "{ .reg .b32 n; .reg .pred other; mad.lo.u32 n, %block, %ntid.x, %thread;"
           "setp.ne.u32 other, n, " +
           std::to_string(number) + "; @other bra skip;" + code + "skip: }\n";
  }

  /// `load` reads `%r1` until it is not zero.
  static std::string spin(const std::string& load) {
    return "{ again:" + load + "setp.eq.u32 %p1, %r1, 0; @%p1 bra again; }";
  }

  const std::string write = "st.shared.u32 [%shared], 7;";
  const std::string read = "ld.shared.u32 %r0, [%shared];";
  const std::string cluster_sync = "barrier.cluster.arrive; barrier.cluster.wait;";
  const std::string wait =
      "{ spin: mbarrier.try_wait.parity.shared.b64 %p9, [%shared+1024], 0; @!%p9 bra spin; }";
};

TEST_F(Races, AReportNamesBothAccesses) {
  launch.grid = {2};
  const std::string body =
      in_thread(3, "st.global.u8 [%out+1], 1;") + in_thread(100, "ld.global.u32 %r0, [%out];");
  EXPECT_TRUE(always_faults(body, race, "st.global.u8 by block 0, warp 0, at PTX line 10"));
  EXPECT_TRUE(always_faults(body, race, "ld.global.u32 by block 1, warp 1, at PTX line 11"));
}

TEST_F(Races, LanesDoNotRunInLockstep) {
  const auto hand_over = [&](const std::string& between) {
    return in_thread(1, write) + between + in_thread(17, read);
  };
  EXPECT_TRUE(passes(hand_over("bar.warp.sync -1;")));
  EXPECT_TRUE(always_faults(hand_over(""), race));
  EXPECT_TRUE(passes(hand_over("match.any.sync.b32 %r1, %thread, -1;")));
  EXPECT_TRUE(always_faults(hand_over("shfl.sync.idx.b32 %r1, %thread, 0, 31, -1;"), race));
  EXPECT_TRUE(always_faults(
      hand_over("and.b32 %r1, %thread, 16; shl.b32 %r1, 0xffff, %r1; bar.warp.sync %r1;"), race));
  EXPECT_TRUE(
      always_faults(write + "bar.sync 0;" + read + in_thread(0, write), race, "another read"));
}

TEST_F(Races, VolatileMakesAFlagButNoLockstep) {
  const std::string own = "mad.lo.u32 %r2, %thread, 4, %shared; st.volatile.shared.u32 [%r2], 0;";
  const std::string neighbour = "xor.b32 %r3, %r2, 4; ld.volatile.shared.u32 %r1, [%r3];";
  EXPECT_TRUE(always_faults(own + neighbour, race, "in step"));
  EXPECT_TRUE(passes(own + "bar.warp.sync -1;" + neighbour));
  EXPECT_TRUE(passes(own + "bar.sync 0;" + in_thread(1, "st.volatile.shared.u32 [%shared], 1;") +
                     spin("ld.volatile.shared.u32 %r1, [%shared];")));
}

TEST_F(Races, NeighbouringBytesDoNotRace) {
  const std::string own = "add.u32 %r1, %shared, %thread; st.shared.u8 [%r1], %thread;";
  EXPECT_TRUE(passes(own + "ld.shared.u8 %r0, [%r1];"));
  EXPECT_TRUE(always_faults(own + in_thread(0, "ld.shared.u16 %r0, [%r1];"), race, "0x401"));
}

TEST_F(Races, NeighbouringLanesKeepTheirOwnPartsOfAVector) {
  const std::string own = "mad.lo.u32 %r1, %thread, 4, %shared; st.shared.u32 [%r1], %thread;";
  EXPECT_TRUE(
      passes(own + "ld.shared.u32 %r0, [%r1]; st.shared.u32 [%r1], 0; ld.shared.u8 %r0, [%r1+3];"));
  EXPECT_TRUE(
      always_faults(own + "mad.lo.u32 %r1, %thread, 2, %shared; ld.shared.u16 %r0, [%r1];", race));
  EXPECT_TRUE(always_faults(own + "xor.b32 %r1, %r1, 16; ld.shared.u32 %r0, [%r1];", race));
  const std::string pairs = "and.b32 %r2, %thread, 30; shl.b32 %r2, 3, %r2; bar.warp.sync %r2;";
  EXPECT_TRUE(passes(own + pairs + "xor.b32 %r1, %r1, 4; ld.shared.u32 %r0, [%r1];"));
  EXPECT_TRUE(always_faults(own + pairs + "xor.b32 %r1, %r1, 8; ld.shared.u32 %r0, [%r1];", race));
  EXPECT_TRUE(
      always_faults("mad.lo.u32 %r1, %thread, 4, %shared; @!%first st.shared.u32 [%r1], 0; "
                    "ld.shared.u32 %r0, [%r1];",
                    uninitialised, "0x400 is read"));
}

TEST_F(Races, WritesOfOneValueRaceOnlyWithReads) {
  launch.grid = {3};
  EXPECT_TRUE(passes(write + "bar.sync 0;" + read + "st.global.u32 [%out], %r0;"));
  EXPECT_TRUE(always_faults(write + read, race));
  EXPECT_TRUE(always_faults("st.global.u32 [%out], %block;", race, "another write"));
}

TEST_F(Races, ANamedBarrierOrdersOnlyItsOwnWarpsAndOnlyThoseThatWait) {
  launch.block = {96};
  const std::string barrier =
      "setp.lt.u32 %p0, %thread, 32; @%p0 bar.arrive 1, 64; setp.ge.u32 %p0, %thread, 64;"
      "@%p0 bar.sync 1, 64;";
  EXPECT_TRUE(passes(in_thread(5, write) + barrier + in_thread(70, read)));
  EXPECT_TRUE(always_faults(in_thread(5, write) + barrier + in_thread(40, read), race));
  EXPECT_TRUE(always_faults(in_thread(70, write) + barrier + in_thread(5, read), race));
  EXPECT_TRUE(passes(in_thread(5, write + "ret;") + "bar.sync 0;" + read));
}

TEST_F(Races, OneLateReaderAmongManyIsRemembered) {
  launch.block = {1024};
  const std::string reads = in_thread(0, write) + "bar.sync 0;" + read + read + read;
  EXPECT_TRUE(passes(reads + "bar.sync 1;" + in_thread(0, write)));
  EXPECT_TRUE(always_faults(
      reads + "setp.lt.u32 %p0, %thread, 992; @%p0 bar.sync 1, 992;" + in_thread(0, write), race,
      "warp 31"));
}

TEST_F(Races, AnMbarrierReleasesWhatTheArrivingLaneKnows) {
  const auto hand_over = [&](const std::string& between, const std::string& order = "") {
    return "@%first mbarrier.init.shared.b64 [%shared+1024], 1; bar.sync 0;" + in_thread(9, write) +
           between + in_thread(0, "mbarrier.arrive" + order + ".shared.b64 _, [%shared+1024];") +
           in_thread(40, wait + read);
  };
  EXPECT_TRUE(passes(hand_over("bar.warp.sync -1;")));
  EXPECT_TRUE(always_faults(hand_over(""), race));
  EXPECT_TRUE(always_faults(hand_over("bar.warp.sync -1;", ".relaxed.cta"), race));
  EXPECT_TRUE(passes(hand_over("bar.warp.sync -1; fence.acq_rel.cta;", ".relaxed.cta")));
}

TEST_F(Races, ARelaxedClusterBarrierPublishesOnlyWhatIsFenced) {
  launch.grid = launch.cluster = {2};
  const auto set_up = [&](const std::string& fence) {
    return "@%first mbarrier.init.shared.b64 [%shared+1024], 64;" + fence + R"(
      barrier.cluster.arrive.relaxed.aligned; barrier.cluster.wait.aligned;
      xor.b32 %r1, %rank, 1; mapa.shared::cluster.u32 %r1, %shared, %r1;
      mbarrier.arrive.shared::cluster.b64 _, [%r1+1024];)";
  };
  const std::string fence = "@%first fence.mbarrier_init.release.cluster;";
  EXPECT_TRUE(passes(set_up(fence) + wait));
  EXPECT_TRUE(passes(set_up(fence) + "barrier.cluster.arrive.relaxed; barrier.cluster.wait;"));
  EXPECT_TRUE(always_faults(set_up("") + wait, uninitialised, "mbarrier.init"));
  EXPECT_TRUE(always_faults(set_up(fence), race, "after that block has exited"));
}

TEST_F(Races, APeerMustHaveStarted) {
  launch.grid = launch.cluster = {2};
  const std::string send =
      in_thread(0, "mapa.shared::cluster.u32 %r1, %shared, 1; st.shared::cluster.u32 [%r1], 1;");
  EXPECT_TRUE(passes(cluster_sync + send + cluster_sync));
  EXPECT_TRUE(always_faults(send + cluster_sync, race, "before that block has started"));
}

TEST_F(Races, ABulkCopyBetweenBlocksHoldsItsSourceUntilItIsAcknowledged) {
  launch.grid = launch.cluster = {2};
  const std::string send = R"(@%first mbarrier.init.shared.b64 [%shared+1024], 1;
    @%first st.shared.v4.u32 [%shared], {%rank, 0, 0, 0}; fence.proxy.async;)" +
                           cluster_sync + R"(
    xor.b32 %r1, %rank, 1; mapa.shared::cluster.u32 %r1, %shared, %r1;
    @%first mbarrier.arrive.expect_tx.shared.b64 _, [%shared+1024], 16;
    @%first cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes
      [%r1+16], [%shared], 16, [%r1+1024];)" +
                           wait + "ld.shared.u32 %r0, [%shared+16]; st.global.u32 [%mine], %r0;";
  expect_words(send + cluster_sync, 128, [](unsigned thread) { return thread < 64; });
  EXPECT_TRUE(always_faults(send, race, "has exited"));
}

struct FlagCase {
  const char* raise;
  const char* poll;
  const char* after;
  bool orders_blocks;
  bool orders_warps;
};

TEST_F(Races, FlagsOrderWithinTheScopesOfBothSides) {
  launch.grid = {2};
  for (const auto& [raise, poll, after, orders_blocks, orders_warps] : std::vector<FlagCase>{
           {"st.release.gpu", "ld.acquire.gpu", "", true, true},
           {"red.release.sys.add", "ld.acquire.gpu", "", true, true},
           {"membar.gl; st.volatile", "ld.volatile", "membar.gl;", true, true},
           {"fence.acq_rel.gpu; red.relaxed.gpu.add", "ld.acquire.gpu", "", true, true},
           {"st.release.gpu", "ld.relaxed.gpu", "fence.sc.gpu;", true, true},
           {"st.release.cta", "ld.acquire.gpu", "", false, true},
           {"st.release.gpu", "ld.acquire.cluster", "", false, true},
           {"membar.cta; st.volatile", "ld.acquire.gpu", "", false, true},
           {"st.release.gpu", "ld.volatile", "membar.cta;", false, true},
           {"st.relaxed.gpu", "ld.acquire.gpu", "", false, false},
           {"st.release.gpu", "ld.relaxed.gpu", "", false, false},
           {"membar.gl; st", "ld.acquire.gpu", "", false, false}}) {
    for (const auto& [reader, ordered] : {std::pair{70U, orders_blocks}, {40U, orders_warps}}) {
      const std::string body =
          in_thread(0, std::string("st.global.u32 [%out], 1;") + raise + ".u32 [%out+64], 1;") +
          in_thread(reader, spin(std::string(poll) + ".u32 %r1, [%out+64];") + after +
                                "ld.global.u32 %r0, [%out];");
      EXPECT_TRUE(ordered ? passes(body) : always_faults(body, race)) << body;
    }
  }
}

TEST_F(Races, AtomicsRaceOnlyWithPlainAccessesOrOutsideTheirScope) {
  launch.grid = {3};
  const std::string add = "red.global.add.u32 [%out], 1;";
  EXPECT_TRUE(passes(add + "ld.volatile.u32 %r0, [%out]; atom.exch.b32 %r0, [%out], 5;"));
  EXPECT_TRUE(always_faults(add + in_thread(0, "ld.global.u32 %r0, [%out];"), race));
  EXPECT_TRUE(always_faults(in_thread(0, "st.global.u32 [%out], 0;") + add, race));
  EXPECT_TRUE(always_faults("atom.cta.add.u32 %r0, [%out], 1;", race, "scopes"));
}

TEST_F(Races, ALoopOfCompareAndSwapMayStartFromAPlainRead) {
  launch.grid = {3};
  expect_words(
      R"(ld.global.u32 %r0, [%out]; again: add.u32 %r1, %r0, 1; atom.cas.b32 %r2, [%out], %r0, %r1;
    setp.ne.u32 %p0, %r2, %r0; mov.u32 %r0, %r2; @%p0 bra again;)",
      1, [](unsigned) { return 192; });
  EXPECT_TRUE(always_faults(
      in_thread(0, "st.global.u32 [%out], 9;") + "atom.cas.b32 %r2, [%out], 0, 1;", race));
}

TEST_F(Races, AnAtomicThatChangesNothingStillRacesWithAStore) {
  for (const char* atomic : {"atom.max.u32 %r0, [%out], 0;", "red.add.u32 [%out], 0;"}) {
    EXPECT_TRUE(always_faults(in_thread(0, "st.u32 [%out], 0;") + in_thread(32, atomic), race));
  }
}

class LastBlock : public Races {
 protected:
  /// Every thread writes a word, and the last block to take a ticket reads some of each block's.
  static std::string body(const std::string& publish) {
    return "st.global.u32 [%mine+4], 1;" + publish + R"(
      @%first atom.global.add.u32 %r1, [%out], 1; @%first st.shared.u32 [%shared], %r1; bar.sync 0;
      ld.shared.u32 %r1, [%shared]; add.u32 %r1, %r1, 1; setp.eq.u32 %p0, %r1, %nctaid.x;
      @!%p0 ret; mov.u32 %r2, %thread; mul.lo.u32 %r3, %nctaid.x, %ntid.x;
      next: mad.wide.u32 %d0, %r2, 4, %out; ld.global.u32 %r0, [%d0+4];
      add.u32 %r2, %r2, 31; setp.lt.u32 %p0, %r2, %r3; @%p0 bra next;)";
  }
};

TEST_F(LastBlock, SeesWhatWasFencedBeforeEachTicket) {
  launch.grid = {37};
  EXPECT_TRUE(passes(body("membar.gl; bar.sync 0;")));
  EXPECT_TRUE(passes(body("bar.sync 0; @%first membar.gl;")));
  EXPECT_TRUE(always_faults(body("bar.sync 0;"), race));
  EXPECT_TRUE(always_faults(body("membar.gl;"), race));
  launch.block = {32};
  EXPECT_TRUE(always_faults(body("membar.gl;"), race));
}

using FullLastBlock = LastBlock;

TEST_F(FullLastBlock, SeesAHundredThousandOthers) {
  launch = {.grid = {100000}, .block = {1}, .shared_bytes = 4};
  out.resize(100001);
  run(body("membar.gl;"));
  EXPECT_EQ(out[0], 100000U);
}

TEST_F(Races, ALockOrdersEveryLaneOfEveryBlock) {
  launch.grid = {3};
  const auto locked = [](const std::string& fence) {
    return R"(again: atom.cas.b32 %r1, [%out+64], 0, 1; setp.ne.u32 %p0, %r1, 0; @%p0 bra again;
      ld.global.u32 %r0, [%out]; add.u32 %r0, %r0, 1; st.global.u32 [%out], %r0;)" +
           fence + "atom.exch.b32 %r1, [%out+64], 0;";
  };
  expect_words(locked("membar.gl;"), 1, [](unsigned) { return 192; });
  EXPECT_TRUE(always_faults(locked(""), race));
}

TEST_F(Races, AProxyFenceMayLieAnywhereBetweenAWriteAndItsReader) {
  const std::string fill = "st.shared.v4.u32 [%shared], {1, 2, 3, 4};";
  const std::string fence = "fence.proxy.async.shared::cta;";
  const std::string store = R"(cp.async.bulk.global.shared::cta.bulk_group [%out], [%shared], 16;
    cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;)";
  const auto hand_over = [&](const std::string& first, const std::string& second) {
    return first + "bar.sync 0;" + in_thread(40, second);
  };
  EXPECT_TRUE(passes(hand_over(in_thread(0, fill + fence), store)));
  EXPECT_TRUE(passes(hand_over(in_thread(0, fill), fence + store)));
  for (const std::string& wrong :
       {in_thread(0, fence + fill), in_thread(0, fill) + in_thread(1, fence),
        in_thread(0, fill + "fence.proxy.async.global;")}) {
    EXPECT_TRUE(always_faults(hand_over(wrong, store), race, "no fence.proxy.async")) << wrong;
  }
  const std::string stored = fill + fence + store;
  const std::string read_back = "ld.global.u32 %r0, [%out];";
  EXPECT_TRUE(
      passes(in_thread(0, stored + "cp.async.bulk.wait_group 0;") + "bar.sync 0;" + read_back));
  EXPECT_TRUE(always_faults(in_thread(0, stored) + "bar.sync 0;" + read_back, race, "global"));
  const auto reload = [&](const std::string& between) {
    return in_thread(0, "st.global.u32 [%out], 1;" + between + R"(
      mbarrier.init.shared.b64 [%shared+1024], 1; mbarrier.arrive.expect_tx.shared.b64 _, [%shared+1024], 16;
      cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%shared], [%out], 16, [%shared+1024];
      )" + wait);
  };
  EXPECT_TRUE(passes(reload("fence.proxy.async;")));
  EXPECT_TRUE(always_faults(reload(fence), race, "no fence.proxy.async"));
}

TEST_F(Races, AThreadsWaitCoversOnlyItsOwnCopies) {
  const std::string copy =
      "mad.lo.u32 %r2, %thread, 16, %shared; cp.async.cg.shared.global [%r2], [%in], 16;";
  const std::string neighbour = "xor.b32 %r2, %r2, 16; ld.shared.u32 %r0, [%r2];";
  EXPECT_TRUE(passes(copy + "cp.async.wait_all; bar.warp.sync -1;" + neighbour));
  EXPECT_TRUE(always_faults(copy + "cp.async.wait_all;" + neighbour, race));
  EXPECT_TRUE(always_faults(copy + "bar.sync 0; cp.async.wait_all;" + neighbour, race));
  const std::string counted = "@%first mbarrier.init.shared.b64 [%shared+1024], 64; bar.sync 0;" +
                              copy + "cp.async.mbarrier.arrive.noinc.shared.b64 [%shared+1024];";
  EXPECT_TRUE(passes(counted + wait + read));
  EXPECT_TRUE(passes(counted + "cp.async.wait_all; bar.sync 0;" + read + wait));
  EXPECT_TRUE(always_faults(counted + "bar.sync 0;" + read + wait, race));
}

TEST_F(Races, EachThreadMustKnowThatThePreviousKernelHasEnded) {
  launch.dependent = true;
  const std::string use = "ld.global.u32 %r0, [%in];";
  EXPECT_TRUE(passes("@%first griddepcontrol.wait; bar.sync 0;" + use));
  EXPECT_TRUE(always_faults("@%first griddepcontrol.wait;" + use, race, "griddepcontrol.wait"));
}

/// Random programs of accesses and barriers, against a plain vector clock for every thread.
TEST_F(Races, AgreeWithFullVectorClocks) {
  constexpr unsigned threads = 96;
  launch.block = {threads};
  std::mt19937 random(1);  // NOLINT(*-random-generator-seed)
  unsigned racy_programs = 0;
  for (launch.seed = 0; launch.seed < 300; ++launch.seed) {
    struct Event {
      unsigned thread, time, begin, end;
      bool writes;
    };
    std::vector<std::array<unsigned, threads>> clocks(threads);
    std::vector<Event> events;
    std::string body = in_thread(0, "st.shared.v4.u32 [%shared], {0, 0, 0, 0};") + "bar.sync 0;";
    bool racy = false;
    const auto meet = [&](unsigned first, unsigned count, const std::string& barrier) {
      std::array<unsigned, threads> joined{};
      for (unsigned thread = first; thread < first + count; ++thread) {
        std::ranges::transform(joined, clocks[thread], joined.begin(), std::ranges::max);
      }
      std::fill_n(clocks.begin() + first, count, joined);
      body += "sub.u32 %r1, %thread, " + std::to_string(first) + "; setp.lt.u32 %p0, %r1, " +
              std::to_string(count) + "; @%p0 " + barrier + ";";
    };
    for (unsigned step = 1; step <= 14; ++step) {
      if (const unsigned choice = random() % 8; choice < 3) {
        const unsigned first = random() % 2;
        meet(32 * first, 64, "bar.sync " + std::to_string(1 + first) + ", 64");
      } else if (choice < 5) {
        meet(random() % 3 * 32, 32, "bar.warp.sync -1");
      } else {
        const unsigned thread = random() % 6 * 17;
        const unsigned bytes = 1 << random() % 3;
        const unsigned begin = random() % 4 / bytes * bytes;
        const Event event{thread, ++clocks[thread][thread], begin, begin + bytes, choice == 5};
        for (const Event& other : events) {
          racy |= (event.writes || other.writes) && event.begin < other.end &&
                  other.begin < event.end && clocks[thread][other.thread] < other.time;
        }
        events.push_back(event);
        const std::string type = ".shared.u" + std::to_string(8 * bytes);
        const std::string address = "[%shared+" + std::to_string(begin) + "]";
        body += in_thread(thread, event.writes ? "st" + type + address + "," +
                                                     std::to_string(step * 0x01010101) + ";"
                                               : "ld" + type + " %r0," + address + ";");
      }
    }
    ASSERT_EQ(bool(faults(body, race)), racy) << body;
    racy_programs += racy ? 1 : 0;
  }
  EXPECT_GT(racy_programs, 60U);
  EXPECT_LT(racy_programs, 240U);
}

using UnwrittenMemory = Races;

TEST_F(UnwrittenMemory, ALoadFaultsWithItsLineEvenIfSomethingElseGoesWrongLater) {
  const char* const text = "0x400 is read before anything has written it\n  in ld.shared.u32";
  EXPECT_TRUE(always_faults(read, uninitialised, text));
  EXPECT_TRUE(always_faults(read + "bar.sync 0;" + write, uninitialised, text));
  EXPECT_TRUE(always_faults(read + "ld.shared.u32 %r1, [%r0];", uninitialised, text));
  EXPECT_TRUE(always_faults("red.shared.add.u32 [%shared], 1;", uninitialised, "red.shared"));
}

TEST_F(UnwrittenMemory, AWideOrMatrixLoadFaultsOnlyIfAResultDependsOnIt) {
  launch.block = {32};
  for (const std::string load : {"ld.shared.v2.u32 {%r0, %r1}, [%shared];",
                                 "ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r0}, [%shared]; "
                                 "shfl.sync.down.b32 %r1, %r0, 1, 31, -1;"}) {
    const std::string loaded = write + "bar.sync 0;" + load;
    expect_words(loaded + "@%first st.global.u32 [%out], %r0;", 1, [](unsigned) { return 7; });
    EXPECT_TRUE(
        always_faults(loaded + "@%first st.global.u32 [%out], %r1;", uninitialised, "depends on"));
    EXPECT_TRUE(passes(loaded + "@%first st.global.v2.u32 [%out], {%r0, %r1};"));
    EXPECT_TRUE(faults(loaded + "@%first st.global.v2.u32 [%out], {%r1, %r0};", uninitialised));
    // A NaN of the kernel's own makes the launch run twice, which must leave no trace.
    expect_words(loaded + "@%first st.global.u32 [%out], -1; red.global.add.u32 [%out+4], 1;", 2,
                 [](unsigned word) { return word == 0 ? ~0U : 32; });
  }
}

using Limits = Races;

TEST_F(Limits, AStaticArrayEndsBeforeTheNext) {
  const std::string arrays =
      ".shared .align 4 .b32 a[3]; .shared .align 4 .b32 b[3];"
      "st.shared.u32 [a+8], 0; st.shared.u32 [b], 0;";
  EXPECT_TRUE(passes(arrays));
  for (const char* address : {"a+12", "b+-4", "b+12", "%shared+-4"}) {
    EXPECT_TRUE(
        faults(arrays + "st.shared.u32 [" + address + "], 0;", out_of_bounds, "every variable"));
  }
}

TEST_F(Limits, BarriersMustMatch) {
  const auto split = [](unsigned first, const std::string& one, const std::string& other) {
    return "setp.lt.u32 %p0, %thread, " + std::to_string(first) + "; @%p0 " + one + "; @!%p0 " +
           other + ";";
  };
  EXPECT_TRUE(passes(split(32, "bar.sync 0", "bar.sync 0, 64")));
  EXPECT_TRUE(passes(split(16, "barrier.sync 0", "barrier.sync 0")));
  EXPECT_TRUE(always_faults(split(16, "bar.sync 0", "bar.sync 0"), misuse, "diverged"));
  EXPECT_TRUE(always_faults(split(16, "barrier.sync 0", "barrier.sync 1"), misuse, "diverged"));
  EXPECT_TRUE(always_faults(split(32, "bar.sync 1, 64", "bar.sync 1, 96"), misuse, "at once"));
  EXPECT_TRUE(always_faults(split(32, "bar.sync 0", "bar.red.or.pred %p1, 0, %first"), misuse,
                            "reduction"));
}

TEST_F(Limits, WarpgroupsShareTheRegistersThatTheBlockStartedWith) {
  const auto run_with = [](int producer, int consumers) {
    Module(
        ".version 9.0 .target sm_90a .address_size 64 .entry test() .maxntid 384, 1, 1 {"
        ".reg .pred p; setp.lt.u32 p, %tid.x, 128; @p setmaxnreg.dec.sync.aligned.u32 " +
        std::to_string(producer) + "; @!p setmaxnreg.inc.sync.aligned.u32 " +
        std::to_string(consumers) + "; }")
        .launch("test", {.block = {384}});
  };
  EXPECT_NO_THROW(run_with(40, 232));
  EXPECT_NO_THROW(run_with(24, 240));
  EXPECT_TRUE(throws([&] { run_with(40, 240); }, misuse, "do not suffice"));
  EXPECT_TRUE(throws([&] { run_with(176, 232); }, misuse, "168 registers cannot shrink to 176"));
}

class AccessReport : public Harness {
 protected:
  using Cost = std::pair<std::uint64_t, std::uint64_t>;

  AccessReport() { launch.block = {32}; }

  /// What the access uses and needs when lane `l` is `stride * (l / sharing)` bytes along, at `%r9`
  /// in shared memory and at `%d9` in global memory. Zeros if it wastes nothing.
  Cost cost(const std::string& access, unsigned stride, unsigned sharing = 1) {
    const std::string apart = std::to_string(stride);
    const Statistics statistics =
        run(R"(mov.u32 %r8, %thread; fill: mad.lo.u32 %r9, %r8, 4, %shared; st.shared.u32 [%r9], 0;
          add.u32 %r8, %r8, 32; setp.lt.u32 %p0, %r8, 2048; @%p0 bra fill; bar.sync 0;
          add.s64 %d9, %in, 31; and.b64 %d9, %d9, -32; div.u32 %r8, %thread, )" +
            std::to_string(sharing) + "; mad.lo.u32 %r9, %r8, " + apart +
            ", %shared; mad.wide.u32 %d9, %r8, " + apart + ", %d9;\n" + access);
    const auto& lines =
        statistics.bank_conflicts.empty() ? statistics.uncoalesced : statistics.bank_conflicts;
    if (lines.empty()) return {};
    EXPECT_EQ(lines.size(), 1U);
    EXPECT_EQ(lines[0].place, "PTX line 13");
    EXPECT_TRUE(access.starts_with(lines[0].opcode + " "));
    return {lines[0].used, lines[0].needed};
  }
};

TEST_F(AccessReport, CountsBankConflictsInEachPhase) {
  const std::string word = "ld.shared.u32 %r0, [%r9];";
  EXPECT_EQ(cost(word, 4), Cost());
  EXPECT_EQ(cost(word, 132), Cost());
  EXPECT_EQ(cost(word, 0), Cost());
  EXPECT_EQ(cost(word, 8), Cost(2, 1));
  EXPECT_EQ(cost(word + word, 128), Cost(64, 2));
  EXPECT_EQ(cost(word, 128, 8), Cost(4, 1));
  EXPECT_EQ(cost("st.shared.u8 [%r9], 0;", 1), Cost());
  EXPECT_EQ(cost("st.shared.u64 [%r9], 0;", 8), Cost());
  EXPECT_EQ(cost("st.shared.u64 [%r9], 0;", 16), Cost(4, 2));
  const std::string vector = "ld.shared.v4.u32 {%r0,%r1,%r2,%r3}, [%r9];";
  EXPECT_EQ(cost(vector, 16), Cost());
  EXPECT_EQ(cost(vector, 144), Cost());
  EXPECT_EQ(cost(vector, 64), Cost(16, 4));
  EXPECT_EQ(cost(vector, 32, 2), Cost(4, 2));
  EXPECT_EQ(cost("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%r0,%r1}, [%r9];", 128), Cost(16, 2));
  EXPECT_EQ(cost("stmatrix.sync.aligned.m8n8.x1.shared.b16 [%r9], {%r0};", 144), Cost());
  EXPECT_EQ(cost("cp.async.cg.shared.global [%r9], [%d9], 16;", 32), Cost(8, 4));
}

TEST_F(AccessReport, CountsSectors) {
  const std::string word = "ld.global.u32 %r0, [%d9];";
  EXPECT_EQ(cost(word, 4), Cost());
  EXPECT_EQ(cost(word, 0), Cost());
  EXPECT_EQ(cost(word, 8), Cost(8, 4));
  EXPECT_EQ(cost(word, 256, 4), Cost(8, 1));
  EXPECT_EQ(cost("ld.u32 %r0, [%d9+4];", 4), Cost(5, 4));
}

}  // namespace
}  // namespace estoc::sim::testing
