// The C API's BLAS routines.
#include "estoc/blas.hpp"

#include "c_api/arguments.hpp"

using namespace estoc;
using namespace estoc::c_api;

namespace {

static_assert(ESTOC_HEMM - ESTOC_SYRK == int(Routine::hemm));

estoc_status run(const char* function, int32_t routine, const estoc_tensor* a,
                 const estoc_tensor* b, const estoc_tensor* c, const estoc_tensor* out,
                 const estoc_gemm_options* options) {
  return guarded(function, [&] {
    estoc_gemm_options own = all_options(options);
    own.size = sizeof own;
    own.routine = routine;
    gemm(to_call(a, b, c, out, &own));
  });
}

}  // namespace

GemmCall c_api::to_routine_call(const estoc_tensor* a, const estoc_tensor* b,
                                const estoc_tensor* out, const GemmOptions& plain,
                                const estoc_gemm_options& options) {
  within(options.routine, ESTOC_SYRK, ESTOC_HEMM, {"options", "routine"},
         "one of ESTOC_GEMM to ESTOC_HEMM");
  if (options.fusion != nullptr) refuse({"options", "fusion"}, "is set; only a GEMM takes one");
  const auto routine = static_cast<Routine>(options.routine - ESTOC_SYRK);
  return gemm_call(
      {routine,
       to_view(a, "a"),
       b != nullptr || takes_b(routine) ? std::optional(to_view(b, "b")) : std::nullopt,
       to_view(out, "out"),
       {.alpha = plain.alpha,
        .beta = plain.c ? plain.beta : 0,
        .c = plain.c,
        .lower = !to_flag(options.upper, {"options", "upper"}),
        .left = !to_flag(options.right, {"options", "right"}),
        .unit_diagonal = to_flag(options.unit_diagonal, {"options", "unit_diagonal"}),
        .precision = plain.precision,
        .stream = plain.stream,
        .allocator = plain.allocator,
        .tuning = plain.tuning}});
}

estoc_status estoc_syrk(const estoc_tensor* a, const estoc_tensor* c, const estoc_tensor* out,
                        const estoc_gemm_options* options) {
  return run(__func__, ESTOC_SYRK, a, nullptr, c, out, options);
}

estoc_status estoc_herk(const estoc_tensor* a, const estoc_tensor* c, const estoc_tensor* out,
                        const estoc_gemm_options* options) {
  return run(__func__, ESTOC_HERK, a, nullptr, c, out, options);
}

estoc_status estoc_syr2k(const estoc_tensor* a, const estoc_tensor* b, const estoc_tensor* c,
                         const estoc_tensor* out, const estoc_gemm_options* options) {
  return run(__func__, ESTOC_SYR2K, a, b, c, out, options);
}

estoc_status estoc_her2k(const estoc_tensor* a, const estoc_tensor* b, const estoc_tensor* c,
                         const estoc_tensor* out, const estoc_gemm_options* options) {
  return run(__func__, ESTOC_HER2K, a, b, c, out, options);
}

estoc_status estoc_trmm(const estoc_tensor* a, const estoc_tensor* b, const estoc_tensor* out,
                        const estoc_gemm_options* options) {
  return run(__func__, ESTOC_TRMM, a, b, nullptr, out, options);
}

estoc_status estoc_symm(const estoc_tensor* a, const estoc_tensor* b, const estoc_tensor* c,
                        const estoc_tensor* out, const estoc_gemm_options* options) {
  return run(__func__, ESTOC_SYMM, a, b, c, out, options);
}

estoc_status estoc_hemm(const estoc_tensor* a, const estoc_tensor* b, const estoc_tensor* c,
                        const estoc_tensor* out, const estoc_gemm_options* options) {
  return run(__func__, ESTOC_HEMM, a, b, c, out, options);
}
