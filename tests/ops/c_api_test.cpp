// The C API: its handles, statuses and texts. examples/gemm.c shows that the header is C.
#include <bit>
#include <cstring>
#include <thread>

#include "estoc/estoc.h"
#include "runtime/with_fake_driver.hpp"
#include "support/c_status.hpp"
#include "support/gemm_planning.hpp"
#include "support/host_gemm.hpp"

namespace estoc::testing {
namespace {

using ::testing::HasSubstr;

std::string taken(char* text) {
  std::string copy = text != nullptr ? text : "null";
  estoc_free(text);
  return copy;
}

estoc_tensor to_c(const ArrayView& view, int32_t type) {
  return estoc_matrix(view.data, type, view.extents[0], view.extents[1], view.strides[0],
                      view.strides[1]);
}

/// `out = 2 * a @ b - c` on the test device, where `a` needs a padded copy.
struct Call {
  GemmCase test{{.a = matrix(DataType::f16, 40, 71),
                 .b = matrix(DataType::f16, 71, 24),
                 .out = matrix(DataType::f32, 40, 24),
                 .c = matrix(DataType::f32, 40, 24),
                 .alpha = 2,
                 .beta = -1}};
  estoc_tensor a = to_c(test.a.on_device(), ESTOC_F16);
  estoc_tensor b = to_c(test.b.on_device(), ESTOC_F16);
  estoc_tensor c = to_c(test.options().c.value_or(ArrayView{}), ESTOC_F32);
  estoc_tensor out = to_c(test.out.on_device(), ESTOC_F32);
  estoc_gemm_options options = estoc_gemm_defaults();

  Call() {
    options.alpha = 2;
    options.beta = -1;
  }

  estoc_status run() { return estoc_gemm(&a, &b, &c, &out, &options); }

  ::testing::AssertionResult verify() {
    test.out.fetch();
    return test.verify();
  }
};

/// The fixture's first problem, with no memory.
struct Shapes {
  estoc_tensor a = estoc_matrix(nullptr, ESTOC_F16, 40, 72, 72, 1);
  estoc_tensor b = estoc_matrix(nullptr, ESTOC_F16, 72, 24, 24, 1);
  estoc_tensor out = estoc_matrix(nullptr, ESTOC_F16, 40, 24, 24, 1);
};

TEST(CApi, MultipliesDirectlyAndByAPlan) {
  Call direct;
  EXPECT_OK(direct.run());
  EXPECT_TRUE(direct.verify());

  Call call;
  auto& [test, a, b, c, out, options] = call;
  estoc_gemm_plan* plan = nullptr;
  size_t bytes = 0;
  const char* text = "";
  EXPECT_OK(estoc_gemm_plan_create(&a, &b, &c, &out, &options, &plan));
  EXPECT_OK(estoc_gemm_plan_workspace_bytes(plan, &bytes));
  EXPECT_OK(estoc_gemm_plan_description(plan, &text));
  EXPECT_THAT(text, HasSubstr("a padded"));
  EXPECT_TRUE(failed(estoc_gemm_plan_run(plan, &a, &b, &c, &out, nullptr, nullptr), ESTOC_ERROR,
                     "the workspace is null"));
  TestArray memory = workspace_of(bytes);
  EXPECT_OK(estoc_gemm_plan_run(plan, &a, &b, &c, &out, memory.on_device().data, nullptr));
  estoc_gemm_plan_destroy(plan);
  EXPECT_TRUE(call.verify());

  estoc_tensor result = estoc_matrix(&a, 0, 0, 0, 0, 0);
  EXPECT_OK(estoc_gemm_result(&a, &b, ESTOC_F32, &result));
  EXPECT_EQ(std::tuple(result.data, result.type, result.rank, result.extents[0], result.strides[0]),
            std::tuple(nullptr, ESTOC_F32, 2, 40, 24));
}

TEST(CApi, NamesABadArgumentAndWritesNothing) {
  const std::pair<void (*)(Call&), const char*> mistakes[] = {
      {[](Call& call) { call.a.size = 0; }, "estoc_gemm: a.size is 0"},
      {[](Call& call) { call.options.size = SIZE_MAX; }, "options.size is 18446744073709551615"},
      {[](Call& call) { call.b.type = 0; }, "b.type is 0"},
      {[](Call& call) { call.c.rank = 9; }, "c.rank is 9"},
      {[](Call& call) { call.out.place = 3; }, "out.place is 3"},
      {[](Call& call) { call.a.place = ESTOC_ON_GPU, call.a.gpu = -1; }, "a.gpu is -1"},
      {[](Call& call) { call.options.swap = -1; }, "options.swap is -1"},
      {[](Call& call) { call.options.precision = 3; }, "options.precision is 3"}};
  for (const auto& [make, text] : mistakes) {
    Call call;
    const std::vector<unsigned char> before = call.test.out.bytes();
    make(call);
    EXPECT_TRUE(failed(call.run(), ESTOC_BAD_ARGUMENT, text));
    call.test.out.fetch();
    EXPECT_EQ(call.test.out.bytes(), before);
  }
}

template <class... Arguments>
estoc_status with_zeros(estoc_status (*function)(Arguments...)) {
  return function(Arguments{}...);
}

TEST(CApi, RefusesNullPointersInEveryFunction) {
  const auto expect_refusals = [](auto... functions) {
    for (const estoc_status status : {with_zeros(functions)...})
      EXPECT_EQ(status, ESTOC_BAD_ARGUMENT);
  };
  expect_refusals(estoc_gemm, estoc_gemm_result, estoc_gemm_plan_create, estoc_gemm_plan_run,
                  estoc_gemm_plan_workspace_bytes, estoc_gemm_plan_description, estoc_gemm_manifest,
                  estoc_manifest_count, estoc_manifest_at, estoc_manifest_find,
                  estoc_operation_name, estoc_operation_describe, estoc_operation_passes,
                  estoc_gemm_append, estoc_load_plugin, estoc_gpu_description, estoc_gemm_refusal,
                  estoc_gemm_explain, estoc_explanation_text, estoc_explanation_source,
                  estoc_explanation_workspace_bytes, estoc_explanation_count, estoc_explanation_at,
                  estoc_calls_create, estoc_calls_add_gemm, estoc_tune, estoc_precompile);
  expect_refusals(estoc_cholesky, estoc_cholesky_solve, estoc_lu_factor, estoc_lu_solve,
                  estoc_geqrf, estoc_householder_product, estoc_qr, estoc_solve_triangular,
                  estoc_solve, estoc_inv, estoc_lstsq, estoc_linalg, estoc_linalg_result,
                  estoc_linalg_plan_create, estoc_linalg_plan_run,
                  estoc_linalg_plan_workspace_bytes, estoc_linalg_plan_description,
                  estoc_linalg_manifest, estoc_linalg_explain);
  size_t count = 7;
  EXPECT_TRUE(
      failed(estoc_manifest_count(nullptr, &count), ESTOC_BAD_ARGUMENT, "manifest is null"));
  EXPECT_EQ(count, 0);
  estoc_gemm_plan_destroy(nullptr);
  estoc_linalg_plan_destroy(nullptr);
  estoc_explanation_destroy(nullptr);
  estoc_calls_destroy(nullptr);
}

TEST(CApi, TakesALaterVersionsStructUnlessItsNewFieldsAreSet) {
  Call call;
  struct {
    estoc_gemm_options known;
    int64_t later;
  } grown{call.options, 1};
  grown.known.size = sizeof(grown);
  const auto run = [&] { return estoc_gemm(&call.a, &call.b, &call.c, &call.out, &grown.known); };
  EXPECT_TRUE(failed(run(), ESTOC_BAD_ARGUMENT, "options sets a field that Estoc"));
  grown.later = 0;
  EXPECT_OK(run());
  EXPECT_TRUE(call.verify());
}

TEST(CApi, KeepsALastErrorForEachThread) {
  Call call;
  call.a.extents[1] = 70;
  EXPECT_EQ(call.run(), ESTOC_ERROR);
  std::jthread([] {
    EXPECT_STREQ(estoc_last_error(), "");
    estoc_load_plugin(nullptr);
  }).join();
  EXPECT_THAT(estoc_last_error(), HasSubstr("gemm: a is 40x70 but b is 71x24"));
  EXPECT_STREQ(estoc_status_name(ESTOC_ERROR), "ESTOC_ERROR");
  EXPECT_STREQ(estoc_status_name(-1), "an unknown status");
}

TEST(CApi, LetsNoExceptionThrough) {
  in_new_process([] {
    const ScopedVariable device("ESTOC_DEVICE", "sim");
    std::exception_ptr thrown;
    gemm_manifest().append(std::make_unique<HostGemm>(
        "thrower", 0, [&](const ArrayView& /*out*/) { std::rethrow_exception(thrown); }));
    const auto run = [&](const auto& exception) {
      thrown = std::make_exception_ptr(exception);
      return Call().run();
    };
    EXPECT_TRUE(failed(run(Error("mine")), ESTOC_ERROR, "mine"));
    EXPECT_TRUE(failed(run(std::bad_alloc()), ESTOC_OUT_OF_MEMORY, "out of memory"));
    EXPECT_TRUE(failed(run(std::logic_error("odd")), ESTOC_INTERNAL_ERROR, "estoc_gemm: odd"));
    EXPECT_TRUE(failed(run(42), ESTOC_INTERNAL_ERROR, "an exception of an unknown type"));
  });
}

TEST(CApi, PassesOnTheStreamAndAsksTheAllocator) {
  with_fake_driver([](FakeDriver& driver) {
    auto [a, b, out] = Shapes();
    char* const memory = std::bit_cast<char*>(uintptr_t{1} << 56);
    a.data = memory + 2;  // Unaligned, so it needs a workspace.
    b.data = memory + (1 << 20);
    out.data = memory + (2 << 20);
    void* workspace = nullptr;
    estoc_gemm_options options = estoc_gemm_defaults();
    options.stream = reinterpret_cast<estoc_stream>(&driver);
    options.allocator = [](size_t /*bytes*/, void* context) {
      return *static_cast<void**>(context);
    };
    options.allocator_context = static_cast<void*>(&workspace);
    EXPECT_TRUE(failed(estoc_gemm(&a, &b, nullptr, &out, &options), ESTOC_OUT_OF_MEMORY,
                       "the allocator gave null"));
    EXPECT_EQ(driver.launch_gpu, -1);
    workspace = memory + (3 << 20);
    EXPECT_OK(estoc_gemm(&a, &b, nullptr, &out, &options));
    EXPECT_EQ(driver.launch.hStream, options.stream);
  });
}

TEST(CApi, AppendsFindsAsksAndRunsAnOperation) {
  in_new_process([] {
    const estoc_manifest* manifest = nullptr;
    const estoc_operation* added = nullptr;
    const estoc_operation* found = nullptr;
    size_t count = 0;
    EXPECT_OK(estoc_gemm_manifest(&manifest));
    EXPECT_TRUE(
        failed(estoc_gemm_append("tile=3x3", nullptr, &added), ESTOC_ERROR, "tile is '3x3'"));
    EXPECT_OK(estoc_gemm_append("loop=all_threads tile=32x32x64 warps=2x2", "mine", &added));
    EXPECT_OK(estoc_manifest_count(manifest, &count));
    EXPECT_OK(estoc_manifest_at(manifest, count - 1, &found));
    EXPECT_EQ(found, added);
    EXPECT_TRUE(failed(estoc_manifest_at(manifest, count, &found), ESTOC_BAD_ARGUMENT, "index is"));
    EXPECT_OK(estoc_manifest_find(manifest, "mine", &found));
    EXPECT_EQ(found, added);
    EXPECT_OK(estoc_manifest_find(manifest, "yours", &found));
    EXPECT_EQ(found, nullptr);

    char* text = nullptr;
    EXPECT_OK(estoc_operation_describe(added, 0, &text));
    EXPECT_THAT(taken(text), HasSubstr("32x32x64"));
    for (const int32_t type : {ESTOC_F16, ESTOC_I32}) {
      const estoc_filter filter{sizeof(estoc_filter), "m*", "rc*", type, 0, 80, {32, 0, 64}};
      int passes = -1;
      EXPECT_OK(estoc_operation_passes(added, &filter, &passes));
      EXPECT_EQ(passes, type == ESTOC_F16);
    }

    Call call;
    const auto refusal = [&] {
      EXPECT_OK(estoc_gemm_refusal(added, &call.a, &call.b, nullptr, &call.out, &call.options, "86",
                                   &text));
      return taken(text);
    };
    EXPECT_EQ(refusal(), "null");
    EXPECT_OK(estoc_operation_name(added, &call.options.operation));
    EXPECT_OK(call.run());
    EXPECT_TRUE(call.verify());
    call.options.split_k = 2;
    EXPECT_THAT(refusal(), HasSubstr("mine cannot run K = 71 with split_k = 2"));
  });
}

TEST(CApi, ReadsTheTuningFileAndPrecompilesItsWinner) {
  const ScopedVariable device("ESTOC_DEVICE", "sim");
  const ScopedVariable tuning("ESTOC_TUNING_DIR", ESTOC_SOURCE_DIR "/tests/data/tuning-1");
  const auto [a, b, out] = Shapes();
  estoc_explanation* explanation = nullptr;
  const estoc_candidate* winner = nullptr;
  const char* source = "";
  EXPECT_OK(estoc_gemm_explain(&a, &b, nullptr, &out, nullptr, nullptr, &explanation));
  EXPECT_OK(estoc_explanation_source(explanation, &source));
  EXPECT_STREQ(source, "tuning file");
  ASSERT_EQ(estoc_explanation_at(explanation, 0, &winner), ESTOC_SUCCESS);
  EXPECT_STREQ(winner->operation, "gemm_128x128x64_1x1_pingpong");
  estoc_explanation_destroy(explanation);

  const TemporaryFolder folder;
  estoc_calls* calls = nullptr;
  int32_t kernels = 0;
  EXPECT_OK(estoc_calls_create(&calls));
  EXPECT_OK(estoc_calls_add_gemm(calls, &a, &b, nullptr, &out, nullptr));
  EXPECT_OK(estoc_precompile(calls, folder.path().c_str(), nullptr, 0, &kernels, nullptr));
  EXPECT_EQ(kernels, 1);
  EXPECT_THAT(read_file(folder.path() / "simulated_H100-132sm.tuning"), HasSubstr("pingpong"));
  EXPECT_TRUE(failed(estoc_tune(calls, 2, nullptr, nullptr), ESTOC_ERROR, "it must be a GPU"));
  estoc_calls_destroy(calls);
}

TEST(CApi, TunesOnAGpu) {
  if (test_device().info().simulated) GTEST_SKIP() << "needs a GPU";
  const TemporaryFolder folder;
  const ScopedVariable tuning("ESTOC_TUNING_DIR", folder.path().c_str());
  Call call;
  estoc_calls* calls = nullptr;
  std::string file;
  const auto note = [](const estoc_tuned_problem* problem, void* context) {
    EXPECT_GT(problem->microseconds, 0);
    EXPECT_LE(problem->microseconds, problem->untuned_microseconds);
    EXPECT_THAT(read_file(problem->file), HasSubstr(problem->winner->operation));
    *static_cast<std::string*>(context) = problem->file;
  };
  EXPECT_OK(estoc_calls_create(&calls));
  EXPECT_OK(estoc_calls_add_gemm(calls, &call.a, &call.b, &call.c, &call.out, nullptr));
  EXPECT_OK(estoc_tune(calls, 3, note, &file));
  estoc_calls_destroy(calls);
  EXPECT_TRUE(file.starts_with(folder.path().string()));
  EXPECT_OK(call.run());
  EXPECT_TRUE(call.verify());
}

}  // namespace
}  // namespace estoc::testing
