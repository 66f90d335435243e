// error: The tile's sums do not fit in the consumers' registers
#include "estoc/launch_gemm.hpp"

using namespace estoc;

void multiply(TensorView<bf16, 2> a, TensorView<bf16, 2> b, TensorView<bf16, 2> d) {
  launch_gemm<GemmConfig{.tile = {256, 256, 64}}>(a, b, d);
}
