// error: A Hopper config needs the flag -gencode=arch=compute_90a,code=sm_90a
// flags: -std=c++20 -arch=sm_90
#include "estoc/launch_gemm.hpp"

using namespace estoc;

void multiply(TensorView<bf16, 2> a, TensorView<bf16, 2> b, TensorView<bf16, 2> d) {
  launch_gemm(a, b, d);
}
