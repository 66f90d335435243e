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

/// Without an epilogue, each is the kernel of a weight gradient.
runtime::KernelSource plain_source(const convolution::PlainConfig& config,
                                   const EpilogueSource* epilogue);
runtime::KernelSource patch_source(const convolution::PatchConfig& config, int most_threads,
                                   const EpilogueSource* epilogue);
runtime::KernelSource halo_source(const convolution::HaloConfig& config,
                                  const EpilogueSource* epilogue);
runtime::KernelSource sliding_source(const convolution::SlidingConfig& config,
                                     const EpilogueSource* epilogue);
runtime::KernelSource banded_source(const convolution::BandedConfig& config,
                                    const EpilogueSource* epilogue);

std::string config_source(const convolution::PlainConfig& config);
std::string config_source(const convolution::BandedConfig& config);
std::string config_source(const convolution::SlidingConfig& config);
std::string config_source(const convolution::HaloConfig& config);
std::string config_source(const convolution::PatchConfig& config);

}  // namespace estoc::ops
