// error: A cluster must have from 1 to 8 blocks
#include "estoc/launch_gemm.hpp"

using namespace estoc;

void multiply(TensorView<bf16, 2> a, TensorView<bf16, 2> b, TensorView<bf16, 2> d) {
  launch_gemm<GemmConfig{.cluster = {4, 4}}>(a, b, d);
}
