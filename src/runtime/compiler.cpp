// Compiles one kernel with NVRTC, against the embedded device headers.
#include "runtime/compiler.hpp"

#include <dlfcn.h>
#include <nvrtc.h>

#include <algorithm>
#include <filesystem>
#include <memory>
#include <vector>

#include "estoc/error.hpp"
#include "runtime/embedded_headers.hpp"

namespace estoc::runtime {
namespace {

void check(nvrtcResult result) {
  if (result != NVRTC_SUCCESS) throw Error(std::string("NVRTC: ") + nvrtcGetErrorString(result));
}

/// The NVRTC in this process, which a framework may have loaded before the library did.
struct Installation {
  std::filesystem::path library;
  std::string version;
};

Installation find_installation() {
  // A function's address could be a stub in the program. This text lies in NVRTC itself.
  Dl_info place{};
  if (dladdr(nvrtcGetErrorString(NVRTC_SUCCESS), &place) == 0) {
    throw Error("NVRTC: cannot tell which file it was loaded from");
  }
  int major = 0;
  int minor = 0;
  check(nvrtcVersion(&major, &minor));
  std::error_code ignored;
  return {std::filesystem::weakly_canonical(place.dli_fname, ignored),
          std::to_string(major) + "." + std::to_string(minor)};
}

const Installation& installation() {
  static const Installation& found = *new Installation(find_installation());
  return found;
}

/// NVRTC opens its built-in functions by file name alone, which fails where its folder is not on
/// the loader's path, as with NVIDIA's wheels. It finds them once they are loaded.
void load_builtins() {
  const auto& [library, version] = installation();
  dlopen((library.parent_path() / ("libnvrtc-builtins.so." + version)).c_str(), RTLD_LAZY);
}

/// The headers must match NVRTC, so they come from its own toolkit or from the wheels beside it.
std::string cuda_include_folder() {
  const std::filesystem::path& library = installation().library;
  const std::filesystem::path folder = library.parent_path().parent_path() / "include";
  std::error_code ignored;
  if (!std::filesystem::exists(folder / "cuda_fp16.h", ignored)) {
    throw Error("cuda_fp16.h is not in " + folder.string() + ", where " + library.string() +
                " needs CUDA's headers; install the toolkit's cuda-cudart-dev there, or the wheel "
                "nvidia-cuda-runtime");
  }
  return folder;
}

std::vector<std::string> options_for(Target target, int architecture) {
  const std::string name = std::to_string(architecture) + (architecture == hopper ? "a" : "");
  // Without --no-cache, NVRTC starts the driver to keep a second copy of each image in its cache.
  std::vector<std::string> options{"-std=c++20", "-default-device", "--minimal", "--no-cache"};
  if (target == Target::gpu) {
    options.insert(options.end(), {"-arch=sm_" + name, "--ptxas-options=-v"});
  } else {
    options.insert(options.end(), {"-arch=compute_" + name, "-lineinfo"});
  }
  return options;
}

using Program = std::unique_ptr<_nvrtcProgram, void (*)(nvrtcProgram)>;

std::string file_name(const KernelSource& source) { return source.name + ".cu"; }

Program create_program(const KernelSource& source, std::span<const EmbeddedHeader> more_headers) {
  std::vector<const char*> names;
  std::vector<const char*> texts;
  for (const auto headers : {embedded_headers(), more_headers}) {
    for (const EmbeddedHeader& header : headers) {
      names.push_back(header.name);
      texts.push_back(header.text);
    }
  }
  nvrtcProgram program = nullptr;
  check(nvrtcCreateProgram(&program, source.code.c_str(), file_name(source).c_str(),
                           static_cast<int>(names.size()), texts.data(), names.data()));
  return {program, [](nvrtcProgram finished) { nvrtcDestroyProgram(&finished); }};
}

std::string read_bytes(const Program& program, auto get_size, auto get) {
  std::size_t size = 0;
  check(get_size(program.get(), &size));
  std::string bytes(size, '\0');
  check(get(program.get(), bytes.data()));
  return bytes;
}

std::string read_text(const Program& program, auto get_size, auto get) {
  std::string text = read_bytes(program, get_size, get);
  text.erase(text.find_last_not_of('\0') + 1);
  return text;
}

/// NVRTC puts the working directory before the name of each file that it was given as text.
std::string with_plain_file_names(std::string ptx, const KernelSource& source) {
  std::vector<std::string> names{file_name(source)};
  for (const EmbeddedHeader& header : embedded_headers()) names.emplace_back(header.name);
  for (const std::string& name : names) {
    const std::size_t slash = ptx.find("/" + name + "\"");
    if (slash == std::string::npos) continue;
    const std::size_t quote = ptx.rfind('"', slash);
    ptx.erase(quote + 1, slash - quote);
  }
  return ptx;
}

}  // namespace

Compiled compile(const KernelSource& source, Target target, int architecture,
                 const Extras& extras) {
  load_builtins();
  std::vector<std::string> own_options = options_for(target, architecture);
  own_options.push_back("-I" + cuda_include_folder());
  if (extras.whole_language) {
    *std::ranges::find(own_options, std::string("--minimal")) = "--device-int128";
    // The NVRTC that a framework brings lacks some headers, such as cooperative groups need.
    own_options.insert(own_options.end(),
                       {"-I" + cuda_include_folder() + "/cccl", "-I" ESTOC_CUDA_INCLUDE,
                        "-I" ESTOC_CUDA_INCLUDE "/cccl"});
  }
  std::vector<const char*> options;
  options.reserve(own_options.size());
  for (const std::string& option : own_options) options.push_back(option.c_str());

  const Program program = create_program(source, extras.headers);
  const nvrtcResult result =
      nvrtcCompileProgram(program.get(), static_cast<int>(options.size()), options.data());
  const std::string log = read_text(program, nvrtcGetProgramLogSize, nvrtcGetProgramLog);
  if (result != NVRTC_SUCCESS) {
    throw Error("kernel " + source.name + " does not compile (" + nvrtcGetErrorString(result) +
                "):\n" + log);
  }
  if (target == Target::gpu) return {read_bytes(program, nvrtcGetCUBINSize, nvrtcGetCUBIN), log};
  return {with_plain_file_names(read_text(program, nvrtcGetPTXSize, nvrtcGetPTX), source), log};
}

std::string compile_key(const KernelSource& source, Target target, int architecture) {
  // NVRTC does not report its patch level. Its size tells two builds of a version apart.
  std::error_code ignored;
  static const auto library_bytes = std::filesystem::file_size(installation().library, ignored);
  std::string key = "nvrtc " + installation().version + " " + std::to_string(library_bytes);
  for (const std::string& option : options_for(target, architecture))
    key.append(" ").append(option);
  key.append("\n").append(embedded_headers_digest()).append("\n");
  return key.append(source.name).append(1, '\0').append(source.code);
}

}  // namespace estoc::runtime
