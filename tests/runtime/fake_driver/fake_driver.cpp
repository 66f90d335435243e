// A stand-in for libcuda.so.1 that keeps the driver's rules on contexts and capture.
#pragma GCC visibility push(default)
#include "fake_driver.hpp"
#pragma GCC visibility pop

#include <cstring>
#include <utility>

struct CUctx_st {
  int gpu;
};

namespace {

estoc::testing::FakeDriver state;
std::array<CUctx_st, 2> primary_contexts{{{0}, {1}}};
thread_local std::vector<CUcontext> context_stack;
thread_local CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

/// GPU n owns the addresses whose top byte is n + 1.
constexpr int gpu_shift = 56;

int current_gpu() { return context_stack.empty() ? -1 : context_stack.back()->gpu; }

CUresult needs_context() {
  return context_stack.empty() ? CUDA_ERROR_INVALID_CONTEXT : CUDA_SUCCESS;
}

CUresult unsafe_in_capture() {
  const bool refused = state.capturing && capture_mode != CU_STREAM_CAPTURE_MODE_RELAXED;
  return refused ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED : needs_context();
}

template <class T>
CUresult give(T* to, std::type_identity_t<T> value, CUresult result = CUDA_SUCCESS) {
  *to = value;
  return result;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
estoc::testing::FakeDriver* fake_driver() { return &state; }

CUresult cuInit(unsigned) { return state.start_result; }
CUresult cuGetErrorString(CUresult, const char** text) { return give(text, "fake failure"); }
CUresult cuDriverGetVersion(int* version) { return give(version, state.version); }
CUresult cuDeviceGetCount(int* count) { return give(count, state.gpu_count); }
CUresult cuDeviceGet(CUdevice* device, int ordinal) { return give(device, ordinal); }

CUresult cuDeviceGetName(char* name, int size, CUdevice device) {
  std::strncpy(name, device == 0 ? "H100" : "A100", size);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  const std::map<CUdevice_attribute, int> values{
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device == 0 ? 9 : 8},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 0},
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 132},
      {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 50 << 20},
      {CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 1980000},
      {CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, 2619000},
      {CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, 5120},
      {CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, 1},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 232448},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, 233472},
      {CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK, 1024}};
  return give(value, values.at(attribute));
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return give(context, &primary_contexts.at(device));
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  return give(context, context_stack.empty() ? nullptr : context_stack.back());
}

CUresult cuCtxGetDevice(CUdevice* device) { return give(device, current_gpu(), needs_context()); }

CUresult cuCtxPushCurrent(CUcontext context) {
  context_stack.push_back(context);
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  cuCtxGetCurrent(context);
  context_stack.pop_back();
  return CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  return give(mode, std::exchange(capture_mode, *mode));
}

CUresult cuModuleLoadData(CUmodule*, const void*) {
  ++state.modules_loaded;
  return current_gpu() == 1 ? CUDA_ERROR_NO_BINARY_FOR_GPU : unsafe_in_capture();
}

CUresult cuModuleGetFunction(CUfunction*, CUmodule, const char*) { return unsafe_in_capture(); }
CUresult cuFuncGetAttribute(int* value, CUfunction_attribute, CUfunction) {
  return give(value, 48);
}

CUresult cuFuncSetAttribute(CUfunction, CUfunction_attribute attribute, int value) {
  return give(&state.function_attributes[attribute], value, needs_context());
}

CUresult cuOccupancyMaxActiveClusters(int* clusters, CUfunction, const CUlaunchConfig* config) {
  const unsigned blocks = 132 * (233472 / (config->sharedMemBytes + 1024));
  return give(clusters, static_cast<int>(blocks / config->attrs->value.clusterDim.x),
              needs_context());
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction, void** parameters, void**) {
  state.launch_gpu = current_gpu();
  state.launch = *config;
  state.launch_attributes.clear();
  for (unsigned index = 0; index < config->numAttrs; ++index) {
    state.launch_attributes[config->attrs[index].id] = config->attrs[index].value;
  }
  state.launch_parameter = *static_cast<int*>(parameters[0]);
  return config->gridDimX == 0 ? CUDA_ERROR_INVALID_VALUE : needs_context();
}

CUresult cuTensorMapEncodeTiled(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t, void* data,
                                const cuuint64_t*, const cuuint64_t* strides, const cuuint32_t*,
                                const cuuint32_t*, CUtensorMapInterleave,
                                CUtensorMapSwizzle swizzle, CUtensorMapL2promotion promotion,
                                CUtensorMapFloatOOBfill) {
  return give(reinterpret_cast<estoc::testing::FakeTensorMap*>(map),
              {data, type, strides[0], swizzle, promotion}, needs_context());
}

CUresult cuTensorMapEncodeIm2col(CUtensorMap*, CUtensorMapDataType, cuuint32_t, void*,
                                 const cuuint64_t*, const cuuint64_t*, const int*, const int*,
                                 cuuint32_t, cuuint32_t, const cuuint32_t*, CUtensorMapInterleave,
                                 CUtensorMapSwizzle, CUtensorMapL2promotion,
                                 CUtensorMapFloatOOBfill) {
  return needs_context();
}

CUresult cuTensorMapReplaceAddress(CUtensorMap* map, void* data) {
  return give(&reinterpret_cast<estoc::testing::FakeTensorMap*>(map)->data, data, needs_context());
}

CUresult cuMemPoolCreate(CUmemoryPool* pool, const CUmemPoolProps* properties) {
  return give(pool, reinterpret_cast<CUmemoryPool>(&primary_contexts.at(properties->location.id)),
              unsafe_in_capture());
}

CUresult cuMemPoolSetAttribute(CUmemoryPool, CUmemPool_attribute, void* value) {
  return give(&state.pool_keeps, *static_cast<cuuint64_t*>(value));
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr* address, size_t, CUmemoryPool pool, CUstream) {
  ++state.live_allocations;
  const CUdeviceptr gpu = reinterpret_cast<CUcontext>(pool)->gpu;
  return give(address, (gpu + 1) << gpu_shift, unsafe_in_capture());
}

CUresult cuMemFreeAsync(CUdeviceptr, CUstream) {
  if (unsafe_in_capture() == CUDA_SUCCESS) --state.live_allocations;
  return unsafe_in_capture();
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* attributes, void** values,
                                CUdeviceptr address) {
  const int gpu = static_cast<int>(address >> gpu_shift) - 1;
  for (unsigned index = 0; index < count; ++index) {
    const int type = gpu < 0 ? 0 : CU_MEMORYTYPE_DEVICE;
    give(static_cast<int*>(values[index]),
         attributes[index] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE ? type : gpu);
  }
  return CUDA_SUCCESS;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
