// A warp's loads and stores of 1, 2 or 4 matrices in shared memory, each 8 lines of 16 bytes.
// Lane `8 * i + j` gives the address of matrix `i`'s line `j`. Lane `4 * j + k` has that line's
// word `k`; or if transposed, element `j` of lines `2 * k` and `2 * k + 1`.
#pragma once

#include "estoc/core/architecture.hpp"
#include "estoc/core/vector.hpp"

namespace estoc::isa {

template <bool Transposed>
inline constexpr char matrix_form[] = ".shared.b16";
template <>
inline constexpr char matrix_form<true>[] = ".trans.shared.b16";

template <int Count, bool Transposed>
ESTOC_DEVICE Vector<uint32_t, Count> load_matrices(uint32_t line) {
  Vector<uint32_t, Count> words;
  if constexpr (Count == 4) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4%5 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "r"(line), "C"(matrix_form<Transposed>)
                 : "memory");
  } else if constexpr (Count == 2) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x2%3 {%0, %1}, [%2];"
                 : "=r"(words[0]), "=r"(words[1])
                 : "r"(line), "C"(matrix_form<Transposed>)
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x1%2 {%0}, [%1];"
                 : "=r"(words[0])
                 : "r"(line), "C"(matrix_form<Transposed>)
                 : "memory");
  }
  return words;
}

inline constexpr bool can_store_matrices = compiled_architecture >= 90;

template <bool Transposed, int Count>
ESTOC_DEVICE void store_matrices(uint32_t line, Vector<uint32_t, Count> words) {
  if constexpr (Count == 4) {
    asm volatile("stmatrix.sync.aligned.m8n8.x4%5 [%0], {%1, %2, %3, %4};" ::"r"(line),
                 "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3]),
                 "C"(matrix_form<Transposed>)
                 : "memory");
  } else if constexpr (Count == 2) {
    asm volatile("stmatrix.sync.aligned.m8n8.x2%3 [%0], {%1, %2};" ::"r"(line), "r"(words[0]),
                 "r"(words[1]), "C"(matrix_form<Transposed>)
                 : "memory");
  } else {
    asm volatile("stmatrix.sync.aligned.m8n8.x1%2 [%0], {%1};" ::"r"(line), "r"(words[0]),
                 "C"(matrix_form<Transposed>)
                 : "memory");
  }
}

}  // namespace estoc::isa
