// The product of two fragments, by warps that each multiply their own block of it.
#pragma once

#include "estoc/isa/mma.hpp"
#include "estoc/tile/fragment.hpp"
#include "estoc/tile/mma_maps.hpp"

namespace estoc {

/// An atom is one warp's smallest product, described by its maps. This one is `mma.sync`.
template <class ElementA, class ElementB = ElementA>
struct MmaAtom {
  using A = ElementA;
  using B = ElementB;
  static_assert(!is_same<A, float>,
                "Tensor cores do not multiply float. Use FmaAtom<float>, or round to tf32.");
  static_assert(isa::tensor_cores_multiply(data_type_of<A>, data_type_of<B>) ||
                    (is_same<A, double> && is_same<B, double>),
                "mma.sync multiplies two of f16, of bf16, of tf32, of double, of the fp8 types or "
                "of the 8-bit integers.");
  using Sum = isa::SumOf<data_type_of<A>>;

  static constexpr int word = greater<int>(4 / sizeof(A), 1);
  static constexpr ThreadMap a_map = mma_a_map(word);
  static constexpr ThreadMap b_map = mma_b_map(word);

  ESTOC_DEVICE static void multiply(Sum* sums, const A* a, const B* b) {
    if constexpr (is_same<A, double>) {
      isa::mma<8>(sums, a, b);
    } else {
      Vector<uint32_t, 4> a_words;
      Vector<uint32_t, 2> b_words;
      memcpy(&a_words, a, sizeof(a_words));
      memcpy(&b_words, b, sizeof(b_words));
      isa::mma<data_type_of<A>, data_type_of<B>>(sums, a_words, b_words);
    }
  }
};

/// The same patch of sums from fused multiply-adds, in the elements' own precision. A thread holds
/// two steps of K for its rows and its columns.
template <class T>
struct FmaAtom {
  using A = T;
  using B = T;
  using Sum = T;

  static constexpr ThreadMap a_map =
      ThreadMap{}.repeated(1, 2).copied(4).spread(0, 8).repeated(0, 2);
  static constexpr ThreadMap b_map =
      ThreadMap{}.repeated(0, 2).repeated(1, 2).spread(1, 4).copied(8);

  ESTOC_DEVICE static void multiply(T* sums, const T* a, const T* b) {
    ESTOC_UNROLL
    for (int index = 0; index < 8; ++index) {
      sums[index % 4] += a[index % 4 / 2 * 2 + index / 4] * b[index % 2 * 2 + index / 4];
    }
  }
};

/// `Down` by `Across` warps multiply tiles of `shape` with an atom. Where `Across` is 1, converted
/// sums have the map of a 16-bit A, so one product can feed the next without leaving registers.
template <class Atom, ProductShape shape, int Down = 1, int Across = 1>
struct TiledMma {
  static constexpr int atom_k = Atom::a_map.shape[1];
  static_assert(Down > 0 && Across > 0 && shape.m > 0 && shape.n > 0 &&
                    shape.m % greater(16 * Down, 1) == 0 && shape.n % greater(8 * Across, 1) == 0,
                "Each warp must get a multiple of 16 rows and a multiple of 8 columns.");
  static_assert(shape.k > 0 && shape.k % atom_k == 0,
                "K must be a multiple of the atom's: 16 for 16-bit types, 32 for 8-bit ones, 8 for "
                "tf32 and double, and 2 for FMA.");

  static constexpr int threads = 32 * Down * Across;
  static constexpr int slabs = shape.m / Down / 16;
  static constexpr int patches = shape.n / Across / 8;
  static constexpr int slices = shape.k / atom_k;

  using A = Fragment<typename Atom::A,
                     over_warps(Atom::a_map, {shape.m, shape.k}, Down, 1).copied(Across)>;
  using B = Fragment<typename Atom::B,
                     over_warps(Atom::b_map.copied(Down), {shape.k, shape.n}, 1, Across)>;
  using Sums =
      Fragment<typename Atom::Sum, over_warps(mma_sums_map(), {shape.m, shape.n}, Down, Across)>;

  /// `sums += a * b`.
  template <class Sum, ThreadMap map, class FoundA, class FoundB>
  ESTOC_DEVICE static void multiply(Fragment<Sum, map>& sums, const FoundA& a, const FoundB& b) {
    static_assert(is_same<Fragment<Sum, map>, Sums>, "The sums must be this product's own Sums.");
    require_same<A, FoundA>();
    require_same<B, FoundB>();
    constexpr int a_values = Atom::a_map.values.size();
    constexpr int b_values = Atom::b_map.values.size();
    ESTOC_UNROLL
    for (int index = 0; index < slices * slabs * patches; ++index) {
      const int slice = index / (slabs * patches);
      const int slab = index / patches % slabs;
      // Back and forth, so that consecutive instructions always share an operand.
      const int patch = slab % 2 == 0 ? index % patches : patches - 1 - index % patches;
      Atom::multiply(&sums[4 * (slab * patches + patch)], &a[a_values * (slab * slices + slice)],
                     &b[b_values * (slice * patches + patch)]);
    }
  }
};

}  // namespace estoc
