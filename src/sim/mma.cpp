// The matrix instructions of one warp, which take effect at once: `mma` and `movmatrix`.
#include <cmath>

#include "decoder.hpp"
#include "tensor_core.hpp"

namespace estoc::sim {
namespace {

constexpr unsigned max_sum_registers = 4;
constexpr unsigned max_operand_registers = 8;

using Sums = std::array<Row, max_sum_registers>;
using Fragment = std::span<const Row* const>;

/// An action that gives `compute(a, b, sums)` the registers of `d = a * b + c`.
template <class Compute>
Action product(Decoder& decoder, MatrixShape shape, unsigned operand_bits, unsigned sum_bits,
               Compute compute) {
  const std::vector<Slot> d = decoder.targets();
  const std::vector<Slot> a = decoder.sources();
  const std::vector<Slot> b = decoder.sources();
  const std::vector<Slot> c = decoder.sources();
  const auto holds = [](const std::vector<Slot>& slots, unsigned elements, unsigned bits) {
    return slots.size() * warp_size * std::max(bits, 32U) == Word{elements} * bits;
  };
  if (!holds(a, shape.m * shape.k, operand_bits) || !holds(b, shape.n * shape.k, operand_bits) ||
      !holds(c, shape.m * shape.n, sum_bits) || c.size() != d.size()) {
    fail(Kind::malformed, "the operands do not fit the shape");
  }
  return [=](Warp& warp) {
    if (!warp.converge()) return;
    if (warp.live != all_lanes) fail(Kind::misuse, "mma needs all 32 threads of a warp");
    std::array<std::array<const Row*, max_operand_registers>, 2> rows{};
    for (std::size_t index = 0; index < a.size(); ++index) rows[0][index] = &warp.read(a[index]);
    for (std::size_t index = 0; index < b.size(); ++index) rows[1][index] = &warp.read(b[index]);
    Sums sums;
    for (std::size_t index = 0; index < c.size(); ++index) sums[index] = warp.read(c[index]);
    compute(Fragment(rows[0].data(), a.size()), Fragment(rows[1].data(), b.size()), sums);
    for (std::size_t index = 0; index < d.size(); ++index) warp.write(d[index]) = sums[index];
  };
}

/// Doubles are summed by one fused multiply-add after another.
Action double_product(Decoder& decoder, MatrixShape shape) {
  if (shape.k != 4 && (shape.m != 16 || (shape.k != 8 && shape.k != 16))) unsupported_form();
  decoder.take("rn");
  return product(decoder, shape, 64, 64, [shape](Fragment a, Fragment b, Sums& sums) {
    const unsigned strips = shape.m / strip_width;
    for (unsigned index = 0; index < 2 * strips; ++index) {
      for (unsigned lane = 0; lane < warp_size; ++lane) {
        const unsigned column = lane % 4 * 2 + index % 2;
        auto sum = std::bit_cast<double>(sums[index][lane]);
        for (unsigned k = 0; k < shape.k; ++k) {
          sum = std::fma(
              std::bit_cast<double>((*a[k / 4 * strips + index / 2])[lane / 4 * 4 + k % 4]),
              std::bit_cast<double>((*b[k / 4])[column * 4 + k % 4]), sum);
        }
        sums[index][lane] = std::bit_cast<Word>(sum);
      }
    }
  });
}

Action multiply_accumulate(Decoder& decoder) {
  decoder.require("sync");
  decoder.require("aligned");
  decoder.require_in_order({"row", "col"});
  const MatrixShape shape = decoder.matrix_shape();
  const std::array types{decoder.type(), decoder.type(), decoder.type(), decoder.type()};
  const auto& [sum, a_type, b_type, addend] = types;
  if (shape.n != 8 || (shape.m != 8 && shape.m != 16) || sum.name != addend.name)
    unsupported_form();
  if (sum.name == "f64" && a_type.name == "f64" && b_type.name == "f64") {
    return double_product(decoder, shape);
  }
  Arithmetic arithmetic(sum, a_type, b_type, shape.k);
  const unsigned depth_bits = shape.k * a_type.bits;
  if (shape.m == 8 ? depth_bits != 128 || sum.is_float() : depth_bits != 128 && depth_bits != 256) {
    unsupported_form();
  }
  arithmetic.saturating = !sum.is_float() && decoder.take("satfinite");
  return product(decoder, shape, a_type.bits, sum.bits, [=](Fragment a, Fragment b, Sums& sums) {
    std::array<Strip, 3> strips;
    const auto columns = std::span(strips).first(1);
    const auto rows = std::span(strips).subspan(1, shape.m / strip_width);
    read_fragment(a, arithmetic.a, rows);
    read_fragment(b, arithmetic.b, columns);
    const std::array accumulator{&sums[0], &sums[1], &sums[2], &sums[3]};
    multiply(arithmetic, rows, columns,
             std::span(accumulator).first(rows.size() * arithmetic.sum.bits / 16));
  });
}

Action transpose(Decoder& decoder) {
  decoder.require_in_order({"sync", "aligned"});
  for (const std::string_view modifier : {"m8n8", "trans", "b16"}) decoder.require(modifier);
  const Slot target = decoder.target();
  return [target, source = decoder.source()](Warp& warp) {
    if (!warp.converge()) return;
    warp.assign(target, [matrix = warp.read(source)](unsigned lane) {
      const auto element = [&](unsigned row) {
        return matrix[row * 4 + lane / 8] >> lane / 4 % 2 * 16 & 0xffff;
      };
      return element(lane % 4 * 2) | element(lane % 4 * 2 + 1) << 16;
    });
  };
}

}  // namespace

void add_warp_matrix_instructions(InstructionSet& set) {
  set["mma"] = multiply_accumulate;
  set["movmatrix"] = transpose;
}

}  // namespace estoc::sim
