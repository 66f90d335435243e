// The CUDA C++ of each GEMM kernel: a few lines that instantiate the device headers.
#pragma once

#include <optional>

#include "estoc/kernel/gemm/params.hpp"
#include "estoc/kernel/gemm/refusal.hpp"
#include "runtime/device.hpp"

namespace estoc::ops {

/// What the epilogue must know about `c` at compile time.
struct Addend {
  DataType type;
  bool whole;  ///< See `OutputFragment::load`.
};

/// Configurations that would compile to the same code get the same text.
inline constexpr std::array loop_names{"producer_consumer", "all_threads"};
inline constexpr std::array split_names{"none", "cluster", "workspace", "stream"};

/// The C++ that makes the config.
std::string config_source(const GemmConfig& config);

runtime::KernelSource gemm_source(GemmConfig config, std::optional<Addend> c);
runtime::KernelSource combine_source(DataType type, bool swap, std::optional<Addend> c);
runtime::KernelSource pad_source(Pad a, Pad b);

}  // namespace estoc::ops
