// The simulated CUDA runtime runs nvcc's kernels, and refuses what CUDA refuses.
#include <gmock/gmock.h>

#include <array>
#include <cmath>
#include <thread>

#include "estoc/host/fill.hpp"
#include "estoc/host/tensor.hpp"
#include "kernels.hpp"

namespace estoc::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::ExitedWithCode;

/// Launches a kernel that takes an `int*`, and keeps what its blocks store.
struct Launcher {
  cudaError_t operator()(const void* kernel, unsigned cluster = 0, std::size_t shared_bytes = 0,
                         unsigned threads = 1) {
    cudaLaunchAttribute attribute{};
    attribute.id = cluster > 0 ? cudaLaunchAttributeClusterDimension : cudaLaunchAttributeIgnore;
    attribute.val.clusterDim = {cluster, 1, 1};
    const cudaLaunchConfig_t config{16, threads, shared_bytes, nullptr, &attribute, 1};
    int* address = out.device().data;
    void* arguments[] = {static_cast<void*>(&address)};
    return cudaLaunchKernelExC(&config, kernel, arguments);
  }

  std::vector<int> stored() const { return {out.read_host().data, out.read_host().data + 16}; }

  Tensor<int, 1> out{{16}};
};

TEST(SimulatedRuntime, PacksEachArgumentAtItsAlignment) {
  char a = 3;
  double b = 0.25;
  short c = -400;
  double* out = nullptr;
  ASSERT_EQ(cudaMallocManaged(reinterpret_cast<void**>(&out), 8), cudaSuccess);
  void* arguments[] = {&a, &b, &c, static_cast<void*>(&out)};
  EXPECT_EQ(cudaLaunchKernel(sum_kernel, 1, 1, arguments, 0, cudaStreamPerThread), cudaSuccess);
  EXPECT_EQ(*out, -396.75);
  EXPECT_EQ(cudaLaunchKernel(sum_kernel, 1, 1, nullptr, 0, nullptr), cudaErrorInvalidValue);
  EXPECT_EQ(cudaLaunchKernel(&a, 1, 1, arguments, 0, nullptr), cudaErrorInvalidDeviceFunction);
  EXPECT_EQ(cudaFree(out), cudaSuccess);
}

TEST(SimulatedRuntime, TakesClustersFromTheLaunchOrTheKernel) {
  Launcher launch;
  EXPECT_EQ(launch(cluster_size_kernel, 4), cudaSuccess);
  EXPECT_THAT(launch.stored(), Each(4));
  EXPECT_EQ(launch(paired_kernel), cudaSuccess);
  EXPECT_THAT(launch.stored(), Each(2));
  EXPECT_EQ(launch(paired_kernel, 4), cudaErrorInvalidConfiguration);
  EXPECT_EQ(launch(cluster_size_kernel, 3), cudaErrorInvalidConfiguration);
  for (const int allowed : {1, 0}) {
    cudaFuncSetAttribute(cluster_size_kernel, cudaFuncAttributeNonPortableClusterSizeAllowed,
                         allowed);
    EXPECT_EQ(launch(cluster_size_kernel, 16), allowed ? cudaSuccess : cudaErrorInvalidClusterSize);
  }
  EXPECT_THAT(launch.stored(), Each(16));
}

TEST(SimulatedRuntime, GivesMoreThan48KilobytesOfSharedMemoryOnlyWhenAsked) {
  Launcher launch;
  const void* const kernel = cluster_size_kernel;
  const auto allow = [&](int bytes) {
    return cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
  };
  cudaFuncAttributes attributes{};
  ASSERT_EQ(cudaFuncGetAttributes(&attributes, kernel), cudaSuccess);
  EXPECT_EQ(attributes.sharedSizeBytes, 1024);
  EXPECT_EQ(attributes.maxThreadsPerBlock, 64);
  EXPECT_EQ(launch(kernel, 0, 47 * 1024), cudaSuccess);
  EXPECT_EQ(launch(kernel, 0, 47 * 1024 + 1), cudaErrorInvalidValue);
  EXPECT_EQ(launch(kernel, 0, std::size_t{1} << 32), cudaErrorInvalidValue);
  EXPECT_EQ(allow(226 * 1024 + 1), cudaErrorInvalidValue);
  EXPECT_EQ(allow(226 * 1024), cudaSuccess);
  EXPECT_EQ(launch(kernel, 0, 226 * 1024), cudaSuccess);

  int count = 0;
  cudaOccupancyMaxActiveBlocksPerMultiprocessor(&count, kernel, 64, 74 * 1024);
  EXPECT_EQ(count, 3);
  cudaLaunchAttribute pairs{};
  pairs.id = cudaLaunchAttributeClusterDimension;
  pairs.val.clusterDim = {2, 1, 1};
  const cudaLaunchConfig_t config{16, 64, 200 * 1024, nullptr, &pairs, 1};
  cudaOccupancyMaxActiveClusters(&count, kernel, &config);
  EXPECT_EQ(count, 66);
  EXPECT_EQ(allow(attributes.maxDynamicSharedSizeBytes), cudaSuccess);
}

TEST(SimulatedRuntime, KeepsARefusalForItsThreadUntilItIsRead) {
  Launcher launch;
  EXPECT_EQ(launch(cluster_size_kernel, 0, 0, 65), cudaErrorInvalidConfiguration);
  EXPECT_EQ(launch(cluster_size_kernel), cudaSuccess);
  std::thread([] { EXPECT_EQ(cudaGetLastError(), cudaSuccess); }).join();
  EXPECT_EQ(cudaPeekAtLastError(), cudaErrorInvalidConfiguration);
  EXPECT_STREQ(cudaGetErrorName(cudaGetLastError()), "cudaErrorInvalidConfiguration");
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
}

/// Exits with the error that the runtime gives after `action`, once the last error has been read.
void exit_with_sticky_error(const auto& action) {
  action();
  cudaGetLastError();
  std::_Exit(cudaDeviceSynchronize() % 100 + 1);
}

TEST(SimulatedRuntimeDeathTest, ReportsAFaultWithItsLineAndFailsFromThenOn) {
  Tensor<float, 2> matrix({2, 3});
  const auto view = matrix.device();
  const auto illegal = ExitedWithCode(cudaErrorIllegalAddress % 100 + 1);
  EXPECT_EXIT(exit_with_sticky_error([&] { scale(view.moved({0, 1}), 2); }), illegal,
              "scale_elements.*out-of-bounds.*kernels.cu:[0-9]+");
  EXPECT_EXIT(exit_with_sticky_error([&] { scale(matrix.host(), 2); }), illegal, "out-of-bounds");
  EXPECT_EXIT(exit_with_sticky_error([&] { cudaFree(view.data), scale(view, 2); }), illegal,
              "out-of-bounds");
}

TEST(SimulatedRuntimeDeathTest, FindsADependentLaunchThatDoesNotWait) {
  Tensor<int, 1> out({1});
  int* address = out.device().data;
  void* arguments[] = {static_cast<void*>(&address)};
  cudaLaunchAttribute early{};
  early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  early.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{1, 1, 0, nullptr, &early, 1};
  EXPECT_EXIT(
      exit_with_sticky_error([&] { cudaLaunchKernelExC(&config, cluster_size_kernel, arguments); }),
      ExitedWithCode(cudaErrorLaunchFailure % 100 + 1), "race");
}

TEST(SimulatedRuntimeDeathTest, StandsInForTheRequestedGpu) {
  // This starts the program again, as the runtime chooses its GPU and its PTX only once.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto launch_on = [](const char* architecture) {
    setenv("ESTOC_ARCHITECTURE", architecture, 1);
    int bytes = 0;
    cudaDeviceGetAttribute(&bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, 0);
    std::_Exit(Launcher{}(paired_kernel) == cudaErrorNoKernelImageForDevice ? bytes / 1024 : 0);
  };
  EXPECT_EXIT(launch_on("80"), ExitedWithCode(163), "no PTX.*code=compute_80");
  EXPECT_EXIT(launch_on("120"), ExitedWithCode(99), "no PTX.*code=compute_120");
}

TEST(SimulatedRuntime, CopiesOnlyWithinAllocations) {
  std::array<char, 9> host{1, 2, 3, 4, 5, 6};
  void* block = nullptr;
  ASSERT_EQ(cudaMallocAsync(&block, 8, nullptr), cudaSuccess);
  char* const device = static_cast<char*>(block);
  EXPECT_EQ(cudaMemset(device, 9, 8), cudaSuccess);
  EXPECT_EQ(cudaMemcpy2D(device + 1, 4, host.data(), 2, 2, 2, cudaMemcpyHostToDevice), cudaSuccess);
  EXPECT_EQ(cudaMemcpy(host.data(), device, 8, cudaMemcpyDefault), cudaSuccess);
  EXPECT_THAT(host, ElementsAre(9, 1, 2, 9, 9, 3, 4, 9, 0));

  const std::array refused{cudaMemcpy(host.data(), device + 1, 8, cudaMemcpyDeviceToHost),
                           cudaMemcpy(host.data(), device, 8, cudaMemcpyHostToDevice),
                           cudaMemcpy2D(device, 7, host.data(), 2, 2, 2, cudaMemcpyHostToDevice),
                           cudaMemset(device, 0, 9),
                           cudaMemset(host.data(), 0, 1),
                           cudaMalloc(nullptr, 1),
                           cudaFree(device + 1),
                           cudaFreeHost(device)};
  EXPECT_THAT(refused, Each(cudaErrorInvalidValue));
  EXPECT_EQ(cudaFree(device), cudaSuccess);
  EXPECT_EQ(cudaFree(device), cudaErrorInvalidValue);
  EXPECT_EQ(cudaMalloc(&block, SIZE_MAX), cudaErrorMemoryAllocation);
  EXPECT_EQ(cudaMalloc(&block, std::size_t{1} << 60), cudaErrorMemoryAllocation);
}

TEST(SimulatedRuntime, KeepsVariablesFromOneLaunchToTheNext) {
  Launcher launch;
  int value = 10;
  EXPECT_EQ(cudaMemcpyToSymbol(step_symbol, &value, 4, 4), cudaSuccess);
  EXPECT_EQ(cudaMemcpyToSymbol(step_symbol, &value, 4, 5), cudaErrorInvalidValue);
  EXPECT_EQ(cudaMemcpyToSymbol(&value, &value, 4), cudaErrorInvalidSymbol);
  EXPECT_EQ(launch(count_kernel), cudaSuccess);
  EXPECT_EQ(launch(count_kernel), cudaSuccess);
  EXPECT_EQ(cudaMemcpyFromSymbol(&value, total_symbol, 4), cudaSuccess);
  EXPECT_EQ(value, 25);
}

TEST(SimulatedRuntime, KnowsItsStreamsAndEventsButNoTimes) {
  cudaStream_t stream = nullptr;
  cudaEvent_t event = nullptr;
  float milliseconds = 0;
  const std::array calls{cudaStreamCreate(&stream),
                         cudaEventCreate(&event),
                         cudaEventRecord(event, stream),
                         cudaEventSynchronize(event),
                         cudaEventElapsedTime(&milliseconds, event, event),
                         cudaEventDestroy(event),
                         cudaStreamDestroy(stream)};
  EXPECT_THAT(calls, Each(cudaSuccess));
  EXPECT_TRUE(std::isnan(milliseconds));
  EXPECT_EQ(cudaStreamSynchronize(stream), cudaErrorInvalidResourceHandle);
  EXPECT_EQ(cudaEventRecord(event), cudaErrorInvalidResourceHandle);
}

TEST(SimulatedRuntime, DescribesOneH100) {
  int value = 0;
  EXPECT_EQ(cudaDeviceGetAttribute(&value, cudaDevAttrMultiProcessorCount, 0), cudaSuccess);
  EXPECT_EQ(value, 132);
  EXPECT_EQ(cudaDeviceGetAttribute(&value, cudaDevAttrClockRate, 0), cudaErrorNotSupported);
  EXPECT_EQ(cudaSetDevice(1), cudaErrorInvalidDevice);
}

TEST(SimulatedRuntime, EncodesTensorMapsAsTheDriverDoes) {
  void* function = nullptr;
  cudaDriverEntryPointQueryResult status{};
  cudaGetDriverEntryPointByVersion("cuGraphCreate", &function, 12000, 0, &status);
  EXPECT_EQ(status, cudaDriverEntryPointSymbolNotFound);
  cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &function, 12000, 0, &status);
  ASSERT_EQ(status, cudaDriverEntryPointSuccess);

  Tensor<int, 2> matrix({3, 8});
  fill_sequence(matrix);
  CUtensorMap map{};
  const auto encode = [&](cuuint64_t pitch, cuuint32_t step) {
    const cuuint64_t extents[] = {8, 3};
    const cuuint32_t box[] = {4, 2};
    const cuuint32_t steps[] = {1, step};
    return reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(function)(
        &map, CU_TENSOR_MAP_DATA_TYPE_INT32, 2, matrix.device().data, extents, &pitch, box, steps,
        CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE, CU_TENSOR_MAP_L2_PROMOTION_NONE,
        CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  };
  EXPECT_EQ(encode(36, 1), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(encode(32, 2), CUDA_ERROR_NOT_SUPPORTED);
  ASSERT_EQ(encode(32, 1), CUDA_SUCCESS);
  Tensor<int, 1> out({8});
  int* address = out.device().data;
  void* arguments[] = {&map, static_cast<void*>(&address)};
  ASSERT_EQ(cudaLaunchKernel(load_box_kernel, 1, 1, arguments, 0, nullptr), cudaSuccess);
  EXPECT_THAT(std::vector(out.host().data, out.host().data + 8),
              ElementsAre(12, 13, 14, 15, 20, 21, 22, 23));
}

}  // namespace
}  // namespace estoc::testing
