// Bytes that have a copy on the host and one on the GPU, and know which is the newer.
#pragma once

#include <cstring>
#include <new>
#include <utility>

#include "estoc/host/cuda.hpp"
#include "estoc/host/short_text.hpp"

namespace estoc {

/// Every bit starts as 1, which is NaN in each format that has one. The GPU's copy is allocated
/// when it is first asked for, and until then the CUDA runtime is not called.
class MirroredMemory {
 public:
  enum class Use { read, write };

  [[gnu::noinline]] explicit MirroredMemory(std::size_t bytes)
      : bytes_(bytes), host_(operator new(bytes, alignment, std::nothrow)) {
    if (host_ == nullptr) throw_error("Tensor: the host cannot allocate %zu bytes", bytes);
    std::memset(host_, 0xff, bytes);
  }

  MirroredMemory(MirroredMemory&& other) noexcept { swap(other); }

  MirroredMemory& operator=(MirroredMemory&& other) noexcept {
    MirroredMemory(std::move(other)).swap(*this);
    return *this;
  }

  [[gnu::noinline]] ~MirroredMemory() {
    operator delete(host_, alignment);
    if (device_ != nullptr) static_cast<void>(cudaFree(device_));
  }

  [[gnu::noinline]] void* host(Use use) {
    if (host_ == nullptr) throw_error("Tensor: it has been moved from");
    if (newer_ == Side::device) copy_to_host();
    if (use == Use::write) newer_ = Side::host;
    return host_;
  }

  [[gnu::noinline]] void* device(Use use) {
    if (host_ == nullptr) throw_error("Tensor: it has been moved from");
    if (newer_ == Side::host) copy_to_device();
    if (use == Use::write) newer_ = Side::device;
    return device_;
  }

  void copy_to_host() {
    if (device_ != nullptr) copy(host_, device_, cudaMemcpyDeviceToHost);
  }

  void copy_to_device() {
    if (bytes_ == 0) return;
    if (device_ == nullptr) {
      check_cuda(cudaMalloc(&device_, bytes_),
                 ShortText().add("Tensor: allocating %zu bytes on the GPU", bytes_).c_str());
    }
    copy(device_, host_, cudaMemcpyHostToDevice);
  }

 private:
  enum class Side { neither, host, device };
  static constexpr std::align_val_t alignment{256};

  /// It waits before and after, because a kernel on a non-blocking stream is not ordered with it.
  [[gnu::noinline]] void copy(void* to, const void* from, cudaMemcpyKind kind) {
    check_cuda(cudaDeviceSynchronize(), "Tensor: waiting for earlier kernels");
    check_cuda(cudaMemcpy(to, from, bytes_, kind), "Tensor: copying");
    check_cuda(cudaDeviceSynchronize(), "Tensor: copying");
    newer_ = Side::neither;
  }

  void swap(MirroredMemory& other) noexcept {
    std::swap(bytes_, other.bytes_);
    std::swap(host_, other.host_);
    std::swap(device_, other.device_);
    std::swap(newer_, other.newer_);
  }

  std::size_t bytes_ = 0;
  void* host_ = nullptr;
  void* device_ = nullptr;
  Side newer_ = Side::host;
};

}  // namespace estoc
