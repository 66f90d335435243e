// The CUDA C++ of each GEMM kernel: a few lines that instantiate the device headers.
#pragma once

#include <optional>

#include "estoc/kernel/gemm/params.hpp"
#include "estoc/kernel/gemm/refusal.hpp"
#include "runtime/device.hpp"

namespace estoc::ops {

/// An Epilogue as C++.
struct EpilogueSource {
  std::string type = "Scale";
  std::string definitions = {};  ///< Of what `type` refers to.
};

/// `alpha * sums + beta * c`. For `whole`, see `OutputFragment::load`.
EpilogueSource adding(DataType c_type, bool whole);

inline constexpr std::array loop_names{"producer_consumer", "all_threads"};
inline constexpr std::array split_names{"none", "cluster", "workspace", "stream"};

struct KernelText {
  std::string name;
  std::string header;
  std::string bounds;
  std::string params;
  std::string function;
  std::string definitions = {};
  std::string argument = "params";
  std::string family = "gemm";
};

/// A kernel that passes its one parameter to a function of a header in `estoc/kernel/<family>`.
runtime::KernelSource kernel(const KernelText& parts);

/// The C++ that makes the config.
std::string config_source(const GemmConfig& config);

/// Configurations that would compile to the same code get the same text. With `members`, the kernel
/// takes a `ListParams` of that many.
runtime::KernelSource gemm_source(GemmConfig config, const EpilogueSource& epilogue,
                                  int members = 0);
runtime::KernelSource combine_source(DataType type, bool swap, const EpilogueSource& epilogue,
                                     int sharers = 1);
runtime::KernelSource thin_source(DataType type, DataType result, int quads, int depth, bool swap,
                                  const EpilogueSource& epilogue);
runtime::KernelSource pad_source(Pad a, Pad b);
runtime::KernelSource spread_source(DataType type, int parts, Other other);
runtime::KernelSource line_scales_source();
runtime::KernelSource finish_source(DataType c, DataType d);
runtime::KernelSource fold_source(Fold fold, bool of_all, DataType type);
runtime::KernelSource gather_rows_source();
runtime::KernelSource group_table_source();

}  // namespace estoc::ops
