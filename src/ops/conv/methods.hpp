// The three ways to convolve. Each adds its launches, or throws `Unfit`.
#pragma once

#include "ops/conv/builder.hpp"

namespace estoc::ops {

/// Why a method cannot take a problem, as a sentence.
struct Unfit : Error {
  using Error::Error;
};

/// An input gradient with more phases than this goes to the plain kernel, whole.
inline constexpr double most_phases = 1024;

/// Windows as an operand of the GEMM's kernels under that loop. Float32 is split into so many
/// `parts`.
void add_implicit(ConvBuilder& builder, const Convolution& convolution, Loop loop, int parts);

/// A filter of one tap as a GEMM like any other.
void add_pointwise(ConvBuilder& builder, const Convolution& convolution);

void add_patches(ConvBuilder& builder, const Convolution& convolution);

/// It takes every problem.
void add_plain(ConvBuilder& builder, const Convolution& convolution);

}  // namespace estoc::ops
