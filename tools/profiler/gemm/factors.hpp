// How A or B is given to the library: as it is, scaled, packed or sparse.
#pragma once

#include "estoc/weights.hpp"
#include "profiler/matrices.hpp"

namespace estoc::profiler {

enum class Scales { none, tensor, row, block };
inline constexpr std::array<std::string_view, 4> scale_names{"none", "tensor", "row", "block"};

/// Whether the first is a type of weights that are packed for activations of the second.
bool is_packed_for(DataType type, DataType other);

/// A line is a row of A or a column of B.
struct FactorForm {
  Format format;
  bool is_b;
  std::optional<PackedFormat> packing = {};
  std::optional<DataType> scale_type =
      {};  ///< Packed weights hold their scales, and always have some.
  bool has_unit_scales = false;
  /// How many lines, and how many elements along K, share a scale. Zero is all.
  int64_t block_lines = 0;
  int64_t block_k = 0;

  [[nodiscard]] bool is_sparse() const { return packing == PackedFormat::sparse; }
  [[nodiscard]] bool is_coded() const { return packing && !is_sparse(); }

  /// Of one matrix with its scales or its metadata, and no padding.
  [[nodiscard]] double bytes(double lines, double k) const;

  /// The scales of a dense batch, which have no matrix if there are none.
  [[nodiscard]] ArrayView scale_shape(const ArrayView& values) const;
  [[nodiscard]] Position scale_position(Position element) const;

  /// What the library is given for that batch, with no data.
  [[nodiscard]] Factor shape(const ArrayView& values) const;
};

/// A batch of A or B. Each element is worth its value times its block's scale.
struct HostFactor {
  HostFactor(const FactorForm& own_form, const ArrayView& shape);

  /// Scales are from 1/2 to 2, and are powers of two unless the values are unrounded.
  void fill(const Distribution& distribution, std::uint64_t seed);

  /// The elements along K from `first` on, and their scales.
  void read_line(Position first, std::span<double> line, std::span<double> line_scales) const;

  FactorForm form;
  Matrices values;
  Matrices scales;
  std::vector<std::byte> packed;  ///< What takes the place of both, if the form has a packing.
};

}  // namespace estoc::profiler
