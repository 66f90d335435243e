// The ways to convolve. Each adds its launches, or throws the reason why it cannot, as a sentence.
#pragma once

#include "ops/conv/builder.hpp"

namespace estoc::ops {

/// An input gradient with more phases than this is not cut into them.
inline constexpr double most_phases = 64;

/// Windows as an operand of the GEMM's kernels under that loop. Float32 is split into so many
/// `parts`.
void add_implicit(ConvBuilder& builder, const Convolution& convolution, Loop loop, int parts);

/// A filter of one tap as a GEMM like any other.
void add_pointwise(ConvBuilder& builder, const Convolution& convolution);

/// An input gradient as one GEMM, which gives each place's product with each tap, and a kernel that
/// folds those into the positions. It suits taps that hardly overlap.
void add_folded(ConvBuilder& builder, const Convolution& convolution);

void add_patches(ConvBuilder& builder, const Convolution& convolution);

void add_halos(ConvBuilder& builder, const Convolution& convolution);
void add_banded(ConvBuilder& builder, const Convolution& convolution);
void add_sliding(ConvBuilder& builder, const Convolution& convolution);

/// It takes every problem.
void add_plain(ConvBuilder& builder, const Convolution& convolution);

}  // namespace estoc::ops
