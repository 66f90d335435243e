// error: launch_gemm takes strided TensorViews
#include "estoc/host/tensor.hpp"
#include "estoc/launch_gemm.hpp"

using namespace estoc;

void multiply(Tensor<bf16, 2>& a, Tensor<bf16, 2>& b, Tensor<bf16, 2>& d) { launch_gemm(a, b, d); }
