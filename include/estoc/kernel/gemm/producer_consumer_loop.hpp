// Hopper's main loop: one producer thread fills a ring of stages, and consumer warpgroups multiply
// them. It names no data type and no operation; those belong to the parts.
#pragma once

#include "estoc/kernel/gemm/resources.hpp"
#include "estoc/tile/ring.hpp"

namespace estoc {

// A part that has a way of its own overloads these three.

ESTOC_DEVICE void with_source(const auto& /*source*/, const auto& load_steps) { load_steps(); }

ESTOC_DEVICE void fill_stage(auto& source, int step, auto& ring) {
  source.load(step, ring.acquire(source.bytes()));
}

template <class Step>
ESTOC_DEVICE void take_stage(Step& step, auto& sums, auto& ring, int taken) {
  step.start(sums, ring.take(), taken == 0);
  step.settle(sums);
  if (taken >= Step::in_flight) ring.template release<Step::in_flight>();
}

template <class Source, class Schedule, class StageRing, class Params>
ESTOC_DEVICE void produce(const Params& params, Schedule schedule, StageRing ring) {
  // While the previous kernel ends, a block brings its first steps into L2. It lets the next kernel
  // do the same only just before its own last load, so that the two do not compete for DRAM.
  constexpr int prefetch_steps = 8;
  constexpr int trigger_steps = 4;
  ESTOC_NO_UNROLL
  for (bool first = true; !schedule.done(); first = false) {
    const auto work = schedule.next();
    Source source(params.source, work);
    if (first) {
      source.prefetch(work.first_step, lesser(work.first_step + prefetch_steps, work.end_step));
      isa::wait_for_previous_kernel();
    }
    const int trigger = schedule.done() ? work.end_step - trigger_steps : 0x7fffffff;
    with_source(source, [&]() __attribute__((always_inline)) {
      ESTOC_NO_UNROLL
      for (int step = work.first_step; step < work.end_step; ++step) {
        if (threadIdx.x % Source::threads == 0) schedule.claim(work, step);
        fill_stage(source, step, ring);
        if (step >= trigger) isa::allow_next_kernel();
      }
    });
    schedule.template follow<Source::threads>();
  }
  isa::allow_next_kernel();
  ring.close();
}

/// Consumers that share the rows of a tile are a team. With several teams, each takes every other
/// tile (`PingPong`), or they take the ring's stages in turn.
template <bool PingPong, class Step, class Schedule, class StageRing, class Output>
ESTOC_DEVICE void consume(Schedule schedule, StageRing ring, auto turns, Step step, Output& output,
                          int team) {
  constexpr int teams = StageRing::teams;
  const auto skip_a_tile = [&] {
    if (schedule.done()) return;
    const auto work = schedule.next();
    ring.skip(work.end_step - work.first_step);
  };
  typename Step::Sums sums;
  if (PingPong && team == 1) skip_a_tile();
  if constexpr (teams > 1) ring.skip(team);
  isa::wait_for_previous_kernel();
  while (!schedule.done()) {
    const auto work = schedule.next();
    const int steps =
        (work.end_step - work.first_step + (teams > 1 ? teams - 1 - team : 0)) / teams;
    int taken = 0;
    if (output.needless(work)) {
      output.overlap(true);
      ESTOC_NO_UNROLL
      for (; taken < steps; ++taken, ring.release()) ring.take();
      schedule.template follow<32>();
      continue;
    }
    output.begin(work);
    if constexpr (teams > 1) {
      if (steps == 0) return output.accept(work, {});
    }
    step.begin(sums);
    const bool in_turn =
        PingPong || (Output::staggers && steps <= staggered_steps(ring.used_stages()));
    if (in_turn) turns.wait();
    ESTOC_NO_UNROLL
    do {
      take_stage(step, sums, ring, taken);
      output.overlap(taken + 1 == steps);
    } while (++taken < steps);
    if (in_turn) turns.pass();
    output.prepare(work);
    schedule.template follow<32>();
    step.finish(sums);
    if constexpr (Step::in_flight == 1) ring.release();
    output.accept(work, sums);
    if constexpr (PingPong) skip_a_tile();
  }
  output.close();
}

/// The body of a kernel launched with `GemmResources(config)`'s threads and shared memory.
template <GemmConfig config, class Schedule, class Source, class Step, class Output, class Params>
ESTOC_DEVICE void producer_consumer_loop(const Params& params) {
  constexpr GemmResources needs(config);
  const FitParams& fit = params.schedule.fit;
  auto sizes = [&] {
    if constexpr (is_fitted(config)) {
      return RingSizes<most_stages(config)>{fit.stages, fit.stage_kibibytes * 1024, fit.blocks()};
    } else {
      return FixedRingSizes<needs.stages, needs.stage_bytes, config.cluster.m * config.cluster.n>{};
    }
  }();
  using StageRing =
      SizedRing<decltype(sizes), Source::threads, config.gathers, k_teams(config), Step::together>;
  using Turns = estoc::Turns<config.consumers>;
  static_assert(StageRing::barrier_bytes + Turns::barrier_bytes + Output::barrier_bytes +
                    Schedule::posted_bytes <=
                GemmResources::barrier_bytes);

  const uint32_t shared = isa::dynamic_shared();
  const uint32_t barriers = shared + needs.barrier_offset;
  const uint32_t warp = isa::warp();
  const uint32_t warpgroup = warp / 4;
  const bool is_producer = warp == 4 * config.consumers;

  const Schedule schedule(params.schedule);
  const StageRing ring(shared, barriers, sizes);
  const Turns turns(barriers + StageRing::barrier_bytes, warpgroup);
  Output output(params, shared, barriers + StageRing::barrier_bytes + Turns::barrier_bytes, warp);
  if (is_producer && isa::elect()) Source::warm(params.source);
  if (warp == 0 && isa::elect()) {
    ring.init(needs.tile_warps, Source::copiers);
    if constexpr (config.ping_pong || Output::staggers) turns.init();
    output.init();
    isa::fence_barrier_init();
  }
  __syncwarp();
  if (ring.blocks() > 1 || config.split == Split::cluster) {
    isa::cluster_sync();
  } else {
    __syncthreads();
  }

  if (warpgroup == config.consumers) {
    if constexpr (needs.moves_registers) isa::shrink_registers<needs.producer_registers>();
    if (Source::threads > 1 || (is_producer && isa::elect()))
      produce<Source>(params, schedule, ring);
  } else {
    if constexpr (needs.moves_registers) isa::grow_registers<needs.consumer_registers>();
    const uint32_t team = team_size(config) < config.consumers ? warpgroup / team_size(config) : 0;
    const uint32_t share = warpgroup - team * team_size(config);
    if constexpr (is_fitted(config)) {
      consume<config.ping_pong>(schedule, ring, turns, Step(share, fit.width), output, team);
    } else {
      consume<config.ping_pong>(schedule, ring, turns, Step(share), output, team);
    }
  }
}

}  // namespace estoc
