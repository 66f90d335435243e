// Runs a kernel in the simulator, after the checks that CUDA makes of a launch.
#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <span>
#include <vector>

#include "estoc/error.hpp"
#include "runtime/simulated_device.hpp"
#include "simulated_runtime/device.hpp"
#include "simulated_runtime/memory.hpp"
#include "simulated_runtime/program.hpp"
#include "simulated_runtime/streams.hpp"

namespace estoc::simulated_runtime {
namespace {

/// A stack, because an argument of one `<<<>>>` may launch another kernel.
thread_local std::vector<cudaLaunchConfig_t> configurations;

std::size_t volume(sim::Dim3 size) { return std::size_t{size.x} * size.y * size.z; }

sim::KernelFacts facts_of(const Function& function) {
  return function.binary->module().facts(function.name);
}

std::size_t max_dynamic_shared_bytes(const Function& function) {
  return function.max_dynamic_shared_bytes.value_or(properties().sharedMemPerBlock -
                                                    facts_of(function).static_shared_bytes);
}

int blocks_on_a_multiprocessor(const Function& function, std::size_t threads,
                               std::size_t shared_bytes) {
  const sim::KernelFacts facts = facts_of(function);
  if (threads > facts.max_threads || shared_bytes > max_dynamic_shared_bytes(function)) return 0;
  return resident_blocks(threads, facts.static_shared_bytes + shared_bytes);
}

std::string readable_name(const Function& function) {
  const std::unique_ptr<char, void (*)(void*)> name(
      abi::__cxa_demangle(function.name.c_str(), nullptr, nullptr, nullptr), std::free);
  return name && function.name.starts_with("_Z") ? name.get() : function.name;
}

/// All of a launch but its parameters and memory.
sim::Launch shape_of(const Function& function, const cudaLaunchConfig_t& config) {
  sim::Launch launch{.grid = {config.gridDim.x, config.gridDim.y, config.gridDim.z},
                     .block = {config.blockDim.x, config.blockDim.y, config.blockDim.z},
                     .cluster = facts_of(function).cluster.value_or(sim::Dim3{}),
                     .shared_bytes = static_cast<unsigned>(config.dynamicSmemBytes),
                     .seed = runtime::schedule_seed()};
  for (const auto& attribute : std::span(config.attrs, config.numAttrs)) {
    switch (attribute.id) {
      case cudaLaunchAttributeClusterDimension:
        launch.cluster = {attribute.val.clusterDim.x, attribute.val.clusterDim.y,
                          attribute.val.clusterDim.z};
        break;
      case cudaLaunchAttributeProgrammaticStreamSerialization:
        launch.dependent = attribute.val.programmaticStreamSerializationAllowed != 0;
        break;
      case cudaLaunchAttributeIgnore:
      case cudaLaunchAttributeAccessPolicyWindow:
      case cudaLaunchAttributeClusterSchedulingPolicyPreference:
      case cudaLaunchAttributePreferredSharedMemoryCarveout:
      case cudaLaunchAttributePriority:
        break;  // These change only the speed.
      default:
        throw Failure(cudaErrorNotSupported,
                      "the simulator lacks launch attribute " + std::to_string(attribute.id));
    }
  }
  const std::size_t size = volume(launch.cluster);
  require(
      size >= 1 && size <= (function.large_clusters ? 16 : 8),
      "a cluster has " + std::to_string(size) +
          " blocks; it may have 1 to 8, or 16 with cudaFuncAttributeNonPortableClusterSizeAllowed",
      cudaErrorInvalidClusterSize);
  require(size == 1 || properties().clusterLaunch != 0,
          std::string("a ") + properties().name + " has no clusters", cudaErrorInvalidClusterSize);
  const int blocks =
      blocks_on_a_multiprocessor(function, volume(launch.block), config.dynamicSmemBytes);
  launch.resident_blocks = size * resident_clusters(size, blocks);
  return launch;
}

std::vector<std::byte> packed_parameters(const Function& function, void** arguments) {
  std::vector<std::byte> bytes;
  for (const sim::Parameter& parameter : function.binary->module().parameters(function.name)) {
    require(arguments != nullptr && *arguments != nullptr, "an argument of the kernel is missing");
    bytes.resize(parameter.offset + parameter.bytes);
    std::memcpy(bytes.data() + parameter.offset, *arguments++, parameter.bytes);
  }
  return bytes;
}

cudaError_t code_of(sim::Fault::Kind kind) {
  using enum sim::Fault::Kind;
  if (kind == out_of_bounds) return cudaErrorIllegalAddress;
  if (kind == misaligned) return cudaErrorMisalignedAddress;
  if (kind == deadlock) return cudaErrorLaunchTimeout;
  return kind == unsupported ? cudaErrorIllegalInstruction : cudaErrorLaunchFailure;
}

void run(const Function& function, const cudaLaunchConfig_t& config, void** arguments) {
  const sim::Module& module = function.binary->module();
  const std::size_t allowed = max_dynamic_shared_bytes(function);
  require(config.dynamicSmemBytes <= allowed,
          "the launch asks for " + std::to_string(config.dynamicSmemBytes) +
              " bytes of dynamic shared memory, but the kernel may have " +
              std::to_string(allowed) +
              "; cudaFuncAttributeMaxDynamicSharedMemorySize raises that");
  const std::vector<std::byte> parameters = packed_parameters(function, arguments);
  const std::vector<sim::Region> memory = live_allocations();
  sim::Launch launch = shape_of(function, config);
  launch.parameters = parameters;
  launch.memory = memory;
  launch.variables = &function.binary->variables();
  try {
    module.check(function.name, launch);
  } catch (const sim::Fault& fault) {
    throw Failure(cudaErrorInvalidConfiguration, readable_name(function) + ": " + fault.what());
  }
  try {
    module.launch(function.name, launch);
  } catch (const sim::Fault& fault) {
    throw Failure(code_of(fault.kind), readable_name(function) + ": " + fault.what(), true);
  }
}

}  // namespace
}  // namespace estoc::simulated_runtime

using namespace estoc;
using namespace estoc::simulated_runtime;

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* stub,
                                void** arguments) {
  return call("a launch", config != nullptr ? config->stream : nullptr,
              [&] { run(function_at(stub), argument(config), arguments); });
}

cudaError_t cudaLaunchKernel(const void* stub, dim3 grid, dim3 block, void** arguments,
                             size_t shared_bytes, cudaStream_t stream) {
  const cudaLaunchConfig_t config{grid, block, shared_bytes, stream, nullptr, 0};
  return cudaLaunchKernelExC(&config, stub, arguments);
}

cudaError_t cudaFuncSetAttribute(const void* stub, cudaFuncAttribute attribute, int value) {
  return call(__func__, [&] {
    Function& function = function_at(stub);
    if (attribute == cudaFuncAttributeMaxDynamicSharedMemorySize) {
      const auto limit = static_cast<int>(properties().sharedMemPerBlockOptin -
                                          facts_of(function).static_shared_bytes);
      require(value >= 0 && value <= limit,
              "the dynamic shared memory is " + std::to_string(value) +
                  " bytes; it must be from 0 to " + std::to_string(limit));
      function.max_dynamic_shared_bytes = value;
    } else if (attribute == cudaFuncAttributeNonPortableClusterSizeAllowed) {
      function.large_clusters = value != 0;
    } else {
      require(attribute == cudaFuncAttributePreferredSharedMemoryCarveout ||
                  attribute == cudaFuncAttributeClusterSchedulingPolicyPreference,
              "the simulator lacks attribute " + std::to_string(attribute), cudaErrorNotSupported);
    }
  });
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* stub) {
  return call(__func__, [&] {
    const Function& function = function_at(stub);
    const sim::KernelFacts facts = facts_of(function);
    const sim::Dim3 cluster = facts.cluster.value_or(sim::Dim3{0, 0, 0});
    argument(attributes) = {};
    attributes->sharedSizeBytes = facts.static_shared_bytes;
    attributes->localSizeBytes = facts.local_bytes;
    attributes->maxThreadsPerBlock = static_cast<int>(facts.max_threads);
    attributes->maxDynamicSharedSizeBytes = static_cast<int>(max_dynamic_shared_bytes(function));
    attributes->ptxVersion = function.binary->architecture();
    attributes->binaryVersion = properties().major * 10 + properties().minor;
    attributes->nonPortableClusterSizeAllowed = function.large_clusters ? 1 : 0;
    attributes->requiredClusterWidth = static_cast<int>(cluster.x);
    attributes->requiredClusterHeight = static_cast<int>(cluster.y);
    attributes->requiredClusterDepth = static_cast<int>(cluster.z);
  });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* stub,
                                                          int threads, size_t shared_bytes) {
  return call(__func__, [&] {
    require(threads > 0, "a block has " + std::to_string(threads) + " threads");
    argument(blocks) = blocks_on_a_multiprocessor(function_at(stub), threads, shared_bytes);
  });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void* stub,
                                                                   int threads, size_t shared_bytes,
                                                                   unsigned /*flags*/) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, stub, threads, shared_bytes);
}

cudaError_t cudaOccupancyMaxActiveClusters(int* clusters, const void* stub,
                                           const cudaLaunchConfig_t* config) {
  return call(__func__, [&] {
    const sim::Launch launch = shape_of(function_at(stub), argument(config));
    argument(clusters) = static_cast<int>(launch.resident_blocks / volume(launch.cluster));
  });
}

// nvcc turns `<<<>>>` into these three, which only its own headers declare.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {

ESTOC_API unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes,
                                               cudaStream_t stream) {
  configurations.push_back({grid, block, shared_bytes, stream, nullptr, 0});
  return 0;
}

ESTOC_API cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared_bytes,
                                                 void* stream) {
  if (configurations.empty()) return cudaErrorInvalidConfiguration;
  const cudaLaunchConfig_t config = configurations.back();
  configurations.pop_back();
  *grid = config.gridDim;
  *block = config.blockDim;
  *shared_bytes = config.dynamicSmemBytes;
  *static_cast<cudaStream_t*>(stream) = config.stream;
  return cudaSuccess;
}

ESTOC_API cudaError_t __cudaLaunchKernel(cudaKernel_t handle, dim3 grid, dim3 block,
                                         void** arguments, size_t shared_bytes,
                                         cudaStream_t stream) {
  return cudaLaunchKernel(handle, grid, block, arguments, shared_bytes, stream);
}
}
// NOLINTEND(bugprone-reserved-identifier)
