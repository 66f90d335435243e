// error: Two stages of the tile do not fit in shared memory
#include "estoc/launch_gemm.hpp"

using namespace estoc;

void multiply(TensorView<bf16, 2> a, TensorView<bf16, 2> b, TensorView<bf16, 2> d) {
  launch_gemm<GemmConfig{.architecture = 86}>(a, b, d);
}
