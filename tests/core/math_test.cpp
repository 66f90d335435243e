// Arithmetic on vectors and complex numbers, and the elementwise functions' error bounds.
#include <complex>
#include <iomanip>

#include "core/number_checks.hpp"
#include "support/random.hpp"

namespace estoc::testing {
namespace {

using Math = InBothPlaces;
using FullMath = InBothPlaces;

/// Random patterns. Half lie near 1, where sums keep both terms, and some are special.
Numbers random_numbers(DataType type, int count) {
  const auto [bits, exponent_bits, fraction_bits, largest, lowest] = Numbers::format_of(type);
  const int64_t unit = int64_t{1} << fraction_bits;
  const int64_t infinity = ((1 << exponent_bits) - 1) * unit;
  const int64_t one = ((1 << exponent_bits) / 2 - 1) * unit;
  Random random(bits);
  std::vector<uint64_t> codes(count);
  for (uint64_t& code : codes) {
    code = random.one_in(8) ? random.pick<int64_t>({0, 1, one, infinity - 1, infinity, ~0ULL >> 1})
           : random.one_in(2) ? random.between(one - 4 * unit, one + 4 * unit)
                              : random.between(0, infinity);
    code ^= uint64_t{random.one_in(2)} << (bits - 1);
  }
  return {type, codes};
}

/// `a * b + c` as a double that a narrower format rounds as it would the exact value.
double exact_fma(double a, double b, double c) {
  const double sum = a * b + c;
  const double lost = std::abs(c) > std::abs(a * b) ? c - sum + a * b : a * b - sum + c;
  const bool nudge = std::isfinite(lost) && lost != 0 && std::bit_cast<uint64_t>(sum) % 2 == 0;
  return nudge ? std::nextafter(sum, lost * INFINITY) : sum;
}

template <class T, int N>
void expect_arithmetic(Place place, const std::string& name) {
  constexpr DataType type = data_type_of<T>;
  const Numbers in = random_numbers(type, 3 * N * 4000);
  const Numbers out = in.through<Calculating<T, N>>(place, name, 0, 3 * N, type, 11 * N);
  const auto least = [](double a, double b) { return std::isnan(b) ? b : std::min(a, b); };
  const auto most = [](double a, double b) { return std::isnan(b) ? b : std::max(a, b); };
  for (int64_t index = 0; index < in.size() / 3; ++index) {
    const int64_t group = index / N;
    const auto operand = [&](int which, int64_t lane) {
      return in[(group * 3 + which) * N + lane];
    };
    const double a = operand(0, index % N), b = operand(1, index % N), c = operand(2, index % N);
    const double wanted[] = {a + b,
                             operand(2, 0) - a,
                             a * operand(1, 0),
                             a / b,
                             -a,
                             exact_fma(a, b, c),
                             least(a, b),
                             most(a, b),
                             least(most(a, operand(1, 0)), c),
                             std::abs(a),
                             most(a, 0)};
    for (int operation = 0; operation < 11; ++operation) {
      const double found = out[(group * 11 + operation) * N + index % N];
      const bool either_zero = operation >= 6 && operation <= 8 && found == wanted[operation];
      ASSERT_TRUE(either_zero || (operation == 10 && a == 0 && found == 0) ||
                  identical(found, Numbers::rounded(type, wanted[operation])))
          << name << " operation " << operation << " on " << a << ", " << b << ", " << c
          << " gives " << found << ", not " << wanted[operation];
    }
  }
}

TEST_P(Math, VectorArithmeticRoundsEachLaneOnce) {
  expect_arithmetic<f16, 4>(GetParam(), "Calculating<f16, 4>");
  expect_arithmetic<f16, 3>(GetParam(), "Calculating<f16, 3>");
  expect_arithmetic<bf16, 8>(GetParam(), "Calculating<bf16, 8>");
  expect_arithmetic<bf16, 1>(GetParam(), "Calculating<bf16, 1>");
  expect_arithmetic<float, 2>(GetParam(), "Calculating<float, 2>");
}

TEST_P(Math, PackedLanesTakeRunTimeIndices) {
  Random random(2);
  std::vector<uint64_t> codes(32 * 40);
  for (uint64_t& code : codes) code = random.between(0, 15);
  const Numbers in(DataType::i4, codes);
  const Numbers out = in.through<Reversing>(GetParam(), "Reversing", 27, 32, DataType::i8, 32);
  for (int index = 0; index < in.size(); ++index) {
    const int lane = index % 32;
    ASSERT_EQ(out[index], in[index - lane + (lane < 27 ? 26 - lane : lane)]) << index;
  }
}

template <class T>
void expect_complex_arithmetic(Place place, const std::string& name) {
  using Wide = std::complex<long double>;
  using Range = std::numeric_limits<T>;
  const Numbers in = random_numbers(data_type_of<T>, 4 * 20000);
  const Numbers out = in.through<ComplexCalculating<T>>(place, name, 0, 4, data_type_of<T>, 6);
  const auto finite = [](Wide z) { return std::isfinite(std::abs(z)); };
  for (int64_t index = 0; index < in.size() / 4; ++index) {
    const Wide a(in[4 * index], in[4 * index + 1]);
    const Wide b(in[4 * index + 2], in[4 * index + 3]);
    const auto found = [&](int at) { return Wide(out[6 * index + at], out[6 * index + at + 1]); };
    const auto close = [&](int at, Wide wanted, int epsilons) {
      const long double size = std::abs(wanted);
      return size * (1 + 8 * Range::epsilon()) > Range::max() ||
             std::abs(found(at) - wanted) <=
                 epsilons * Range::epsilon() * size + 2 * Range::denorm_min();
    };
    if (!finite(a) || std::isnan(std::abs(b))) {
      ASSERT_FALSE(finite(found(2))) << a << " / " << b;
    } else if (!finite(b)) {
      ASSERT_EQ(found(2), Wide()) << a << " / " << b;
    } else if (b == Wide()) {
      ASSERT_TRUE(identical(double(found(2).real()), double(a.real() / b.real()))) << a;
    } else {
      ASSERT_TRUE(close(0, a * b, 2)) << a << " * " << b << " gives " << found(0);
      ASSERT_TRUE(close(2, a / b, 3)) << a << " / " << b << " gives " << found(2);
      ASSERT_TRUE(close(4, std::abs(a), 3)) << "abs " << a << " gives " << found(4);
    }
  }
}

TEST_P(Math, ComplexArithmeticIsAccurateOverTheWholeRange) {
  expect_complex_arithmetic<float>(GetParam(), "ComplexCalculating<float>");
  expect_complex_arithmetic<double>(GetParam(), "ComplexCalculating<double>");
}

/// The bounds of docs/numbers.md, in the order of `Applying`.
struct Function {
  const char* name;
  double (*exact)(double x);
  double epsilons;
  double (*scale)(double x, double y) = [](double, double y) { return std::abs(y); };
  double relative = INFINITY;         ///< For results that do not round to zero in float16.
  double normal_relative = relative;  ///< For those that are normal in it.
};

double size_of_x(double x, double) { return std::abs(x); }

/// `x * gate`, with its limit at minus infinity.
double gated(double x, double gate) { return gate == 0 ? 0 : x * gate; }

const Function functions[] = {
    {"exp", [](double x) { return std::exp(x); }, 3},
    {"log", [](double x) { return std::log(x); }, 4,
     [](double, double y) { return std::max(1.0, std::abs(y)); }},
    {"sqrt", [](double x) { return std::sqrt(x); }, 3},
    {"tanh", [](double x) { return std::tanh(x); }, 3},
    {"sigmoid", [](double x) { return 1 / (1 + std::exp(-x)); }, 4,
     [](double, double) { return 1.0; }, 3e-6},
    {"silu", [](double x) { return gated(x, 1 / (1 + std::exp(-x))); }, 4, size_of_x, 3e-6},
    {"gelu_tanh",
     [](double x) {
       return gated(x, 1 / (1 + std::exp(-std::sqrt(8 / M_PI) * (x + 0.044715 * x * x * x))));
     },
     4, size_of_x, 6e-6},
    {"gelu", [](double x) { return gated(x, std::erfc(-x / std::sqrt(2.0)) / 2); }, 7, size_of_x,
     2e-4, 4e-5}};

/// Tries every `stride`th float, and more densely those of everyday size.
void expect_bounds(Place place, int stride) {
  std::vector<uint64_t> codes;
  const auto add = [&](uint32_t code) { codes.insert(codes.end(), {code, code | 1U << 31}); };
  for (uint32_t code = 0; code < 1U << 31; code += 16 * stride + 1) add(code);
  for (uint32_t code = 0x3c000000; code < 0x43000000; code += stride) add(code);
  for (const uint32_t code : {1, 0x800000, 0x3f800000, 0x7f7fffff, 0x7f800000}) add(code);
  const Numbers in(DataType::f32, codes);
  for (int variant = 0; const Function& function : functions) {
    const Numbers out = in.through<Applying>(place, "Applying", variant++, 2, DataType::f32, 2);
    double worst = 0;
    for (int64_t index = 0; index < in.size(); ++index) {
      const double x = in[index];
      const double y = function.exact(x);
      bool right = identical(out[index], float(y)) || (y == 0 && out[index] == 0);
      if (std::isfinite(x) && std::isfinite(float(y))) {
        const double error = std::abs(out[index] - y);
        const double epsilons = (error - 0x1p-148) / (0x1p-23 * function.scale(x, y));
        const double relative =
            std::abs(y) < 0x1p-14 ? function.relative : function.normal_relative;
        right = epsilons <= function.epsilons &&
                (std::abs(y) <= 0x1p-25 || error <= relative * std::abs(y));
        worst = std::max(worst, epsilons);
      }
      ASSERT_TRUE(right) << std::setprecision(9) << function.name << "(" << x << ") gives "
                         << out[index] << ", not " << y;
    }
    ::testing::Test::RecordProperty(function.name, std::to_string(worst));
  }
}

TEST_P(Math, FunctionsKeepTheirBounds) { expect_bounds(GetParam(), 2003); }

TEST_P(FullMath, FunctionsKeepTheirBounds) { expect_bounds(GetParam(), 31); }

ESTOC_TEST_IN_BOTH_PLACES(Math);
ESTOC_TEST_IN_BOTH_PLACES(FullMath);

}  // namespace
}  // namespace estoc::testing
