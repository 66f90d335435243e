// The dense GEMM on Hopper: the parts that it plugs into the main loop.
#pragma once

#include "estoc/kernel/gemm/cluster_output.hpp"
#include "estoc/kernel/gemm/composite_source.hpp"
#include "estoc/kernel/gemm/fitted_step.hpp"
#include "estoc/kernel/gemm/group_schedule.hpp"
#include "estoc/kernel/gemm/producer_consumer_loop.hpp"
#include "estoc/kernel/gemm/refusal.hpp"
#include "estoc/kernel/gemm/skewed_source.hpp"
#include "estoc/kernel/gemm/staged_output.hpp"

namespace estoc {

// A kernel that needs one of these includes its header too.
template <GemmConfig config>
class NarrowWgmmaStep;
template <GemmConfig config>
class PartsStep;
template <GemmConfig config>
class DoubleStep;
template <GemmConfig config>
class WindowSource;
template <GemmConfig config>
class TriangleSource;

/// `params` must be the kernel's `__grid_constant__` parameter, where TMA can read its maps.
template <GemmConfig given, class Params>
  requires(given.loop == Loop::producer_consumer)
ESTOC_DEVICE void dense_gemm(const Params& params) {
  if constexpr (accepted<given>) {
    constexpr GemmConfig config = compiled_config(given);
    using Output = Either<config.split == Split::cluster, ClusterOutput<config, Params>,
                          TileOutput<config, Params>>;
    using Matrices = Either<is_composite(config), CompositeSource<config>,
                            Either<config.skewed, SkewedSource<config>, DenseSource<config>>>;
    using Source = Either<window_axis(config) != 0, WindowSource<config>,
                          Either<reads_triangle(config), TriangleSource<config>, Matrices>>;
    using Plain = Either<is_fitted(config), FittedStep<config>, WgmmaStep<config>>;
    using ByWgmma = Either<is_narrow(config), NarrowWgmmaStep<config>,
                           Either<(config.parts > 1), PartsStep<config>, Plain>>;
    using Step = Either<is_wide(config.a.type), DoubleStep<config>, ByWgmma>;
    // A reduction may need the tiles in a fixed order, and takes the numbered barriers.
    constexpr bool claims = claims_tiles(config) && folds_of<decltype(Params::epilogue)> == 0;
    using Schedule = Either<claims, ClaimedGroupSchedule<config>, ScheduleOf<config>>;
    producer_consumer_loop<config, Schedule, Source, Step, Output>(params);
  }
}

}  // namespace estoc
