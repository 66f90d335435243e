// An operand whose rows are picked by index. TMA cannot do that, so threads copy them.
#pragma once

#include "estoc/kernel/gemm/inputs.hpp"
#include "estoc/tile/copy.hpp"

namespace estoc {

/// The axis of D whose operand is gathered, or 0.
ESTOC_HOST_DEVICE constexpr int gathered_axis_of(const GemmConfig& config) {
  return !config.gathers ? 0 : config.swap ? 3 : 2;
}

/// A type in which to copy the operands' elements.
template <GemmConfig config,
          DataType Type = bits_of(config.a.type) == 8 ? DataType::u8 : config.a.type>
using Carrier = TypeOf<Type>;

/// `Axis` is as for `TmaInput`. A row past its group's end, or with a bad index, is zeros.
template <GemmConfig config, int Axis, int Threads>
class GatheredInput {
  using T = Carrier<config>;
  static constexpr GemmResources needs{config};
  static constexpr SharedTile tile = Axis == 2 ? needs.a : needs.b;
  static constexpr int unit = 16 / sizeof(T);
  static constexpr ThreadMap map = striped_map(tile.shape(), Threads, unit);
  using Tile = Fragment<T, map>;
  static constexpr int accesses = Tile::size / unit;
  static_assert(map.values.count(1) == unit, "A thread must have one vector in each of its rows.");

 public:
  static constexpr int tile_bytes = tile.bytes();

  ESTOC_DEVICE GatheredInput(const GatherParams& params, const Work& work) : params_(&params) {
    constexpr Places<map.values, unit> offsets;
    const Place own = Tile::origin(threadIdx.x);
    column_ = work.first_step * config.tile.k + own[1];
    ESTOC_UNROLL
    for (int access = 0; access < accesses; ++access) {
      const int row = work.origin[Axis] + own[0] + offsets[access][0];
      rows_[access] = row < work.group_end ? params.indices.row(row) : -1;
    }
  }

  /// Starts one of the `Parts` of the next step's copies.
  template <int Part = 0, int Parts = 1>
  ESTOC_DEVICE void load(uint32_t address) const {
    const RegularTileIterator<T, map, tile> to(address);
    const int bytes = lesser(greater(params_->length - column_, 0), unit) * sizeof(T);
    const T* first = static_cast<const T*>(params_->data) + (bytes > 0 ? column_ : 0);
    ESTOC_UNROLL
    for (int access = ceil_div(Part * accesses, Parts);
         access < ceil_div((Part + 1) * accesses, Parts); ++access) {
      const int row = rows_[access];
      isa::copy_async<16>(to.template address<unit>(access),
                          first + uint32_t(greater(row, 0)) * params_->row_stride,
                          row < 0 ? 0 : bytes);
    }
  }

  ESTOC_DEVICE void advance() { column_ += config.tile.k; }
  ESTOC_DEVICE void close() { column_ = params_->length; }

 private:
  const GatherParams* params_;
  int column_;
  int rows_[accesses];
};

}  // namespace estoc
