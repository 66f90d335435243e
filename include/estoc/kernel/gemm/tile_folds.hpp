// Reduces a tile's share of an epilogue's results to partial ones, in a fixed order.
#pragma once

#include "estoc/isa/barrier.hpp"
#include "estoc/isa/memory.hpp"
#include "estoc/kernel/gemm/partial.hpp"
#include "estoc/kernel/gemm/schedule.hpp"
#include "estoc/kernel/gemm/sums.hpp"
#include "estoc/kernel/gemm/tile_result.hpp"

namespace estoc {

/// A thread folds its own elements, then lanes merge by shuffles, then warps through their buffers.
/// A tile leaves one partial result for each of its rows or columns. A fold of all elements stays
/// in registers from tile to tile, and leaves one for each warp.
template <GemmConfig config, class Epilogue, int BufferBytes>
class TileFolds {
  using Share = GemmSums<config>;
  static constexpr GemmResources needs{config};
  static constexpr int lines = 2 * Share::slabs;
  static constexpr int results = Epilogue::results;
  static constexpr int warps_across = config.tile.n / needs.warp_columns;
  static constexpr int warps_down = needs.tile_warps / warps_across;

  template <int Index>
  struct Plan : Epilogue::template Result<Index> {
    using Kind = typename Epilogue::template Result<Index>;
    using Own = Folder<Kind::fold>;
    using Whole = Folder<Kind::fold, int64_t>;
    using Stored = typename Own::Stored;
    static constexpr bool of_all = Kind::axis == all_axes;
    static constexpr bool down = !of_all && (Kind::axis == 0) != config.swap;
    static constexpr int length = down ? Share::columns : 8 * lines;
    static constexpr int sharers = down ? warps_down : warps_across;
    static constexpr int bytes =
        Kind::fold == Fold::none ? 0 : fold_scratch_bytes(config, Kind::fold, Kind::axis);
  };

  template <int Index>
  ESTOC_HOST_DEVICE static constexpr int scratch_offset() {
    if constexpr (Index == 0) {
      return 0;
    } else {
      return scratch_offset<Index - 1>() + Plan<Index - 1>::bytes;
    }
  }

  /// Calls `action<index, plan>()` for each result that is a fold.
  template <class Action>
  ESTOC_DEVICE static void each_fold(const Action& action) {
    Epilogue::EachResult::each([&]<int Index>() {
      if constexpr (Plan<Index>::fold != Fold::none)
        action.template operator()<Index, Plan<Index>>();
    });
  }

 public:
  static constexpr int scratch_bytes = scratch_offset<results>();
  static_assert(
      scratch_bytes <= BufferBytes,
      "The epilogue has more reductions than this tile has room for. Take a narrower one.");

  ESTOC_DEVICE TileFolds(const Epilogue& epilogue, uint32_t buffer, uint32_t warp)
      : epilogue_(epilogue), buffer_(buffer), warp_(warp) {
    each_fold([&]<int Index, class Kind>() { totals_[Index] = Kind::Whole::start(); });
  }

  ESTOC_DEVICE void begin(const TileResult<config>& result, Coord<4, int> corner) {
    each_fold([&]<int Index, class Kind>() {
      ESTOC_UNROLL
      for (int line = 0; line < lines; ++line)
        states_[Index][line].template start<typename Kind::Own>();
    });
    corner[2] += Share::row_offset(8 * lines - 1);
    whole_columns_ = result.columns_from(corner);
  }

  /// `found[patch][line][result]` is a pair of elements, for `count` patches from `first` on.
  template <class Found>
  ESTOC_DEVICE void take(const TileResult<config>& result, Coord<4, int> corner, int first,
                         int count, const Found& found) {
    each_fold([&]<int Index, class Kind>() {
      float values[lines][sizeof(Found) / sizeof(found[0]) * 2];
      const auto each_value = [&](const auto& action) {
        ESTOC_UNROLL
        for (int index = 0; index < 2 * count * lines; ++index) {
          const int own = index / lines;
          action(values[index % lines][own], own, index % lines, LineFold::column(2 * first + own));
        }
      };
      each_value([&](float& value, int own, int line, int) {
        value = found[own / 2][line][Index][own % 2];
      });
      if (__builtin_expect(8 * (first + count) > whole_columns_, 0)) {
        __syncwarp();  // Keeps this a branch, which costs the tiles inside D nothing.
        each_value([&](float& value, int, int line, int column) {
          if (column >= result.columns_from(Share::line_start(corner, line)))
            value = Kind::Own::identity();
        });
      }
      if constexpr (Kind::down) {
        ESTOC_UNROLL
        for (int own = 0; own < 2 * count; ++own) {
          fold_column<Index>(values, own, corner[2], LineFold::column(2 * first + own));
        }
      } else {
        ESTOC_UNROLL
        for (int index = 0; index < ceil_div(2 * count, LineFold::bunch) * lines; ++index) {
          const int own = index / lines * LineFold::bunch;
          states_[Index][index % lines].template take<typename Kind::Own>(
              &values[index % lines][own], 2 * first + own,
              lesser(2 * count - own, LineFold::bunch));
        }
      }
    });
  }

  ESTOC_DEVICE void end(const TileResult<config>& result, const Work& work, Coord<4, int> corner) {
    each_fold([&]<int Index, class Kind>() {
      if constexpr (!Kind::down) {
        ESTOC_UNROLL
        for (int line = 0; line < lines; ++line) end_line<Index>(result, work, corner, line);
      }
    });
    if constexpr (scratch_bytes > 0) {
      synchronise();
      each_fold([&]<int Index, class Kind>() {
        if constexpr (Kind::bytes > 0) merge_warps<Index>(result, work, corner);
      });
      synchronise();
    }
  }

  ESTOC_DEVICE void close(uint32_t block) const {
    each_fold([&]<int Index, class Kind>() {
      if constexpr (Kind::of_all) {
        using Whole = typename Kind::Whole;
        const auto total = Whole::template across_lanes<1, 32>(totals_[Index]);
        auto* all = static_cast<typename Whole::Stored*>(epilogue_.template result<Index>().data);
        if (isa::lane() == 0) all[block * needs.summing_warps + warp_] = Whole::stored(total);
      }
    });
  }

 private:
  ESTOC_DEVICE void synchronise() const {
    isa::sync_threads(1 + warp_ / needs.tile_warps, 32 * needs.tile_warps);
  }

  /// The buffer is that of the warp `distance` after this one.
  template <int Index>
  ESTOC_DEVICE auto& scratch(int position, int distance = 0) const {
    using Stored = typename Plan<Index>::Stored;
    return isa::shared_at<Stored>(buffer_ + distance * BufferBytes + scratch_offset<Index>() +
                                  position * sizeof(Stored));
  }

  template <int Index>
  ESTOC_DEVICE void fold_column(const auto& values, int own, int top, int column) const {
    using Own = typename Plan<Index>::Own;
    auto state = Own::start(0);
    ESTOC_UNROLL
    for (int line = 0; line < lines; ++line)
      Own::take(state, values[line][own], Share::row_offset(8 * line));
    state.index += top + isa::lane() / 4;
    state = Own::template across_lanes<4, 32>(state);
    if (isa::lane() < 4) scratch<Index>(column + 2 * isa::lane()) = Own::stored(state);
  }

  template <int Index>
  ESTOC_DEVICE void end_line(const TileResult<config>& result, const Work& work,
                             Coord<4, int> corner, int line) {
    using Kind = Plan<Index>;
    Coord<4, int> at = Share::line_start(corner, line);
    auto state = states_[Index][line].template end<typename Kind::Own>();
    state.index += at[3];
    if constexpr (Kind::of_all) {
      const TensorView<char, 4> indices{nullptr, {}, epilogue_.template result<Index>().strides};
      const bool inside = result.columns_from(at) > 0;
      at[3] = state.index;
      const int64_t index = (config.swap ? indices.transposed() : indices).offset(at);
      totals_[Index] =
          Kind::Whole::merge(totals_[Index], {state.value, inside ? index : Kind::Whole::nowhere});
    } else {
      state = Kind::Own::template across_lanes<1, 4>(state);
      if (isa::lane() % 4 != 0) return;
      if constexpr (Kind::bytes > 0) {
        scratch<Index>(8 * line + isa::lane() / 4) = Kind::Own::stored(state);
      } else {
        publish<Index>(result, work, at[2], state);
      }
    }
  }

  template <int Index>
  ESTOC_DEVICE void merge_warps(const TileResult<config>& result, const Work& work,
                                Coord<4, int> corner) const {
    using Kind = Plan<Index>;
    constexpr int spacing = Kind::down ? 1 : warps_down;
    constexpr int axis = Kind::down ? 3 : 2;
    const int rank = warp_ / spacing % Kind::sharers;
    ESTOC_NO_UNROLL
    for (int own = 32 * rank + isa::lane(); own < Kind::length; own += 32 * Kind::sharers) {
      const int position = corner[axis] + (Kind::down ? own : Share::row_offset(own));
      if (position >= result.extent(axis)) break;
      auto state = Kind::Own::start();
      ESTOC_UNROLL
      for (int other = 0; other < Kind::sharers; ++other) {
        state = Kind::Own::merge(
            state, Kind::Own::restored(scratch<Index>(own, (other - rank) * spacing)));
      }
      publish<Index>(result, work, position, state);
    }
  }

  template <int Index>
  ESTOC_DEVICE void publish(const TileResult<config>& result, const Work& work, int position,
                            Partial<int> state) const {
    using Kind = Plan<Index>;
    const Slot& slot = epilogue_.template result<Index>();
    const TensorView<typename Kind::Stored, 4> partials{
        static_cast<typename Kind::Stored*>(slot.data), {}, slot.strides};
    if (position >= result.extent(Kind::down ? 3 : 2)) return;
    partials(work.origin[0], work.origin[1], work.tile[Kind::down ? 0 : 1], position) =
        Kind::Own::stored(state);
  }

  const Epilogue& epilogue_;
  uint32_t buffer_;
  uint32_t warp_;
  int whole_columns_;  ///< How many of the warp's columns lie inside D in all of its rows.
  LineFold states_[results][lines];
  Partial<int64_t> totals_[results];
};

}  // namespace estoc
