// Compiles one kernel with NVRTC, against the embedded device headers.
#pragma once

#include <cstdint>
#include <string>

#include "estoc/core/architecture.hpp"
#include "runtime/device.hpp"
#include "runtime/embedded_headers.hpp"

namespace estoc::runtime {

enum class Target : std::uint8_t {
  gpu,        ///< A cubin.
  simulator,  ///< PTX, with source lines.
};

struct Compiled {
  std::string image;
  std::string log;  ///< Warnings, and for a GPU ptxas's report of registers, spills and wgmma.
};

/// What a user's source gets, and the library's own do without.
struct Extras {
  std::span<const EmbeddedHeader> headers;
  bool whole_language = false;  ///< With the runtime's types and 128-bit integers.
};

/// Always runs the compiler. Throws `Error` with its messages if the source is wrong.
Compiled compile(const KernelSource& source, Target target, int architecture = hopper,
                 const Extras& extras = {});

/// Everything that decides the image: compiler, options, embedded headers and source.
std::string compile_key(const KernelSource& source, Target target, int architecture = hopper);

}  // namespace estoc::runtime
