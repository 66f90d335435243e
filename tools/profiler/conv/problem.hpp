// A convolution or one of its gradients as the flags give it, and its operands.
#pragma once

#include "estoc/conv.hpp"
#include "profiler/gemm/fields.hpp"
#include "profiler/verify.hpp"

namespace estoc::profiler {

inline constexpr std::array<std::string_view, 3> pass_names{"fprop", "dgrad", "wgrad"};

/// One spatial axis.
struct ConvAxis {
  int64_t size = 1;
  int64_t taps = 1;
  int64_t padding = 0;
  int64_t stride = 1;
  int64_t dilation = 1;

  [[nodiscard]] int64_t outputs() const;
};

/// What the flags call an axis's size, its taps and its outputs.
struct AxisNames {
  const char* size;
  const char* taps;
  const char* outputs;
};

/// The last `count` of depth, height and width.
std::span<const AxisNames> axis_names(std::size_t count);

/// As a batch of matrices, each has a matrix for an image or a filter, a row for a position, and a
/// column for a channel. So row-major is channels last.
enum ConvTensor : unsigned char { activation, filter, output };

inline constexpr std::array<const char*, 3> tensor_names{"Activation", "Filter", "Output"};

/// `c` and `bias` have no element unless the problem uses them.
template <class Array>
struct ConvOperands {
  Array a;
  Array b;
  Array c;
  Array bias;
  Array d;

  static constexpr int first_result = 4;
  auto all() { return std::array{&a, &b, &c, &bias, &d}; }
};

struct ConvProblem {
  ConvPass pass = ConvPass::forward;
  int64_t images = 1;
  int64_t inputs = 0;
  int64_t outputs = 0;
  int64_t groups = 1;
  std::vector<ConvAxis> axes = {};
  bool flips = false;     ///< The filter's taps are reversed, as in a mathematician's convolution.
  GemmProblem gemm = {};  ///< Only its formats and its arithmetic, and not its sizes.

  /// The tensors that are the library's `a`, its `b` and its result.
  [[nodiscard]] std::array<ConvTensor, 3> roles() const;
  [[nodiscard]] Format format(ConvTensor tensor) const;
  [[nodiscard]] std::vector<int64_t> extents(ConvTensor tensor) const;
  [[nodiscard]] double elements(ConvTensor tensor) const;

  /// Each element read or written once.
  [[nodiscard]] double bytes() const;
  [[nodiscard]] double flops() const;
  [[nodiscard]] std::string label() const;
  [[nodiscard]] Columns columns() const;

  /// Batches of matrices that have no data.
  [[nodiscard]] ConvOperands<ArrayView> shapes() const;
  [[nodiscard]] ConvCall call(const GemmTuning& tuning, const ConvOperands<ArrayView>& views) const;
};

std::vector<Argument> conv_arguments(std::size_t axes);

/// All but the formats, with cutlass_profiler's defaults.
ConvProblem conv_geometry(const Problem& flags, std::size_t axes);

/// One for each choice that the wildcards leave.
std::vector<ConvProblem> with_formats(const ConvProblem& geometry, const Problem& flags);

/// Checks a flag such as `f16:nhwc`, and spells it as for a matrix.
std::string read_conv_format(const std::string& subject, const std::string& item);

/// The exact result. It refers to both arguments.
Reference conv_reference(const ConvProblem& problem, const ConvOperands<Matrices>& operands,
                         std::uint64_t seed);

using ConvField = Field<ConvProblem, GemmTuning>;

/// One for each choice of formats that can run.
std::vector<ConvField> conv_fields(const Session& session, const Problem& flags);
void run_conv(const Session& session, const Problem& flags, const Sink& sink);

}  // namespace estoc::profiler
