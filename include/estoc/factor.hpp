// An operand of a product: an array, which may hold packed weights, and may have a scale.
#pragma once

#include <optional>

#include "estoc/array_view.hpp"
#include "estoc/core/packing.hpp"

namespace estoc {

/// What the bytes of packed weights stand for.
struct PackedShape {
  Packing format;
  int64_t lines = 0;
  int64_t k = 0;
  bool is_b = true;  ///< Each matrix is K by `lines`. Otherwise it is `lines` by K.

  bool operator==(const PackedShape&) const = default;
};

struct Scaling {
  std::optional<ArrayView> array = {};  ///< Without one, the scale is `number`.
  double number = 1;
  /// The rows and the columns that share an element of `array`. Without it, `array` broadcasts.
  std::optional<std::array<int64_t, 2>> block = {};
};

/// A square matrix of which only one triangle is read. The other may hold anything.
struct Structure {
  enum Kind : unsigned char {
    triangular,       ///< The other triangle is zero.
    unit_triangular,  ///< So too, and the diagonal is 1 and is not read.
    symmetric,
    hermitian,  ///< The diagonal's imaginary parts are taken as zero.
  };

  Kind kind;
  bool lower = true;
};

/// Any view converts to a plain one. If it is packed, its own view is of uint8: any batch or group
/// axes, and then each matrix's bytes, which are contiguous and start at multiples of 16.
struct Factor : ArrayView {
  std::optional<PackedShape> packed = {};
  std::optional<Scaling> scaling = {};
  std::optional<Structure> structure = {};

  Factor() = default;
  Factor(const ArrayView& view) : ArrayView(view) {}  // NOLINT(*-explicit-*)

  template <class T, int Rank>
  Factor(const TensorView<T, Rank>& view) : ArrayView(view) {}  // NOLINT(*-explicit-*)
};

using Factors = OneOrMore<Factor>;

/// An operand worth `q * scale`, where `scale` broadcasts to `q`. With a `block` of rows and
/// columns, it has an element for each block. `q` may not have a scale already.
ESTOC_API Factor scaled(Factor q, const ArrayView& scale,
                        std::optional<std::array<int64_t, 2>> block = {});
ESTOC_API Factor scaled(Factor q, double scale);

/// The same memory, with the last two axes of what it stands for exchanged.
ESTOC_API Factor transposed(Factor factor);

/// The same memory, standing for its complex conjugate. A real operand is unchanged.
inline Factor conjugated(Factor factor) {
  factor.conjugated = !factor.conjugated;
  return factor;
}

/// The extents of what it stands for. If it is packed, the view has no data.
ESTOC_API ArrayView shape_of(const Factor& factor);

}  // namespace estoc
