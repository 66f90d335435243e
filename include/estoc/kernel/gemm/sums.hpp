// A GEMM's sums in registers, as the parts that store them see them under either loop.
#pragma once

#include "estoc/kernel/gemm/resources.hpp"
#include "estoc/tile/fragment.hpp"
#include "estoc/tile/mma_maps.hpp"

namespace estoc {

ESTOC_HOST_DEVICE constexpr ThreadMap sums_map(const GemmConfig& config) {
  const Place shape{config.tile.m, config.tile.n};
  return config.loop == Loop::all_threads || is_wide(config.a.type)
             ? over_warps(mma_sums_map(), shape, config.warps.m, config.warps.n)
             : over_warpgroups(mma_sums_map(), shape, team_size(config));
}

/// A warp holds slabs of 16 rows, each a row of patches of 16x8. In a patch, a thread has two
/// neighbouring columns of one row, then the same columns eight rows further down.
template <ThreadMap Map, class T>
struct PatchSums : Fragment<T, Map> {
  static constexpr int slab_patches = Map.values.count(1) / 2;
  static constexpr int slabs = Map.values.count(0) / 2;
  static constexpr int patches = slabs * slab_patches;
  static constexpr int columns = 8 * slab_patches;
  static constexpr int slab_pitch = Map.values(4 * slab_patches)[0];  ///< In rows.

  ESTOC_HOST_DEVICE Vector<float, 4> patch(int index) const {
    const float* first = &this->values[4 * index];
    return {first[0], first[1], first[2], first[3]};
  }

  /// The pair from the upper (0) or the lower (1) rows of one of a slab's patches.
  ESTOC_HOST_DEVICE Vector<float, 2> pair(int slab, int patch, int half) const {
    const float* first = &this->values[4 * (slab * slab_patches + patch) + 2 * half];
    return {first[0], first[1]};
  }

  /// How far one of a warp's rows lies from its first.
  ESTOC_HOST_DEVICE static constexpr int row_offset(uint32_t row) {
    return row / 16 * slab_pitch + row % 16;
  }

#ifdef __CUDACC__
  /// This thread's first element in one of its rows, from the corner of its warp's share.
  ESTOC_DEVICE static Coord<4, int> line_start(Coord<4, int> corner, int line) {
    corner[2] += row_offset(8 * line) + threadIdx.x % 32 / 4;
    corner[3] += threadIdx.x % 4 * 2;
    return corner;
  }
#endif

  /// How far a patch lies from the first one.
  ESTOC_HOST_DEVICE static constexpr Place patch_offset(int index) {
    return {index / slab_patches * slab_pitch, index % slab_patches * 8};
  }
};

template <GemmConfig config>
using GemmSums =
    PatchSums<sums_map(config), TypeOf<is_wide(config.d.type) ? config.d.type : DataType::f32>>;

/// The patch of the sums in which one of two `b` operands has a patch of the result.
template <GemmConfig config>
ESTOC_HOST_DEVICE constexpr int patch_of_factor(int factor, int patch) {
  using Share = GemmSums<result_config(config)>;
  if (config.swap || !config.paired) return factor * Share::patches + patch;
  return (patch / Share::slab_patches * 2 + factor) * Share::slab_patches +
         patch % Share::slab_patches;
}

/// Adds the sums of two parts of K.
template <GemmConfig config, class T, int N>
ESTOC_HOST_DEVICE Vector<T, N> add_parts(Vector<T, N> a, Vector<T, N> b) {
  using Sum = Vector<Either<config.whole, uint32_t, T>, N>;
  return bits_as<Vector<T, N>>(bits_as<Sum>(a) + bits_as<Sum>(b));
}

}  // namespace estoc
