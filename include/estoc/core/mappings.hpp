// The usual ways to lay a tensor out in memory. `make_view` and `Tensor` take any of them.
#pragma once

#include "estoc/core/coord.hpp"

namespace estoc {

/// Strides that leave no gap, except that the second axis in `fastest_first` steps by `pitch` if
/// that is not zero.
template <int Rank>
ESTOC_HOST_DEVICE constexpr Coord<Rank> dense_strides(const Coord<Rank>& extents,
                                                      const Coord<Rank, int>& fastest_first,
                                                      int64_t pitch = 0) {
  Coord<Rank> strides{};
  strides[fastest_first[0]] = 1;
  ESTOC_UNROLL
  for (int place = 1; place < Rank; ++place) {
    const int inner = fastest_first[place - 1];
    const int64_t dense = strides[inner] * greater<int64_t>(extents[inner], 1);
    strides[fastest_first[place]] = place == 1 && pitch != 0 ? pitch : dense;
  }
  return strides;
}

/// The last axis is contiguous, as in C.
struct RowMajor {
  int64_t pitch = 0;  ///< The distance between rows, in elements. Zero leaves no gap.

  template <int Rank>
  ESTOC_HOST_DEVICE constexpr Coord<Rank> strides(const Coord<Rank>& extents) const {
    Coord<Rank, int> order{};
    for (int place = 0; place < Rank; ++place) order[place] = Rank - 1 - place;
    return dense_strides(extents, order, pitch);
  }
};

/// The last two axes are a matrix whose columns are contiguous. Any before them are batches.
struct ColumnMajor {
  int64_t pitch = 0;  ///< The distance between columns.

  template <int Rank>
  ESTOC_HOST_DEVICE constexpr Coord<Rank> strides(const Coord<Rank>& extents) const {
    static_assert(Rank >= 2, "A column-major tensor has two or more axes.");
    Coord<Rank, int> order{Rank - 2, Rank - 1};
    for (int place = 2; place < Rank; ++place) order[place] = Rank - 1 - place;
    return dense_strides(extents, order, pitch);
  }
};

/// The first axis is contiguous, as in Fortran and in a tensor map.
struct PitchLinear {
  int64_t pitch = 0;  ///< The stride of axis 1.

  template <int Rank>
  ESTOC_HOST_DEVICE constexpr Coord<Rank> strides(const Coord<Rank>& extents) const {
    Coord<Rank, int> order{};
    for (int place = 0; place < Rank; ++place) order[place] = place;
    return dense_strides(extents, order, pitch);
  }
};

/// The axes are batch, channel and one or more of space, as in PyTorch. Channels are contiguous.
struct Nhwc {
  int64_t pitch = 0;  ///< The distance between pixels.

  template <int Rank>
  ESTOC_HOST_DEVICE constexpr Coord<Rank> strides(const Coord<Rank>& extents) const {
    static_assert(Rank >= 3,
                  "An NHWC tensor has a batch axis, a channel axis and at least one more.");
    Coord<Rank, int> order{1};
    for (int place = 1; place < Rank - 1; ++place) order[place] = Rank - place;
    return dense_strides(extents, order, pitch);
  }
};

/// A matrix cut across `Axis` into bands of `Width`. Within a band, `Axis` is contiguous.
template <int Axis, int Width>
struct Interleaved {
  static_assert(Width > 0, "An interleaved band has at least one row or column.");

  int64_t pitch = 0;  ///< The distance between bands.

  ESTOC_HOST_DEVICE constexpr int64_t operator()(const Coord<2>& at, const Coord<2>& whole) const {
    const int64_t band = pitch != 0 ? pitch : whole[1 - Axis] * Width;
    return at[Axis] / Width * band + at[1 - Axis] * Width + at[Axis] % Width;
  }

  /// The last band is whole, so that it can be read in vectors.
  ESTOC_HOST_DEVICE constexpr int64_t capacity(const Coord<2>& whole) const {
    Coord<2> last = whole;
    last[Axis] = round_up<int64_t>(whole[Axis], Width);
    return (*this)(last - Coord<2>{1, 1}, whole) + 1;
  }
};

/// Each `Width` rows are stored together, column by column.
template <int Width>
using RowMajorInterleaved = Interleaved<0, Width>;

/// Each `Width` columns are stored together, row by row.
template <int Width>
using ColumnMajorInterleaved = Interleaved<1, Width>;

}  // namespace estoc
