// Matrix multiplication: out = epilogue(alpha * a @ b + beta * c, args...), whole or in groups.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "estoc/error.hpp"
#include "estoc/expr.hpp"
#include "estoc/factor.hpp"
#include "estoc/stream.hpp"

namespace estoc {

/// Overrides of the planner's choices. They change the speed, and the order of the sums.
struct GemmTuning {
  std::string_view operation = {};    ///< A name from `gemm_manifest()`.
  std::optional<bool> swap = {};      ///< Whether the kernel computes the transposed product.
  std::optional<bool> in_place = {};  ///< Whether to read unaligned rows uncopied, where possible.
  int split_k = 0;                    ///< The number of parts, for an operation that splits K.
  int max_sms = 0;                    ///< Plan as if the GPU had only this many multiprocessors.
  /// Run the kernels that such a GPU would, such as 80 for an A100. Zero: what
  /// `ESTOC_ARCHITECTURE` says, or else the GPU's own.
  int architecture = 0;
};

/// What may be given up for speed, with float32 and fp8 operands. Other types ignore it.
enum class Precision : unsigned char {
  full,
  fast,  ///< float32 as two float16 parts; fp8 summed in the tensor cores alone.
  tf32,  ///< float32 cut to 10 bits of fraction.
};

/// A real or a complex number.
struct Scalar {
  double real = 0;
  double imag = 0;

  Scalar(double real, double imag = 0) : real(real), imag(imag) {}  // NOLINT(*-explicit-*)

  /// From `std::complex`.
  template <class Number>
    requires requires(Number z) { z.imag(); }
  Scalar(const Number& z) : real(z.real()), imag(z.imag()) {}  // NOLINT(*-explicit-*)

  bool operator==(const Scalar&) const = default;
};

/// Only one triangle of a square result is computed. The other is neither read nor written.
struct Triangle {
  bool lower = true;
  bool hermitian = false;  ///< The diagonal's imaginary parts become zero, and `c`'s are ignored.
  /// The transpose of `alpha * a @ b` is added too; if `hermitian`, its conjugate transpose.
  bool both_ways = false;
};

struct GemmOptions {
  Scalar alpha = 1;
  Scalar beta = 1;                  ///< Ignored without `c`. With zero, `c` is never read.
  std::optional<ArrayView> c = {};  ///< Broadcast to the shape of `out`. It may be `out`.
  Epilogue epilogue = {};           ///< It takes each product, and then each of `args`.
  std::vector<EpilogueArgument> args = {};
  Precision precision = Precision::full;
  std::optional<Triangle> triangle = {};
  /// The most workspace for float32 operands that are split into parts. With less than they need,
  /// the call works in panels. It does so too if the allocator throws.
  std::size_t max_split_bytes = ~std::size_t{0};
  Stream stream = nullptr;
  WorkspaceAllocator allocator = {};  ///< By default, a stream-ordered pool of the library's.
  GemmTuning tuning = {};
};

/// Cuts a product into groups. Each is a vector of int32 or int64, beside the other operands.
struct Grouping {
  ArrayView ends;                         ///< The running totals of the groups' sizes.
  std::optional<ArrayView> gather = {};   ///< For each row of the product, its row of `a`.
  std::optional<ArrayView> scatter = {};  ///< The same for `out`. No row may be named twice.
};

/// The arguments of `gemm` or `grouped_gemm`. For functions that only study a call, a view with
/// null `data` stands for aligned memory beside the other operands, or on the current GPU.
struct GemmCall {
  Factor a;
  Factors b;
  ArrayViews out;
  GemmOptions options = {};
  std::optional<Grouping> grouping = {};
};

/// Multiplies two operands of one type, or narrow ones, summing in fp32 or wider. Vectors
/// and batch axes follow NumPy's `matmul`. GPU operands are queued on `options.stream`. Host
/// operands are copied to the GPU and back, or run in the simulator, before the call returns.
///
/// Two `b` operands give two products in one pass. `out` has an array for each result of the
/// epilogue, or without one for each product.
ESTOC_API void gemm(const Factor& a, const Factors& b, const ArrayViews& out,
                    const GemmOptions& options = {});

ESTOC_API void gemm(const GemmCall& call);

/// With `a` T by K and `b` G by K by N, each group of rows meets its own matrix, and `out` is T by
/// N. With `a` M by T and `b` T by N, each group of K gives its own, and `out` is G by M by N.
ESTOC_API void grouped_gemm(const Factor& a, const Factors& b, const Grouping& grouping,
                            const ArrayViews& out, const GemmOptions& options = {});

/// Unrelated products, of which the small ones share launches. None may read what another writes.
/// The stream, the allocator and the overrides are those of the first.
ESTOC_API void grouped_gemm(std::span<const GemmCall> calls);

/// Checks `a` and `b`, and describes a dense row-major `out` for them, with null `data`.
ESTOC_API ArrayView gemm_result(const Factor& a, const Factor& b,
                                std::optional<DataType> out_type = {});

/// The same for any call, whose `out` is not read. `out_type` is for results that end in no cast.
ESTOC_API ArrayViews gemm_results(const GemmCall& call, std::optional<DataType> out_type = {});

/// A problem without arrays. The operands are dense, and start at aligned addresses.
struct GemmShape {
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  int64_t batch = 1;
  DataType type = DataType::bf16;
  std::optional<DataType> out_type = {};
  std::string_view layouts = "rcr";     ///< Of `a`, `b` and `out`: row-major or column-major.
  std::optional<DataType> c_type = {};  ///< For a `c` with the shape and layout of `out`.
  bool bias = false;                    ///< For a `c` that is one row, by default of `type`.
};

ESTOC_API GemmCall gemm_call(const GemmShape& shape);

/// A GEMM whose kernels are chosen and loaded. Copies are cheap, and threads may share one.
class ESTOC_API GemmPlan {
 public:
  struct State;
  explicit GemmPlan(std::shared_ptr<const State> state);

  /// Queues the product. It neither allocates, compiles nor synchronises. The views must have the
  /// planned types, extents and strides, and be aligned as the planned ones were (up to 16 bytes).
  /// They must be on the planned device, which is checked only where a view gives its `place`.
  /// `workspace` is `workspace_bytes()` of uninitialised GPU memory, aligned to 256 bytes.
  void operator()(const Factor& a, const Factor& b, const ArrayView& out, void* workspace,
                  Stream stream = nullptr) const;

  /// The same, for a plan made with a `c`.
  void operator()(const Factor& a, const Factor& b, const ArrayView& c, const ArrayView& out,
                  void* workspace, Stream stream = nullptr) const;

  /// The same, for any plan. It takes the arrays, the scalars and the stream from `call`, and
  /// allocates a little host memory to compare that with the plan.
  void operator()(const GemmCall& call, void* workspace) const;

  [[nodiscard]] std::size_t workspace_bytes() const;

  /// One line: the operation's name, the split of K, and which operands are padded first.
  [[nodiscard]] std::string description() const;

 private:
  std::shared_ptr<const State> state_;
};

/// Plans `gemm(a, b, out, options)` for operands on a GPU, or on the host for the simulator. The
/// plan keeps the scalars; `stream` and `allocator` play no part.
ESTOC_API GemmPlan plan_gemm(const GemmCall& call);

inline GemmPlan plan_gemm(const Factor& a, const Factors& b, const ArrayViews& out,
                          const GemmOptions& options = {}) {
  return plan_gemm({a, b, out, options});
}

}  // namespace estoc
