// BLAS level 3: products with a triangular, symmetric or Hermitian operand or result.
#pragma once

#include <array>

#include "estoc/gemm.hpp"

namespace estoc {

/// What each multiplies by alpha. For real types, the Hermitian ones are the symmetric ones.
enum class Routine : unsigned char {
  syrk,   ///< `a @ a.T`
  herk,   ///< `a @ a.H`. Alpha and beta are real.
  syr2k,  ///< `a @ b.T`, and its transpose is added.
  her2k,  ///< `a @ b.H`, and its conjugate transpose is added, with alpha's. Beta is real.
  trmm,   ///< `a @ b` or `b @ a`, with a triangular `a`.
  symm,   ///< The same with a symmetric `a`.
  hemm,   ///< The same with a Hermitian `a`.
};

inline constexpr std::array routine_names{"syrk", "herk", "syr2k", "her2k", "trmm", "symm", "hemm"};

constexpr const char* name_of(Routine routine) { return routine_names.at(int(routine)); }

/// Whether it writes one triangle of `out`. The others read one triangle of `a`.
constexpr bool is_update(Routine routine) { return routine <= Routine::her2k; }

constexpr bool takes_b(Routine routine) { return routine >= Routine::syr2k; }

constexpr bool is_hermitian(Routine routine) {
  return routine == Routine::herk || routine == Routine::her2k || routine == Routine::hemm;
}

/// Those from `precision` on are as in `GemmOptions`.
struct BlasOptions {
  Scalar alpha = 1;
  std::optional<Scalar> beta = {};  ///< By default 1 if `c` is given, and otherwise 0.
  /// What beta multiplies. Without it, an update takes `out`, and the others ignore beta.
  std::optional<ArrayView> c = {};
  bool lower = true;           ///< The triangle that is written, or read.
  bool left = true;            ///< The side of `b` on which `a` stands. Updates have none.
  bool unit_diagonal = false;  ///< For `trmm`: `a`'s diagonal is 1, and is not read.
  Precision precision = Precision::full;
  std::size_t max_split_bytes = GemmOptions().max_split_bytes;
  Stream stream = nullptr;
  WorkspaceAllocator allocator = {};
  GemmTuning tuning = {};
};

/// The operands are floats of 16 to 64 bits, or complex. Batch axes broadcast.
struct BlasCall {
  Routine routine;
  ArrayView a;
  std::optional<ArrayView> b;
  ArrayView out;
  BlasOptions options = {};
};

/// Checks a call, and gives the GEMM that computes it: for `gemm`, `plan_gemm`, `explain` and so
/// on.
ESTOC_API GemmCall gemm_call(const BlasCall& call);

/// Checks `a` and `b`, and describes a dense row-major `out` for them, with null `data`.
ESTOC_API ArrayView blas_result(const BlasCall& call, std::optional<DataType> out_type = {});

inline void syrk(const ArrayView& a, const ArrayView& out, const BlasOptions& options = {}) {
  gemm(gemm_call({Routine::syrk, a, {}, out, options}));
}

inline void herk(const ArrayView& a, const ArrayView& out, const BlasOptions& options = {}) {
  gemm(gemm_call({Routine::herk, a, {}, out, options}));
}

inline void syr2k(const ArrayView& a, const ArrayView& b, const ArrayView& out,
                  const BlasOptions& options = {}) {
  gemm(gemm_call({Routine::syr2k, a, b, out, options}));
}

inline void her2k(const ArrayView& a, const ArrayView& b, const ArrayView& out,
                  const BlasOptions& options = {}) {
  gemm(gemm_call({Routine::her2k, a, b, out, options}));
}

inline void trmm(const ArrayView& a, const ArrayView& b, const ArrayView& out,
                 const BlasOptions& options = {}) {
  gemm(gemm_call({Routine::trmm, a, b, out, options}));
}

inline void symm(const ArrayView& a, const ArrayView& b, const ArrayView& out,
                 const BlasOptions& options = {}) {
  gemm(gemm_call({Routine::symm, a, b, out, options}));
}

inline void hemm(const ArrayView& a, const ArrayView& b, const ArrayView& out,
                 const BlasOptions& options = {}) {
  gemm(gemm_call({Routine::hemm, a, b, out, options}));
}

}  // namespace estoc
