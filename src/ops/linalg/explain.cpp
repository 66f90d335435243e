// Plans a solver's call on a device that only notes its kernels, and says what was chosen.
#include <cstdio>  // HACK
#include "runtime/compiler.hpp"  // HACK
#include "runtime/disk_cache.hpp"  // HACK
#include "ops/calls.hpp"
#include "ops/linalg/planner.hpp"
#include "ops/linalg/sources.hpp"

namespace estoc::linalg {
namespace {

using ops::SolverArrays;
using runtime::text;

/// All that a rehearsal needs to know of the solvers.
struct Checks {
  using Arrays = SolverArrays;

  static void check(const Arrays& arrays) { ops::check_solver(arrays); }
};

Candidate public_candidate(const ops::TileDesign& design) {
  return {
      .operation = design.operation->name(),
      .predicted_microseconds = design.microseconds,
      .description = design.operation->name() +
                     (design.slab > 0 ? text(", ", design.slab, " columns at a time, in strips of ",
                                             design.strip.lanes, " by ", design.strip.run)
                                      : ""),
      .config = "solve::" + ops::team_source(design.team)};
}

}  // namespace

Explanation explain(const Call& call, std::string_view gpu) {
  ops::Route route;
  const auto [device, kernels, plan] = ops::Calls<Checks>::rehearse(
      SolverArrays(call), gpu, [&](runtime::Device& dry, const SolverArrays& arrays) {
        auto planned = ops::plan_solver(dry, arrays);
        route = std::move(planned.route);
        if (const char* folder = std::getenv("HS_KEEP")) {  // HACK
          for (const auto& s : static_cast<runtime::DryDevice&>(dry).kernels()) {
            std::string key = runtime::compile_key(s, runtime::Target::gpu, 90); key = key.substr(key.find(" -"));
            const auto cache = runtime::DiskCache::shipped(folder);
            if (cache.load(key)) continue;
            const auto c = runtime::compile(s, runtime::Target::gpu, 90); (void)cache.store(key, c.image);
            if (const auto at = s.code.find("TeamShape"); at != std::string::npos) { const auto f = c.log.find("bytes stack frame"), u = c.log.find("Used");
              std::printf("  %s %s %s %s|%s\n", s.name.c_str(), s.code.substr(s.code.find("bounds__") + 8, 8).c_str(), s.code.substr(at + 9, 32).c_str(), c.log.substr(f - 5, 5).c_str(), c.log.substr(u, 9).c_str()); std::fflush(stdout); }
          }
        }
        return std::move(planned.plan);
      });
  Explanation result;
  result.device = device;
  result.source = call.options.tuning.operation.empty() ? "cost model" : "override";
  result.reason = route.reason;
  result.problem = text(std::to_string(route.microseconds), " ", route.slab.team.threads, " ", route.slab.team.rows, " ", route.slab.team.panel, " ", route.slab.team.sweep, " ", route.slab.blocks);  // HACK
  for (const ops::TileDesign& design : route.designs) {
    if (result.chosen) result.runners_up.push_back(public_candidate(design));
    if (!result.chosen) result.chosen = public_candidate(design);
  }
  result.kernels = kernels;
  result.pieces = plan.launches.size();
  result.workspace_bytes = plan.workspace_bytes;
  result.description = plan.description;
  return result;
}

}  // namespace estoc::linalg
