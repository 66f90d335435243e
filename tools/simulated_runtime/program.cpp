// Takes the calls that nvcc generates to register a program's kernels, and finds their PTX.
#include "simulated_runtime/program.hpp"

#include <fatbinary_section.h>

#include <cstdint>
#include <cstring>
#include <map>
#include <string_view>

#include "estoc/core/architecture.hpp"
#include "estoc/error.hpp"
#include "runtime/simulated_device.hpp"

namespace estoc::simulated_runtime {
namespace {

// NVIDIA does not document these two headers. They are as nvcc 13 writes them.
struct FatBinaryHeader {
  static constexpr std::uint32_t expected_magic = 0xba55ed50;

  std::uint32_t magic;
  std::uint16_t version;
  std::uint16_t header_bytes;
  std::uint64_t content_bytes;
};

struct ImageHeader {
  static constexpr std::uint16_t ptx = 1;

  std::uint16_t kind;
  std::uint16_t version;
  std::uint32_t header_bytes;
  std::uint64_t content_bytes;
  std::uint32_t compressed_bytes;  ///< Zero if the image is not compressed.
  std::uint32_t unused[2];
  std::uint32_t architecture;
};

template <class Header>
Header header_at(const char* bytes) {
  Header header{};
  std::memcpy(&header, bytes, sizeof header);
  return header;
}

struct Ptx {
  std::string_view text;
  int architecture = 0;
};

/// The newest PTX that the simulated GPU could run.
Ptx find_ptx(const __fatBinC_Wrapper_t& wrapper) {
  const auto require_image = [](bool condition, const std::string& text) {
    require(condition, text, cudaErrorNoKernelImageForDevice);
  };
  const auto* next = reinterpret_cast<const char*>(wrapper.data);
  const auto file = header_at<FatBinaryHeader>(next);
  require_image(wrapper.version == FATBINC_VERSION && file.magic == FatBinaryHeader::expected_magic,
                "the program's device code is not in nvcc 13's format, or was built with -rdc");
  next += file.header_bytes;
  const int gpu = runtime::simulated_device().info().architecture;
  Ptx best;
  bool compressed = false;
  for (const char* end = next + file.content_bytes; next < end;) {
    const auto image = header_at<ImageHeader>(next);
    const char* const content = next + image.header_bytes;
    next = content + image.content_bytes;
    const auto architecture = static_cast<int>(image.architecture);
    if (image.kind != ImageHeader::ptx || architecture > gpu) continue;
    compressed = compressed || image.compressed_bytes != 0;
    if (image.compressed_bytes != 0 || architecture < best.architecture) continue;
    const std::string_view text(content, strnlen(content, image.content_bytes));
    // A target such as sm_90a runs on no later GPU.
    const bool portable = !text.contains(".target sm_" + std::to_string(architecture) + "a");
    if (portable || architecture == gpu) best = {text, architecture};
  }
  const std::string target = "compute_" + std::to_string(gpu) + (gpu == hopper ? "a" : "");
  require_image(!best.text.empty(),
                compressed ? "the program's PTX is compressed; compile it with --no-compress"
                           : "the program holds no PTX for the simulated GPU; compile it with "
                             "-gencode=arch=" +
                                 target + ",code=" + target + " --no-compress");
  return best;
}

struct Variable {
  Binary* binary = nullptr;
  std::string name;
};

auto& shadows() { return lasting<std::map<const void*, Variable>>(); }
auto& functions() { return lasting<std::map<const void*, Function>>(); }

}  // namespace

const sim::Module& Binary::module() {
  if (!module_) {
    const Ptx ptx = find_ptx(*static_cast<const __fatBinC_Wrapper_t*>(wrapper_));
    architecture_ = ptx.architecture;
    try {
      module_.emplace(ptx.text);
    } catch (const sim::Fault& fault) {
      throw Failure(cudaErrorInvalidPtx, fault.what());
    }
  }
  return *module_;
}

const sim::Variables& Binary::variables() {
  if (!variables_) variables_ = module().new_variables();
  return *variables_;
}

std::span<std::byte> variable_at(const void* shadow) {
  const auto found = shadows().find(shadow);
  require(found != shadows().end(), "the symbol is not a variable on the device",
          cudaErrorInvalidSymbol);
  return found->second.binary->variables().find(found->second.name);
}

Function& function_at(const void* stub) {
  const auto found = functions().find(stub);
  require(found != functions().end(), "the function is not a kernel",
          cudaErrorInvalidDeviceFunction);
  return found->second;
}

}  // namespace estoc::simulated_runtime

using namespace estoc::simulated_runtime;

// CUDA declares these only in a header that nvcc's generated code includes.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {

ESTOC_API void** __cudaRegisterFatBinary(void* wrapper) {
  return reinterpret_cast<void**>(new Binary(wrapper));
}

ESTOC_API void __cudaRegisterFatBinaryEnd(void** /*binary*/) {}

ESTOC_API char __cudaInitModule(void** /*binary*/) { return 1; }

/// A static object's destructor may still launch a kernel, so the binary is kept.
ESTOC_API void __cudaUnregisterFatBinary(void** /*binary*/) {}

ESTOC_API void __cudaRegisterFunction(void** binary, const char* stub, char* /*device_function*/,
                                      const char* name, int /*thread_limit*/, uint3* /*thread*/,
                                      uint3* /*block*/, dim3* /*block_size*/, dim3* /*grid_size*/,
                                      int* /*warp_size*/) {
  call(__func__, [&] { functions()[stub] = {reinterpret_cast<Binary*>(binary), name}; });
}

ESTOC_API void __cudaRegisterVar(void** binary, char* shadow, char* /*device_address*/,
                                 const char* name, int /*external*/, size_t /*bytes*/,
                                 int /*constant*/, int /*global*/) {
  call(__func__, [&] { shadows()[shadow] = {reinterpret_cast<Binary*>(binary), name}; });
}

/// A kernel's handle is the address of its stub, so either names it in every call.
ESTOC_API cudaError_t __cudaGetKernel(cudaKernel_t* handle, const void* stub) {
  *handle = static_cast<cudaKernel_t>(const_cast<void*>(stub));
  return cudaSuccess;
}
}
// NOLINTEND(bugprone-reserved-identifier)
