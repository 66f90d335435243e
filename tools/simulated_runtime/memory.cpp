// Allocates, copies and sets memory, and refuses a range that leaves its allocation.
#include "simulated_runtime/memory.hpp"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <map>

#include "estoc/error.hpp"
#include "runtime/simulated_device.hpp"
#include "simulated_runtime/program.hpp"
#include "simulated_runtime/streams.hpp"

namespace estoc::simulated_runtime {
namespace {

struct Allocation {
  std::size_t bytes = 0;
  cudaMemoryType type = cudaMemoryTypeUnregistered;
};

auto& allocations() { return lasting<std::map<const void*, Allocation>>(); }

/// What is left of the allocation that holds `address`, from there on.
Allocation allocation_at(const void* address) {
  auto next = allocations().upper_bound(address);
  if (next == allocations().begin()) return {};
  const auto& [start, whole] = *--next;
  const auto skipped =
      reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(start);
  return skipped < whole.bytes ? Allocation{whole.bytes - skipped, whole.type} : Allocation{};
}

void allocate(void** address, std::size_t bytes, cudaMemoryType type) {
  argument(address) = nullptr;
  // Rounding a larger size up to its alignment would wrap around.
  require(bytes <= PTRDIFF_MAX, "the size is " + std::to_string(bytes), cudaErrorMemoryAllocation);
  try {
    *address = runtime::simulated_device().allocate(bytes, nullptr);
  } catch (const Error& error) {
    throw Failure(cudaErrorMemoryAllocation, error.what());
  }
  if (bytes > 0) allocations()[*address] = {bytes, type};
}

void release(void* address, bool pinned) {
  if (address == nullptr) return;
  const auto found = allocations().find(address);
  require(found != allocations().end(), "the pointer is not the start of a live allocation");
  require((found->second.type == cudaMemoryTypeHost) == pinned,
          "cudaFreeHost frees pinned host memory, and cudaFree any other");
  allocations().erase(found);
  runtime::simulated_device().release(address, nullptr);
}

/// Which side of a copy the caller says that a pointer is on.
enum class Side { host, device, either };

void check_range(const std::string& role, const void* address, std::size_t bytes, Side side) {
  if (bytes == 0) return;
  require(address != nullptr, role + " is null");
  const Allocation rest = allocation_at(address);
  if (rest.type == cudaMemoryTypeUnregistered) {
    require(side != Side::device, role + " is not in a live allocation of device memory");
    return;
  }
  require(side != Side::host || rest.type != cudaMemoryTypeDevice,
          role + " is device memory, but the kind of copy says that it is the host's");
  require(bytes <= rest.bytes, role + " needs " + std::to_string(bytes) +
                                   " bytes, but its allocation ends after " +
                                   std::to_string(rest.bytes));
}

/// The bytes from the start of the first line to the end of the last.
std::size_t span_of(std::size_t pitch, std::size_t width, std::size_t height) {
  require(
      width <= pitch,
      "a line has " + std::to_string(width) + " bytes but its pitch is " + std::to_string(pitch),
      cudaErrorInvalidPitchValue);
  if (width == 0 || height == 0) return 0;
  require(height - 1 <= (SIZE_MAX - width) / pitch, "the lines are larger than any memory");
  return (height - 1) * pitch + width;
}

void copy(void* to, std::size_t to_pitch, const void* from, std::size_t from_pitch,
          std::size_t width, std::size_t height, cudaMemcpyKind kind) {
  const auto side = [kind](cudaMemcpyKind on_device) {
    if (kind == cudaMemcpyDefault) return Side::either;
    return kind == on_device || kind == cudaMemcpyDeviceToDevice ? Side::device : Side::host;
  };
  check_range("the destination", to, span_of(to_pitch, width, height),
              side(cudaMemcpyHostToDevice));
  check_range("the source", from, span_of(from_pitch, width, height), side(cudaMemcpyDeviceToHost));
  for (std::size_t line = 0; line < height && width > 0; ++line) {
    std::memmove(static_cast<char*>(to) + line * to_pitch,
                 static_cast<const char*>(from) + line * from_pitch, width);
  }
}

/// Copies between `other` and the `bytes` at `offset` in a variable, in either direction.
void copy_variable(const void* symbol, std::size_t offset, void* other, std::size_t bytes,
                   cudaMemcpyKind kind, bool to_variable) {
  const std::span<std::byte> variable = variable_at(symbol);
  require(offset <= variable.size() && bytes <= variable.size() - offset,
          std::to_string(bytes) + " bytes at offset " + std::to_string(offset) +
              " leave a variable of " + std::to_string(variable.size()));
  const cudaMemcpyKind with_host = to_variable ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost;
  require(kind == with_host || kind == cudaMemcpyDeviceToDevice || kind == cudaMemcpyDefault,
          "the kind of copy says that a variable is on the host", cudaErrorInvalidMemcpyDirection);
  const Side side = kind == cudaMemcpyDefault ? Side::either
                    : kind == with_host       ? Side::host
                                              : Side::device;
  check_range(to_variable ? "the source" : "the destination", other, bytes, side);
  void* const place = variable.data() + offset;
  if (bytes > 0) std::memcpy(to_variable ? place : other, to_variable ? other : place, bytes);
}

void set(void* to, int value, std::size_t bytes) {
  check_range("the destination", to, bytes, Side::device);
  if (bytes > 0) std::memset(to, value, bytes);
}

}  // namespace

std::vector<sim::Region> live_allocations() {
  std::vector<sim::Region> regions;
  for (const auto& [start, allocation] : allocations()) {
    regions.push_back(sim::Region::dense(start, allocation.bytes));
  }
  return regions;
}

}  // namespace estoc::simulated_runtime

using namespace estoc::simulated_runtime;

cudaError_t cudaMalloc(void** address, size_t bytes) {
  return call(__func__, [&] { allocate(address, bytes, cudaMemoryTypeDevice); });
}

cudaError_t cudaMallocAsync(void** address, size_t bytes, cudaStream_t stream) {
  return call(__func__, stream, [&] { allocate(address, bytes, cudaMemoryTypeDevice); });
}

cudaError_t cudaMallocManaged(void** address, size_t bytes, unsigned /*flags*/) {
  return call(__func__, [&] { allocate(address, bytes, cudaMemoryTypeManaged); });
}

cudaError_t cudaMallocHost(void** address, size_t bytes) {
  return call(__func__, [&] { allocate(address, bytes, cudaMemoryTypeHost); });
}

cudaError_t cudaHostAlloc(void** address, size_t bytes, unsigned /*flags*/) {
  return cudaMallocHost(address, bytes);
}

cudaError_t cudaMallocPitch(void** address, size_t* pitch, size_t width, size_t height) {
  return call(__func__, [&] {
    argument(pitch) = estoc::round_up<size_t>(width, 512);
    allocate(address, span_of(*pitch, std::max(width, *pitch), height), cudaMemoryTypeDevice);
  });
}

cudaError_t cudaFree(void* address) {
  return call(__func__, [&] { release(address, false); });
}

cudaError_t cudaFreeAsync(void* address, cudaStream_t stream) {
  return call(__func__, stream, [&] { release(address, false); });
}

cudaError_t cudaFreeHost(void* address) {
  return call(__func__, [&] { release(address, true); });
}

cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  return call(__func__, [&] { copy(to, bytes, from, bytes, bytes, 1, kind); });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return call(__func__, stream, [&] { copy(to, bytes, from, bytes, bytes, 1, kind); });
}

cudaError_t cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                         size_t width, size_t height, cudaMemcpyKind kind) {
  return call(__func__, [&] { copy(to, to_pitch, from, from_pitch, width, height, kind); });
}

cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                              size_t width, size_t height, cudaMemcpyKind kind,
                              cudaStream_t stream) {
  return call(__func__, stream, [&] { copy(to, to_pitch, from, from_pitch, width, height, kind); });
}

cudaError_t cudaMemcpyToSymbolAsync(const void* symbol, const void* from, size_t bytes,
                                    size_t offset, cudaMemcpyKind kind, cudaStream_t stream) {
  return call("cudaMemcpyToSymbol", stream,
              [&] { copy_variable(symbol, offset, const_cast<void*>(from), bytes, kind, true); });
}

cudaError_t cudaMemcpyToSymbol(const void* symbol, const void* from, size_t bytes, size_t offset,
                               cudaMemcpyKind kind) {
  return cudaMemcpyToSymbolAsync(symbol, from, bytes, offset, kind, nullptr);
}

cudaError_t cudaMemcpyFromSymbolAsync(void* to, const void* symbol, size_t bytes, size_t offset,
                                      cudaMemcpyKind kind, cudaStream_t stream) {
  return call("cudaMemcpyFromSymbol", stream,
              [&] { copy_variable(symbol, offset, to, bytes, kind, false); });
}

cudaError_t cudaMemcpyFromSymbol(void* to, const void* symbol, size_t bytes, size_t offset,
                                 cudaMemcpyKind kind) {
  return cudaMemcpyFromSymbolAsync(to, symbol, bytes, offset, kind, nullptr);
}

cudaError_t cudaMemset(void* to, int value, size_t bytes) {
  return call(__func__, [&] { set(to, value, bytes); });
}

cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream) {
  return call(__func__, stream, [&] { set(to, value, bytes); });
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* address) {
  return call(__func__, [&] {
    const cudaMemoryType type = allocation_at(address).type;
    argument(attributes) = {};
    attributes->type = type;
    attributes->device = type == cudaMemoryTypeUnregistered ? cudaInvalidDeviceId : 0;
    if (type != cudaMemoryTypeUnregistered) attributes->devicePointer = const_cast<void*>(address);
    if (type != cudaMemoryTypeDevice) attributes->hostPointer = const_cast<void*>(address);
  });
}
