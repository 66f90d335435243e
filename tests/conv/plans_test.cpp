// A convolution's plans, its workspace, and what it asks of the driver.
#include "conv/layers.hpp"
#include "runtime/views.hpp"
#include "runtime/with_fake_driver.hpp"
#include "support/gemm_planning.hpp"
#include "support/random.hpp"

namespace estoc::testing {
namespace {

using enum ConvPass;

constexpr Layer dense{2, 64, 7, 72};
constexpr Layer depthwise{2, 24, 11, 24, 5, 1, 24};

TestArray array_like(const ArrayView& view) {
  return TestArray({view.type,
                    {view.extents.begin(), view.extents.begin() + view.rank},
                    {view.strides.begin(), view.strides.begin() + view.rank}});
}

/// A call with guarded arrays on the test device.
struct Loaded {
  Loaded(ConvCall shapes, uint64_t seed)
      : call(std::move(shapes)),
        a(array_like(call.a)),
        b(array_like(call.b)),
        out(array_like(call.out[0])) {
    Random random(seed);
    for (TestArray* input : {&a, &b}) input->fill([&] { return double(random.between(-3, 3)); });
    std::tie(call.a, call.b, call.out[0]) =
        std::tuple(a.on_device(), b.on_device(), out.on_device());
  }

  const std::vector<unsigned char>& result() {
    out.fetch();
    EXPECT_TRUE(out.guards_intact());
    return out.bytes();
  }

  ConvCall call;
  TestArray a;
  TestArray b;
  TestArray out;
};

void run_by_name(const ConvCall& call) {
  const auto& [pass, a, b, shape, out, options] = call;
  if (pass == forward) conv(a, b, out, options);
  if (pass == grad_input) conv_grad_input(shape, a, b, out, options);
  if (pass == grad_weight) conv_grad_weight(a, shape, b, out, options);
}

TEST(ConvPlans, RunOnOtherArraysWithAWorkspaceOfRubbish) {
  for (const Layer& layer : {dense, depthwise}) {
    for (const ConvPass pass : all_passes) {
      const ConvPlan plan(Loaded(layer.call(pass), 0).call);
      TestArray workspace = workspace_of(plan.workspace_bytes());
      void* const memory = workspace.on_device().data;
      for (const uint64_t seed : {1, 2}) {
        Loaded planned(layer.call(pass), seed);
        Loaded plain(layer.call(pass), seed);
        plan(planned.call, memory);
        run_by_name(plain.call);
        EXPECT_EQ(planned.result(), plain.result()) << plan.description();
      }
      workspace.fetch();
      EXPECT_TRUE(workspace.guards_intact()) << plan.description();
    }
  }
}

TEST(ConvPlans, TakeNewScalars) {
  Loaded test(depthwise.call(forward), 1);
  test.call.options.epilogue = [](const auto& y, const auto& shift) { return 0 * y + shift; };
  test.call.options.args = {1.0};
  const ConvPlan plan(test.call);
  TestArray workspace = workspace_of(plan.workspace_bytes());
  test.call.options.args = {5.0};
  plan(test.call, workspace.on_device().data);
  test.out.fetch();
  EXPECT_EQ(test.out.at({1, 23, 10, 10}), 5);
}

TEST(ConvPlans, RefuseAnotherCallAndWriteNothing) {
  Loaded test(dense.call(forward), 1);
  const std::vector before = test.result();
  const ConvPlan plan(test.call);
  TestArray workspace = workspace_of(plan.workspace_bytes());
  const auto refuses = [&](const char* what, const auto& change) {
    ConvCall other = test.call;
    change(other);
    EXPECT_THAT([&] { plan(other, workspace.on_device().data); }, fails_with("plan")) << what;
  };
  refuses("images", [](ConvCall& call) { call.a = runtime::slice(call.a, 0, 0, 1); });
  refuses("strides", [](ConvCall& call) { call.b = runtime::swap_axes(call.b, 2, 3); });
  refuses("pass", [](ConvCall& call) { call.pass = grad_weight; });
  refuses("geometry", [](ConvCall& call) { call.options.padding = call.options.dilation = 2; });
  refuses("epilogue",
          [](ConvCall& call) { call.options.epilogue = [](const auto& y) { return -y; }; });
  refuses("scale", [](ConvCall& call) { call.a = scaled(call.a, 2); });
  refuses("override", [](ConvCall& call) { call.options.tuning.in_place = false; });
  refuses("bias", [](ConvCall& call) {
    using runtime::remove_axis;
    call.options.bias = remove_axis(remove_axis(remove_axis(call.b, 1), 1), 1);
  });
  EXPECT_EQ(test.result(), before);
}

TEST(ConvPlans, NeedNoCopyOfAlignedImages) {
  for (const Layer& layer : {Layer{128, 64, 56, 64},
                             {128, 96, 56, 96, 7, 1, 96},
                             {128, 256, 28, 256, 3, 1, 32},
                             {128, 3, 224, 64, 7, 2}}) {
    for (const ConvPass pass : all_passes) {
      const auto image_bytes =
          std::size_t(2 * layer.images * layer.inputs * layer.size * layer.size);
      for (const char* gpu : {"80", "90"}) {
        const Explanation plan = explain(layer.call(pass), gpu);
        EXPECT_LT(plan.workspace_bytes, image_bytes) << plan.text();
      }
    }
  }
}

/// The fake's first GPU owns these addresses.
char* fake_memory(int64_t megabytes) {
  return std::bit_cast<char*>((uintptr_t{1} << 56) + (megabytes << 20));
}

TEST(ConvOnAGpu, UsesTheCallersStreamAndAllocatorAndCanBeCaptured) {
  with_fake_driver([](FakeDriver& driver) {
    ConvCall call = dense.call(forward);
    call.a.data = fake_memory(0) + 2;  // Unaligned, so it needs a workspace.
    call.b.data = fake_memory(1);
    call.out[0].data = fake_memory(2);
    call.options.stream = reinterpret_cast<Stream>(&driver);
    call.options.tuning.operation = "gemm_128x256x64_2x1_cooperative";
    driver.capturing = true;
    conv(call);
    EXPECT_EQ(std::pair(driver.launch.hStream, driver.live_allocations),
              std::pair(call.options.stream, 0));

    const int loaded = driver.modules_loaded;
    std::vector<std::size_t> asked;
    call.options.allocator = [&](std::size_t bytes) {
      asked.push_back(bytes);
      return fake_memory(3);
    };
    conv(call);
    const ConvPlan plan(call);
    plan(call, fake_memory(3));
    EXPECT_THAT(asked, ::testing::ElementsAre(plan.workspace_bytes()));
    EXPECT_EQ(driver.modules_loaded, loaded);
    EXPECT_THAT([&] { plan(call, nullptr); }, fails_with("the workspace is null"));
    EXPECT_THAT([&] { plan(call, fake_memory(1)); }, fails_with("the workspace"));
  });
}

TEST(ConvOnAGpu, RefusesAPlanOnTheHostAndOperandsInTwoPlaces) {
  with_fake_driver([](FakeDriver& /*driver*/) {
    ConvCall call = dense.call(forward);
    std::array arrays{array_like(call.a), array_like(call.b), array_like(call.out[0])};
    std::tie(call.a, call.b, call.out[0]) =
        std::tuple(arrays[0].on_host(), arrays[1].on_host(), arrays[2].on_host());
    EXPECT_THAT([&] { ConvPlan{call}; }, fails_with("a plan needs them on a GPU"));
    call.b.data = fake_memory(0);
    call.b.place = 0;
    EXPECT_THAT([&] { conv(call); }, fails_with("on the host"));
  });
}

}  // namespace
}  // namespace estoc::testing
