// A user's program: it checks a product, and catches the library's exception by its type.
#include <cstdio>
#include <estoc/core/numbers.hpp>
#include <estoc/gemm.hpp>

int main() {
  const estoc::bf16 a[] = {1.0F, 2.0F, 3.0F, 4.0F, 5.0F, 6.0F};
  float d[4] = {};
  estoc::gemm(estoc::row_major(a, 2, 3), estoc::column_major(a, 3, 2), estoc::row_major(d, 2, 2));
  if (d[0] != 14 || d[1] != 32 || d[2] != 32 || d[3] != 77) return 1;
  try {
    estoc::gemm(estoc::row_major(a, 2, 3), estoc::row_major(a, 2, 3), estoc::row_major(d, 2, 2));
  } catch (const estoc::Error& error) {
    std::puts(error.what());
    return 0;
  }
  return 1;
}
