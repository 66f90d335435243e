// Answers questions about the simulated GPU.
#include "simulated_runtime/device.hpp"

#include <unistd.h>

#include <algorithm>

#include "estoc/core/architecture.hpp"
#include "runtime/simulated_device.hpp"

namespace estoc::simulated_runtime {
namespace {

constexpr std::size_t kibibyte = 1024;

cudaDeviceProp describe() {
  const runtime::DeviceInfo& info = runtime::simulated_device().info();
  cudaDeviceProp device{};
  info.name.copy(device.name, sizeof device.name - 1);
  device.major = info.architecture / 10;
  device.minor = info.architecture % 10;
  device.multiProcessorCount = info.sm_count;
  device.l2CacheSize = static_cast<int>(info.l2_bytes);
  device.totalGlobalMem = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGE_SIZE);
  device.totalConstMem = 64 * kibibyte;
  device.sharedMemPerBlock = 48 * kibibyte;
  device.sharedMemPerMultiprocessor = sm_shared_bytes(info.architecture);
  device.reservedSharedMemPerBlock = reserved_shared_bytes;
  device.sharedMemPerBlockOptin = device.sharedMemPerMultiprocessor - reserved_shared_bytes;
  device.regsPerBlock = device.regsPerMultiprocessor = sm_registers;
  device.warpSize = 32;
  device.maxThreadsPerBlock = device.maxThreadsDim[0] = device.maxThreadsDim[1] = 1024;
  device.maxThreadsDim[2] = 64;
  device.maxGridSize[0] = 0x7fffffff;
  device.maxGridSize[1] = device.maxGridSize[2] = 65535;
  const bool large = info.architecture == 80 || info.architecture == 90 || info.architecture == 100;
  device.maxThreadsPerMultiProcessor = large ? 2048 : 1536;
  device.maxBlocksPerMultiProcessor = large ? 32 : info.architecture == 86 ? 16 : 24;
  device.unifiedAddressing = device.managedMemory = device.memoryPoolsSupported = 1;
  device.clusterLaunch = info.resident_clusters[0][2] > 0 ? 1 : 0;
  return device;
}

std::size_t value_of(cudaDeviceAttr attribute) {
  const cudaDeviceProp& device = properties();
  // clang-format off
  switch (attribute) {
    case cudaDevAttrComputeCapabilityMajor: return device.major;
    case cudaDevAttrComputeCapabilityMinor: return device.minor;
    case cudaDevAttrMultiProcessorCount: return device.multiProcessorCount;
    case cudaDevAttrL2CacheSize: return device.l2CacheSize;
    case cudaDevAttrTotalConstantMemory: return device.totalConstMem;
    case cudaDevAttrMaxSharedMemoryPerBlock: return device.sharedMemPerBlock;
    case cudaDevAttrMaxSharedMemoryPerBlockOptin: return device.sharedMemPerBlockOptin;
    case cudaDevAttrMaxSharedMemoryPerMultiprocessor: return device.sharedMemPerMultiprocessor;
    case cudaDevAttrReservedSharedMemoryPerBlock: return device.reservedSharedMemPerBlock;
    case cudaDevAttrMaxRegistersPerBlock: return device.regsPerBlock;
    case cudaDevAttrMaxRegistersPerMultiprocessor: return device.regsPerMultiprocessor;
    case cudaDevAttrWarpSize: return device.warpSize;
    case cudaDevAttrMaxThreadsPerBlock: return device.maxThreadsPerBlock;
    case cudaDevAttrMaxBlockDimX: return device.maxThreadsDim[0];
    case cudaDevAttrMaxBlockDimY: return device.maxThreadsDim[1];
    case cudaDevAttrMaxBlockDimZ: return device.maxThreadsDim[2];
    case cudaDevAttrMaxGridDimX: return device.maxGridSize[0];
    case cudaDevAttrMaxGridDimY: return device.maxGridSize[1];
    case cudaDevAttrMaxGridDimZ: return device.maxGridSize[2];
    case cudaDevAttrMaxThreadsPerMultiProcessor: return device.maxThreadsPerMultiProcessor;
    case cudaDevAttrMaxBlocksPerMultiprocessor: return device.maxBlocksPerMultiProcessor;
    case cudaDevAttrUnifiedAddressing: return device.unifiedAddressing;
    case cudaDevAttrManagedMemory: return device.managedMemory;
    case cudaDevAttrMemoryPoolsSupported: return device.memoryPoolsSupported;
    case cudaDevAttrClusterLaunch: return device.clusterLaunch;
    case cudaDevAttrCooperativeLaunch: return device.cooperativeLaunch;
    default: break;
  }
  // clang-format on
  throw Failure(cudaErrorNotSupported,
                "the simulator has no value for attribute " + std::to_string(attribute));
}

void check_ordinal(int ordinal) {
  require(ordinal == 0, "the device is " + std::to_string(ordinal) + "; the only one is 0",
          cudaErrorInvalidDevice);
}

}  // namespace

const cudaDeviceProp& properties() {
  static const cudaDeviceProp device = describe();
  return device;
}

int resident_blocks(std::size_t threads, std::size_t shared_bytes) {
  const cudaDeviceProp& device = properties();
  if (threads == 0 || shared_bytes > device.sharedMemPerBlockOptin) return 0;
  const auto footprint =
      round_up<std::size_t>(shared_bytes + device.reservedSharedMemPerBlock, 128);
  return static_cast<int>(std::min<std::size_t>(
      {device.sharedMemPerMultiprocessor / footprint,
       device.maxThreadsPerMultiProcessor / round_up<std::size_t>(threads, device.warpSize),
       static_cast<std::size_t>(device.maxBlocksPerMultiProcessor)}));
}

int resident_clusters(unsigned size, int blocks) {
  const auto& [with_one, with_two] = runtime::simulated_device().info().resident_clusters;
  constexpr unsigned portable = runtime::DeviceInfo::max_cluster;
  if (size > portable) return resident_clusters(portable, blocks) / 2;
  return blocks / 2 * with_two[size] + blocks % 2 * with_one[size];
}

}  // namespace estoc::simulated_runtime

using namespace estoc::simulated_runtime;

cudaError_t cudaGetDeviceCount(int* count) {
  return call(__func__, [&] { argument(count) = 1; });
}

cudaError_t cudaGetDevice(int* ordinal) {
  return call(__func__, [&] { argument(ordinal) = 0; });
}

cudaError_t cudaSetDevice(int ordinal) {
  return call(__func__, [&] { check_ordinal(ordinal); });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* device, int ordinal) {
  return call(__func__, [&] {
    check_ordinal(ordinal);
    argument(device) = properties();
  });
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int ordinal) {
  return call(__func__, [&] {
    check_ordinal(ordinal);
    argument(value) = static_cast<int>(value_of(attribute));
  });
}

cudaError_t cudaRuntimeGetVersion(int* version) {
  return call(__func__, [&] { argument(version) = CUDART_VERSION; });
}

cudaError_t cudaDriverGetVersion(int* version) { return cudaRuntimeGetVersion(version); }
