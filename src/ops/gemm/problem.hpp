// A GEMM's checked operands, brought to one form.
#pragma once

#include <optional>

#include "estoc/kernel/gemm/config.hpp"
#include "estoc/kernel/gemm/params.hpp"
#include "ops/gemm/arrays.hpp"

namespace estoc::ops {

/// Elements inside one of a run's buffers.
struct Operand {
  ArrayView view;
  int buffer;
};

/// One result of an epilogue. A reduction's `out` has stride 0 along what it drops.
struct Outcome {
  Operand out;
  Fold fold = Fold::none;
  int axis = 0;  ///< 0 or 1 for M or N, or `all_axes`.
  /// For a reduction: bytes from address 0, whose addresses are the elements' indices in it.
  std::optional<Operand> indices = {};
  std::optional<Operand> carry = {};  ///< Passes its state from one piece to the next.
};

/// A factor's scale that the epilogue applies.
struct OuterScale {
  int side;
  std::optional<Operand> array;  ///< Nothing for a number.
};

/// What a factor has beside its view. That of packed weights has only its extents, its data, and
/// the strides of its batch axes, in bytes.
struct Encoding {
  Packing packing = {};
  std::optional<Operand> scale = {};  ///< For the main loop. Its last two strides step by blocks.
  int64_t block_lines = 0;            ///< As in `ScaleBlock`.
  int64_t block_k = 0;
  std::optional<Structure> structure = {};
};

struct Fusion {
  const Epilogue::State* epilogue;
  std::vector<std::optional<Operand>> arguments;  ///< Nothing for a scalar.
  std::vector<Outcome> results;
  int staged = -1;        ///< The result that is also `d`. If none is, `d` only gives the shape.
  bool vanishes = false;  ///< The factors are zeros that stand in for empty ones.
  bool whole = false;     ///< As in `GemmConfig`. The int32 arrays are then viewed as float32.
  std::vector<OuterScale> scales = {};
  bool late_alpha = false;  ///< It follows the scales, as the sums may be far above the product.
};

/// The group is the last batch axis.
struct Routing {
  Groups axis;
  int64_t groups;
  int64_t total;  ///< The rows of the product, or its K.
  Operand ends;
  std::optional<Operand> gather;
  std::optional<Operand> scatter;
  int64_t gathered_rows;  ///< Those that `a` has.
};

/// How a filter moves along one axis. At place `p`, tap `t` reads `first + p * stride + t *
/// dilation`.
struct Sweep {
  int64_t size = 1;  ///< Of the image.
  int64_t places = 1;
  int64_t taps = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t first = 0;
};

/// A factor that is the windows of a convolution. Its own view has only the matrix's extents. Under
/// Hopper's loop, if taps run along K, the other factor's outer batch axis counts taps, and its K
/// channels.
struct Unfolding {
  GemmConfig::Windows form;
  Loop loop;
  Operand images;  ///< Images, groups, channels, and three spatial axes.
  std::array<Sweep, 3> sweeps;
  int parts = 1;  ///< Into which both factors have been split.
  int first_tap = 0;
  Coord<4, int> tap_steps = {};
  std::optional<NestedRows> nested = {};
};

/// Which two of a problem's axes are an operand's last.
enum class Role : unsigned char { m_by_k, n_by_k, m_by_n };

/// Every view has the same batch axes, at least two, and stride 0 where it is broadcast. Then `a`
/// is M by K, `b` and `second` are N by K, and the others are M by N. Only an array whose rows are
/// picked by index keeps its own number of them.
struct GemmProblem {
  Operand a;
  Operand b;
  Operand d;
  std::optional<Operand> c;
  std::optional<Operand> second = {};
  std::optional<Fusion> fusion = {};
  std::optional<Routing> routing = {};
  int first_scalar = 0;
  std::array<Encoding, 3> encodings = {};  ///< Of `a`, `b` and `second`.
  Precision precision = Precision::full;
  std::size_t max_split_bytes = ~std::size_t{0};
  std::optional<Triangle> triangle = {};
  bool second_way = false;  ///< It adds the second product of `Triangle::both_ways` to the first.
  bool continues = false;   ///< It adds a further part of K to what `d` holds.
  bool partial = false;     ///< A later launch adds up its sums, and applies alpha.
  std::optional<Unfolding> unfolding = {};

  [[nodiscard]] int batch_axes() const { return d.view.rank - 2; }
  [[nodiscard]] bool has_row_groups() const { return routing && routing->axis == Groups::rows; }
  [[nodiscard]] int64_t m() const {
    return routing && has_row_groups() ? routing->total : d.view.extents[batch_axes()];
  }
  [[nodiscard]] int64_t n() const { return d.view.extents[batch_axes() + 1]; }
  [[nodiscard]] int64_t k() const { return a.view.extents[batch_axes() + 1]; }
  [[nodiscard]] bool is_empty() const;

  /// Whether M (0) or N (1) can be cut anywhere, and batches can be merged into it.
  [[nodiscard]] bool is_loose(int axis) const {
    const Encoding& own = encodings[axis];
    return own.packing.code == Code::none && (!own.scale || own.block_lines == 1) &&
           !own.structure && !triangle;
  }

  /// False if `c` is what an earlier launch has summed.
  [[nodiscard]] bool takes_beta() const {
    return c && c->buffer != workspace_buffer && !second_way && !continues;
  }

  [[nodiscard]] bool takes_tf32() const {
    return precision == Precision::tf32 && a.view.type == DataType::f32 &&
           (!routing || has_row_groups());
  }

  /// Each operand but the routing's, starting with `d`.
  std::vector<std::pair<Operand*, Role>> operands();
};

/// Makes `d` the first matrix of floats among the results, or else the first of any type.
void stage_a_result(GemmProblem& problem, Fusion& fusion);

/// Merges batch axes where strides allow, also into M or N. In a list, the call's buffers and
/// scalars start at those numbers.
GemmProblem gemm_problem(const GemmArrays& arrays, int first_buffer = 0, int first_scalar = 0);

/// The same for a plain GEMM.
GemmProblem gemm_problem(const Factor& a, const Factor& b, const ArrayView* c,
                         const ArrayView& out);

}  // namespace estoc::ops
