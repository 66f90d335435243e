// Compiles one instance of a kernel in kernels.cu, and runs one block of it on the tests' device.
#pragma once

#include <gtest/gtest.h>

#include <fstream>
#include <regex>
#include <sstream>

#include "runtime/views.hpp"
#include "support/random.hpp"
#include "support/test_array.hpp"
#include "tile/job.hpp"

namespace estoc::testing {

using runtime::text;

inline std::string file_text(const std::string& name) {
  std::ostringstream all;
  all << std::ifstream(ESTOC_SOURCE_DIR "/tests/tile/" + name).rdbuf();
  return std::regex_replace(all.str(), std::regex("#pragma once|#include \"tile/job.hpp\""), "");
}

inline TensorView<void, 2> matrix_of(const ArrayView& view) {
  return {view.data, {view.extents[0], view.extents[1]}, {view.strides[0], view.strides[1]}};
}

/// Whole numbers from `-most` to `most`.
inline TestArray small_numbers(const ArraySpec& spec, Random& random, int most = 100) {
  TestArray array(spec);
  array.fill([&] { return double(random.between(-most, most)); });
  return array;
}

/// `prepare` may change the job, whose views are on the device by then.
inline void run(const std::string& kernel, int threads, const std::array<TestArray*, 3>& arrays,
                const std::function<void(Job&)>& prepare = {}) {
  static const std::string kernels = file_text("job.hpp") + file_text("kernels.cu");
  std::array<ArrayView, 3> views;
  for (int index = 0; index < 3; ++index) {
    if (arrays[index] != nullptr) views[index] = arrays[index]->on_device();
  }
  Job job{{}, {}, matrix_of(views[0]), matrix_of(views[1]), matrix_of(views[2]), {}};
  if (prepare) prepare(job);
  test_device()
      .kernel({"tile", text(kernels, "using namespace estoc;\nusing namespace estoc::testing;\n",
                            "extern \"C\" __global__ void __launch_bounds__(", threads,
                            ") tile(const __grid_constant__ Job job) {\n",
                            "isa::wait_for_previous_kernel();\n", kernel, "(job);\n}")})
      .launch({.threads = unsigned(threads), .shared_bytes = 96 * 1024},
              std::as_bytes(std::span(&job, 1)), nullptr, views);
  for (TestArray* array : arrays) {
    if (array != nullptr) array->fetch();
  }
}

/// Every element is `expected(row, column)`, where NaN means unwritten, and the guards are whole.
inline ::testing::AssertionResult holds(const TestArray& array,
                                        const std::function<double(int64_t, int64_t)>& expected) {
  for (int64_t row = 0; row < array.extents()[0]; ++row) {
    for (int64_t column = 0; column < array.extents()[1]; ++column) {
      const double found = array.at({row, column});
      const double wanted = expected(row, column);
      if (found != wanted && !(std::isnan(found) && std::isnan(wanted))) {
        return ::testing::AssertionFailure()
               << "at " << row << ", " << column << ": " << found << " is not " << wanted;
      }
    }
  }
  return ::testing::AssertionResult(array.guards_intact()) << "a guard was overwritten";
}

inline double at_or(const TestArray& array, int64_t row, int64_t column, double otherwise) {
  const bool inside = Coord{array.extents()[0], array.extents()[1]}.contains({row, column});
  return inside ? array.at({row, column}) : otherwise;
}

}  // namespace estoc::testing
