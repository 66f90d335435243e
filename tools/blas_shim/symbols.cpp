// The Fortran symbols. Every argument is a pointer, and the lengths of the texts are not needed.
#include <complex>

#include "blas_shim/routines.hpp"

using estoc::DataType;
using estoc::Routine;
using namespace estoc::blas_shim;

using Option = const char*;
using Count = const int*;

// NOLINTBEGIN(*-macro-parentheses)
#define ESTOC_GEMM(name, Number, type)                                                          \
  void name##_(Option trans_a, Option trans_b, Count m, Count n, Count k, const Number* alpha,  \
               const void* a, Count lda, const void* b, Count ldb, const Number* beta, void* c, \
               Count ldc) {                                                                     \
    general({#name, type}, *trans_a, *trans_b, *m, *n, *k, *alpha, a, *lda, b, *ldb, *beta, c,  \
            *ldc);                                                                              \
  }

#define ESTOC_SYMMETRIC(prefix, routine, Number, type)                                            \
  void prefix##routine##_(Option side, Option uplo, Count m, Count n, const Number* alpha,        \
                          const void* a, Count lda, const void* b, Count ldb, const Number* beta, \
                          void* c, Count ldc) {                                                   \
    symmetric({#prefix #routine, type}, Routine::routine, *side, *uplo, *m, *n, *alpha, a, *lda,  \
              b, *ldb, *beta, c, *ldc);                                                           \
  }

#define ESTOC_RANK_K(prefix, routine, Number, type)                                            \
  void prefix##routine##_(Option uplo, Option trans, Count n, Count k, const Number* alpha,    \
                          const void* a, Count lda, const Number* beta, void* c, Count ldc) {  \
    update({#prefix #routine, type}, Routine::routine, *uplo, *trans, *n, *k, *alpha, a, *lda, \
           nullptr, 0, *beta, c, *ldc);                                                        \
  }

#define ESTOC_RANK_2K(prefix, routine, Alpha, Beta, type)                                         \
  void prefix##routine##_(Option uplo, Option trans, Count n, Count k, const Alpha* alpha,        \
                          const void* a, Count lda, const void* b, Count ldb, const Beta* beta,   \
                          void* c, Count ldc) {                                                   \
    update({#prefix #routine, type}, Routine::routine, *uplo, *trans, *n, *k, *alpha, a, *lda, b, \
           *ldb, *beta, c, *ldc);                                                                 \
  }

#define ESTOC_TRIANGULAR(name, solves, Number, type)                                               \
  void name##_(Option side, Option uplo, Option trans, Option diagonal, Count m, Count n,          \
               const Number* alpha, const void* a, Count lda, void* b, Count ldb) {                \
    triangular({#name, type}, solves, *side, *uplo, *trans, *diagonal, *m, *n, *alpha, a, *lda, b, \
               *ldb);                                                                              \
  }

#define ESTOC_ANY_TYPE(prefix, Number, type)          \
  ESTOC_GEMM(prefix##gemm, Number, type)              \
  ESTOC_SYMMETRIC(prefix, symm, Number, type)         \
  ESTOC_RANK_K(prefix, syrk, Number, type)            \
  ESTOC_RANK_2K(prefix, syr2k, Number, Number, type)  \
  ESTOC_TRIANGULAR(prefix##trmm, false, Number, type) \
  ESTOC_TRIANGULAR(prefix##trsm, true, Number, type)

#define ESTOC_COMPLEX_TYPE(prefix, Real, type)            \
  ESTOC_ANY_TYPE(prefix, std::complex<Real>, type)        \
  ESTOC_SYMMETRIC(prefix, hemm, std::complex<Real>, type) \
  ESTOC_RANK_K(prefix, herk, Real, type)                  \
  ESTOC_RANK_2K(prefix, her2k, std::complex<Real>, Real, type)
// NOLINTEND(*-macro-parentheses)

#pragma GCC visibility push(default)
extern "C" {
ESTOC_ANY_TYPE(s, float, DataType::f32)
ESTOC_ANY_TYPE(d, double, DataType::f64)
ESTOC_COMPLEX_TYPE(c, float, DataType::c64)
ESTOC_COMPLEX_TYPE(z, double, DataType::c128)
}
#pragma GCC visibility pop
