// error: takes a float for each b and for each argument
#include "estoc/launch_fused_gemm.hpp"

using namespace estoc;

struct Relu {
  __host__ __device__ float operator()(float y) const { return expr::relu(y); }
};

void multiply(TensorView<bf16, 2> a, TensorView<bf16, 2> b, TensorView<bf16, 1> bias,
              TensorView<bf16, 2> d) {
  launch_fused_gemm(a, b, d, Relu{}, bias);
}
