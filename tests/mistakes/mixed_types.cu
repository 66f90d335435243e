// error: The operands must both be float16, both bfloat16, or both float32
#include "estoc/launch_gemm.hpp"

using namespace estoc;

void multiply(TensorView<f16, 2> a, TensorView<bf16, 2> b, TensorView<bf16, 2> d) {
  launch_gemm(a, b, d);
}
