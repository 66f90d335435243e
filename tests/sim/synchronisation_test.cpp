// Divergence, barriers, mbarriers, clusters, the scheduler and its reports of deadlock.
#include <set>

#include "harness.hpp"

namespace estoc::sim::testing {
namespace {

class Threads : public Harness {
 protected:
  Threads() { launch.block = {32}; }

  const std::string save = "st.global.u32 [%mine], %r0;";
  const std::string cluster_sync = "barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;";
  const std::string wait_for_phase_0 =
      "{ spin: mbarrier.try_wait.parity.shared.b64 %p9, [%shared], 0; @!%p9 bra spin; }";
};

TEST_F(Threads, DivergedLanesMeetAgain) {
  expect_words(R"(mov.u32 %r0, 0; mov.u32 %r1, %thread;
    loop: setp.eq.u32 %p0, %r1, 0; @%p0 bra done; add.u32 %r0, %r0, %r1; sub.u32 %r1, %r1, 1; bra loop;
    done: activemask.b32 %r2; popc.b32 %r2, %r2; add.u32 %r0, %r0, %r2;)" +
                   save,
               32, [](unsigned lane) { return lane * (lane + 1) / 2 + 32; });
  expect_words(R"(rem.u32 %r1, %thread, 3; table: .branchtargets c, a, b; brx.idx %r1, table;
    a: mov.u32 %r0, 1; bra done; b: mov.u32 %r0, 2; bra done; c: mov.u32 %r0, 0; done:)" +
                   save,
               32, [](unsigned lane) { return lane % 3; });
}

TEST_F(Threads, LanesExchangeValues) {
  const auto check = [&](const std::string& code, unsigned (*expected)(unsigned)) {
    SCOPED_TRACE(code);
    expect_words(code + save, 32, expected);
  };
  check("shfl.sync.idx.b32 %r0, %thread, 3, 0x181f, -1;", [](unsigned l) { return l / 8 * 8 + 3; });
  check("shfl.sync.bfly.b32 %r0, %thread, 5, 31, -1;", [](unsigned l) { return l ^ 5; });
  check("shfl.sync.up.b32 %r0, %thread, 2, 0, -1;", [](unsigned l) { return l < 2 ? l : l - 2; });
  check("shfl.sync.down.b32 %r1|%p0, %thread, 2, 31, -1; selp.u32 %r0, %r1, 0, %p0;",
        [](unsigned l) { return l < 30 ? l + 2 : 0; });
  check("vote.sync.ballot.b32 %r0, !%first, -1;", [](unsigned) { return ~1U; });
  check("vote.sync.all.pred %p0, %first, -1; selp.u32 %r0, 1, 2, %p0;",
        [](unsigned) { return 2U; });
  check("elect.sync _|%p0, -1; selp.u32 %r0, 1, 0, %p0;",
        [](unsigned l) { return l == 0 ? 1U : 0; });
  check("and.b32 %r1, %thread, 16; shl.b32 %r1, 0xffff, %r1; redux.sync.add.u32 %r0, %thread, %r1;",
        [](unsigned l) { return l < 16 ? 120U : 376U; });
}

TEST_F(Threads, WarpBarriersMatchAcrossBranches) {
  expect_words(R"(@%first bra writer; bar.warp.sync -1; ld.shared.u32 %r0, [%shared]; bra done;
    writer: mov.u32 %r0, 9; st.shared.u32 [%shared], %r0; bar.warp.sync -1; done:)" +
                   save,
               32, [](unsigned) { return 9; });
}

TEST_F(Threads, ALaneCanWaitForAnotherOfItsWarp) {
  expect_words(R"(@%first mbarrier.init.shared.b64 [%shared], 1; bar.sync 0; @%first bra signal;)" +
                   wait_for_phase_0 + R"(ld.shared.u32 %r0, [%shared+8]; bra done;
    signal: mov.u32 %r0, 4; st.shared.u32 [%shared+8], 4; mbarrier.arrive.shared.b64 _, [%shared];
    done:)" + save,
               32, [](unsigned) { return 4; });
}

TEST_F(Threads, IndicesCoverThreeDimensions) {
  launch = {.grid = {4, 2, 3}, .block = {3, 5, 4}, .cluster = {2, 1, 3}};
  expect_words(R"(mad.lo.u32 %r1, %clusterid.z, %cluster_nctaid.z, %cluster_ctaid.z;
    mad.lo.u32 %r1, %r1, %nctaid.y, %ctaid.y; mad.lo.u32 %r1, %r1, %nclusterid.x, %clusterid.x;
    and.b32 %r2, %rank, 1; mad.lo.u32 %r1, %r1, 2, %r2; mad.lo.u32 %r1, %r1, %ntid.z, %tid.z;
    mad.lo.u32 %r1, %r1, %ntid.y, %tid.y; mad.lo.u32 %r1, %r1, %ntid.x, %tid.x;
    mad.wide.u32 %d0, %r1, 4, %out; red.global.add.u32 [%d0], 1;)",
               1441, [](unsigned word) { return word < 1440; });
}

TEST_F(Threads, ABlockBarrierOrdersWarpsAndItsAbsenceShows) {
  launch.block = {128};
  const auto reverse = [&](const std::string& barrier) {
    return "mad.lo.u32 %r1, %thread, 4, %shared; st.shared.u32 [%r1], %thread;" + barrier +
           "xor.b32 %r1, %r1, 508; ld.shared.u32 %r0, [%r1];" + save;
  };
  expect_words(reverse("bar.sync 0;"), 128, [](unsigned thread) { return 127 - thread; });
  EXPECT_TRUE(always_faults(reverse(""), race));
}

TEST_F(Threads, EachSeedGivesAnOrderOfItsOwnAndRepeatsIt) {
  launch.block = {128};
  const std::string tickets = "atom.add.u32 %r0, [%out+4096], 1;" + save;
  std::set<std::vector<std::uint32_t>> outcomes;
  run_seeds(tickets, [&] {
    const auto first = std::exchange(out, std::vector<std::uint32_t>(words));
    run(tickets);
    EXPECT_EQ(out, first);
    outcomes.insert(out);
  });
  EXPECT_GT(outcomes.size(), 2U);
}

TEST_F(Threads, NamedBarriersCountArrivalsAndSkipExitedWarps) {
  launch.block = {128};
  expect_words(R"(setp.ge.u32 %p0, %thread, 96; @%p0 ret; setp.lt.u32 %p0, %thread, 32;
    @%p0 st.shared.u32 [%shared], 5; @%p0 bar.arrive 3, 96; @!%p0 bar.sync 3, 96;
    ld.shared.u32 %r1, [%shared]; setp.eq.u32 %p1, %r1, 5; bar.red.popc.u32 %r0, 0, %p1;)" +
                   save,
               128, [](unsigned thread) { return thread < 96 ? 96 : 0; });
}

TEST_F(Threads, BlocksOfAClusterReadEachOthersSharedMemory) {
  launch.grid = {8};
  launch.cluster = {4};
  const std::string read_peer = "st.shared.u32 [%shared], %block;" + cluster_sync + R"(
    xor.b32 %r1, %rank, 3; mapa.shared::cluster.u32 %r1, %shared, %r1;
    ld.shared::cluster.u32 %r0, [%r1];)" +
                                save;
  expect_words(read_peer + cluster_sync, 256, [](unsigned word) { return word / 32 ^ 3; });
  EXPECT_TRUE(always_faults(read_peer, race, "after that block has exited"));
}

TEST_F(Threads, SignallingAPeerThatMayNotBeSetUpShows) {
  launch.grid = launch.cluster = {2};
  EXPECT_TRUE(always_faults(R"(@%first mbarrier.init.shared.b64 [%shared], 32; bar.sync 0;
    xor.b32 %r1, %rank, 1; mapa.shared::cluster.u32 %r1, %shared, %r1;
    mbarrier.arrive.shared::cluster.b64 _, [%r1];)" +
                                wait_for_phase_0,
                            uninitialised, "has not been initialised"));
}

TEST_F(Threads, ExitedThreadsCountAtTheClusterBarrier) {
  launch = {.grid = {2}, .block = {64}, .cluster = {2}};
  expect_words("@!%first ret; mov.u32 %r0, 1;" + cluster_sync + cluster_sync + save, 128,
               [](unsigned word) { return word % 64 == 0; });
}

TEST_F(Threads, RemoteStoresMayLandBeforeTheyAreExpected) {
  launch.grid = launch.cluster = {2};
  const std::string send = "@%first mbarrier.init.shared.b64 [%shared], 1;" + cluster_sync + R"(
    xor.b32 %r1, %rank, 1; mapa.shared::cluster.u32 %r1, %shared, %r1; mad.lo.u32 %r2, %thread, 16, %r1;
    st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [%r2+16], {0, 0, %rank, 0}, [%r1];
    )" + cluster_sync + "@%first mbarrier.arrive.expect_tx.shared.b64 _, [%shared], 512;";
  const std::string read = "ld.shared.u32 %r0, [%shared+520];" + save;
  expect_words(send + wait_for_phase_0 + read, 64, [](unsigned word) { return word < 32; });
  EXPECT_TRUE(always_faults(send + read, race, "st.async"));
}

TEST_F(Threads, RemoteStoresNeedACluster) {
  EXPECT_TRUE(faults(
      "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.b32 [%shared+16], 0, [%shared];",
      misuse, "cluster of one"));
}

TEST_F(Threads, MbarrierPhasesAlternateAndAPeekMayFail) {
  launch.block = {1};
  const std::string peek =
      "mbarrier.test_wait.parity.shared.b64 %p0, [%shared], 0; selp.u32 %r1, 1, 0, %p0;"
      "mad.lo.u32 %r0, %r0, 2, %r1;";
  const std::string arrive = "mbarrier.arrive.shared.b64 %d0, [%shared]";
  expect_words("mov.u32 %r0, 1; mbarrier.init.shared.b64 [%shared], 2;" + arrive + ";" + peek +
                   arrive + ";" + peek + arrive + ", 2;" + peek + save,
               1, [](unsigned) { return 0b1010; });
}

TEST_F(Threads, AnArrivalCanDropOutAndReportThePendingCount) {
  launch.block = {1};
  const std::string init = "mbarrier.init.shared.b64 [%shared], 5;";
  const std::string count =
      "mbarrier.arrive.noComplete.shared.b64 %d0, [%shared], 1;"
      "mbarrier.pending_count.b64 %r0, %d0;";
  expect_words(init +
                   "mbarrier.arrive_drop.shared.b64 _, [%shared], 2; mbarrier.arrive.shared.b64 _, "
                   "[%shared], 3;" +
                   count + save,
               1, [](unsigned) { return 3; });
  EXPECT_TRUE(
      faults(init + "mbarrier.arrive.shared.b64 _, [%shared], 4;" + count, misuse, "noComplete"));
}

TEST_F(Threads, MisusedBarriersFault) {
  const std::string init = "@%first mbarrier.init.shared.b64 [%shared], 1; bar.sync 0;";
  const std::string arrive = "mbarrier.arrive.shared.b64 _, [%shared];";
  EXPECT_TRUE(faults(arrive, uninitialised, "has not been initialised"));
  EXPECT_TRUE(faults(init + "st.shared.u32 [%shared], 0;" + arrive, uninitialised, "overwritten"));
  EXPECT_TRUE(faults(init + "mbarrier.expect_tx.shared.b64 [%shared], 16;" + arrive, misuse,
                     "has had 1 of the 1"));
  EXPECT_TRUE(faults("mbarrier.init.shared.b64 [%shared], 0;", misuse));
  EXPECT_TRUE(faults("bar.sync 16;", misuse));
  EXPECT_TRUE(faults("bar.sync 1, 33;", misuse));
  EXPECT_TRUE(faults("barrier.cluster.arrive; barrier.cluster.arrive;", misuse, "twice"));
  EXPECT_TRUE(faults("shfl.sync.idx.b32 %r0, 1, 0, 31, 1;", misuse, "member mask"));
  EXPECT_TRUE(faults("setmaxnreg.inc.sync.aligned.u32 100;", misuse, "multiple of 8"));
}

TEST_F(Threads, DeadlocksSayWhoWaitsForWhat) {
  launch.block = {96};
  const std::string stuck = R"(@%first mbarrier.init.shared.b64 [%shared], 3; bar.sync 0;
    @%first mbarrier.arrive.expect_tx.shared.b64 _, [%shared], 64;
    setp.lt.u32 %p0, %thread, 32; @%p0 bar.sync 2, 64;
    )" + wait_for_phase_0;
  EXPECT_TRUE(faults(stuck, deadlock, "block 0, warp 0: waits for barrier 2 (32 of 64 threads"));
  EXPECT_TRUE(faults(stuck, deadlock,
                     "block 0, warp 1,2: waits for phase 0 of the mbarrier at 0x400 (2 of 3 "
                     "arrivals and 64 bytes pending)\n      at PTX line 13"));
  EXPECT_TRUE(faults("barrier.cluster.wait;", deadlock, "96 threads have not arrived"));
  launch.step_limit = 10000;
  EXPECT_TRUE(faults("forever: bra forever;", deadlock, "not changed for 10000 instructions"));
}

TEST_F(Threads, ALongLoopOfWaitsThatCountsIsNoDeadlock) {
  launch.block = {64};
  run("mov.u32 %r0, 0; again: bar.sync 0; ld.volatile.u32 %r1, [%in]; add.u32 %r0, %r0, 1;"
      "setp.lt.u32 %p0, %r0, 50000; @%p0 bra again;" +
      save);
  EXPECT_EQ(out[63], 50000U);
}

TEST_F(Threads, AWaitThatReadsTheTimeIsADeadlockUnlessItGivesUp) {
  launch.block = {96};
  launch.exit_limit = 1 << 24;
  const std::string wait = R"(mov.u64 %d0, %globaltimer; mov.u32 %r0, 7;
    again: ld.volatile.u32 %r1, [%in]; mov.u64 %d1, %globaltimer; sub.u64 %d1, %d1, %d0;)";
  EXPECT_TRUE(faults(wait + "bra again;", deadlock, "no warp can make progress"));
  run(wait + "setp.lt.u64 %p0, %d1, 600000000000; @%p0 bra again;" + save);
  EXPECT_EQ(out[95], 7U);
}

TEST_F(Threads, ABarrierOfTheWholeGridTakesStepsInProportionToIt) {
  launch = {.grid = {1000}, .resident_blocks = 1000};
  const Statistics statistics = run(R"(red.add.u32 [%out], 1;
    again: ld.volatile.u32 %r0, [%out]; setp.lt.u32 %p0, %r0, 1000; @%p0 bra again;)");
  EXPECT_LT(statistics.warp_instructions, 200 * 1000U);
}

/// Each block waits for the flag of the next, so all must be resident at once.
class Chain : public Harness, public ::testing::WithParamInterface<const char*> {
 protected:
  Chain() { launch = {.grid = {20}, .block = {64}, .shared_bytes = 16}; }

  const std::string body = std::string(R"(mad.wide.u32 %d0, %block, 4, %out; mov.u32 %r0, 0;
    setp.eq.u32 %p0, %block, 19; @%p0 bra done; spin:)") +
                           GetParam() + R"(
    setp.eq.u32 %p0, %r0, 0; @%p0 bra spin; done: add.u32 %r0, %r0, 1; st.release.gpu.u32 [%d0], %r0;)";
};

TEST_P(Chain, SpinningBlocksLetLaterOnesRunUpToTheResidentLimit) {
  expect_words(body, 20, [](unsigned block) { return 20 - block; });
  out.assign(words, 0);
  launch.resident_blocks = 19;
  launch.exit_limit = 1 << 20;
  EXPECT_TRUE(faults(body, deadlock, "waits for global address"));
}

INSTANTIATE_TEST_SUITE_P(
    Spins, Chain,
    ::testing::Values("ld.acquire.gpu.global.u32 %r0, [%d0+4];",
                      "ld.volatile.u32 %r0, [%d0+4]; red.add.u32 [%out+400], 1;",
                      "nanosleep.u32 20; atom.add.u32 %r0, [%d0+4], 0;",
                      "@%first ld.volatile.u32 %r0, [%d0+4]; @%first st.shared.u32 [%shared], %r0;"
                      "bar.sync 0; ld.shared.u32 %r0, [%shared]; bar.sync 0;"));

}  // namespace
}  // namespace estoc::sim::testing
