// The CUDA C++ of the convolution's own kernels.
#pragma once

#include "estoc/kernel/conv/patch_params.hpp"
#include "ops/gemm/sources.hpp"

namespace estoc::ops {

runtime::KernelSource rearrange_source(int element_bytes);
runtime::KernelSource patch_weights_source();

/// Without an epilogue, each is the kernel of a weight gradient.
runtime::KernelSource plain_source(const convolution::PlainConfig& config,
                                   const EpilogueSource* epilogue);
runtime::KernelSource patch_source(const convolution::PatchConfig& config, int most_threads,
                                   const EpilogueSource* epilogue);

std::string config_source(const convolution::PlainConfig& config);
std::string config_source(const convolution::PatchConfig& config);

}  // namespace estoc::ops
