// Your own kernel in the manifest: a matrix times a vector, with one warp for each result.
#include "estoc/explain.hpp"
#include "estoc/gemm_manifest.hpp"
#include "harness.hpp"

using namespace estoc;

__global__ void dot_products(const bf16* x, const bf16* w, int64_t stride, int64_t k, float alpha,
                             bf16* y) {
  float sum = 0;
  for (int64_t at = threadIdx.x; at < k; at += 32) {
    sum += float(x[at]) * float(w[blockIdx.x * stride + at]);
  }
  for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_xor_sync(~0U, sum, distance);
  if (threadIdx.x == 0) y[blockIdx.x] = bf16(alpha * sum);
}

// Axes 0 and 1 of each operand are the batch, and 2 and 3 the matrix.
struct DotProducts : CustomGemm {
  DotProducts() : CustomGemm("dot_products") {}

  std::string check(const GemmOperands& operands) const override {
    const auto& [a, b, out, c, architecture] = operands;
    if (out.extents[0] * out.extents[1] * out.extents[2] > 1) return "It takes a single row.";
    if (a.type != DataType::bf16 || out.type != a.type || c) return "It takes bfloat16, and no c.";
    const bool dense = a.strides[3] == 1 && b.strides[2] == 1 && out.strides[3] == 1;
    return dense ? "" : "It needs contiguous vectors and a column-major b.";
  }

  double microseconds(const GemmOperands& operands) const override {
    return 1 + double(operands.b.extents[2]) * double(operands.b.extents[3]) * 2e-6;
  }

  void launch(const GemmOperands& operands, float alpha, float /*beta*/, void* /*workspace*/,
              Stream stream) const override {
    const ArrayView& b = operands.b;
    dot_products<<<unsigned(b.extents[3]), 32, 0, stream>>>(
        static_cast<const bf16*>(operands.a.data), static_cast<const bf16*>(b.data), b.strides[3],
        b.extents[2], alpha, static_cast<bf16*>(operands.out.data));
    check_cuda(cudaGetLastError(), "launching dot_products");
  }
};

// Built as a shared library, this file is also a plug-in for Python, C and the profiler.
extern "C" void estoc_add_operations() { gemm_manifest().append(std::make_unique<DotProducts>()); }

int main(int count, char** arguments) {
  estoc_add_operations();
  return example::run<2>(count, arguments, {256, 256}, {40, 200}, [](Coord<2> size) {
    example::Product product({1, size[0], size[1]});
    auto& [a, b, d] = product;
    std::puts(explain(a.read_device(), b.read_device(), d.device()).text().c_str());
    return product.check([&] { gemm(a.read_device(), b.read_device(), d.device()); });
  });
}
