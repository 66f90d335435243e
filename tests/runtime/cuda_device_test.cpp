// How the CUDA device treats the driver, seen through a fake one, so that no GPU is needed.
#include <cstring>
#include <thread>

#include "runtime/cuda_driver.hpp"
#include "runtime/kernels.hpp"
#include "runtime/with_fake_driver.hpp"

namespace estoc::testing {
namespace {

using runtime::ContextScope;
using runtime::Device;
using runtime::device_at;
using runtime::retain_primary_context;

CUcontext current_context() {
  CUcontext context = nullptr;
  ESTOC_DRIVER_CALL(cuCtxGetCurrent, &context);
  return context;
}

void expect_no_gpu(const std::string& reason) {
  EXPECT_TRUE(device_at(ArrayView::on_host).info().simulated);
  EXPECT_EQ(runtime::place_of(&reason), ArrayView::on_host);
  EXPECT_THAT([] { device_at(0); }, fails_with("there is no GPU 0: " + reason));
  const ScopedVariable choice("ESTOC_DEVICE", "gpu");
  EXPECT_THAT([] { device_at(ArrayView::on_host); }, fails_with(reason));
}

TEST(CudaDevice, IsAbsentWithoutADriverOrAVisibleGpu) {
  in_new_process([] {
    const ScopedVariable hidden("CUDA_VISIBLE_DEVICES", "");
    const ScopedVariable choice("ESTOC_DEVICE", nullptr);
    expect_no_gpu("the CUDA driver");
  });
}

TEST(CudaDevice, IsAbsentWithAStub) {
  with_fake_driver([](FakeDriver& driver) {
    driver.start_result = CUDA_ERROR_STUB_LIBRARY;
    expect_no_gpu("the CUDA driver does not start: fake failure (CUDA error 34)");
  });
}

TEST(CudaDevice, IsAbsentWhenTheDriverCountsNone) {
  with_fake_driver([](FakeDriver& driver) {
    driver.gpu_count = 0;
    expect_no_gpu("the CUDA driver finds no device");
  });
}

TEST(CudaDevice, NamesAnOldDriver) {
  with_fake_driver([](FakeDriver& driver) {
    driver.version = 12080;
    EXPECT_THAT([] { device_at(0); }, fails_with("the driver supports CUDA 12"));
  });
}

TEST(CudaDevice, DescribesEveryGpu) {
  with_fake_driver([](FakeDriver&) {
    const runtime::DeviceInfo& hopper = device_at(0).info();
    EXPECT_EQ(hopper.name, "H100");
    EXPECT_EQ(hopper.architecture, 90);
    EXPECT_THAT(hopper.resident_clusters[0],
                ::testing::ElementsAre(0, 132, 66, 44, 33, 26, 22, 18, 16));
    EXPECT_EQ(hopper.resident_clusters[1][2], 132);
    EXPECT_EQ(device_at(1).info().architecture, 80);
    EXPECT_THAT([] { device_at(2); }, fails_with("there is no GPU 2: the last one is 1"));
  });
}

TEST(CudaDevice, FollowsTheCurrentContextOnlyForHostArrays) {
  with_fake_driver([](FakeDriver&) {
    EXPECT_EQ(&device_at(ArrayView::on_host), &device_at(0));
    const ContextScope scope(retain_primary_context(1));
    EXPECT_EQ(&device_at(ArrayView::on_host), &device_at(1));
    EXPECT_EQ(runtime::place_of(device_at(0).allocate(1, nullptr)), 0);
    EXPECT_EQ(runtime::place_of(device_at(1).allocate(1, nullptr)), 1);
    EXPECT_EQ(runtime::place_of(&scope), ArrayView::on_host);
    const ScopedVariable choice("ESTOC_DEVICE", "sim");
    EXPECT_TRUE(device_at(ArrayView::on_host).info().simulated);
    EXPECT_FALSE(device_at(0).info().simulated);
  });
}

TEST(CudaDevice, LeavesTheCallersContextAsItWas) {
  with_fake_driver([](FakeDriver& driver) {
    const auto use_first_gpu = [&] {
      CUcontext before = current_context();
      const runtime::Kernel& kernel = device_at(0).kernel(fill_kernel(1));
      kernel.launch({}, as_parameter(0), nullptr, {});
      EXPECT_EQ(driver.launch_gpu, 0);
      EXPECT_THAT([&] { kernel.launch({.blocks = 0}, as_parameter(0), nullptr, {}); },
                  fails_with("cuLaunchKernelEx failed: fake failure (CUDA error 1)"));
      EXPECT_EQ(current_context(), before);
    };
    std::jthread(use_first_gpu).join();
    for (const int ordinal : {0, 1}) {
      const ContextScope scope(retain_primary_context(ordinal));
      use_first_gpu();
    }
  });
}

TEST(CudaDevice, PassesTheLaunchOn) {
  with_fake_driver([](FakeDriver& driver) {
    auto* stream = reinterpret_cast<Stream>(&driver);
    device_at(0).kernel(fill_kernel(1)).launch({6, 384, 2, 1000}, as_parameter(42), stream, {});
    EXPECT_EQ(driver.launch.gridDimX, 6);
    EXPECT_EQ(driver.launch.blockDimX, 384);
    EXPECT_EQ(driver.launch.sharedMemBytes, 1000);
    EXPECT_EQ(driver.launch.hStream, stream);
    EXPECT_EQ(driver.launch_parameter, 42);
    EXPECT_EQ(driver.launch_attributes[CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION].clusterDim.x, 2);
    EXPECT_EQ(driver.launch_attributes[CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION]
                  .programmaticStreamSerializationAllowed,
              1);
    auto& attributes = driver.function_attributes;
    EXPECT_EQ(attributes[CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES], 232448 - 48);
    EXPECT_EQ(attributes[CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT], 100);
    const int loaded = driver.modules_loaded;
    device_at(0).kernel(fill_kernel(1));
    EXPECT_EQ(driver.modules_loaded, loaded);
  });
}

TEST(CudaDevice, TranslatesATensorMap) {
  with_fake_driver([](FakeDriver& driver) {
    TensorMap map{};
    TensorMapSpec spec = square_tensor(nullptr);
    device_at(0).encode(map, spec);
    device_at(0).retarget(map, &driver);
    FakeTensorMap seen{};
    std::memcpy(&seen, map.words, sizeof(seen));
    EXPECT_EQ(seen.data, &driver);
    EXPECT_EQ(seen.type, CU_TENSOR_MAP_DATA_TYPE_UINT16);
    EXPECT_EQ(seen.first_stride, 128);
    EXPECT_EQ(seen.swizzle, CU_TENSOR_MAP_SWIZZLE_128B);
    EXPECT_EQ(seen.promotion, CU_TENSOR_MAP_L2_PROMOTION_L2_128B);
    spec.swizzle_bytes = 16;
    EXPECT_THAT([&] { device_at(0).encode(map, spec); }, fails_with("swizzle_bytes cannot be 16"));
  });
}

TEST(CudaDevice, StartsLoadsAndAllocatesDuringCapture) {
  with_fake_driver([](FakeDriver& driver) {
    driver.capturing = true;
    Device& device = device_at(0);
    device.kernel(fill_kernel(1));
    device.release(device.allocate(1, nullptr), nullptr);
    EXPECT_EQ(driver.live_allocations, 0);
    EXPECT_EQ(driver.pool_keeps, ~cuuint64_t{0});
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
    ESTOC_DRIVER_CALL(cuThreadExchangeStreamCaptureMode, &mode);
    EXPECT_EQ(mode, CU_STREAM_CAPTURE_MODE_GLOBAL);
  });
}

}  // namespace
}  // namespace estoc::testing
