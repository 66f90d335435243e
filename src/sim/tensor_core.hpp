// The arithmetic of a tensor core, and where its operands lie in shared memory and in registers.
#pragma once

#include <span>

#include "program.hpp"
#include "shared_memory.hpp"

namespace estoc::sim {

constexpr unsigned product_rows = 64;
constexpr unsigned max_product_columns = 256;
constexpr unsigned max_product_depth = 64;
constexpr unsigned strip_width = 8;

/// How the elements of A or of B are stored. Each is exactly a float.
struct Encoding {
  explicit Encoding(const Type& type);

  /// The element in the low bits of `word`.
  [[nodiscard]] float operator()(Word word) const;

  unsigned bits;
  float smallest_normal = 0;
  const float* values = nullptr;  ///< Of every bit pattern, for all but tf32.
};

/// What one instruction computes. Types that no instruction combines are `unsupported`.
struct Arithmetic {
  Arithmetic(const Type& sum_type, const Type& a_type, const Type& b_type, unsigned k);

  Type sum;
  Encoding a;
  Encoding b;
  unsigned depth;
  int fraction_bits = 25;  ///< What a term keeps below the largest exponent in its sum.
  bool negated = false;
  bool saturating = false;
};

/// Eight rows of A or columns of B, as `[k][row or column]`.
struct Strip {
  using Plane = std::array<std::array<float, strip_width>, max_product_depth>;

  /// Derives the other members from `values`.
  void measure(const Encoding& encoding, unsigned depth);

  alignas(32) Plane values;
  alignas(32) Plane powers;  ///< Two to each value's exponent, or zero for a zero.
  bool moderate;             ///< Whether all products with another such strip are normal floats.
};

using Panel = std::array<Strip, max_product_columns / strip_width>;

/// Reads the rows or columns of the operand that a matrix descriptor names. They run along memory
/// if it is `transposed`; otherwise K does. The `readers` divide the strips evenly among them. The
/// B of a sparse product is `twice` as deep.
void read_panel(SharedMemory& memory, std::span<const Accessor> readers, Word descriptor,
                bool transposed, const Encoding& encoding, std::span<Strip> strips,
                bool twice = false);

/// Reads what one warp holds of A or B. The registers take turns among the strips.
void read_fragment(std::span<const Row* const> registers, const Encoding& encoding,
                   std::span<Strip> strips);

/// Puts the zeros back among one warp's rows of a sparse A, by the nibbles that its lanes hold.
void expand(const Row& places, unsigned selector, const Encoding& encoding,
            std::span<Strip> strips);

/// Adds the product of one warp's rows, in one or two strips, to its accumulator.
void multiply(const Arithmetic& arithmetic, std::span<const Strip> a, std::span<const Strip> b,
              std::span<Row* const> accumulator);

}  // namespace estoc::sim
