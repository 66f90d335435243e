// The matrix instructions of one warp, which take effect at once: `mma` and `movmatrix`.
#include "mma.hpp"

#include <cmath>

#include "tensor_core.hpp"

namespace estoc::sim {
namespace {

constexpr unsigned max_fragment_size = 8;

/// Doubles are summed by one fused multiply-add after another.
WarpProduct double_product(MatrixShape shape) {
  if (shape.k != 4 && (shape.m != 16 || (shape.k != 8 && shape.k != 16))) unsupported_form();
  return [shape](Fragment a, Fragment b, std::span<Row* const> sums) {
    const unsigned strips = shape.m / strip_width;
    for (unsigned index = 0; index < sums.size(); ++index) {
      for (unsigned lane = 0; lane < warp_size; ++lane) {
        const unsigned column = lane % 4 * 2 + index % 2;
        auto sum = std::bit_cast<double>((*sums[index])[lane]);
        for (unsigned k = 0; k < shape.k; ++k) {
          const Word left = (*a[k / 4 * strips + index / 2])[lane / 4 * 4 + k % 4];
          const Word right = (*b[k / 4])[column * 4 + k % 4];
          sum = std::fma(std::bit_cast<double>(left), std::bit_cast<double>(right), sum);
        }
        (*sums[index])[lane] = std::bit_cast<Word>(sum);
      }
    }
  };
}

/// B's strip, and then A's one or two.
using Operands = std::array<Strip, 3>;

void read_operands(const Arithmetic& arithmetic, Fragment a, Fragment b, std::span<Strip> strips) {
  read_fragment(b, arithmetic.b, strips.first(1));
  read_fragment(a, arithmetic.a, strips.subspan(1));
}

/// An H100 has no fp8 `mma`. It widens the low and then the high half of each register to f16,
/// sums those two products from zero, and adds the result to C with ordinary rounding.
WarpProduct widened_product(const Arithmetic& narrow) {
  const Type half = find_type("f16").value_or(Type{});
  return [narrow, wide = Arithmetic(narrow.sum, half, half, narrow.depth / 2)](
             Fragment a, Fragment b, std::span<Row* const> sums) {
    Operands whole;
    read_operands(narrow, a, b, whole);
    std::array<Row, 4> totals{};
    const std::array rows{&totals[0], &totals[1], &totals[2], &totals[3]};
    for (const unsigned first : {0, 2}) {
      Operands part;
      for (std::size_t index = 0; index < part.size(); ++index) {
        for (unsigned k = 0; k < wide.depth; ++k) {
          part[index].values[k] = whole[index].values[k / 2 * 4 + first + k % 2];
        }
        part[index].measure(wide.a, wide.depth);
      }
      multiply(wide, std::span(part).subspan(1), std::span(part).first(1),
               std::span(rows).first(sums.size()));
    }
    Type word = wide.sum;
    word.count = 32 / word.bits;
    for (std::size_t index = 0; index < sums.size(); ++index) {
      std::ranges::transform(
          *sums[index], totals[index], sums[index]->begin(),
          [&word](Word old, Word total) { return add_floats(word, old, total); });
    }
  };
}

Action multiply_accumulate(Decoder& decoder) {
  decoder.require("sync");
  decoder.require("aligned");
  decoder.require_in_order({"row", "col"});
  const MatrixShape shape = decoder.matrix_shape();
  const auto [sum, a, b, addend] =
      std::array{decoder.type(), decoder.type(), decoder.type(), decoder.type()};
  if (sum.name != addend.name) unsupported_form();
  WarpProduct product = warp_product(decoder, shape, sum, a, b);
  return multiply_fragments(
      decoder,
      {fragment_size(shape.m * shape.k, a), fragment_size(shape.n * shape.k, b),
       fragment_size(shape.m * shape.n, sum)},
      std::move(product));
}

Action transpose(Decoder& decoder) {
  decoder.require_in_order({"sync", "aligned"});
  for (const std::string_view modifier : {"m8n8", "trans", "b16"}) decoder.require(modifier);
  const Slot target = decoder.target();
  return [target, source = decoder.source()](Warp& warp) {
    if (!assemble(warp)) return;
    warp.assign(target, [matrix = warp.read(source)](unsigned lane) {
      const auto element = [&](unsigned row) {
        return matrix[row * 4 + lane / 8] >> lane / 4 % 2 * 16 & 0xffff;
      };
      return element(lane % 4 * 2) | element(lane % 4 * 2 + 1) << 16;
    });
  };
}

}  // namespace

bool assemble(Warp& warp) {
  if (warp.live != all_lanes) fail(Kind::misuse, "the instruction needs all 32 threads of a warp");
  return warp.converge();
}

WarpProduct warp_product(Decoder& decoder, MatrixShape shape, const Type& sum, const Type& a,
                         const Type& b) {
  if (shape.n != strip_width || (shape.m != 8 && shape.m != 16)) unsupported_form();
  if (sum.name == "f64" && a.name == "f64" && b.name == "f64") {
    decoder.take("rn");
    return double_product(shape);
  }
  Arithmetic arithmetic(sum, a, b, shape.k);
  const unsigned depth_bits = shape.k * a.bits;
  if (shape.m == 8 ? depth_bits != 128 || sum.is_float() : depth_bits != 128 && depth_bits != 256) {
    unsupported_form();
  }
  if (a.is_float() && a.bits == 8) return widened_product(arithmetic);
  arithmetic.saturating = !sum.is_float() && decoder.take("satfinite");
  return [arithmetic, count = 1 + shape.m / strip_width](Fragment left, Fragment right,
                                                         std::span<Row* const> sums) {
    Operands operands;
    const auto strips = std::span(operands).first(count);
    read_operands(arithmetic, left, right, strips);
    multiply(arithmetic, strips.subspan(1), strips.first(1), sums);
  };
}

Action multiply_fragments(Decoder& decoder, std::array<unsigned, 3> sizes, WarpProduct product) {
  const std::vector<Slot> d = decoder.targets();
  const std::vector<Slot> a = decoder.sources();
  const std::vector<Slot> b = decoder.sources();
  const std::vector<Slot> c = decoder.sources();
  if (a.size() != sizes[0] || b.size() != sizes[1] || c.size() != sizes[2] ||
      d.size() != c.size()) {
    fail(Kind::malformed, "the operands do not fit the shape");
  }
  return [=, product = std::move(product)](Warp& warp) {
    if (!assemble(warp)) return;
    std::array<std::array<const Row*, max_fragment_size>, 2> rows{};
    for (std::size_t index = 0; index < a.size(); ++index) rows[0][index] = &warp.read(a[index]);
    for (std::size_t index = 0; index < b.size(); ++index) rows[1][index] = &warp.read(b[index]);
    std::array<Row, max_fragment_size> sums;
    std::array<Row*, max_fragment_size> places{};
    for (std::size_t index = 0; index < c.size(); ++index)
      places[index] = &(sums[index] = warp.read(c[index]));
    product({rows[0].data(), a.size()}, {rows[1].data(), b.size()}, {places.data(), c.size()});
    for (std::size_t index = 0; index < d.size(); ++index) warp.write(d[index]) = sums[index];
  };
}

void add_warp_matrix_instructions(InstructionSet& set) {
  set["mma"] = multiply_accumulate;
  set["movmatrix"] = transpose;
}

}  // namespace estoc::sim
