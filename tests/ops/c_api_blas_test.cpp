// The C API's complex numbers and BLAS routines, on whole numbers, whose results are exact.
#include <array>
#include <complex>
#include <limits>

#include "estoc/estoc.h"
#include "support/c_status.hpp"

namespace estoc::testing {
namespace {

using Number = std::complex<float>;
using namespace std::complex_literals;

constexpr int side = 3;
constexpr float unread = std::numeric_limits<float>::quiet_NaN();

struct Square {
  std::array<Number, std::size_t{side} * side> values;

  explicit Square(const auto& element) {
    for (int index = 0; index < side * side; ++index) {
      values[index] = element(index / side, index % side);
    }
  }

  Number operator()(int row, int column) const { return values[row * side + column]; }

  [[nodiscard]] Square operator*(const Square& right) const {
    return Square([&](int row, int column) {
      Number sum = 0;
      for (int k = 0; k < side; ++k) sum += (*this)(row, k) * right(k, column);
      return sum;
    });
  }

  [[nodiscard]] Square turned(bool conjugate) const {
    return Square([&](int i, int j) { return conjugate ? conj((*this)(j, i)) : (*this)(j, i); });
  }

  estoc_tensor tensor() { return estoc_matrix(values.data(), ESTOC_C64, side, side, side, 1); }
};

Square numbers(int seed) {
  return Square([&](int i, int j) { return Number(float(seed + i - 2 * j), float(i * j - seed)); });
}

struct CApiBlas : ::testing::Test {
  Square first = numbers(1);
  Square second = numbers(2);
  Square before = numbers(3);
  Square result = before;
  estoc_tensor a = first.tensor();
  estoc_tensor b = second.tensor();
  estoc_tensor out = result.tensor();
  estoc_gemm_options options = estoc_gemm_defaults();

  /// Checks the result, and resets it.
  void expect(const auto& element) {
    EXPECT_EQ(result.values, Square(element).values);
    result = before;
  }
};

TEST_F(CApiBlas, GemmTakesComplexScalarsAndConjugates) {
  options.alpha_imag = 2;
  options.beta_imag = -1;
  b.conjugated = 1;
  EXPECT_OK(estoc_gemm(&a, &b, &out, &out, &options));
  const Square product = first * second.turned(true).turned(false);
  expect([&](int i, int j) { return (1.F + 2if) * product(i, j) + (1.F - 1if) * before(i, j); });
}

TEST_F(CApiBlas, UpdatesWriteOneTriangle) {
  for (const bool hermitian : {false, true}) {
    options.alpha_imag = 0;
    options.upper = 0;
    EXPECT_OK((hermitian ? estoc_herk : estoc_syrk)(&a, nullptr, &out, &options));
    const Square own = first * first.turned(hermitian);
    expect([&](int i, int j) { return i >= j ? own(i, j) : before(i, j); });

    options.alpha_imag = 2;
    options.upper = 1;
    EXPECT_OK((hermitian ? estoc_her2k : estoc_syr2k)(&a, &b, &out, &out, &options));
    const Square product = first * second.turned(hermitian);
    const Square half([&](int i, int j) { return (1.F + 2if) * product(i, j); });
    expect([&](int i, int j) {
      const Number sum = before(i, j) + half(i, j) + half.turned(hermitian)(i, j);
      return i > j ? before(i, j) : i == j && hermitian ? sum.real() : sum;
    });
  }
}

TEST_F(CApiBlas, ProductsReadOneTriangle) {
  const Square whole = first;
  first = Square([&](int i, int j) { return i >= j ? whole(i, j) : unread; });
  EXPECT_OK(estoc_symm(&a, &b, nullptr, &out, nullptr));
  expect(Square([&](int i, int j) { return i >= j ? whole(i, j) : whole(j, i); }) * second);
  EXPECT_OK(estoc_hemm(&a, &b, nullptr, &out, nullptr));
  expect(Square([&](int i, int j) {
           return i == j ? whole(i, j).real() : i > j ? whole(i, j) : conj(whole(j, i));
         }) *
         second);
  options.right = 1;
  options.unit_diagonal = 1;
  EXPECT_OK(estoc_trmm(&a, &b, &out, &options));
  expect(second * Square([&](int i, int j) { return i > j ? whole(i, j) : float(i == j); }));
}

TEST_F(CApiBlas, ExplainsARoutineInAnyPrecision) {
  a = estoc_matrix(nullptr, ESTOC_F32, 4096, 1024, 1024, 1);
  out = estoc_matrix(nullptr, ESTOC_F32, 4096, 4096, 4096, 1);
  options.routine = ESTOC_SYRK;
  const auto workspace = [&](int32_t precision) {
    options.precision = precision;
    estoc_explanation* explanation = nullptr;
    size_t bytes = 0;
    EXPECT_OK(estoc_gemm_explain(&a, nullptr, nullptr, &out, &options, "90", &explanation));
    EXPECT_OK(estoc_explanation_workspace_bytes(explanation, &bytes));
    estoc_explanation_destroy(explanation);
    return bytes;
  };
  EXPECT_LT(workspace(ESTOC_AS_TF32), workspace(ESTOC_FULL));
}

TEST_F(CApiBlas, TakesStructsFromBeforeTheyHadTheseFields) {
  options.size = offsetof(estoc_gemm_options, alpha_imag);
  options.alpha_imag = 5;
  options.upper = -1;
  a.size = offsetof(estoc_tensor, conjugated);
  a.conjugated = 1;
  EXPECT_OK(estoc_syrk(&a, nullptr, &out, &options));
  const Square own = first * first.turned(false);
  expect([&](int i, int j) { return i >= j ? own(i, j) : before(i, j); });
}

TEST_F(CApiBlas, NamesABadArgumentAndWritesNothing) {
  const auto refuses = [&](const char* text) {
    EXPECT_TRUE(failed(estoc_gemm(&a, &b, nullptr, &out, &options), ESTOC_BAD_ARGUMENT, text));
  };
  EXPECT_TRUE(failed(estoc_symm(&a, nullptr, nullptr, &out, nullptr), ESTOC_BAD_ARGUMENT,
                     "estoc_symm: b is null"));
  options.alpha_imag = 1;
  EXPECT_TRUE(failed(estoc_herk(&a, nullptr, &out, &options), ESTOC_ERROR,
                     "herk: alpha has an imaginary part"));
  options.upper = 2;
  refuses("a GEMM takes none of them");
  options.routine = ESTOC_TRMM;
  refuses("options.upper is 2; it must be 0 or 1");
  a.conjugated = -1;
  refuses("a.conjugated is -1");
  options.routine = 8;
  refuses("options.routine is 8");
  expect(before);
}

}  // namespace
}  // namespace estoc::testing
