// error: The tile's N must be a multiple of 8
#include "estoc/launch_gemm.hpp"

using namespace estoc;

void multiply(TensorView<bf16, 2> a, TensorView<bf16, 2> b, TensorView<bf16, 2> d) {
  launch_gemm<GemmConfig{.tile = {128, 100, 64}}>(a, b, d);
}
