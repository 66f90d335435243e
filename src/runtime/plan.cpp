// Fills in a plan's holes and queues its launches.
#include "runtime/plan.hpp"

#include <array>
#include <cstring>

namespace estoc::runtime {

void Parameter::append(const Parameter& more) {
  for (Hole hole : more.holes) {
    hole.at += std::ssize(bytes);
    holes.push_back(hole);
  }
  bytes.insert(bytes.end(), more.bytes.begin(), more.bytes.end());
}

Launch::Launch(const Kernel& kernel, const LaunchShape& shape, Parameter parameter)
    : kernel_(&kernel), shape_(shape), parameter_(std::move(parameter)) {
  if (parameter_.bytes.size() > Parameter::max_bytes)
    throw Error("a kernel's parameter is too large");
}

void Launch::run(const Device& device, std::span<const ArrayView> buffers,
                 std::span<const float> scalars, Stream stream) const {
  alignas(TensorMap) std::array<std::byte, Parameter::max_bytes> parameter;
  std::memcpy(parameter.data(), parameter_.bytes.data(), parameter_.bytes.size());
  for (const Hole& hole : parameter_.holes) {
    std::byte* field = parameter.data() + hole.at;
    if (hole.kind == Hole::scalar) {
      std::memcpy(field, &scalars[hole.index], sizeof(float));
      continue;
    }
    const void* address = static_cast<const char*>(buffers[hole.index].data) + hole.offset;
    if (hole.kind == Hole::map) {
      device.retarget(*reinterpret_cast<TensorMap*>(field), address);
    } else {
      std::memcpy(field, static_cast<const void*>(&address), sizeof(address));
    }
  }
  kernel_->launch(shape_, std::span(parameter).first(parameter_.bytes.size()), stream, buffers);
}

ArrayView Plan::workspace_at(void* data) const {
  return TensorView<float, 1>{static_cast<float*>(data), {workspace_bytes / 4}, {1}};
}

void Plan::run(std::span<const ArrayView> buffers, std::span<const float> scalars,
               Stream stream) const {
  for (const Launch& launch : launches) launch.run(*device, buffers, scalars, stream);
}

}  // namespace estoc::runtime
