// The C API's convolution, on one short line whose results can be worked out by eye.
#include <utility>

#include "support/c_status.hpp"
#include "support/c_tensor.hpp"
#include "support/gemm_planning.hpp"

namespace estoc::testing {
namespace {

using ::testing::ElementsAre;

struct CApiConv : ::testing::Test {
  Dense<float> x{{1, 1, 5}, {1, 2, 3, 4, 5}};
  Dense<float> w{{1, 1, 2}, {1, 10}};
  Dense<float> y{{1, 1, 3}};
  estoc_conv_options options{};
  estoc_conv_call call{sizeof call, ESTOC_CONV_FORWARD, x, w, nullptr, y};

  CApiConv() {
    options.size = sizeof options;
    options.stride[0] = 2;
    options.padding[0] = 1;
  }
};

TEST_F(CApiConv, RunsEachPass) {
  EXPECT_OK(estoc_conv(x, w, y, &options));
  EXPECT_THAT(y.values, ElementsAre(10, 32, 54));
  const Dense<float> dy({1, 1, 3}, {1, 2, 3});
  const Dense<float> dx({1, 1, 5});
  const Dense<float> dw({1, 1, 2});
  EXPECT_OK(estoc_conv_grad_input(dx, w, dy, dx, &options));
  EXPECT_THAT(dx.values, ElementsAre(10, 2, 20, 3, 30));
  w.tensor.type = 0;  // Only its shape is read.
  EXPECT_OK(estoc_conv_grad_weight(x, w, dy, dw, &options));
  EXPECT_THAT(dw.values, ElementsAre(16, 22));
}

TEST_F(CApiConv, TakesEachPartOfTheGeometry) {
  const Dense<float> plain({1, 1, 4});
  EXPECT_OK(estoc_conv(x, w, plain, nullptr));
  EXPECT_THAT(plain.values, ElementsAre(21, 32, 43, 54));
  options.padding[0] = 0;
  options.same_padding = 1;
  options.dilation[0] = 2;
  options.dilation[1] = -1;  // It is past the last axis.
  EXPECT_OK(estoc_conv(x, w, y, &options));
  EXPECT_THAT(y.values, ElementsAre(20, 42, 4));
  options.groups = 2;
  EXPECT_TRUE(failed(estoc_conv(x, w, y, &options), ESTOC_ERROR, "groups"));
}

TEST_F(CApiConv, AddsABiasAndAnEpilogueWithTwoResults) {
  const std::array<estoc_step, 2> steps{
      {{"multiply", 2, {0, 1}, 0, 0}, {"sum", 1, {2}, ESTOC_ALL_AXES, 0}}};
  const std::array<int32_t, 2> results{2, 3};
  estoc_epilogue* epilogue = nullptr;
  EXPECT_OK(estoc_epilogue_create(2, steps.data(), 2, results.data(), 2, &epilogue));
  const Dense<float> bias({1}, {-10});
  const Dense<float> total({});
  const estoc_tensor* const more = total;
  const estoc_argument half{nullptr, 0.5, 0};
  estoc_fusion fusion{sizeof fusion, epilogue, &half, &more, 1, 1, {}, {}, {}, {}};
  options.bias = bias;
  options.fusion = &fusion;
  EXPECT_OK(estoc_conv(x, w, y, &options));
  EXPECT_THAT(y.values, ElementsAre(0, 11, 22));
  EXPECT_THAT(total.values, ElementsAre(33));
  EXPECT_OK(estoc_conv_result(&call, &options, 0, 1, &y.tensor));
  EXPECT_EQ(y.tensor.rank, 0);
  fusion.second_b = w;
  EXPECT_TRUE(failed(estoc_conv(x, w, y, &options), ESTOC_BAD_ARGUMENT, "fusion sets second_b"));
  estoc_epilogue_destroy(epilogue);
}

TEST_F(CApiConv, DescribesAResultWithChannelsLast) {
  x.tensor.type = w.tensor.type = ESTOC_BF16;
  x.tensor.extents[1] = w.tensor.extents[1] = x.tensor.strides[2] = w.tensor.strides[2] = 4;
  x.tensor.strides[1] = w.tensor.strides[1] = 1;
  w.tensor.extents[0] = w.tensor.strides[0] = 8;
  call.out = nullptr;
  estoc_tensor& found = y.tensor;
  EXPECT_OK(estoc_conv_result(&call, &options, ESTOC_F32, 0, &found));
  EXPECT_EQ(std::tuple(found.data, found.type, found.rank), std::tuple(nullptr, ESTOC_F32, 3));
  EXPECT_THAT(std::span(found.extents, 3), ElementsAre(1, 8, 3));
  EXPECT_THAT(std::span(found.strides + 1, 2), ElementsAre(1, 8));
  EXPECT_TRUE(
      failed(estoc_conv_result(&call, &options, 0, 1, &found), ESTOC_BAD_ARGUMENT, "index is 1"));
}

TEST_F(CApiConv, RunsAPlan) {
  TestArray memory({DataType::f32, {3, 8}});
  for (int at = 0; at < 5; ++at) memory.set({0, at}, x.values[at]);
  for (int at = 0; at < 2; ++at) memory.set({1, at}, w.values[at]);
  const auto* const first = static_cast<const float*>(memory.on_device().data);
  std::tie(x.tensor.data, w.tensor.data, y.tensor.data) = std::tuple(first, first + 8, first + 16);

  estoc_conv_plan* plan = nullptr;
  size_t bytes = 0;
  const char* text = "";
  ASSERT_EQ(estoc_conv_plan_create(&call, &options, &plan), ESTOC_SUCCESS) << estoc_last_error();
  EXPECT_OK(estoc_conv_plan_workspace_bytes(plan, &bytes));
  EXPECT_OK(estoc_conv_plan_description(plan, &text));
  EXPECT_STRNE(text, "");
  TestArray workspace = workspace_of(bytes);
  void* const scratch = workspace.on_device().data;
  EXPECT_TRUE(failed(estoc_conv_plan_run(plan, &call, nullptr, scratch), ESTOC_ERROR, "plan"));
  EXPECT_OK(estoc_conv_plan_run(plan, &call, &options, scratch));
  memory.fetch();
  EXPECT_EQ(memory.at({2, 2}), 54);
  estoc_conv_plan_destroy(plan);
}

TEST_F(CApiConv, ExplainsACandidateThatItsOptionsThenTake) {
  estoc_explanation* explanation = nullptr;
  const estoc_candidate* chosen = nullptr;
  EXPECT_OK(estoc_conv_explain(&call, &options, "90", &explanation));
  ASSERT_EQ(estoc_explanation_at(explanation, 0, &chosen), ESTOC_SUCCESS);

  const estoc_manifest* manifest = nullptr;
  const estoc_operation* operation = nullptr;
  EXPECT_OK(estoc_conv_manifest(&manifest));
  EXPECT_OK(estoc_manifest_find(manifest, chosen->operation, &operation));
  EXPECT_NE(operation, nullptr) << chosen->operation;
  options.operation = chosen->operation;
  options.swap = chosen->swap;
  options.in_place = chosen->in_place;
  options.split_k = chosen->split_k;
  EXPECT_OK(estoc_conv(x, w, y, &options));
  EXPECT_THAT(y.values, ElementsAre(10, 32, 54));
  estoc_explanation_destroy(explanation);
}

TEST_F(CApiConv, NamesABadArgumentAndWritesNothing) {
  const auto expect = [&](auto& field, auto value, estoc_status status, const char* text) {
    const auto before = std::exchange(field, value);
    estoc_conv_plan* plan = nullptr;
    EXPECT_TRUE(failed(estoc_conv_plan_create(&call, &options, &plan), status, text));
    field = before;
  };
  expect(call.size, 0, ESTOC_BAD_ARGUMENT, "estoc_conv_plan_create: call.size is 0");
  expect(call.pass, 3, ESTOC_BAD_ARGUMENT, "call.pass is 3");
  expect(call.pass, ESTOC_CONV_GRAD_INPUT, ESTOC_BAD_ARGUMENT, "dy is null");
  expect(call.w, nullptr, ESTOC_BAD_ARGUMENT, "w is null");
  expect(call.out, nullptr, ESTOC_BAD_ARGUMENT, "out is null");
  expect(options.size, 8, ESTOC_BAD_ARGUMENT, "options.size is 8");
  expect(options.same_padding, 2, ESTOC_BAD_ARGUMENT, "options.same_padding is 2");
  expect(options.precision, 3, ESTOC_BAD_ARGUMENT, "options.precision is 3");
  expect(options.swap, 3, ESTOC_BAD_ARGUMENT, "options.swap is 3");
  expect(options.stride[0], -1, ESTOC_ERROR, "stride");
  expect(w.tensor.rank, 0, ESTOC_ERROR, "w ");
  // With a GPU, a plan would refuse these host operands first.
  options.operation = "none";
  EXPECT_TRUE(failed(estoc_conv(x, w, y, &options), ESTOC_ERROR, "the operation is"));
  options.operation = nullptr;
  EXPECT_TRUE(failed(estoc_conv_grad_input(nullptr, w, y, x, &options), ESTOC_BAD_ARGUMENT,
                     "estoc_conv_grad_input: x is null"));
  EXPECT_THAT(y.values, ElementsAre(77, 77, 77));
}

}  // namespace
}  // namespace estoc::testing
