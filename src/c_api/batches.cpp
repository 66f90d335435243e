// The C API's batches given as arrays of pointers.
#include "estoc/batches.hpp"

#include "c_api/arguments.hpp"

using namespace estoc;
using namespace estoc::c_api;

estoc_status estoc_batched_gemm(int64_t count, const estoc_tensor* a, const estoc_tensor* b,
                                const estoc_tensor* c, const estoc_tensor* out,
                                const estoc_gemm_options* options) {
  return guarded(__func__, [&] {
    const estoc_gemm_options all = all_options(options);
    if (all.fusion != nullptr)
      refuse({"options", "fusion"}, "is set; arrays of pointers take none");
    if (all.routine != ESTOC_GEMM)
      refuse({"options", "routine"}, "is set; arrays of pointers take only a GEMM");
    const GemmOptions given = to_call(a, b, c, out, options).options;
    const auto pointers = [](const estoc_tensor* tensor, const char* name) {
      const ArrayView matrix = to_view(tensor, name);
      return MatrixPointers{static_cast<const void* const*>(matrix.data), matrix};
    };
    batched_gemm(count, pointers(a, "a"), pointers(b, "b"), pointers(out, "out"),
                 {.alpha = given.alpha,
                  .beta = given.beta,
                  .c = c != nullptr ? std::optional(pointers(c, "c")) : std::nullopt,
                  .stream = given.stream,
                  .allocator = given.allocator,
                  .tuning = given.tuning});
  });
}
