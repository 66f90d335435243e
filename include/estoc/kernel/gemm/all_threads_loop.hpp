// The main loop for every GPU since Ampere: all threads fill a ring of stages, and all multiply
// them. It names no data type and no operation; those belong to the parts.
#pragma once

#include "estoc/isa/control.hpp"
#include "estoc/kernel/gemm/resources.hpp"
#include "estoc/tile/copy.hpp"

namespace estoc {

/// Follows its own copy of the schedule, a ring's length ahead of the products. So a tile's first
/// steps arrive while the tile before it is stored.
template <class Schedule, class Source, class SourceParams>
class Feed {
 public:
  /// The schedule must have work.
  ESTOC_DEVICE Feed(const SourceParams& params, Schedule schedule)
      : params_(params), schedule_(schedule), source_(next_source()) {}

  /// How many of the next steps may be `Inner`: they meet no edge, and are not their work's last.
  ESTOC_DEVICE int inner_steps() const { return steps_left_ - outer_steps_; }

  template <int Part = 0, int Parts = 1, bool Inner = false>
  ESTOC_DEVICE void load(uint32_t stage) const {
    if constexpr (Inner) {
      source_.template load_inner<Part, Parts>(stage);
    } else {
      source_.template load<Part, Parts>(stage);
    }
  }

  template <bool Inner = false>
  ESTOC_DEVICE void advance() {
    source_.advance();
    if (--steps_left_ != 0 || Inner) return;
    if (schedule_.done()) {
      source_.close();
    } else {
      source_ = next_source();
    }
  }

 private:
  ESTOC_DEVICE Source next_source() {
    const auto work = schedule_.next();
    steps_left_ = work.end_step - work.first_step;
    if constexpr (Source::has_inner_steps)
      outer_steps_ = greater(steps_left_ - Source::inner_steps(params_, work), 1);
    return {params_, work};
  }

  const SourceParams& params_;
  Schedule schedule_;
  int steps_left_;
  int outer_steps_ = 0;  ///< Those at the work's end that are not inner.
  Source source_;
};

/// The body of a kernel launched with `GemmResources(config)`'s threads and shared memory.
template <GemmConfig config, class Schedule, class Source, class Step, class Output, class Params>
ESTOC_DEVICE void all_threads_loop(const Params& params) {
  constexpr GemmResources needs(config);
  // The copies go between the products, unless the very next step waits for them.
  constexpr int parts = needs.stages > 2 ? Step::slices : 1;
  const uint32_t shared = isa::dynamic_shared();
  Schedule schedule(params.schedule);
  CopyRing<needs.stages, needs.stage_bytes> ring(shared);
  Output output(params, shared, 0, isa::warp());
  if (config.groups == Groups::rows && schedule.done()) return output.close();
  Feed<Schedule, Source, decltype(params.source)> feed(params.source, schedule);

  isa::wait_for_previous_kernel();
  ESTOC_NO_UNROLL
  for (int filled = 1; filled < needs.stages; ++filled) {
    ring.fill([&](uint32_t stage) { feed.load(stage); });
    feed.advance();
  }
  do {
    const auto work = schedule.next();
    output.begin(work);
    Step step;
    typename Step::Sums sums{};
    int steps_left = work.end_step - work.first_step;
    const auto take_step = [&]<bool Inner>() __attribute__((always_inline)) {
      const uint32_t full = ring.take();
      ring.fill([&](uint32_t empty) __attribute__((always_inline)) {
        step.start(sums, full, [&]<int Slice>() {
          if constexpr (Slice < parts) feed.template load<Slice, parts, Inner>(empty);
        });
      });
      feed.template advance<Inner>();
    };
    ESTOC_NO_UNROLL
    do {
      if constexpr (Source::has_inner_steps) {
        // Checks and branches just before the barrier leave the tensor cores idle. These have none.
        const int rest = greater(steps_left - feed.inner_steps(), 1);
        ESTOC_NO_UNROLL
        for (; steps_left > rest; --steps_left) take_step.template operator()<true>();
      }
      take_step.template operator()<false>();
    } while (--steps_left > 0);
    // Where two blocks fit, an early start would crowd the next kernel onto the first that fall
    // idle.
    if (config.blocks_per_sm == 1 && schedule.done()) isa::allow_next_kernel();
    output.prepare(work);
    step.finish(sums);
    output.accept(work, sums);
  } while (!schedule.done());
  output.close();
  ring.close();
}

}  // namespace estoc
