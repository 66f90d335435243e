// Runs a job of number_jobs.hpp in either place, and says by definition what its numbers should be.
#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <cstring>
#include <fstream>
#include <sstream>
#include <vector>

#include "core/number_jobs.hpp"
#include "runtime/kernels.hpp"
#include "support/test_array.hpp"

namespace estoc::testing {

enum class Place : uint8_t { host, device };

inline std::ostream& operator<<(std::ostream& stream, Place place) {
  return stream << (place == Place::host ? "host" : "device");
}

class InBothPlaces : public ::testing::TestWithParam<Place> {};

#define ESTOC_TEST_IN_BOTH_PLACES(Suite)                                           \
  INSTANTIATE_TEST_SUITE_P(, Suite, ::testing::Values(Place::host, Place::device), \
                           ::testing::PrintToStringParamName())

/// Packed elements of one format, read and made with none of the library's code.
class Numbers {
 public:
  /// A format's definition. An integer has no exponent.
  struct Format {
    int bits;
    int exponent_bits;
    int fraction_bits;
    double largest;
    double lowest = -largest;
  };

  static Format format_of(DataType type) {
    static const Format formats[] = {{16, 5, 10, 65504},
                                     {16, 8, 7, 3.3895313892515355e38},
                                     {32, 8, 23, std::numeric_limits<float>::max()},
                                     {64, 11, 52, std::numeric_limits<double>::max()},
                                     {32, 8, 10, 3.4011621342146535e38},
                                     {8, 4, 3, 448},
                                     {8, 5, 2, 57344},
                                     {4, 2, 1, 6},
                                     {8, 0, 0, 127, -128},
                                     {8, 0, 0, 255, 0},
                                     {4, 0, 0, 7, -8},
                                     {4, 0, 0, 15, 0},
                                     {32, 0, 0, 2147483647, -2147483648.0}};
    return formats[int(type)];
  }

  static double value_of(DataType type, uint64_t code) {
    const auto [bits, exponent_bits, fraction_bits, largest, lowest] = format_of(type);
    if (type == DataType::f64) return std::bit_cast<double>(code);
    if (exponent_bits == 0) return double(code) - (double(code) > largest ? 1LL << bits : 0);
    code >>= bits - 1 - exponent_bits - fraction_bits;
    const int fraction = int(code % (1 << fraction_bits));
    const int exponent = int((code >> fraction_bits) % (1 << exponent_bits));
    const int bias = (1 << exponent_bits) / 2 - 1;
    double size = std::ldexp(fraction + (exponent > 0 ? 1 << fraction_bits : 0),
                             std::max(exponent, 1) - bias - fraction_bits);
    if (size > largest) size = fraction == 0 ? INFINITY : NAN;
    return code >> (exponent_bits + fraction_bits) != 0 ? -size : size;
  }

  /// The distance between the format's numbers just above a finite `x`'s magnitude.
  static double step_at(DataType type, double x) {
    const Format format = format_of(type);
    if (format.exponent_bits == 0) return 1;
    return std::ldexp(
        1, std::max(std::ilogb(x), 2 - (1 << format.exponent_bits) / 2) - format.fraction_bits);
  }

  static double rounded(DataType type, double x, Rounding rounding = Rounding::nearest_even,
                        bool saturate = false) {
    const Format format = format_of(type);
    const bool integer = format.exponent_bits == 0;
    if (std::isnan(x)) return integer ? 0 : type == DataType::e2m1 ? 6 : x;
    const bool inward =
        rounding == Rounding::toward_zero || rounding == (x < 0 ? Rounding::up : Rounding::down);
    double size = std::abs(x);
    if (std::isfinite(x)) {
      const double step = step_at(type, x);
      const auto steps = int64_t(std::min(size / step, 0x1p60));
      const double rest = size / step - double(steps);
      const bool up = rounding == Rounding::nearest_away ? rest >= 0.5
                      : rounding == Rounding::nearest_even
                          ? rest > 0.5 || (rest == 0.5 && steps % 2)
                          : rest > 0 && !inward;
      size = double(steps + up) * step;
    }
    const double result = std::copysign(size, x);
    if (integer) return std::clamp(result, format.lowest, format.largest) + 0.0;
    if (size <= format.largest) return result;
    if (saturate || (inward && std::isfinite(x))) return std::copysign(format.largest, x);
    return type == DataType::e4m3 ? NAN : std::copysign(INFINITY, x);
  }

  /// The elements start as a pattern that no test expects throughout.
  Numbers(DataType type, int64_t count)
      : type_(type),
        bits_(format_of(type).bits),
        count_(count),
        words_(round_up<int64_t>(count * bits_, 128) / 64, 0xa5a5a5a5a5a5a5a5) {}

  Numbers(DataType type, const std::vector<uint64_t>& codes) : Numbers(type, std::ssize(codes)) {
    for (int64_t at = 0; const uint64_t code : codes) {
      words_[at / 64] = (words_[at / 64] & ~(mask() << at % 64)) | (code & mask()) << at % 64;
      at += bits_;
    }
  }

  [[nodiscard]] int64_t size() const { return count_; }

  [[nodiscard]] uint64_t code(int64_t index) const {
    return words_[index * bits_ / 64] >> index * bits_ % 64 & mask();
  }

  double operator[](int64_t index) const { return value_of(type_, code(index)); }

  /// Runs `Work`, which `name` spells, on groups of `reads` elements that give `writes` each.
  template <class Work>
  [[nodiscard]] Numbers through(Place place, const std::string& name, int variant, int reads,
                                DataType type, int writes) const {
    EXPECT_EQ(count_ % reads, 0);
    const auto count = int(count_ / reads);
    Numbers result(type, int64_t{count} * writes);
    if (place == Place::device) {
      launch(name, {words_.data(), result.words_.data(), count, variant}, result.bytes());
    } else {
      const Job job{words_.data(), result.words_.data(), count, variant};
      for (int index = 0; index < count; ++index) Work::run(job, index);
    }
    return result;
  }

 private:
  [[nodiscard]] uint64_t mask() const { return ~uint64_t{0} >> (64 - bits_); }
  [[nodiscard]] int64_t bytes() const { return std::ssize(words_) * 8; }

  void launch(const std::string& name, const Job& job, int64_t out_bytes) const {
    std::ostringstream source;
    source << std::ifstream(ESTOC_SOURCE_DIR "/tests/core/number_jobs.hpp").rdbuf() << R"(
        #include "estoc/isa/control.hpp"
        using namespace estoc;
        extern "C" __global__ void job(testing::Job job) {
          isa::wait_for_previous_kernel();
          const int index = blockIdx.x * blockDim.x + threadIdx.x;
          if (index < job.count) testing::)"
           << name << "::run(job, index); }";
    runtime::Device& device = test_device();
    const runtime::Scratch in(device, bytes(), nullptr);
    const runtime::Scratch out(device, out_bytes, nullptr);
    device.copy(in.data(), job.in, bytes(), nullptr);
    device.copy(out.data(), job.out, out_bytes, nullptr);
    device.kernel({"job", source.str()})
        .launch({unsigned(ceil_div(job.count, 256)), 256},
                as_parameter(Job{in.data(), out.data(), job.count, job.variant}), nullptr,
                std::array{words_at(in.data(), bytes() / 4), words_at(out.data(), out_bytes / 4)});
    device.copy(job.out, out.data(), out_bytes, nullptr);
  }

  DataType type_;
  int bits_;
  int64_t count_;
  std::vector<uint64_t> words_;  ///< `new` aligns them to 16 bytes.
};

/// Tells the zeros apart, and not the NaNs.
inline bool identical(double a, double b) {
  return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
}

}  // namespace estoc::testing
