// The dense GEMM for every GPU since Ampere: the parts that it plugs into the main loop.
#pragma once

#include "estoc/kernel/gemm/all_threads_loop.hpp"
#include "estoc/kernel/gemm/copy_source.hpp"
#include "estoc/kernel/gemm/group_schedule.hpp"
#include "estoc/kernel/gemm/mma_step.hpp"
#include "estoc/kernel/gemm/refusal.hpp"
#include "estoc/kernel/gemm/staged_output.hpp"

namespace estoc {

// A kernel with narrow operands, or with doubles, includes its header too.
template <GemmConfig config>
class NarrowMmaStep;
template <GemmConfig config>
class DoubleStep;

template <GemmConfig config, class Params>
  requires(config.loop == Loop::all_threads)
ESTOC_DEVICE void dense_gemm(const Params& params) {
  if constexpr (accepted<config>) {
    using Step = Either<
        is_narrow(config), NarrowMmaStep<config>,
        Either<real_type(config.a.type) == DataType::f64, DoubleStep<config>, MmaStep<config>>>;
    all_threads_loop<config, ScheduleOf<config>, CopySource<config>, Step,
                     TileOutput<config, Params>>(params);
  }
}

}  // namespace estoc
