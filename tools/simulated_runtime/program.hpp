// The kernels and variables that nvcc's generated code registers when a program starts.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "sim/simulator.hpp"
#include "simulated_runtime/calls.hpp"

namespace estoc::simulated_runtime {

/// What nvcc made of one source file.
class Binary {
 public:
  explicit Binary(const void* wrapper) : wrapper_(wrapper) {}

  /// Parses the PTX when it is first needed.
  const sim::Module& module();

  /// Its `__device__` and `__constant__` variables, which last from one launch to the next.
  const sim::Variables& variables();

  /// The architecture of that PTX, such as 90.
  [[nodiscard]] int architecture() const { return architecture_; }

 private:
  const void* wrapper_;
  std::optional<sim::Module> module_;
  std::optional<sim::Variables> variables_;
  int architecture_ = 0;
};

/// A kernel, with what `cudaFuncSetAttribute` has allowed it.
struct Function {
  Binary* binary = nullptr;
  std::string name;
  std::optional<std::size_t> max_dynamic_shared_bytes{};
  bool large_clusters = false;
};

/// The kernel that a program names by the address of its stub on the host.
Function& function_at(const void* stub);

/// The memory of the variable that a program names by the address of its shadow on the host.
std::span<std::byte> variable_at(const void* shadow);

}  // namespace estoc::simulated_runtime
