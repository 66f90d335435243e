// Each of the solvers' kernels, in the shapes that a planner can give it.
#include <algorithm>

#include "linalg/solver_case.hpp"
#include "ops/linalg/operations.hpp"

namespace estoc::testing {
namespace {

using enum DataType;
using enum linalg::Solver;
using linalg::Solver;

constexpr linalg::Tuning in_blocks{.max_shared_bytes = 4096};

TEST(Solvers, TakeOnePanelWithSeveralMatricesInAWarp) {
  EXPECT_TRUE(solves({cholesky, f32, 7, 7, 0, 37}));
  EXPECT_TRUE(solves({lu_factor, c64, 8, 8, 0, 37}));
  EXPECT_TRUE(solves({geqrf, f64, 9, 4, 0, 37}));
}

TEST(Solvers, TakeSeveralPanelsWithSeveralWarps) {
  const linalg::Options options{.tuning = {"linalg_t64_r1_p8"}};
  EXPECT_TRUE(solves({cholesky, c128, 43, 43, 0, 2, options}));
  EXPECT_TRUE(solves({linalg::Solver::solve, f64, 41, 41, 5, 2, options}));
  EXPECT_TRUE(solves({lstsq, c64, 61, 19, 5, 2, options}));
}

TEST(Solvers, PassNotesBetweenBlocks) {
  for (const int architecture : {0, 80}) {  // Only Hopper has clusters.
    const linalg::Options options{
        .tuning = {.max_shared_bytes = 4096, .architecture = architecture}};
    EXPECT_TRUE(solves({lu_factor, f64, 2500, 4, 0, 1, options}));
    EXPECT_TRUE(solves({geqrf, f32, 2500, 3, 0, 2, options}));
  }
}

TEST(Solvers, StreamTheRowsThatRegistersCannotHold) {
  const linalg::Options options{.tuning = {.max_shared_bytes = 4096, .max_sms = 2}};
  EXPECT_TRUE(solves({lu_factor, f32, 2700, 3, 0, 2, options}));
  EXPECT_TRUE(solves({geqrf, c64, 2700, 4, 0, 2, options}));
}

TEST(Solvers, KeepAWarpOfSmallTeamsTogetherOverSlabs) {
  EXPECT_TRUE(solves({qr, f64, 8, 8, 0, 256}));
  EXPECT_TRUE(solves({lstsq, f32, 7, 5, 21, 3, {.tuning = {"linalg_t4_r2_p4"}}}));
}

::testing::AssertionResult solves_in_slabs(const SolverCase& given) {
  const Explanation plan =
      linalg::explain(studied(given.solver, given.type, given.batch, given.rows, given.columns,
                              given.sides, given.options));
  if (!plan.reason.contains("slabs of columns"))
    return ::testing::AssertionFailure() << plan.reason;
  return solves(given);
}

// Too little shared memory for the whole matrix, which two multiprocessors take in turn.
constexpr linalg::Tuning in_slabs{.max_shared_bytes = 24000, .max_sms = 2};

TEST(Solvers, FactorInSlabs) {
  EXPECT_TRUE(solves_in_slabs({cholesky, f64, 67, 67, 0, 3, {.upper = true, .tuning = in_slabs}}));
  EXPECT_TRUE(solves_in_slabs({lu_factor, f32, 100, 69, 0, 3, {.tuning = in_slabs}}));
  EXPECT_TRUE(solves_in_slabs({geqrf, f64, 75, 66, 0, 2, {.tuning = in_slabs}}));
}

TEST(Solvers, FactorFewRowsOfSlabsInOneBlock) {
  const linalg::Options options{.tuning = {.max_shared_bytes = 16000}};
  EXPECT_TRUE(solves_in_slabs({lu_factor, f64, 61, 61, 0, 2, options}));
  EXPECT_TRUE(solves_in_slabs({geqrf, f64, 64, 43, 0, 2, options}));
}

TEST(Solvers, SolveInSlabs) {
  EXPECT_TRUE(
      solves_in_slabs({solve_triangular, f32, 85, 85, 37, 2, {.upper = true, .tuning = in_slabs}}));
}

struct Taken {
  Solver solver;
  bool is_square;
};

constexpr std::array<Taken, 11> all_solvers{{{cholesky, true},
                                             {cholesky_solve, true},
                                             {lu_factor, false},
                                             {lu_solve, true},
                                             {geqrf, false},
                                             {householder_product, false},
                                             {qr, false},
                                             {solve_triangular, true},
                                             {Solver::solve, true},
                                             {inv, true},
                                             {lstsq, false}}};

Storage random_storage(Random& random, bool is_input) {
  if (random.one_in(2)) return {};
  return {.by_columns = random.one_in(2),
          .line_gap = random.pick({0, 1, 4}),
          .matrix_gap = random.pick({0, 3}),
          .offset = random.pick({0, 1}),
          .step = random.pick({1, 1, -1, 2}),
          .conjugated = is_input && random.one_in(2)};
}

SolverCase random_case(uint64_t seed, int64_t largest) {
  Random random(seed);
  const auto [solver, is_square] = all_solvers[seed % all_solvers.size()];
  const auto size = [&] {
    return random.one_in(25) ? 0 : random.between(1, random.pick<int64_t>({8, largest, largest}));
  };
  SolverCase made{solver, random.pick({f32, f64, c64, c128}), size()};
  if (!is_square)
    made.columns = solver == householder_product ? random.between(0, made.rows) : size();
  made.sides = random.one_in(3) ? 1 : size();
  made.batch = std::max({made.rows, made.columns, made.sides}) > 24
                   ? random.pick({1, 2, 5})
                   : random.pick({1, 5, 300, 1100});
  const auto maybe = [&](std::initializer_list<Solver> takers) {
    return random.one_in(2) && std::ranges::count(takers, made.solver) > 0;
  };
  made.options = linalg::Options{.upper = maybe({cholesky, cholesky_solve, solve_triangular}),
                                 .left = !maybe({lu_solve, solve_triangular, Solver::solve}),
                                 .adjoint = maybe({lu_solve}),
                                 .unitriangular = maybe({solve_triangular}),
                                 .pivot = !(maybe({lu_factor}) && random.one_in(2)),
                                 .mode = linalg::QrMode(solver == qr ? random.between(0, 2) : 0),
                                 .tuning = random.one_in(3) ? in_blocks : linalg::Tuning{}};
  made.in = random_storage(random, true);
  made.out = random_storage(random, false);
  const double large = real_type(made.type) == f32 ? 0x1p100 : 0x1p960;
  if (solver != cholesky_solve) made.scale = random.pick({1.0, 1.0, large, 1 / large});
  made.shares_matrix = maybe({cholesky_solve, lu_solve, solve_triangular, Solver::solve, lstsq});
  return made;
}

class RandomSolve : public ::testing::TestWithParam<int> {};
using FullRandomSolve = RandomSolve;

TEST_P(RandomSolve, IsStable) { EXPECT_TRUE(solves(random_case(GetParam(), 24))); }
INSTANTIATE_TEST_SUITE_P(Seeds, RandomSolve, ::testing::Range(0, 11));

TEST_P(FullRandomSolve, IsStable) { EXPECT_TRUE(solves(random_case(GetParam(), 90))); }
INSTANTIATE_TEST_SUITE_P(Seeds, FullRandomSolve, ::testing::Range(100, 232));

using FullRandomSlabs = RandomSolve;

TEST_P(FullRandomSlabs, IsStable) {
  SolverCase given = random_case(GetParam(), 24);
  given.type = real_type(given.type);
  given.rows += 70;
  given.columns += 70;
  given.batch = std::min<int64_t>(given.batch, 3);
  given.options.tuning = in_slabs;
  EXPECT_TRUE(solves(given));
}
INSTANTIATE_TEST_SUITE_P(Seeds, FullRandomSlabs, ::testing::Range(300, 333));

class FullTeams : public ::testing::TestWithParam<const ops::TeamOperation*> {};

TEST_P(FullTeams, FactorAllTheRowsThatTheyHold) {
  const ops::TeamOperation& operation = *GetParam();
  const solve::TeamShape& shape = operation.shape;
  Random random(shape.threads * 1000 + shape.rows * 100 + shape.panel);
  const linalg::Options options{.tuning = {operation.name()}};
  for (const Solver solver : {cholesky, lu_factor, geqrf}) {
    const int64_t held = shape.threads * shape.rows - random.between(0, 1);
    const int64_t columns = std::min<int64_t>(held, held > 256 ? shape.panel : 2 * shape.panel + 1);
    for (const DataType type : {random.pick({c128, c64, f64}), f32}) {
      const SolverCase given{solver, type,   solver == cholesky ? columns : held, columns, 0,
                             3,      options};
      const auto call = studied(solver, type, 3, given.rows, columns);
      const Explanation all = linalg::explain(call);
      if (ops::TeamOperation::panel_registers(shape, type, solver == geqrf) >
              operation.most_registers() ||
          (type != f32 &&
           std::ranges::count(all.runners_up, operation.name(), &Candidate::operation) == 0))
        continue;
      EXPECT_TRUE(solves(given));
      break;
    }
  }
}
INSTANTIATE_TEST_SUITE_P(Manifest, FullTeams, ::testing::ValuesIn(ops::team_operations()),
                         [](const auto& info) { return info.param->name(); });

}  // namespace
}  // namespace estoc::testing
