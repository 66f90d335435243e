// error: The epilogue needs a const __device__ operator
#include "estoc/launch_gemm.hpp"

using namespace estoc;

struct Relu {
  __device__ float operator()(float sum, int column) const { return relu(sum); }
};

void multiply(TensorView<bf16, 2> a, TensorView<bf16, 2> b, TensorView<bf16, 2> d) {
  launch_gemm(a, b, d, Relu{});
}
