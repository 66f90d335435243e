// Attention's C++ and C calls, and their plans. Equal scores make each result the mean of values.
#include <cmath>

#include "estoc/attention.hpp"
#include "support/c_status.hpp"
#include "support/test_array.hpp"

namespace estoc::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

constexpr int64_t keys = 5;
constexpr int64_t dim = 64;

/// Key `j` has the value `first + 2 * j`, so the mean of `n` of them is `first + n - 1`.
struct Operands {
  explicit Operands(int first = 0) {
    q.fill([] { return 1.0; });
    k.fill([] { return 0.25; });
    for_each_index(v.extents(), [&](const Index& at) { v.set(at, double(first + 2 * at[2])); });
  }

  /// Of each query of the second head.
  [[nodiscard]] std::vector<double> results() const {
    EXPECT_TRUE(out.guards_intact() && lse.guards_intact());
    return {out.at({0, 1, 0, 0}), out.at({0, 1, 1, 7}), out.at({0, 1, 2, dim - 1})};
  }

  AttentionCall on_device() {
    return {q.on_device(),
            k.on_device(),
            v.on_device(),
            out.on_device(),
            {.causal = true, .lse = lse.on_device(), .tuning = tuning}};
  }

  /// The kernel that the Python tests compile too.
  AttentionTuning tuning{.operation = "attention_64x64_mma", .splits = 1};
  TestArray q{{DataType::bf16, {1, 2, 3, dim}}};
  TestArray k{{DataType::bf16, {1, 1, keys, dim}}};
  TestArray v{{DataType::bf16, {1, 1, keys, dim}}};
  TestArray out{{DataType::bf16, {1, 2, 3, dim}}};
  TestArray lse{{DataType::f32, {1, 2, 3}}};
};

TEST(AttentionPlan, RunsOnOtherArraysWithAnotherScale) {
  Operands planned;
  const AttentionPlan plan(planned.on_device());
  EXPECT_EQ(plan.workspace_bytes(), 0);
  EXPECT_THAT(plan.description(), HasSubstr("attention_64x64_mma"));
  Operands other(10);
  AttentionCall call = other.on_device();
  call.options.scale = 0.5;
  plan(call, nullptr);
  other.out.fetch();
  other.lse.fetch();
  EXPECT_THAT(other.results(), ElementsAre(12, 13, 14));
  EXPECT_NEAR(other.lse.at({0, 1, 2}), 8 + std::log(keys), 1e-5);
}

TEST(AttentionPlan, RefusesAnotherForm) {
  Operands operands;
  const AttentionCall planned = operands.on_device();
  const AttentionPlan plan(planned);
  const auto refuses = [&](const char* text, const auto& change) {
    AttentionCall call = planned;
    change(call);
    EXPECT_THAT([&] { plan(call, nullptr); }, ThrowsMessage<Error>(HasSubstr(text)));
  };
  refuses("made with a causal mask", [](auto& call) { call.options.causal = false; });
  refuses("made with an array as lse", [](auto& call) { call.options.lse.reset(); });
  refuses("k is bfloat16, 1x1x4x64", [](auto& call) { call.k.extents[2] = 4; });
  refuses("out overlaps q", [](auto& call) { call.out = call.q; });
  refuses("scale is NaN", [](auto& call) { call.options.scale = NAN; });
}

struct CApiAttention : ::testing::Test {
  static estoc_tensor described(TestArray& array) {
    const ArrayView view = array.on_host();
    estoc_tensor tensor =
        estoc_matrix(view.data, view.type == DataType::f32 ? ESTOC_F32 : ESTOC_BF16, 0, 0, 0, 0);
    tensor.rank = view.rank;
    std::ranges::copy(view.extents, tensor.extents);
    std::ranges::copy(view.strides, tensor.strides);
    return tensor;
  }

  CApiAttention() {
    call.size = sizeof call;
    call.q = &q;
    call.k = &k;
    call.v = &v;
    call.out = &out;
    call.causal = 1;
    call.operation = operands.tuning.operation.data();
    call.splits = 1;
  }

  Operands operands;
  estoc_tensor q = described(operands.q);
  estoc_tensor k = described(operands.k);
  estoc_tensor v = described(operands.v);
  estoc_tensor out = described(operands.out);
  estoc_tensor lse = described(operands.lse);
  estoc_attention_call call{};
};

TEST_F(CApiAttention, TakesLengthsAndAScale) {
  const int64_t length = 2;
  const double scale = 0;
  estoc_tensor lengths = estoc_matrix(&length, ESTOC_I64, 1, 0, 1, 0);
  lengths.rank = 1;
  call.kv_lengths = &lengths;
  call.scale = &scale;
  call.lse = &lse;
  EXPECT_OK(estoc_attention(&call));
  EXPECT_THAT(operands.results(), ElementsAre(0, 0, 1));
  EXPECT_EQ(operands.lse.at({0, 0, 0}), -INFINITY);
  EXPECT_NEAR(operands.lse.at({0, 0, 2}), std::log(2), 1e-6);
}

TEST_F(CApiAttention, DescribesItsResultsAndItsChoice) {
  EXPECT_OK(estoc_attention_result(&call, ESTOC_F32, &out, &lse));
  EXPECT_EQ(out.type, ESTOC_F32);
  EXPECT_THAT(std::span(lse.extents, lse.rank), ElementsAre(1, 2, 3));
  estoc_explanation* explanation = nullptr;
  const estoc_candidate* candidate = nullptr;
  EXPECT_OK(estoc_attention_explain(&call, "86", &explanation));
  EXPECT_OK(estoc_explanation_at(explanation, 0, &candidate));
  const estoc_manifest* manifest = nullptr;
  const estoc_operation* operation = nullptr;
  EXPECT_OK(estoc_attention_manifest(&manifest));
  EXPECT_OK(estoc_manifest_find(manifest, candidate->operation, &operation));
  EXPECT_NE(operation, nullptr);
  estoc_explanation_destroy(explanation);
}

TEST_F(CApiAttention, RunsAPlan) {
  if (!test_device().info().simulated) GTEST_SKIP() << "Its operands are on the host.";
  estoc_attention_plan* plan = nullptr;
  size_t bytes = 1;
  const char* description = nullptr;
  EXPECT_OK(estoc_attention_plan_create(&call, &plan));
  EXPECT_OK(estoc_attention_plan_workspace_bytes(plan, &bytes));
  EXPECT_OK(estoc_attention_plan_description(plan, &description));
  EXPECT_EQ(bytes, 0);
  EXPECT_THAT(description, HasSubstr(call.operation));
  EXPECT_OK(estoc_attention_plan_run(plan, &call, nullptr));
  EXPECT_THAT(operands.results(), ElementsAre(2, 3, 4));
  estoc_attention_plan_destroy(plan);
}

TEST_F(CApiAttention, RefusesBadArguments) {
  EXPECT_TRUE(failed(estoc_attention(nullptr), ESTOC_BAD_ARGUMENT, "call is null"));
  EXPECT_TRUE(
      failed(estoc_attention_plan_run(nullptr, &call, nullptr), ESTOC_BAD_ARGUMENT, "plan"));
  call.causal = 2;
  EXPECT_TRUE(failed(estoc_attention(&call), ESTOC_BAD_ARGUMENT, "call.causal"));
  call.causal = 0;
  call.v = &lse;
  EXPECT_TRUE(failed(estoc_attention(&call), ESTOC_ERROR, "v has 3 axes"));
  call.v = nullptr;
  EXPECT_TRUE(failed(estoc_attention(&call), ESTOC_BAD_ARGUMENT, "call.v is null"));
}

}  // namespace
}  // namespace estoc::testing
