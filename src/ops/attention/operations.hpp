// The tilings from which an attention chooses, and the source of their kernels.
#pragma once

#include "estoc/kernel/attention/config.hpp"
#include "estoc/manifest.hpp"
#include "runtime/device.hpp"

namespace estoc::ops {

/// Types, head sizes, the mask and the way of storing follow from the call.
class AttentionOperation final : public Operation {
 public:
  explicit AttentionOperation(attend::Tiling tiling);

  const attend::Tiling tiling;

 private:
  [[nodiscard]] OperationDescription details(int architecture) const override;
};

const std::vector<const AttentionOperation*>& attention_operations();

/// The C++ that makes the config.
std::string config_source(const attend::Config& config);

runtime::KernelSource attention_source(const attend::Config& config);
runtime::KernelSource merge_source(DataType out_type);

}  // namespace estoc::ops
