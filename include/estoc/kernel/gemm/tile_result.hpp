// D as one tile sees it: cut at the end of its group or its fitted width, and with its rows
// scattered.
#pragma once

#include "estoc/kernel/gemm/config.hpp"
#include "estoc/kernel/gemm/epilogue.hpp"
#include "estoc/kernel/gemm/params.hpp"

namespace estoc {

/// Places are in the kernel's orientation.
template <GemmConfig config>
struct TileResult {
  static constexpr bool grouped = config.groups == Groups::rows;
  static constexpr int callers_rows = config.swap ? 3 : 2;

  const ResultView& d;
  int group_end;

  ESTOC_DEVICE int extent(int axis) const {
    if (is_fitted(config) && axis == 3) return lesser(group_end, int(d.view.extents[3]));
    return grouped && axis == callers_rows ? group_end : int(d.view.extents[axis]);
  }

  /// As `ResultView::columns_from`.
  ESTOC_DEVICE int columns_from(Coord<4, int> at) const {
    if constexpr (grouped) return at[2] < extent(2) ? extent(3) - at[3] : 0;
    if constexpr (is_fitted(config)) return lesser(d.columns_from(at), group_end - at[3]);
    if constexpr (config.trim == Trim::result && config.split != Split::workspace) {
      return lesser(d.columns_from(at), at[2] + 1 - at[3]);
    }
    return d.columns_from(at);
  }

  /// Whether a box of 16 rows would run on into the next group, or the next fitted tile.
  ESTOC_DEVICE bool overruns(Coord<4, int> at, int width) const {
    return grouped ? at[2] + 16 > group_end : is_fitted(config) && at[3] + width > group_end;
  }

  /// The caller's row to which one of the product's goes, or -1 if it is dropped.
  ESTOC_DEVICE int destination(int row) const {
    if constexpr (config.windows.axes > 0) return row < extent(2) ? d.nested(row) : -1;
    return row < group_end ? d.scatter.row(row) : -1;
  }

  /// Where an element inside D goes, or null if it is dropped.
  template <class T>
  ESTOC_DEVICE T* address(Coord<4, int> at) const {
    if constexpr (config.scatters) {
      at[callers_rows] = destination(at[callers_rows]);
      if (at[callers_rows] < 0) return nullptr;
    }
    return &d.view.as<T>()[at];
  }

  /// Stores a fragment into any matrix of the caller's that is laid out as D is.
  template <int Axis, class T>
  ESTOC_DEVICE void store(OutputFragment<Axis> fragment, const TensorView<T, 4>& view,
                          Vector<float, 2> values, bool whole) const {
    if constexpr (config.scatters && config.swap) {
      ESTOC_UNROLL
      for (int lane = 0; lane < 2; ++lane) {
        Coord<4, int> at = fragment.at(lane);
        at[2] = fragment.inside(lane) ? destination(at[2]) : -1;
        if (at[2] >= 0) view[at] = convert<T>(values[lane]);
      }
    } else {
      if constexpr (config.scatters) {
        fragment.line[2] = destination(fragment.line[2]);
        if (fragment.line[2] < 0) fragment.length = 0;
      }
      fragment.store(view, values, whole);
    }
  }
};

/// Calls `visit` with a rehearsal's fragment for each piece of the tile at `origin`. `Threads`
/// share them.
template <int Threads, GemmConfig config>
ESTOC_DEVICE void rehearse_tile(const TileResult<config>& result, Coord<4, int> origin, int thread,
                                const auto& visit) {
  constexpr int width = OutputFragment<3, true>::rehearsed;
  constexpr int pieces = ceil_div(config.tile.n, width);
  ESTOC_NO_UNROLL
  for (int index = thread; index < config.tile.m * pieces; index += Threads) {
    visit(fragment_at<config.swap, true>(
        result, origin + Coord<4, int>{0, 0, index / pieces, index % pieces * width}));
  }
}

}  // namespace estoc
