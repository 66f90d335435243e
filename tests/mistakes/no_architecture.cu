// error: Compile for compute capability 8.0 or later
// flags: -std=c++20
#include "estoc/launch_gemm.hpp"

using namespace estoc;

void multiply(TensorView<bf16, 2> a, TensorView<bf16, 2> b, TensorView<bf16, 2> d) {
  launch_gemm<GemmConfig{.architecture = 80}>(a, b, d);
}
