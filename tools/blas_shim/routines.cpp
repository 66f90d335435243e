// Checks the arguments and returns early as the reference BLAS does, and calls the library.
#include "blas_shim/routines.hpp"

#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "blas_shim/matrices.hpp"
#include "estoc/linalg.hpp"

/// The program's, or another library's. It is null if there is none.
// NOLINTNEXTLINE(*-identifier-naming)
extern "C" [[gnu::weak]] void xerbla_(const char* name, const int* position, std::size_t length);

namespace estoc::blas_shim {
namespace {

char upper_case(char letter) {
  return letter >= 'a' && letter <= 'z' ? static_cast<char>(letter - 'a' + 'A') : letter;
}

bool is(char option, std::string_view letters) { return letters.contains(upper_case(option)); }

/// BLAS has no way to tell of a failure, and going on would give a wrong result.
[[noreturn]] void stop(const Symbol& symbol, const char* reason) {
  std::fprintf(stderr, "estoc: %s failed: %s\n", symbol.name, reason);
  std::abort();
}

/// Each rule comes with its argument's position. The first that is broken goes to `xerbla_`.
bool passes(const Symbol& symbol, std::initializer_list<std::pair<int, bool>> rules) {
  const auto* const broken = std::ranges::find(rules, false, &std::pair<int, bool>::second);
  if (broken == rules.end()) return true;
  if (xerbla_ == nullptr) {
    stop(symbol, ("argument " + std::to_string(broken->first) + " has an illegal value").c_str());
  }
  std::array<char, 7> name{"      "};
  std::ranges::transform(std::string_view(symbol.name), name.begin(), upper_case);
  xerbla_(name.data(), &broken->first, name.size() - 1);
  return false;
}

/// Calls `compute` on a view of the result.
void write(const Symbol& symbol, const Matrix& result, Operand::Use use, Part part,
           const auto& compute) {
  try {
    const Operand out(result, use, part);
    compute(out.view());
    out.store();
  } catch (const std::exception& error) {
    stop(symbol, error.what());
  }
}

Operand::Use use_with(Scalar beta) { return beta == 0 ? Operand::overwritten : Operand::kept; }

/// The matrix that is `rows` by `columns` once `trans` is applied to it.
Matrix stored(const void* data, DataType type, char trans, int rows, int columns, int leading) {
  if (!is(trans, "N")) std::swap(rows, columns);
  return {data, type, rows, columns, leading};
}

Factor applied(char trans, const Operand& operand) {
  if (is(trans, "N")) return operand.view();
  const Factor turned = transposed(operand.view());
  return is(trans, "C") && is_complex(turned.type) ? conjugated(turned) : turned;
}

/// `result *= beta`, as a product whose K is zero.
void scale(const Symbol& symbol, const Matrix& result, Scalar beta,
           std::optional<Triangle> triangle = {}) {
  if (beta == 1) return;
  const Part part = !triangle ? Part::whole : triangle->lower ? Part::lower : Part::upper;
  write(symbol, result, use_with(beta), part, [&](const ArrayView& out) {
    gemm(Operand({nullptr, result.type, result.rows, 0, result.rows}).view(),
         Operand({nullptr, result.type, 0, result.columns, 1}).view(), out,
         {.beta = beta, .c = out, .triangle = triangle});
  });
}

}  // namespace

void general(const Symbol& symbol, char trans_a, char trans_b, int m, int n, int k, Scalar alpha,
             const void* a, int lda, const void* b, int ldb, Scalar beta, void* c,
             int ldc) noexcept {
  const Matrix first = stored(a, symbol.type, trans_a, m, k, lda);
  const Matrix second = stored(b, symbol.type, trans_b, k, n, ldb);
  const Matrix result{c, symbol.type, m, n, ldc};
  const bool valid = passes(symbol, {{1, is(trans_a, "NTC")},
                                     {2, is(trans_b, "NTC")},
                                     {3, m >= 0},
                                     {4, n >= 0},
                                     {5, k >= 0},
                                     {8, first.is_valid()},
                                     {10, second.is_valid()},
                                     {13, result.is_valid()}});
  if (!valid || m == 0 || n == 0) return;
  if (alpha == 0 || k == 0) return scale(symbol, result, beta);
  write(symbol, result, use_with(beta), Part::whole, [&](const ArrayView& out) {
    gemm(applied(trans_a, Operand(first)), applied(trans_b, Operand(second)), out,
         {.alpha = alpha, .beta = beta, .c = out});
  });
}

void symmetric(const Symbol& symbol, Routine routine, char side, char uplo, int m, int n,
               Scalar alpha, const void* a, int lda, const void* b, int ldb, Scalar beta, void* c,
               int ldc) noexcept {
  const bool left = is(side, "L");
  const Matrix square{a, symbol.type, left ? m : n, left ? m : n, lda};
  const Matrix other{b, symbol.type, m, n, ldb};
  const Matrix result{c, symbol.type, m, n, ldc};
  const bool valid = passes(symbol, {{1, is(side, "LR")},
                                     {2, is(uplo, "UL")},
                                     {3, m >= 0},
                                     {4, n >= 0},
                                     {7, square.is_valid()},
                                     {9, other.is_valid()},
                                     {12, result.is_valid()}});
  if (!valid || m == 0 || n == 0) return;
  if (alpha == 0) return scale(symbol, result, beta);
  write(symbol, result, use_with(beta), Part::whole, [&](const ArrayView& out) {
    gemm(gemm_call(
        {routine,
         Operand(square).view(),
         Operand(other).view(),
         out,
         {.alpha = alpha, .beta = beta, .c = out, .lower = is(uplo, "L"), .left = left}}));
  });
}

void update(const Symbol& symbol, Routine routine, char uplo, char trans, int n, int k,
            Scalar alpha, const void* a, int lda, const void* b, int ldb, Scalar beta, void* c,
            int ldc) noexcept {
  const bool lower = is(uplo, "L");
  const bool hermitian = is_hermitian(routine);
  const char* const transposes = hermitian ? "NC" : is_complex(symbol.type) ? "NT" : "NTC";
  const Matrix first = stored(a, symbol.type, trans, n, k, lda);
  const Matrix second = stored(b, symbol.type, trans, n, k, ldb);
  const Matrix result{c, symbol.type, n, n, ldc};
  const bool valid = passes(symbol, {{1, is(uplo, "UL")},
                                     {2, is(trans, transposes)},
                                     {3, n >= 0},
                                     {4, k >= 0},
                                     {7, first.is_valid()},
                                     {9, !takes_b(routine) || second.is_valid()},
                                     {takes_b(routine) ? 12 : 10, result.is_valid()}});
  if (!valid || n == 0) return;
  if (alpha == 0 || k == 0) return scale(symbol, result, beta, Triangle{lower, hermitian});
  write(
      symbol, result, use_with(beta), lower ? Part::lower : Part::upper, [&](const ArrayView& out) {
        const Operand own(first);
        std::optional<Operand> other;
        BlasCall call{
            routine, applied(trans, own), {}, out, {.alpha = alpha, .beta = beta, .lower = lower}};
        if (takes_b(routine)) call.b = applied(trans, other.emplace(second));
        gemm(gemm_call(call));
      });
}

void triangular(const Symbol& symbol, bool solves, char side, char uplo, char trans, char diagonal,
                int m, int n, Scalar alpha, const void* a, int lda, void* b, int ldb) noexcept {
  const bool left = is(side, "L");
  const Matrix square{a, symbol.type, left ? m : n, left ? m : n, lda};
  const Matrix result{b, symbol.type, m, n, ldb};
  const bool valid = passes(symbol, {{1, is(side, "LR")},
                                     {2, is(uplo, "UL")},
                                     {3, is(trans, "NTC")},
                                     {4, is(diagonal, "UN")},
                                     {5, m >= 0},
                                     {6, n >= 0},
                                     {9, square.is_valid()},
                                     {11, result.is_valid()}});
  if (!valid || m == 0 || n == 0) return;
  if (alpha == 0) return scale(symbol, result, 0);
  if (solves) scale(symbol, result, alpha);
  const bool lower = is(uplo, "L") == is(trans, "N");
  const bool unit = is(diagonal, "U");
  write(symbol, result, Operand::replaced, Part::whole, [&](const ArrayView& out) {
    const Operand triangle(square);
    const Operand other(result);
    if (solves) {
      linalg::solve_triangular(applied(trans, triangle), other.view(), out,
                               {.upper = !lower, .left = left, .unitriangular = unit});
    } else {
      trmm(applied(trans, triangle), other.view(), out,
           {.alpha = alpha, .lower = lower, .left = left, .unit_diagonal = unit});
    }
  });
}

}  // namespace estoc::blas_shim
