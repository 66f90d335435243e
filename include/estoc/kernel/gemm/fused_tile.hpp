// Applies a `Fused` epilogue to a warp's share of a tile.
#pragma once

#include "estoc/kernel/gemm/chunks.hpp"
#include "estoc/kernel/gemm/epilogue.hpp"
#include "estoc/kernel/gemm/fused.hpp"
#include "estoc/kernel/gemm/tile_folds.hpp"

namespace estoc {

/// Until its results are staged, a warp's buffer in shared memory is free. It holds what the
/// reductions pass between warps, and then as many of the vectors among the inputs as fit, as
/// floats. So an element costs no address, predicate or conversion.
template <GemmConfig config, class Epilogue>
class FusedTile {
  static constexpr GemmConfig shown = result_config(config);
  static constexpr GemmResources needs{config};
  using Sums = GemmSums<config>;
  using Share = GemmSums<shown>;
  using Folds = TileFolds<shown, Epilogue, needs.warp_buffer_bytes()>;
  using Values = Vector<float, 2>;
  static constexpr int factors = config.paired ? 2 : 1;
  static constexpr int lines = 2 * Share::slabs;
  static constexpr int patches = Share::slab_patches;
  static constexpr int read_patches = patches % 2 == 0 ? 2 : 1;

  /// A vector across the warp's columns, one down its rows, or neither.
  template <int Index>
  ESTOC_HOST_DEVICE static constexpr int vector_axis() {
    constexpr Spread spread = Epilogue::template Input<Index>::spread;
    if (spread == Spread::scalar || spread >= Spread::elements) return 0;
    return spread == (config.swap ? Spread::by_row : Spread::by_column) ? 3 : 2;
  }

  template <int Index>
  static constexpr int vector_length = vector_axis<Index>() == 3   ? Share::columns
                                       : vector_axis<Index>() == 2 ? 8 * lines
                                                                   : 0;

  template <int Index>
  ESTOC_HOST_DEVICE static constexpr int vector_offset() {
    if constexpr (Index == 0) {
      return Folds::scratch_bytes;
    } else {
      return vector_offset<Index - 1>() + 4 * vector_length<Index - 1>;
    }
  }

  template <int Index>
  static constexpr bool is_buffered = vector_length<Index> > 0 &&
                                      vector_offset<Index + 1>() <= needs.warp_buffer_bytes();

  template <int... Index>
  ESTOC_HOST_DEVICE static constexpr int count_buffered(Indices<Index...>, bool wanted) {
    return (int{vector_length<Index> > 0 && is_buffered<Index> == wanted} + ... + 0);
  }

  template <int... Index>
  ESTOC_HOST_DEVICE static constexpr int count_fetched(Indices<Index...>) {
    return ((is_buffered<Index> ? ceil_div(vector_length<Index>, 32) : 0) + ... + 0);
  }

  /// The vectors wait in registers while their tile multiplies, if there are enough. A promoting
  /// Step's registers are free for the epilogue, so only the loop's own needs count beside them.
  static constexpr int fetched_registers = count_fetched(typename Epilogue::EachInput{});
  static constexpr bool fetches_early =
      needs.sum_registers * (needs.defers_stores && Epilogue::staged >= 0 ? 3 : 2) / 2 +
          needs.step_registers + (config.promotion > 0 ? 24 : needs.working_registers) +
          fetched_registers <=
      needs.consumer_registers;

  static constexpr int load_registers =
      Epilogue::load_registers + 2 * count_buffered(typename Epilogue::EachInput{}, false);
  /// The patches that are finished together. Their loads, and what they fold, must fit in
  /// registers.
  static constexpr int run =
      lesser(patches, greater((needs.consumer_registers - needs.sum_registers > 64 ? 32 : 16) /
                                  (lines * greater(load_registers + 2 * Epilogue::folds, 1)),
                              1));

 public:
  static constexpr bool uses_buffer = Folds::scratch_bytes > 0 ||
                                      count_buffered(typename Epilogue::EachInput{}, true) > 0;
  /// Whether a tile can be finished chunk by chunk: it needs no more of the buffer than one chunk.
  static constexpr bool goes_by_chunks =
      Epilogue::folds == 0 && vector_offset<Epilogue::inputs>() <= GemmResources::chunk_bytes;

  /// `warp` counts the block's consumer warps.
  ESTOC_DEVICE FusedTile(const Epilogue& epilogue, uint32_t buffer, uint32_t warp)
      : epilogue_(epilogue), buffer_(buffer), folds_(epilogue, buffer, warp) {}

  /// `corner` is that of the warp's share.
  ESTOC_DEVICE void begin(const TileResult<shown>& result, Coord<4, int> corner) {
    if constexpr (fetches_early) each_buffered([&]<int Index>() { fetch<Index>(result, corner); });
  }

  /// Fills the buffer, which must be free.
  ESTOC_DEVICE void prepare(const TileResult<shown>& result, Coord<4, int> corner) {
    each_buffered([&]<int Index>() {
      if constexpr (!fetches_early) fetch<Index>(result, corner);
      buffer_vector<Index>();
    });
    __syncwarp();
  }

  ESTOC_DEVICE void finish(const TileResult<shown>& result, const Work& work, Coord<4, int> corner,
                           Sums& sums, RoundedSums<shown>& rounded) {
    scale(sums);
    folds_.begin(result, corner);
    ESTOC_UNROLL
    for (int first = 0; first < patches; first += run)
      finish_run<0, lines>(result, corner, sums, first, lesser(run, patches - first), rounded);
    folds_.end(result, work, corner);
  }

  /// The same in chunks of one slab by `Width` columns. It calls `done<chunk>()` after each.
  template <int Width>
  ESTOC_DEVICE void finish_chunks(const TileResult<shown>& result, Coord<4, int> corner, Sums& sums,
                                  RoundedSums<shown>& rounded, const auto& done) {
    constexpr int across = ceil_div(Share::columns, Width);
    constexpr int slab_run = run * Share::slabs;
    scale(sums);
    CountUp<Share::slabs * across>::type::each([&]<int Chunk>() {
      constexpr int end = lesser((Chunk % across + 1) * Width / 8, patches);
      ESTOC_UNROLL
      for (int first = Chunk % across * Width / 8; first < end; first += slab_run) {
        finish_run<Chunk / across * 2, 2>(result, corner, sums, first,
                                          lesser(slab_run, end - first), rounded);
      }
      done.template operator()<Chunk>();
    });
  }

  ESTOC_DEVICE void close(uint32_t block) const { folds_.close(block); }

 private:
  ESTOC_DEVICE void scale(Sums& sums) const {
    if (epilogue_.alpha == 1) return;
    ESTOC_UNROLL
    for (float& sum : sums.values) sum *= epilogue_.alpha;
  }

  template <class Action>
  ESTOC_DEVICE static void each_buffered(const Action& action) {
    Epilogue::EachInput::each([&]<int Index>() {
      if constexpr (is_buffered<Index>) action.template operator()<Index>();
    });
  }

  template <int Index>
  ESTOC_DEVICE void fetch(const TileResult<shown>& result, Coord<4, int> corner) {
    constexpr int axis = vector_axis<Index>();
    constexpr int length = vector_length<Index>;
    const auto given = epilogue_.template input<Index>();
    const auto view = config.swap ? given.transposed() : given;
    constexpr int pitch = axis == 3 ? 32 : Share::row_offset(32);
    corner[axis] += axis == 3 ? isa::lane() : Share::row_offset(isa::lane());
    const auto* from = &view[corner];
    ESTOC_UNROLL
    for (int first = 0; first < length; first += 32) {
      const auto value =
          isa::load_if(first + isa::lane() < length && result.columns_from(corner) > 0, from);
      corner[axis] += pitch;
      from += pitch * view.strides[axis];
      memcpy(&fetched_[Index][first / 32], &value, sizeof(value));
    }
  }

  template <int Index>
  ESTOC_DEVICE void buffer_vector() const {
    constexpr int axis = vector_axis<Index>();
    constexpr int length = vector_length<Index>;
    // A thread's pairs from two neighbouring patches lie together, so that one access reads both.
    const uint32_t lane = isa::lane();
    const uint32_t place =
        axis == 3 && read_patches == 2 ? (lane & 17) | (lane & 6) << 1 | (lane & 8) >> 2 : lane;
    ESTOC_UNROLL
    for (int first = 0; first < length; first += 32) {
      TypeOf<Epilogue::template Input<Index>::type> value;
      memcpy(static_cast<void*>(&value), &fetched_[Index][first / 32], sizeof(value));
      if (first + lane < length) buffered<float, Index>(first + place) = convert<float>(value);
    }
  }

  template <class T, int Index>
  ESTOC_DEVICE T& buffered(uint32_t place) const {
    return isa::shared_at<T>(buffer_ + vector_offset<Index>() + 4 * place);
  }

  template <int Index, class LineFragment>
  ESTOC_DEVICE Values read(const LineFragment& fragment, int line, int patch) const {
    if constexpr (!is_buffered<Index>) {
      return epilogue_.template load<Index>(fragment);
    } else if constexpr (vector_axis<Index>() == 2) {
      return filled<Values>(buffered<float, Index>(8 * line + isa::lane() / 4));
    } else {
      const Vector<Values, read_patches> some = buffered<Vector<Values, read_patches>, Index>(
          (patch / read_patches * 4 + isa::lane() % 4) * 2 * read_patches);
      return some[patch % read_patches];
    }
  }

  /// Finishes `count` patches of `Lines` lines from `Top` on.
  /// Leaving out a run beyond D also ends the basic block, which stops ptxas from starting more
  /// loads than registers hold.
  template <int Top, int Lines>
  ESTOC_DEVICE void finish_run(const TileResult<shown>& result, Coord<4, int> corner,
                               const Sums& sums, int first, int count,
                               RoundedSums<shown>& rounded) {
    using T = TypeOf<config.d.type>;
    ESTOC_UNROLL
    for (int index = 0; index < count * Lines; ++index) {
      rounded[(Top + index % Lines) / 2][first + index / Lines][index % 2] = {};
    }
    if (load_registers > 0 && corner[3] + 8 * first >= result.extent(3)) return;
    Vector<Values, Epilogue::results> found[run * lines / Lines][Lines];
    ESTOC_UNROLL
    for (int index = 0; index < count * Lines; ++index) {
      const int line = Top + index % Lines;
      const int patch = first + index / Lines;
      auto fragment = fragment_at<config.swap>(result, Share::line_start(corner, line));
      fragment.shift = 8 * patch;
      Values products[factors];
      ESTOC_UNROLL
      for (int factor = 0; factor < factors; ++factor) {
        products[factor] =
            sums.pair(0, patch_of_factor<config>(factor, line / 2 * patches + patch), line % 2);
      }
      const auto& some = found[index / Lines][line - Top] = epilogue_.evaluate(
          products, [&]<int Index>() { return read<Index>(fragment, line, patch); });
      if constexpr (Epilogue::staged >= 0) {
        rounded[line / 2][patch][line % 2] =
            bits_as<RoundedPair<T>>(convert<T>(some[Epilogue::staged]));
      }
    }
    // After all loads, as a result may be an input.
    ESTOC_UNROLL
    for (int index = 0; index < count * Lines; ++index) {
      auto fragment =
          fragment_at<config.swap>(result, Share::line_start(corner, Top + index / count));
      fragment.shift = 8 * (first + index % count);
      epilogue_.store_others(fragment, found[index % count][index / count], result);
    }
    if constexpr (Epilogue::folds > 0) folds_.take(result, corner, first, count, found);
  }

  const Epilogue& epilogue_;
  uint32_t buffer_;
  Folds folds_;
  uint32_t fetched_[Epilogue::inputs + 1][ceil_div(greater(Share::columns, 8 * lines), 32)] = {};
};

}  // namespace estoc
