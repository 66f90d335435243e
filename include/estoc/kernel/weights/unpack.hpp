// The kernel that gives back what was packed.
#pragma once

#include "estoc/kernel/weights/piece.hpp"

namespace estoc {

template <Packing Format>
ESTOC_DEVICE void unpack_unit(const Piece<Format>& piece, const PackParams& params) {
  using Own = Piece<Format>;
  constexpr int bits = 32 / Own::word_elements;
  __shared__ uint8_t nibbles[Packing::panel_lines][Packing::unit_k / 4];
  if constexpr (Format.sparse()) {
    const uint32_t word = piece.nibbles();
    for (int nibble = 0; nibble < 8; ++nibble) {
      const auto [line, four] = Packing{Format}.nibble_place(threadIdx.x, nibble);
      nibbles[line][four] = word >> 4 * nibble & 15;
    }
    __syncthreads();
  }
  const auto q = piece.template window<typename Own::Element>(params.q);
  ESTOC_NO_UNROLL
  for (int word = 0; word < Own::words; ++word) {
    const uint32_t all = piece.vector(word / 4)[word % 4];
    ESTOC_UNROLL
    for (int element = 0; element < Own::word_elements; element += Format.sparse() ? 2 : 1) {
      const auto [line, position] = Packing{Format}.element_place(threadIdx.x, word, element);
      const uint32_t rest = all >> element * bits;
      if constexpr (Format.sparse()) {
        const int nibble = nibbles[line][position / 2];
        ESTOC_UNROLL
        for (int own = 0; own < 4; ++own) {
          q.store({line, 2 * position + own}, own == nibble % 4   ? rest
                                              : own == nibble / 4 ? rest >> bits
                                                                  : 0);
        }
      } else {
        q.store({line, position}, (rest & Own::element_mask) - Own::code_bias);
      }
    }
  }
}

template <Packing Format>
ESTOC_DEVICE void unpack_weights(const PackParams& params) {
  isa::wait_for_previous_kernel();
  const Piece<Format> piece(params);
  if (piece.is_unit) {
    unpack_unit(piece, params);
  } else if (!Format.sparse() && (piece.has_scale() || piece.has_zero())) {
    piece.template window<BitsOf<Format.type>>(piece.has_scale() ? params.scale : params.zero)
        .store(piece.entry_place(), piece.entry());
  }
}

}  // namespace estoc
