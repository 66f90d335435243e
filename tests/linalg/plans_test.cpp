// What the solvers' planner promises: launches, workspace, plans that run again, and clean kernels.
#include <gmock/gmock.h>

#include "linalg/solver_case.hpp"
#include "ops/linalg/planner.hpp"
#include "runtime/compiler.hpp"
#include "runtime/dry_device.hpp"
#include "runtime/simulated_device.hpp"
#include "runtime/views.hpp"

namespace estoc::testing {
namespace {

using enum DataType;
using linalg::Solver;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

TEST(SolverPlans, TakeUpTo64RowsInOneLaunchWithNoWorkspace) {
  using enum Solver;
  for (const Solver solver :
       {cholesky, cholesky_solve, lu_factor, lu_solve, geqrf, householder_product, qr,
        solve_triangular, Solver::solve, inv, lstsq}) {
    for (const DataType type : {f32, f64, c64, c128}) {
      for (const int64_t size : {1, 2, 17, 64}) {
        for (const char* gpu : {"86", "90"}) {
          const Explanation plan = explain(studied(solver, type, 8192, size, size, size), gpu);
          EXPECT_EQ(std::pair(plan.pieces, plan.workspace_bytes), std::pair(1UZ, 0UZ))
              << name_of(solver) << " " << name_of(type) << " " << size << " on " << gpu;
        }
      }
    }
  }
}

TEST(SolverPlans, KeepTheWorkspaceOfAFactorisationWellUnderTheMatrix) {
  constexpr int64_t size = 20'000;
  for (const Solver solver : {Solver::cholesky, Solver::lu_factor, Solver::geqrf}) {
    const Explanation plan = explain(studied(solver, f32, 1, size, size), "90");
    EXPECT_LT(plan.workspace_bytes, 4 * size * size / 2) << name_of(solver);
  }
}

TEST(SolverPlans, CutATriangleThatLeavesLittleRoomForManyRightHandSides) {
  for (const Solver solver : {Solver::solve_triangular, Solver::cholesky_solve, Solver::lu_solve}) {
    const auto reason = [&](int64_t sides) {
      return explain(studied(solver, c64, 468, 160, 160, sides), "90").reason;
    };
    EXPECT_THAT(reason(1), HasSubstr("One launch takes it")) << name_of(solver);
    EXPECT_THAT(reason(160), HasSubstr("Its blocks are faster")) << name_of(solver);
  }
}

TEST(SolverPlans, TakeSlabsOnlyWhereTensorCoresMultiplyDoubles) {
  for (const Solver solver :
       {Solver::cholesky, Solver::lu_factor, Solver::geqrf, Solver::solve_triangular}) {
    const linalg::Call call = studied(solver, f64, 300, 250, 250, 250);
    EXPECT_THAT(explain(call, "90").reason, HasSubstr("slabs of columns")) << name_of(solver);
    EXPECT_THAT(explain(call, "86").reason, HasSubstr("It does not go")) << name_of(solver);
  }
}

TEST(SolverPlans, StageAPanelOnlyWithinTheSharedMemoryThatIsAllowed) {
  const runtime::DeviceInfo device = runtime::simulated_info(hopper);
  const ops::Stack a{{studied(Solver::geqrf, f32, 1, 4096, 32).in[0], 0}};
  for (const solve::Task task : {solve::Task::lu, solve::Task::geqrf}) {
    const auto staged = [&](int most) {
      return ops::panel_design(task, a, {"test", device, {.max_shared_bytes = most}}).staged_bytes;
    };
    const int unlimited = staged(0);
    EXPECT_GT(unlimited, 4096);
    EXPECT_EQ(staged(2 * unlimited), unlimited);
    EXPECT_EQ(staged(unlimited - 1), 0);
  }
}

TEST(SolverPlans, WriteEachShortUnalignedRowAtOnce) {
  EXPECT_THAT(linalg::explain(studied(Solver::lu_factor, f32, 500'000, 7, 7), "90").description,
              HasSubstr("linalg_t8_"));
}

TEST(SolverPlans, RunAgainOnOtherArraysWithAWorkspaceOfRubbish) {
  Random random(1);
  const auto run = [&](const auto& factor) {
    Numbers a = Numbers(f32, {1, 1, 2100, 4}).filled(random);
    Numbers out(f32, {1, 1, 2100, 4});
    Numbers tau(f32, {1, 1, 1, 4});
    const ArrayView line = runtime::remove_axis(tau.view(), 2);
    factor(linalg::Call{
        Solver::geqrf, a.view(), {out.view(), line}, {.tuning = {.max_shared_bytes = 4096}}});
    out.array.fetch();
    long double square = 0;
    for (int64_t row = 0; row < 2100; ++row) square += std::norm(a.at({0, 0, row, 0}));
    EXPECT_NEAR(double(std::norm(out.at({0, 0, 0, 0})) / square), 1, 1e-6);
  };
  std::optional<linalg::Plan> plan;
  std::optional<runtime::Scratch> workspace;
  for (int turn = 0; turn < 2; ++turn) {
    run([&](const linalg::Call& call) {
      if (!plan) plan.emplace(call);
      if (!workspace) workspace.emplace(test_device(), plan->workspace_bytes(), nullptr);
      (*plan)(call.in, call.out, workspace->data());
      EXPECT_THAT([&] { (*plan)(call.in, call.out, nullptr); },
                  ThrowsMessage<Error>(HasSubstr("the workspace is null")));
      EXPECT_THAT(
          [&] { (*plan)(runtime::slice(call.in[0], 2, 0, 9), call.out, workspace->data()); },
          ThrowsMessage<Error>(HasSubstr("the plan needs float32, 1x1x2100x4")));
    });
  }
}

TEST(SolverPlans, CutAMatrixDownToTheOperationThatIsNamed) {
  const linalg::Options options{.tuning = {"linalg_t2_r4_p4"}};
  EXPECT_THAT(
      [&] { explain(studied(Solver::cholesky, f32, 1, 9, 9, 0, {.tuning = {"gemm_tiny"}})); },
      ThrowsMessage<Error>(HasSubstr("it must be in the solvers' manifest")));
  EXPECT_GT(explain(studied(Solver::cholesky, f32, 1, 9, 9, 0, options)).pieces, 1);
}

TEST(SolverPlans, RefuseAMatrixThatNoGpuHolds) {
  EXPECT_THAT([] { studied(Solver::cholesky, f32, 1, 1'000'000, 1'000'000); },
              ThrowsMessage<Error>(HasSubstr("its shorter side may be 2^18 at most")));
}

class FullSolverAssembly : public ::testing::TestWithParam<std::tuple<Solver, DataType>> {};

// A spill in a panel costs several times what a lost block would.
TEST_P(FullSolverAssembly, SpillsNextToNothing) {
  const auto [solver, type] = GetParam();
  runtime::DryDevice dry(runtime::simulated_info(hopper));
  for (const int64_t size : {8, 16, 32, 64, 128, 256, 4096}) {
    linalg::Call call = studied(solver, type, (1 << 24) / size / size, size, size, size);
    for (ArrayViews* views : {&call.in, &call.out}) {
      for (ArrayView& view : *views) view.data = runtime::DryDevice::stand_in();
    }
    ops::plan_solver(dry, ops::SolverArrays(call));
  }
  for (const runtime::KernelSource& source : dry.kernels()) {
    if (!source.code.contains("kernel/solve/")) continue;
    const std::string log = runtime::compile(source, runtime::Target::gpu).log;
    const std::size_t frame = log.find(" bytes stack frame");
    EXPECT_LE(std::stoi(log.substr(log.rfind(' ', frame - 1))), 32) << source.code << log;
    EXPECT_THAT(log, ::testing::Not(HasSubstr("warning"))) << source.code;
  }
}
INSTANTIATE_TEST_SUITE_P(
    All, FullSolverAssembly,
    ::testing::Combine(::testing::Values(Solver::cholesky, Solver::lu_factor, Solver::geqrf,
                                         Solver::householder_product, Solver::solve_triangular),
                       ::testing::Values(f32, f64, c64, c128)));

}  // namespace
}  // namespace estoc::testing
