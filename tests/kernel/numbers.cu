// Numbers, vectors and their functions under nvcc, as a header-only user compiles them.
#include "estoc/core/formats.hpp"
#include "estoc/core/math.hpp"

using namespace estoc;

template <class To, class From>
__host__ __device__ void convert_each_way(void* data) {
  auto* to = static_cast<Vector<To, 8>*>(data);
  const auto from = *static_cast<const Vector<From, 8>*>(data);
  to[0] = convert<To>(from);
  to[1] = convert<To, Rounding::up, Overflow::saturate>(from);
  to[2][3] = convert<To, Rounding::nearest_away>(from[1]);
}

template <class... Types>
__host__ __device__ void convert_to_and_from(void* data) {
  (convert_each_way<Types, float>(data), ...);
  (convert_each_way<f16, Types>(data), ...);
}

template <class V>
__host__ __device__ void calculate(V* v) {
  v[0] = clamp(fma(v[1], v[2], 1.0F) / abs(v[3]) - 2.0F * -v[4], v[5], 6.0F) + relu(v[6]);
}

__host__ __device__ void use_everything(void* data) {
  convert_to_and_from<bf16, double, tf32, e4m3, e5m2, e2m1, int8_t, uint8_t, i4, u4, int>(data);
  calculate(static_cast<Vector<f16, 4>*>(data));
  calculate(static_cast<Vector<bf16, 3>*>(data));
  calculate(static_cast<Vector<double, 2>*>(data));
  auto* pair = static_cast<Vector<float, 2>*>(data);
  pair[0] = gelu(gelu_tanh(silu(sigmoid(tanh(sqrt(log(exp(pair[1]))))))));
  auto* z = static_cast<Complex<float>*>(data);
  z[0] = conj(z[1]) * z[2] / z[3] + abs(z[4]);

  // Estoc's functions leave the C library's usable.
  auto* x = static_cast<float*>(data);
  x[0] = exp(x[1]) + sqrt(2.0) + abs(int(x[2])) + abs(x[3]) + fma(x[4], x[5], x[6]) + log(x[7]);
}

__global__ void numbers(void* data) { use_everything(data); }
