// What the examples' `main`s share: sizes from the command line, a check, and a timer.
#pragma once

#include <cmath>
#include <cstdio>
#include <cstdlib>

#include "estoc/core/numbers.hpp"
#include "estoc/host/fill.hpp"
#include "estoc/host/launch.hpp"
#include "estoc/host/tensor.hpp"

namespace example {

using namespace estoc;

inline bool simulated() {
  cudaDeviceProp properties{};
  check_cuda(cudaGetDeviceProperties(&properties, 0), "finding a GPU");
  return std::strncmp(properties.name, "simulated", 9) == 0;
}

/// Calls `body` with the sizes on the command line, or else with those that suit the device.
template <int Count, class Body>
[[gnu::cold]] int run(int count, char** arguments, Coord<Count> on_a_gpu,
                      Coord<Count> in_the_simulator, const Body& body) try {
  Coord<Count> sizes = simulated() ? in_the_simulator : on_a_gpu;
  for (int index = 0; index < Count && count > 1; ++index) {
    char* end = nullptr;
    sizes[index] = count == Count + 1 ? std::strtoll(arguments[index + 1], &end, 10) : 0;
    if (sizes[index] < 1 || sizes[index] > 1 << 20 || *end != '\0') {
      throw_error("give %d sizes from 1 to 2^20, or none", Count);
    }
  }
  return body(sizes) ? 0 : 1;
} catch (const Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}

/// Prints `amount` per second, in millions of millions: the median of nine bursts of 16 launches.
template <class Launch>
[[gnu::cold]] void print_rate(double amount, const char* unit, const Launch& launch) {
  if (simulated()) return;
  cudaEvent_t start = nullptr;
  cudaEvent_t stop = nullptr;
  check_cuda(cudaEventCreate(&start), "timing");
  check_cuda(cudaEventCreate(&stop), "timing");
  float times[9];
  for (float& time : times) {
    launch();
    cudaEventRecord(start);
    for (int turn = 0; turn < 16; ++turn) launch();
    cudaEventRecord(stop);
    check_cuda(cudaEventSynchronize(stop), "timing");
    cudaEventElapsedTime(&time, start, stop);
  }
  std::qsort(times, 9, sizeof(float), [](const void* a, const void* b) {
    return *static_cast<const float*>(a) < *static_cast<const float*>(b) ? -1 : 1;
  });
  std::printf("%.1f us, %.4g %s\n", times[4] / 16 * 1e3, amount / (times[4] / 16) * 1e-9, unit);
}

/// `a` is M by K and row-major, and `b` is K by N and column-major, as a layer's weights are.
struct Product {
  Tensor<bf16, 2> a;
  Tensor<bf16, 2> b;
  Tensor<bf16, 2> d;

  [[gnu::cold]] explicit Product(Coord<3> size)
      : a({size[0], size[2]}), b({size[2], size[1]}, ColumnMajor{}), d({size[0], size[1]}) {
    fill_normal(a, /*seed=*/1);
    fill_normal(b, /*seed=*/2);
  }

  /// Runs `launch`, compares some 64 of `d`'s rows and columns with `finish(sum, column)` in double
  /// precision, and times it.
  template <class Launch, class Finish>
  bool check(const Launch& launch, const Finish& finish) {
    launch();
    const auto [m, n] = d.extents();
    const int64_t k = a.extents()[1];
    const auto left = a.read_host();
    const auto right = b.read_host();
    const auto found = d.read_host();
    double worst = 0;
    for (int64_t row = m - 1; row >= 0; row -= m / 64 | 1) {
      for (int64_t column = n - 1; column >= 0; column -= n / 64 | 1) {
        double sum = 0;
        for (int64_t at = 0; at < k; ++at) sum += double(left(row, at)) * double(right(at, column));
        const double wanted = finish(sum, column);
        const double error = std::abs(double(found(row, column)) - wanted) /
                             (std::abs(wanted) * 0x1p-8 + double(k) * 0x1p-20);
        if (!(error <= worst)) worst = error != error ? INFINITY : error;
      }
    }
    std::printf("%s: the worst error is %.2f of what rounding allows\n",
                worst <= 1 ? "right" : "WRONG", worst);
    print_rate(2.0 * double(m) * double(n) * double(k), "TFLOP/s", launch);
    return worst <= 1;
  }

  template <class Launch>
  bool check(const Launch& launch) {
    return check(launch, [](double sum, int64_t /*column*/) { return sum; });
  }
};

/// The `main` of a GEMM: `body` gets a `Product` of the sizes M, N and K.
template <class Body>
int run_product(int count, char** arguments, const Body& body) {
  return run<3>(count, arguments, {4096, 4096, 4096}, {200, 296, 424}, [&](Coord<3> size) {
    Product product(size);
    return body(product);
  });
}

}  // namespace example
