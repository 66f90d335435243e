// The C API's solvers. Their matrices have factors and solutions that floats hold exactly.
#include <limits>
#include <utility>
#include <vector>

#include "estoc/estoc.h"
#include "support/c_status.hpp"
#include "support/c_tensor.hpp"

namespace estoc::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;
using Floats = std::vector<float>;

constexpr float unread = std::numeric_limits<float>::quiet_NaN();

struct CApiLinalg : ::testing::Test {
  Dense<float> a{{2, 2}, {1, 3, 2, 2}};
  Dense<float> b{{2, 2}, {7, 10, 6, 8}};  ///< `a @ solution`.
  Floats solution{1, 1, 2, 3};
  Dense<float> factors{{2, 2}};
  Dense<float> out{{2, 2}};
  Dense<int32_t> pivots{{2}};
  Dense<int32_t> info{{}};
  estoc_linalg_options options{};
  estoc_linalg_call call{sizeof call, ESTOC_SOLVE, {a, b}, {out, info}};

  CApiLinalg() { options.size = sizeof options; }
};

TEST_F(CApiLinalg, FactorsByCholeskyAndSolves) {
  const Dense<float> positive({2, 2}, {4, 2, unread, 17});
  options.upper = 1;
  EXPECT_OK(estoc_cholesky(positive, factors, info, &options));
  EXPECT_THAT(factors.values, ElementsAre(2, 1, 0, 4));
  EXPECT_THAT(info.values, ElementsAre(0));
  EXPECT_OK(estoc_cholesky_solve(Dense<float>({2, 2}, {8, 10, 36, 53}), factors, out, &options));
  EXPECT_EQ(out.values, solution);
}

TEST_F(CApiLinalg, FactorsByLuAndSolves) {
  options.no_pivoting = 1;
  EXPECT_OK(estoc_lu_factor(a, factors, pivots, info, &options));
  EXPECT_THAT(factors.values, ElementsAre(1, 3, 2, -4));
  EXPECT_OK(estoc_lu_factor(a, factors, pivots, nullptr, nullptr));
  EXPECT_THAT(factors.values, ElementsAre(2, 2, 0.5, 2));
  EXPECT_THAT(pivots.values, ElementsAre(2, 2));
  options.no_pivoting = 0;
  options.adjoint = 1;
  EXPECT_OK(estoc_lu_solve(factors, pivots, Dense<float>({2, 2}, {5, 7, 7, 9}), out, &options));
  EXPECT_EQ(out.values, solution);
  EXPECT_OK(estoc_inv(a, out, info, nullptr));
  EXPECT_THAT(out.values, ElementsAre(-0.5, 0.75, 0.5, -0.25));
}

TEST_F(CApiLinalg, SolvesATriangleFromTheRightInPlace) {
  options.right = options.unit_diagonal = 1;
  EXPECT_OK(
      estoc_solve_triangular(Dense<float>({2, 2}, {unread, unread, 2, unread}), b, b, &options));
  EXPECT_THAT(b.values, ElementsAre(-13, 10, -10, 8));
}

TEST_F(CApiLinalg, ReflectsAndFits) {
  const Dense<float> column({2, 1}, {0, 2});
  const Dense<float> reflector({2, 1});
  const Dense<float> tau({1});
  const Dense<float> thin({2, 1});
  EXPECT_OK(estoc_geqrf(column, reflector, tau, nullptr));
  EXPECT_THAT(reflector.values, ElementsAre(-2, 1));
  EXPECT_THAT(tau.values, ElementsAre(1));
  EXPECT_OK(estoc_householder_product(reflector, tau, thin, nullptr));
  EXPECT_THAT(thin.values, ElementsAre(0, -1));
  options.mode = ESTOC_QR_COMPLETE;
  EXPECT_OK(estoc_qr(column, out, thin, &options));
  EXPECT_THAT(out.values, ElementsAre(0, -1, -1, 0));
  EXPECT_THAT(thin.values, ElementsAre(-2, 0));

  const Dense<float> fit({1, 2});
  const Dense<float> residuals({2});
  EXPECT_OK(estoc_lstsq(column, b, fit, residuals, nullptr, nullptr));
  EXPECT_THAT(fit.values, ElementsAre(3, 4));
  EXPECT_THAT(residuals.values, ElementsAre(49, 100));
}

TEST_F(CApiLinalg, TellsAFailedMatrixFromBadInput) {
  EXPECT_OK(estoc_solve(a, b, out, nullptr, nullptr));
  EXPECT_EQ(out.values, solution);
  a.values[3] = 6;
  EXPECT_OK(estoc_solve(a, b, out, info, nullptr));
  EXPECT_THAT(info.values, ElementsAre(2));
  EXPECT_TRUE(failed(estoc_solve(a, b, out, nullptr, nullptr), ESTOC_MATRIX_FAILURE,
                     "solve: a is singular"));
  EXPECT_TRUE(
      failed(estoc_solve(a, b, Dense<float>({3, 2}), nullptr, nullptr), ESTOC_ERROR, "out is 3x2"));
  options.check_errors = 1;
  EXPECT_TRUE(failed(estoc_linalg(&call, &options), ESTOC_MATRIX_FAILURE, "element 2 of U"));
  call.out[1] = nullptr;
  EXPECT_OK(estoc_linalg(&call, nullptr));
  EXPECT_STREQ(estoc_status_name(ESTOC_MATRIX_FAILURE), "ESTOC_MATRIX_FAILURE");
}

TEST_F(CApiLinalg, DescribesEachResult) {
  const Dense<float> batch({5, 4, 3});
  call = {sizeof call, ESTOC_LU_FACTOR, {batch}, {}};
  estoc_tensor& found = out.tensor;
  EXPECT_OK(estoc_linalg_result(&call, nullptr, 1, &found));
  EXPECT_EQ(std::tuple(found.data, found.type, found.rank, found.extents[0], found.extents[1]),
            std::tuple(nullptr, ESTOC_I32, 2, 5, 3));
  call.solver = ESTOC_QR;
  options.mode = ESTOC_QR_COMPLETE;
  EXPECT_OK(estoc_linalg_result(&call, &options, 0, &found));
  EXPECT_EQ(std::tuple(found.type, found.extents[2], found.strides[0]),
            std::tuple(ESTOC_F32, 4, 16));
  EXPECT_TRUE(
      failed(estoc_linalg_result(&call, nullptr, 2, &found), ESTOC_BAD_ARGUMENT, "index is 2"));
}

TEST_F(CApiLinalg, RunsAPlanOfItsOwnSolverOnly) {
  TestArray memory({DataType::f32, {3, 4}});
  for (int at = 0; at < 8; ++at) memory.set({at / 4, at % 4}, (at < 4 ? a : b).values[at % 4]);
  const auto* const first = static_cast<const float*>(memory.on_device().data);
  std::tie(a.tensor.data, b.tensor.data, out.tensor.data) = std::tuple(first, first + 4, first + 8);
  call.out[1] = nullptr;

  estoc_linalg_plan* plan = nullptr;
  options.check_errors = 1;
  EXPECT_TRUE(
      failed(estoc_linalg_plan_create(&call, &options, &plan), ESTOC_ERROR, "check_errors"));
  EXPECT_OK(estoc_linalg_plan_create(&call, nullptr, &plan));
  size_t bytes = 1;
  const char* text = "";
  EXPECT_OK(estoc_linalg_plan_workspace_bytes(plan, &bytes));
  EXPECT_EQ(bytes, 0);
  EXPECT_OK(estoc_linalg_plan_description(plan, &text));
  EXPECT_THAT(text, StartsWith("linalg_"));
  EXPECT_OK(estoc_linalg_plan_run(plan, &call, nullptr, nullptr));
  memory.fetch();
  for (int at = 0; at < 4; ++at) EXPECT_EQ(memory.at({2, at}), solution[at]);
  call.solver = ESTOC_SOLVE_TRIANGULAR;
  EXPECT_TRUE(failed(estoc_linalg_plan_run(plan, &call, nullptr, nullptr), ESTOC_BAD_ARGUMENT,
                     "call.solver is solve_triangular; the plan is for solve"));
  estoc_linalg_plan_destroy(plan);
}

TEST_F(CApiLinalg, ExplainsACallByTheSolversManifest) {
  const estoc_manifest* manifest = nullptr;
  const estoc_operation* operation = nullptr;
  estoc_explanation* explanation = nullptr;
  const estoc_candidate* chosen = nullptr;
  options.operation = "linalg_t8_r1_p4";
  EXPECT_OK(estoc_linalg_explain(&call, &options, "90", &explanation));
  ASSERT_EQ(estoc_explanation_at(explanation, 0, &chosen), ESTOC_SUCCESS);
  EXPECT_STREQ(chosen->operation, options.operation);
  estoc_explanation_destroy(explanation);

  char* text = nullptr;
  EXPECT_OK(estoc_linalg_manifest(&manifest));
  EXPECT_OK(estoc_manifest_find(manifest, options.operation, &operation));
  EXPECT_OK(estoc_operation_describe(operation, 0, &text));
  EXPECT_THAT(text, HasSubstr("TeamShape"));
  estoc_free(text);
  EXPECT_OK(estoc_gemm_refusal(operation, a, b, nullptr, out, nullptr, "90", &text));
  EXPECT_STREQ(text, "It is not a GEMM.");
  estoc_free(text);

  a.tensor = b.tensor = out.tensor = estoc_matrix(nullptr, ESTOC_F32, 64, 64, 64, 1);
  options.operation = nullptr;
  options.max_shared_bytes = 8192;
  size_t count = 1;
  const char* whole = "";
  EXPECT_OK(estoc_linalg_explain(&call, &options, "90", &explanation));
  EXPECT_OK(estoc_explanation_count(explanation, &count));
  EXPECT_EQ(count, 0);
  EXPECT_OK(estoc_explanation_text(explanation, &whole));
  EXPECT_THAT(whole, HasSubstr("It does not go in one launch"));
  estoc_explanation_destroy(explanation);
}

TEST_F(CApiLinalg, NamesABadArgumentAndWritesNothing) {
  const auto expect = [&](auto& field, auto value, estoc_status status, const char* text) {
    const auto before = std::exchange(field, value);
    EXPECT_TRUE(failed(estoc_linalg(&call, &options), status, text));
    field = before;
  };
  expect(call.size, 0, ESTOC_BAD_ARGUMENT, "estoc_linalg: call.size is 0");
  expect(call.solver, 0, ESTOC_BAD_ARGUMENT, "call.solver is 0");
  expect(call.in[0], nullptr, ESTOC_BAD_ARGUMENT, "call.in[0] is null");
  expect(info.tensor.rank, 9, ESTOC_BAD_ARGUMENT, "call.out[1].rank is 9");
  expect(options.size, 8, ESTOC_BAD_ARGUMENT, "options.size is 8");
  expect(options.mode, 3, ESTOC_BAD_ARGUMENT, "options.mode is 3");
  expect(options.right, 2, ESTOC_BAD_ARGUMENT, "options.right is 2");
  expect(call.in[1], nullptr, ESTOC_ERROR, "the number of inputs is 1");
  expect(options.upper, 1, ESTOC_ERROR, "upper is set");
  expect(options.max_sms, -1, ESTOC_ERROR, "max_sms is -1");
  expect(options.operation, "none", ESTOC_ERROR, "the operation is 'none'");
  EXPECT_TRUE(failed(estoc_lu_factor(a, out, nullptr, info, nullptr), ESTOC_BAD_ARGUMENT,
                     "estoc_lu_factor: pivots is null"));
  EXPECT_EQ(out.values, Floats(4, 77));
}

}  // namespace
}  // namespace estoc::testing
