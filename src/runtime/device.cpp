// Decides which device a pointer or a place belongs to.
#include "runtime/device.hpp"

#include "estoc/error.hpp"
#include "runtime/cuda_device.hpp"
#include "runtime/cuda_driver.hpp"
#include "runtime/environment.hpp"
#include "runtime/once_table.hpp"
#include "runtime/simulated_device.hpp"

namespace estoc::runtime {
namespace {

Device& gpu_at(int ordinal) {
  const auto& [count, why_no_gpu] = driver_status();
  if (ordinal < 0 || ordinal >= count) {
    throw Error("there is no GPU " + std::to_string(ordinal) + ": " +
                (count == 0 ? why_no_gpu : "the last one is " + std::to_string(count - 1)));
  }
  // Devices are never destroyed: at exit the driver may be gone, or a thread may still use them.
  static auto& gpus = *new OnceTable<int, Device>;
  return gpus.get(ordinal, [&] { return make_cuda_device(ordinal); });
}

/// As in the CUDA runtime, a thread with no context is on the first GPU.
int current_ordinal() {
  CUcontext context = nullptr;
  CUdevice device = 0;
  if (driver_status().gpu_count > 0) ESTOC_DRIVER_CALL(cuCtxGetCurrent, &context);
  if (context != nullptr) ESTOC_DRIVER_CALL(cuCtxGetDevice, &device);
  return device;
}

}  // namespace

Device& device_at(int place) {
  if (place != ArrayView::on_host) return gpu_at(place);
  const std::string choice = environment("ESTOC_DEVICE");
  if (!choice.empty() && choice != "gpu" && choice != "sim") {
    throw Error("ESTOC_DEVICE is '" + choice + "'; it must be 'gpu', 'sim' or unset");
  }
  const bool simulate = choice == "sim" || (choice.empty() && driver_status().gpu_count == 0);
  return simulate ? simulated_device() : gpu_at(current_ordinal());
}

int requested_architecture() {
  const std::string text = environment("ESTOC_ARCHITECTURE");
  if (text.empty()) return 0;
  std::string known;
  for (const int architecture : simulated_architectures()) {
    if (text == std::to_string(architecture)) return architecture;
    known += std::to_string(architecture) + ", ";
  }
  throw Error("ESTOC_ARCHITECTURE is '" + text + "'; it must be " + known + "or unset");
}

int place_of(const void* pointer) {
  if (driver_status().gpu_count == 0) return ArrayView::on_host;
  unsigned memory_type = 0;
  int ordinal = 0;
  std::array attributes{CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
  std::array<void*, 2> values{&memory_type, &ordinal};
  const CUresult result = ESTOC_DRIVER(cuPointerGetAttributes)(
      attributes.size(), attributes.data(), values.data(), reinterpret_cast<CUdeviceptr>(pointer));
  // These two mean that no context knows the pointer.
  if (result == CUDA_ERROR_INVALID_CONTEXT || result == CUDA_ERROR_INVALID_VALUE) {
    return ArrayView::on_host;
  }
  check_driver("cuPointerGetAttributes", result);
  return memory_type == CU_MEMORYTYPE_DEVICE ? ordinal : ArrayView::on_host;
}

}  // namespace estoc::runtime
