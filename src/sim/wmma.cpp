// `wmma`, with the fragments that an H100 has: those of `mma`, side by side.
#include "mma.hpp"

namespace estoc::sim {
namespace {

/// The product as `mma` sees it. For the shape 8x32 that is its transpose.
struct Tiling {
  Tiling(MatrixShape shape, const Type& type)
      : transposed(shape.m < shape.n),
        rows(std::max(shape.m, shape.n)),
        columns(std::min(shape.m, shape.n)),
        tile{std::min(rows, 16U), 8, shape.k} {
    const bool usual = rows * columns == 256 && (columns == 8 || columns == 16) && shape.k == 16;
    const bool exists = type.bits == 64       ? rows == 8 && columns == 8 && shape.k == 4
                        : type.name == "tf32" ? rows == 16 && columns == 16 && shape.k == 8
                        : type.name == "f32"
                            ? usual || (rows == 16 && columns == 16 && shape.k == 8)
                            : usual && type.count == 1 && type.bits >= 8;
    if (!exists) unsupported_form();
  }

  /// A fragment of f16 is repeated to fill eight registers.
  [[nodiscard]] unsigned operand_size(bool left, const Type& type) const {
    return type.name == "f16" ? 8 : fragment_size((left ? rows : columns) * tile.k, type);
  }

  bool transposed;
  unsigned rows;
  unsigned columns;
  MatrixShape tile;
};

/// The row and the column of the matrix where a lane has its element with that index.
std::array<unsigned, 2> position_of(const Tiling& tiling, char role, const Type& type,
                                    unsigned lane, unsigned index) {
  const unsigned group = lane / 4;
  std::array<unsigned, 2> position{};
  if (role == 'c') {
    const unsigned tile = index / 4;
    position = {group + index % 4 / 2 * 8 + (tiling.rows == 32 ? tile * 16 : 0),
                lane % 4 * 2 + index % 2 + (tiling.rows == 32 ? 0 : tile * 8)};
  } else {
    const bool left = (role == 'a') != tiling.transposed;
    const unsigned per_register = std::max(32 / type.bits, 1U);
    const unsigned strips = left ? tiling.tile.m / 8 : 1;
    const unsigned per_tile = fragment_size(8 * strips * tiling.tile.k, type);
    const unsigned number = index / per_register;
    const unsigned side = (number / per_tile * strips + number % strips) * 8 + group;
    const unsigned k =
        (number % per_tile / strips * 4 + lane % 4) * per_register + index % per_register;
    position = left ? std::array{side % tiling.rows, k} : std::array{k, side % tiling.columns};
  }
  if (tiling.transposed) std::swap(position[0], position[1]);
  return position;
}

Action transfer(Decoder& decoder, bool storing) {
  const char role =
      storing ? "c"[decoder.require_one({"d"})] : "abc"[decoder.require_one({"a", "b", "c"})];
  const unsigned fast_axis = decoder.require_one({"col", "row"});
  const MatrixShape shape = decoder.matrix_shape();
  const Space space = decoder.space();
  const Type type = decoder.type();
  const Tiling tiling(shape, type);
  std::vector<Slot> slots = storing ? std::vector<Slot>{} : decoder.targets();
  const Address address = decoder.address();
  if (storing) slots = decoder.sources();
  const auto stride = decoder.more() ? std::optional(decoder.source()) : std::nullopt;
  const std::array extents{role == 'b' ? shape.k : shape.m, role == 'a' ? shape.k : shape.n};
  if (slots.size() != (role == 'c'
                           ? fragment_size(shape.m * shape.n, type)
                           : tiling.operand_size((role == 'a') != tiling.transposed, type))) {
    fail(Kind::malformed, "the operands do not fit the shape");
  }
  return [=, per_register = std::max(32 / type.bits, 1U)](Warp& warp) {
    if (!assemble(warp)) return;
    if (!warp.is_uniform(address.base)) fail(Kind::misuse, "the threads give different addresses");
    const Word start = address.of(warp, 0);
    const Word pitch =
        stride ? static_cast<std::uint32_t>(warp.uniform(*stride)) : extents[fast_axis];
    require_aligned(start, 16, "address");
    require_aligned(pitch * type.bytes(), 16, "stride");
    for (unsigned index = 0; index < slots.size() * per_register; ++index) {
      const Slot slot = slots[index / per_register];
      const unsigned shift = index % per_register * type.bits;
      Row addresses;
      Row values = warp.read(slot);
      for (unsigned lane = 0; lane < warp_size; ++lane) {
        const auto position = position_of(tiling, role, type, lane, index);
        addresses[lane] =
            start + (position[1 - fast_axis] * pitch + position[fast_axis]) * type.bytes();
        values[lane] >>= shift;
      }
      transfer_as_warp(warp, space, addresses, type.bytes(), storing ? Access::write : Access::read,
                       values);
      if (storing) continue;
      warp.assign(slot, [&, old = warp.read(slot)](unsigned lane) {
        return (old[lane] & low_mask(shift)) | values[lane] << shift;
      });
    }
  };
}

Action multiply(Decoder& decoder) {
  decoder.require_one({"row", "col"});
  decoder.require_one({"row", "col"});
  const MatrixShape shape = decoder.matrix_shape();
  const Type sum = decoder.type();
  Type a = decoder.type();
  // With f16 operands, the opcode names only the types of the sums.
  if (!decoder.has(sum.name)) {
    if (a.name != sum.name) unsupported_form();
    a = find_type("f16").value_or(Type{});
  } else if (decoder.type().name != a.name || !decoder.take(sum.name)) {
    unsupported_form();
  }
  const Tiling tiling(shape, a);
  const MatrixShape tile = tiling.tile;
  // Products of tf32 go four deep at a time.
  const unsigned passes = a.name == "tf32" ? 2 : 1;
  const WarpProduct product = warp_product(decoder, {tile.m, tile.n, tile.k / passes}, sum, a, a);
  const std::array sizes{fragment_size(tile.m * tile.k, a) / passes,
                         fragment_size(tile.n * tile.k, a) / passes,
                         fragment_size(tile.m * tile.n, sum)};
  const auto run = [=](Fragment left, Fragment right, std::span<Row* const> sums) {
    if (tiling.transposed) std::swap(left, right);
    for (unsigned step = 0; step < sums.size() / sizes[2] * passes; ++step) {
      product(left.subspan((tiling.rows == 32 ? step : step % passes) * sizes[0], sizes[0]),
              right.subspan((tiling.rows == 32 ? 0 : step) * sizes[1], sizes[1]),
              sums.subspan(step / passes * sizes[2], sizes[2]));
    }
  };
  return multiply_fragments(
      decoder,
      {tiling.operand_size(!tiling.transposed, a), tiling.operand_size(tiling.transposed, a),
       fragment_size(shape.m * shape.n, sum)},
      run);
}

Action wmma(Decoder& decoder) {
  decoder.require("sync");
  decoder.take("aligned");
  const unsigned step = decoder.require_one({"mma", "load", "store"});
  return step == 0 ? multiply(decoder) : transfer(decoder, step == 2);
}

}  // namespace

void add_wmma_instructions(InstructionSet& set) { set["wmma"] = wmma; }

}  // namespace estoc::sim
