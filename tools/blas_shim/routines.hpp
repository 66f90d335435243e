// The reference BLAS's level 3, once for all types. Arguments are Fortran's, in its order.
#pragma once

#include "estoc/blas.hpp"

namespace estoc::blas_shim {

/// The symbol that was called.
struct Symbol {
  const char* name;  ///< In lower case, such as "dgemm".
  DataType type;
};

void general(const Symbol& symbol, char trans_a, char trans_b, int m, int n, int k, Scalar alpha,
             const void* a, int lda, const void* b, int ldb, Scalar beta, void* c,
             int ldc) noexcept;

/// SYMM and HEMM.
void symmetric(const Symbol& symbol, Routine routine, char side, char uplo, int m, int n,
               Scalar alpha, const void* a, int lda, const void* b, int ldb, Scalar beta, void* c,
               int ldc) noexcept;

/// SYRK, HERK, SYR2K and HER2K. The first two ignore `b` and `ldb`.
void update(const Symbol& symbol, Routine routine, char uplo, char trans, int n, int k,
            Scalar alpha, const void* a, int lda, const void* b, int ldb, Scalar beta, void* c,
            int ldc) noexcept;

/// TRMM, or with `solves` TRSM.
void triangular(const Symbol& symbol, bool solves, char side, char uplo, char trans, char diagonal,
                int m, int n, Scalar alpha, const void* a, int lda, void* b, int ldb) noexcept;

}  // namespace estoc::blas_shim
