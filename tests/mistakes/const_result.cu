// error: The result's view is of const elements
#include "estoc/launch_gemm.hpp"

using namespace estoc;

void multiply(TensorView<bf16, 2> a, TensorView<bf16, 2> b, TensorView<const bf16, 2> d) {
  launch_gemm(a, b, d);
}
