// Ordinary CUDA C++, compiled by NVRTC, against the same expressions on the host.
#include <bit>
#include <cmath>
#include <thread>

#include "harness.hpp"
#include "runtime/compiler.hpp"

namespace estoc::sim::testing {
namespace {

constexpr unsigned threads = 96;

/// `body` computes `out[i]` for the thread `i`.
Module compiled(const std::string& declarations, const std::string& body) {
  const std::string code = declarations +
                           "\nextern \"C\" __global__ void test(double* out) {\n"
                           "const int i = threadIdx.x;\n" +
                           body + "\n}";
  return Module(runtime::compile({"test", code}, runtime::Target::simulator).image);
}

std::vector<double> results_of(const Module& module) {
  std::vector<double> out(threads);
  double* const parameter = out.data();
  const Region region = Region::dense(parameter, threads * sizeof(double));
  module.launch("test", {.block = {threads},
                         .parameters = std::as_bytes(std::span(&parameter, 1)),
                         .memory = std::span(&region, 1)});
  return out;
}

void expect_results(const Module& module, double tolerance, double (*expected)(int)) {
  const std::vector<double> out = results_of(module);
  for (unsigned index = 0; index < threads; ++index) {
    ASSERT_NEAR(out[index], expected(static_cast<int>(index)), tolerance) << "thread " << index;
  }
}

TEST(Compiled, MathsLibrary) {
  expect_results(compiled("", R"(const float x = i * 0.03125f;
    out[i] = expf(-x) + logf(x + 1) + erff(x) + tanhf(x) + sinf(x * 65536) + exp(-1.0 * x);)"),
                 2e-6, [](int i) {
                   const double x = i * 0.03125;
                   return 2 * std::exp(-x) + std::log(x + 1) + std::erf(x) + std::tanh(x) +
                          std::sin(x * 65536);
                 });
}

TEST(Compiled, HalfPrecisionHeaders) {
  expect_results(compiled("#include <cuda_fp16.h>\n#include <cuda_bf16.h>", R"(
    const __half2 h = __hfma2(__floats2half2_rn(i, -i), __float2half2_rn(2), __float2half2_rn(1));
    const __nv_bfloat162 b = __hmul2(__floats2bfloat162_rn(i, 3), __float2bfloat162_rn(0.5f));
    out[i] = __low2float(h) * __half2float(__habs(h.y)) + __bfloat162float(b.x + __hmax(b.x, b.y)) +
             (h.x > __int2half_rn(100)) + __half2int_rz(__float2half(i) / __float2half(4));)"),
                 0, [](int i) {
                   const int quarter = i / 4;
                   return (2 * i + 1) * std::abs(1 - 2 * i) + 0.5 * (i + std::max(i, 3)) +
                          (i >= 50) + quarter;
                 });
}

TEST(Compiled, ModuleVariablesStartAfreshInEachOfSeveralThreads) {
  const Module module =
      compiled("__constant__ short table[3] = {-5, 7, 11}; __device__ int total = 4;", R"(
    int stack[9];
    for (int k = 0; k < 9; ++k) stack[(k + i) % 9] = k;
    atomicAdd(&total, 1);
    __syncthreads();
    out[i] = table[i % 3] * stack[i / 11] + total + (1000000007LL * i) % (i + 3);)");
  const auto check = [&] {
    expect_results(module, 0, [](int i) {
      const int entry = std::array{-5, 7, 11}[i % 3] * ((i / 11 + 99 - i) % 9);
      return static_cast<double>(entry + 100 + 1000000007LL * i % (i + 3));
    });
  };
  const std::jthread other(check);
  check();
}

TEST(Compiled, CallsRecurseDivergeAndPassStructs) {
  expect_results(compiled(R"(
    struct Pair { char tag; double values[3]; };
    __device__ __noinline__ int fibonacci(int n) {
      volatile int kept[2] = {n, n};
      return n < 2 ? n : fibonacci(kept[n & 1] - 1) + fibonacci(kept[0] - 2);
    }
    __device__ __noinline__ Pair turn(Pair pair, int i) {
      pair.values[i % 3] += fibonacci(i % 11) + pair.tag;
      return pair;
    })",
                          R"(
    Pair pair{3, {1, 2, 4}};
    if (i % 2 == 1) pair = turn(pair, i);
    out[i] = pair.values[i % 3] + (__activemask() == ~0U);)"),
                 0, [](int i) {
                   const std::array fibonacci{0, 1, 1, 2, 3, 5, 8, 13, 21, 34, 55};
                   return 1.0 + (1 << i % 3) + i % 2 * (fibonacci[i % 11] + 3);
                 });
}

TEST(Compiled, IndirectCallsAndStoredAddresses) {
  expect_results(compiled(R"(
    __device__ int twice(int x) { return 2 * x; }
    __device__ int square(int x) { return x * x; }
    __device__ int (*table[])(int) = {twice, square};
    __device__ int numbers[] = {5, 6, 7};
    struct __attribute__((packed)) Packed { char tag; int* second; };
    __device__ Packed packed{1, numbers + 1};
    __device__ const char* words[] = {"a", "bc"};
    struct Shape { __device__ virtual int sides() const { return 0; } };
    struct Square : Shape { __device__ int sides() const override { return 4; } };
    __device__ __noinline__ int sides(const Shape& shape) { return shape.sides(); })",
                          R"(
    out[i] = table[i % 2](i) + packed.second[i % 2] + words[i % 2][i % 2] +
             (i % 3 == 0 ? sides(Square()) : sides(Shape())) + sin(1e22 * (i > 0));)"),
                 1e-11, [](int i) {
                   return (i % 2 == 0 ? 2 * i + 6 + 'a' : i * i + 7 + 'c') + (i % 3 == 0 ? 4 : 0) +
                          std::sin(i > 0 ? 1e22 : 0);
                 });
}

TEST(Compiled, ExchangesMeetAcrossBranches) {
  expect_results(compiled("", R"(
    int value = i;
    for (int round = 0; round < 3; ++round) {
      if (i % 2 == round % 2) {
        asm volatile("shfl.sync.bfly.b32 %0, %0, 1, 31, -1; // Even" : "+r"(value));
      } else {
        asm volatile("shfl.sync.bfly.b32 %0, %0, 1, 31, -1; add.s32 %0, %0, 100;" : "+r"(value));
      }
    }
    out[i] = value + 1000 * __popc(__match_any_sync(~0U, i % 32 / 5));)"),
                 0, [](int i) { return (i ^ 1) + i % 2 * 300.0 + (i % 32 < 30 ? 5000 : 2000); });
}

TEST(Compiled, VariablesCanOutliveALaunch) {
  const Module module = compiled("__device__ int total[2] = {4}; __device__ int other;",
                                 "if (i == 0) total[total[1]] += 3 + other;");
  const Variables variables = module.new_variables();
  const std::array<std::byte, 8> parameter{};
  const auto run = [&] {
    module.launch("test", {.parameters = parameter, .variables = &variables});
  };
  run();
  run();
  EXPECT_EQ(variables.find("total")[0], std::byte{10});
  EXPECT_TRUE(variables.find("missing").empty());
  variables.find("total")[4] = std::byte{2};
  EXPECT_TRUE(throws(run, out_of_bounds, "touches byte 0 after"));
}

TEST(Compiled, FaultsNameTheLineOfTheSource) {
  const Module module = compiled("", "out[i + 1] = 0;");
  EXPECT_TRUE(throws([&] { results_of(module); }, out_of_bounds, "block 0, warp 2, at "));
  EXPECT_TRUE(throws([&] { results_of(module); }, out_of_bounds, ".cu:4"));
}

}  // namespace
}  // namespace estoc::sim::testing
