// Convolution in one to three dimensions, and its two gradients.
//
// Axes are PyTorch's: `x` is images by channels by positions, and `w` is output channels by the
// input channels of one group by taps. `x` and `dy` may lack the axis of images. Any strides work,
// and channels that are contiguous in memory are the fastest.
#pragma once

#include "estoc/explain.hpp"
#include "estoc/manifest.hpp"

namespace estoc {

/// One number for all spatial axes, or one for each.
using PerAxis = OneOrMore<int64_t>;

struct ConvOptions {
  PerAxis stride = 1;
  PerAxis padding = 0;  ///< Zeros at each end of an axis.
  /// Instead, as many as give `ceil(size / stride)` outputs. If they are odd, the extra one is
  /// last.
  bool same_padding = false;
  PerAxis dilation = 1;
  int64_t groups = 1;
  /// A vector along axis 1 of the result, added before the epilogue. A weight gradient takes none.
  std::optional<ArrayView> bias = {};
  /// It takes the result, and then each of `args`, which broadcast to the result's shape. A
  /// reduction with axis 1 drops that axis, with axis 0 all the others, and with none all.
  Epilogue epilogue = {};
  std::vector<EpilogueArgument> args = {};
  Precision precision = Precision::full;
  Stream stream = nullptr;
  WorkspaceAllocator allocator = {};  ///< By default, a stream-ordered pool of the library's.
  /// `operation` is a name from `conv_manifest()`, or from `gemm_manifest()` for an implicit GEMM.
  GemmTuning tuning = {};
};

enum class ConvPass : unsigned char { forward, grad_input, grad_weight };

/// The arguments of any of the three, in their order. For functions that only study a call, a view
/// with null `data` stands for aligned memory.
struct ConvCall {
  ConvPass pass = ConvPass::forward;
  Factor a = {};                    ///< `x`, or for `grad_input`, `w`.
  Factor b = {};                    ///< `w`, or for a gradient, `dy`.
  std::vector<int64_t> shape = {};  ///< For a gradient: that of `x`, or of `w`.
  ArrayViews out = {};              ///< An array for each result of the epilogue, or else one.
  ConvOptions options = {};
};

/// Operands are both float16, bfloat16 or float32. The forward pass also takes fp8 and 8-bit
/// integers, as `gemm` does, with a scale for `x` or each of its images, and for `w` or each of its
/// filters. GPU operands are queued on `options.stream`. Host operands are copied to the GPU and
/// back, or run in the simulator, before the call returns.
ESTOC_API void conv(const ConvCall& call);

inline void conv(const Factor& x, const Factor& w, const ArrayViews& out,
                 const ConvOptions& options = {}) {
  conv({ConvPass::forward, x, w, {}, out, options});
}

/// It is also the transposed convolution of `dy`.
inline void conv_grad_input(const std::vector<int64_t>& x_shape, const Factor& w, const Factor& dy,
                            const ArrayViews& out, const ConvOptions& options = {}) {
  conv({ConvPass::grad_input, w, dy, x_shape, out, options});
}

inline void conv_grad_weight(const Factor& x, const std::vector<int64_t>& w_shape, const Factor& dy,
                             const ArrayViews& out, const ConvOptions& options = {}) {
  conv({ConvPass::grad_weight, x, dy, w_shape, out, options});
}

/// Checks a call, whose `out` is not read, and describes a dense array for each result, with null
/// `data`. Its channels are contiguous if an operand's are. `out_type` is as for `gemm_results`.
ESTOC_API ArrayViews conv_results(const ConvCall& call, std::optional<DataType> out_type = {});

/// As `explain` for a GEMM.
ESTOC_API Explanation explain(const ConvCall& call, std::string_view gpu = {});

ESTOC_API const Manifest& conv_manifest();

/// A convolution whose kernels are chosen and loaded. Copies are cheap, and threads may share one.
class ESTOC_API ConvPlan {
 public:
  /// The operands must be on a GPU, or on the host for the simulator.
  explicit ConvPlan(const ConvCall& call);

  /// Queues a call of the planned form and layouts, with its own arrays, scalars and stream. It
  /// neither compiles, synchronises nor allocates GPU memory. `workspace` is as for a `GemmPlan`.
  void operator()(const ConvCall& call, void* workspace) const;

  [[nodiscard]] std::size_t workspace_bytes() const;
  [[nodiscard]] std::string description() const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace estoc
