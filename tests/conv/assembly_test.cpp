// The kernels that real layers take do not spill, or have their wgmma serialised, on any GPU.
#include "support/assembly.hpp"

#include "conv/layers.hpp"
#include "ops/conv/planner.hpp"
#include "runtime/dry_device.hpp"
#include "runtime/simulated_device.hpp"

namespace estoc::testing {
namespace {

using enum DataType;

constexpr Layer stem{128, 3, 224, 64, 7, 2};
constexpr Layer dense{128, 256, 14, 256};
constexpr Layer grouped{128, 256, 28, 256, 3, 1, 32};
constexpr Layer depthwise{128, 96, 56, 96, 7, 1, 96};

/// Collects the kernels of many calls, so that each is compiled once.
class Kernels {
 public:
  explicit Kernels(int architecture) : dry_(runtime::simulated_info(architecture)) {}

  void add(ConvCall call) {
    for (ArrayView* view : std::array<ArrayView*, 3>{&call.a, &call.b, call.out.data()})
      view->data = runtime::DryDevice::stand_in();
    ops::plan_conv(dry_, {call, ops::gemm_options(call)});
  }

  void expect_clean() const {
    for (const runtime::KernelSource& source : dry_.kernels())
      EXPECT_TRUE(assembles_cleanly(source, dry_.info().architecture));
  }

 private:
  runtime::DryDevice dry_;
};

class ConvAssembly : public ::testing::TestWithParam<int> {};
using FullConvAssembly = ConvAssembly;

TEST_P(ConvAssembly, IsCleanForADenseAndAGroupedLayer) {
  Kernels kernels(GetParam());
  kernels.add(dense.call(ConvPass::forward));
  kernels.add(grouped.call(ConvPass::forward));
  kernels.expect_clean();
}

TEST_P(FullConvAssembly, IsCleanInEachPassOfEachKindOfLayer) {
  Kernels kernels(GetParam());
  for (const ConvPass pass : all_passes) {
    for (const Layer& layer : {stem, dense, grouped, depthwise}) kernels.add(layer.call(pass));
  }
  kernels.expect_clean();
}

INSTANTIATE_TEST_SUITE_P(, ConvAssembly, ::testing::Values(80, 90));
INSTANTIATE_TEST_SUITE_P(, FullConvAssembly, ::testing::Values(80, 86, 89, 90, 100, 120));

TEST(FullConvAssemblyOnHopper, IsCleanInOtherLayersAndTypesAndWithAnEpilogue) {
  Kernels kernels(hopper);
  for (const ConvPass pass : all_passes) {
    for (const Layer& layer : {Layer{128, 64, 56, 64},
                               {8, 320, 64, 320},
                               {1, 256, 14, 256},
                               {1, 96, 96, 96, 5},
                               {64, 1280, 10, 1280, 3, 1, 1280},
                               {32, 128, 56, 256, 3, 2},
                               {32, 144, 56, 144, 3, 2, 144}})
      kernels.add(layer.call(pass));
    for (const Layer& layer : {dense, depthwise}) kernels.add(layer.call(pass, f32));
  }
  for (const Layer& layer : {stem, dense, depthwise}) {
    for (const DataType type : {i8, e4m3}) kernels.add(layer.call(ConvPass::forward, type));
    ConvCall call = layer.call(ConvPass::forward);
    call.options.epilogue = [](const auto& y, const auto& shift) { return expr::gelu(y + shift); };
    call.options.args = {1.0};
    kernels.add(call);
  }
  kernels.expect_clean();
}

}  // namespace
}  // namespace estoc::testing
