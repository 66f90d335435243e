// An ordinary GEMM on dense copies, in the workspace, of operands that it cannot address itself.
#pragma once

#include <span>

#include "estoc/batches.hpp"
#include "runtime/device.hpp"

namespace estoc::ops {

/// An operand as the caller has it.
struct Scattered {
  const char* name;
  std::vector<ArrayView> planes;  ///< One, or the real and the imaginary parts.
  bool conjugated = false;
  bool indirect = false;  ///< The data is an array of pointers, and the first stride is zero.
};

/// The options of the GEMM, but for `c`.
template <class Operand>
GemmOptions gemm_options(const LinearOptions<Operand>& options) {
  return {.alpha = options.alpha,
          .beta = options.beta,
          .stream = options.stream,
          .allocator = options.allocator,
          .tuning = options.tuning};
}

/// Refuses operands on the host, unless the simulator runs them.
runtime::Device& device_for(const char* call, int place);

/// A call on dense stand-ins for `a`, `b`, `out` and any `c`, which has passed the GEMM's checks.
GemmCall dense_call(const char* call, std::span<const Scattered> operands, GemmOptions options,
                    int place);

/// Queues the copies and the product. `memory` is all that the simulator lets the copies use,
/// beside the workspace.
void multiply_copies(const char* call, runtime::Device& device, std::span<const Scattered> operands,
                     GemmCall dense, std::vector<ArrayView> memory);

}  // namespace estoc::ops
