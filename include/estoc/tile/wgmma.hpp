// The product of tiles in shared memory, by Hopper's warpgroups. A may also come from registers.
#pragma once

#include "estoc/core/architecture.hpp"
#include "estoc/isa/wgmma.hpp"
#include "estoc/tile/fragment.hpp"
#include "estoc/tile/mma_maps.hpp"
#include "estoc/tile/shared_tile.hpp"

namespace estoc {

/// Whether this pass of the compiler may use wgmma. The host's pass may name anything.
#if defined(__CUDA_ARCH_FEAT_SM90_ALL) || !defined(__CUDA_ARCH__)
inline constexpr bool has_wgmma = true;
#else
inline constexpr bool has_wgmma = false;
#endif

/// Lines come in groups of eight. Only a transposed operand spans panels in one instruction.
template <SharedTile tile>
ESTOC_DEVICE uint64_t wgmma_descriptor(uint32_t address) {
  constexpr uint32_t panel_bytes = tile.panel_bytes();
  return isa::wgmma_descriptor(address, panel_bytes, 8 * tile.line_bytes, tile.line_bytes);
}

/// `a` is M by K and `b` is K by N. `Warpgroups` of 128 consecutive threads divide the rows.
template <SharedTile a, SharedTile b, int Warpgroups = 1>
struct Wgmma {
  static constexpr ProductShape shape{a.shape()[0], b.shape()[1], a.shape()[1]};
  static constexpr bool a_transposed = a.order != Order::row_major;
  static constexpr bool b_transposed = b.order != Order::column_major;
  static constexpr int atom_k = 256 / bits_of(a.type);
  static constexpr bool integers = is_same<isa::SumOf<a.type>, int>;

  static_assert(has_wgmma || Warpgroups < 0,
                "wgmma needs the flag -gencode=arch=compute_90a,code=sm_90a, and no other target.");
  static_assert(isa::tensor_cores_multiply(a.type, b.type),
                "wgmma multiplies two of f16, of bf16, of tf32, of the fp8 types or of the 8-bit "
                "integers.");
  static_assert(b.shape()[0] == shape.k,
                "A's columns must equal B's rows: the tiles are M by K and K by N.");
  static_assert(Warpgroups > 0 && shape.m % greater(64 * Warpgroups, 1) == 0,
                "Each warpgroup must get a multiple of 64 rows.");
  static_assert(shape.n <= 256 && shape.n % (integers && shape.n > 24 ? 16 : 8) == 0,
                "wgmma's N is a multiple of 8 up to 256; for integers above 24, of 16.");
  static_assert(shape.k % atom_k == 0, "wgmma's K is a multiple of 32 bytes.");
  static_assert(bits_of(a.type) == 16 || !(a_transposed || b_transposed),
                "Except in 16-bit types, K must be contiguous: A row-major, and B column-major.");
  static_assert(a.line_bytes >= 32 && b.line_bytes >= 32,
                "wgmma needs tiles whose lines have at least 32 bytes.");

  static constexpr int slabs = shape.m / Warpgroups / 64;
  static_assert(
      slabs * shape.n / 2 <= 240,
      "The sums do not fit in a thread's registers. Use more warpgroups, or a smaller tile.");

  using Sums =
      Fragment<isa::SumOf<a.type>, over_warpgroups(mma_sums_map(), {shape.m, shape.n}, Warpgroups)>;

  /// A in registers. In a 16-bit type, it has the map of an earlier product's sums.
  using A = Fragment<TypeOf<a.type>,
                     over_warpgroups(mma_a_map(32 / bits_of(a.type)), a.shape(), Warpgroups)>;

  /// A as whole registers. A loop must carry it in this form from one turn to the next, or the
  /// compiler takes narrow elements apart, and joins them again between the instructions.
  struct Held {
    static constexpr int lanes = atom_k / 2;

    Held() = default;

    template <class T, ThreadMap map>
    ESTOC_DEVICE Held(const Fragment<T, map>& values) {  // NOLINT(*-explicit-*)
      require_same<A, Fragment<T, map>>();
      ESTOC_UNROLL
      for (int index = 0; index < A::size / lanes; ++index)
        slices[index] = bits_as<Vector<uint32_t, 4>>(values.template vector<lanes>(index * lanes));
    }

    Vector<uint32_t, 4> slices[A::size / lanes];
  };

  /// Starts `sums = a * b`, or with `add`, `sums += a * b`, from the tiles' shared addresses.
  /// Neither the sums nor the operands may be touched until `wait` has covered it.
  ESTOC_DEVICE static void start(Sums& sums, uint32_t a_address, uint32_t b_address,
                                 bool add = true,
                                 uint32_t warpgroup = threadIdx.x / 128 % Warpgroups) {
    constexpr uint32_t slab_bytes = a.offset(Place{64, 0});
    const uint64_t a_descriptor = wgmma_descriptor<a>(a_address + warpgroup * slabs * slab_bytes);
    issue(sums, b_address, add, [=](int slab, int k) {
      constexpr SharedTile tile = a;
      return a_descriptor + (slab * slab_bytes + tile.offset(Place{0, k})) / 16;
    });
  }

  ESTOC_DEVICE static void start(Sums& sums, const Held& a_values, uint32_t b_address,
                                 bool add = true) {
    issue(sums, b_address, add,
          [&](int slab, int k) { return a_values.slices[(slab * shape.k + k) / atom_k]; });
  }

  /// Waits until at most `Pending` started products are unfinished. With none, `sums` may be read.
  template <int Pending = 0>
  ESTOC_DEVICE static void wait(Sums& sums) {
    if constexpr (Pending == 0) {
      finish<0>(sums);
    } else {
      isa::wgmma_wait<Pending>();
    }
  }

  /// Waits until `sums` may be read, while the `Later` products since, into other sums, run on.
  template <int Later>
  ESTOC_DEVICE static void finish(Sums& sums) {
    isa::wgmma_wait<Later>();
    ESTOC_UNROLL
    for (int index = 0; index < Sums::size; ++index) isa::pin(sums[index]);
  }

 private:
  template <class OperandA>
  ESTOC_DEVICE static void issue(Sums& sums, uint32_t b_address, bool add, const OperandA& a_at) {
    constexpr SharedTile tile = b;
    const uint64_t b_descriptor = wgmma_descriptor<b>(b_address);
    isa::wgmma_fence();
    ESTOC_UNROLL
    for (int index = 0; index < shape.k / atom_k * slabs; ++index) {
      const int k = index / slabs * atom_k;
      const int slab = index % slabs;
      isa::wgmma<shape.n, a.type, b.type, a_transposed, b_transposed>(
          &sums[slab * shape.n / 2], a_at(slab, k), b_descriptor + tile.offset(Place{k, 0}) / 16,
          add || k > 0);
    }
    isa::wgmma_commit();
  }
};

}  // namespace estoc
