// The CUDA C++ of the convolution's own kernels.
#pragma once

#include "estoc/kernel/conv/banded_params.hpp"
#include "estoc/kernel/conv/halo_params.hpp"
#include "estoc/kernel/conv/patch_params.hpp"
#include "estoc/kernel/conv/sliding_params.hpp"
#include "ops/gemm/sources.hpp"

namespace estoc::ops {

runtime::KernelSource rearrange_source(int element_bytes);
runtime::KernelSource patch_weights_source();
runtime::KernelSource halo_weights_source();

/// A pair of kernels that share a configuration: one for results, and one for a weight gradient.
struct DirectKernel {
  struct Entry {
    const char* header;
    const char* function;
  };

  /// Without an epilogue, it is the weight gradient's.
  [[nodiscard]] runtime::KernelSource source(const EpilogueSource* epilogue) const;

  const char* name;
  const char* params;
  std::string bounds;
  std::string config;
  Entry results;
  Entry weights;
  const char* definitions = "";
};

DirectKernel direct_kernel(const convolution::PlainConfig& config);
DirectKernel direct_kernel(const convolution::PatchConfig& config, int most_threads);
DirectKernel direct_kernel(const convolution::HaloConfig& config);
DirectKernel direct_kernel(const convolution::SlidingConfig& config);
DirectKernel direct_kernel(const convolution::BandedConfig& config);

}  // namespace estoc::ops
