// One product of a warp's fragments, as `mma` computes it and as `wmma` is made of.
#pragma once

#include <span>

#include "decoder.hpp"

namespace estoc::sim {

using Fragment = std::span<const Row* const>;
using WarpProduct = std::function<void(Fragment a, Fragment b, std::span<Row* const> sums)>;

/// Takes the instruction's remaining modifiers. An `unsupported` fault if there is no such form.
WarpProduct warp_product(Decoder& decoder, MatrixShape shape, const Type& sum, const Type& a,
                         const Type& b);

/// How many registers each thread needs for its share of `elements`.
constexpr unsigned fragment_size(unsigned elements, const Type& type) {
  return elements * type.bits / warp_size / std::max(type.bits, 32U);
}

/// Takes the operands of `d = a * b + c`, where `a`, `b` and `c` have those numbers of registers.
Action multiply_fragments(Decoder& decoder, std::array<unsigned, 3> sizes, WarpProduct product);

/// Stalls the lanes until the whole warp is here, which a matrix instruction needs.
bool assemble(Warp& warp);

}  // namespace estoc::sim
