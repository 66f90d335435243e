// The ways in which a warp's rounded results pass through its buffer in shared memory to D. Each
// cuts them into `count` chunks: `reclaim` the buffer, `stage` a chunk in it, then `send` it.
#pragma once

#include "estoc/core/numbers.hpp"
#include "estoc/isa/barrier.hpp"
#include "estoc/isa/control.hpp"
#include "estoc/isa/matrices.hpp"
#include "estoc/isa/memory.hpp"
#include "estoc/isa/tma.hpp"
#include "estoc/kernel/gemm/params.hpp"
#include "estoc/kernel/gemm/sums.hpp"
#include "estoc/kernel/gemm/tile_result.hpp"
#include "estoc/tile/realign.hpp"

namespace estoc {

/// Two neighbours in a row. As one word, a 16-bit pair is sure to stay in one register.
template <class T>
using RoundedPair = Either<sizeof(T) == 2, uint32_t, Vector<T, 2>>;

/// For each slab and patch, the pair from its upper eight rows and the pair from its lower.
template <GemmConfig config>
using RoundedSums =
    RoundedPair<TypeOf<config.d.type>>[GemmSums<config>::slabs][GemmSums<config>::slab_patches][2];

/// Writes pairs of the warp's 8x8 matrices into a tile. The second of a pair lies `Down` lines and
/// `Across` columns from the first.
template <SharedTile tile, int Down, int Across>
class MatrixWriter {
  static constexpr int element_bytes = bytes_of(tile.type);
  static constexpr bool by_matrices = element_bytes == 2 && isa::can_store_matrices;
  static constexpr int panel_length = tile.panel_length();
  static constexpr int panel_bytes = tile.panel_bytes();

 public:
  ESTOC_DEVICE MatrixWriter() {
    constexpr SharedTile place = tile;
    const uint32_t lane = isa::lane();
    own_ = by_matrices ? place.offset(lane % 8 + lane / 8 % 2 * Down, lane / 8 % 2 * Across)
                       : place.offset(lane / 4, lane % 4 * 2);
  }

  /// The first lies at line 0 and `column`, which is a multiple of `2 * Across`.
  template <class Pair>
  ESTOC_DEVICE void write(uint32_t buffer, int column, Pair first, Pair second) const {
    if constexpr (by_matrices) {
      isa::store_matrices<false>(address(buffer, column), Vector<uint32_t, 2>{first, second});
    } else {
      isa::shared_at<Pair>(address(buffer, column)) = first;
      isa::shared_at<Pair>(address(buffer, column + Across) + Down * tile.line_bytes) = second;
    }
  }

 private:
  /// The swizzle is an XOR, so within a panel a lane's offset and a column's combine by XOR.
  ESTOC_DEVICE uint32_t address(uint32_t buffer, uint32_t column) const {
    return buffer + (own_ ^ column % panel_length * element_bytes) +
           column / panel_length * panel_bytes;
  }

  uint32_t own_;
};

/// Boxes of 16 rows by 128 bytes, which leave by TMA, as vectors, or for any strides one by one.
/// Where the tile's width is no multiple of a box's, the last box overlaps the one before.
template <GemmConfig config>
class BoxChunks {
  using Sums = GemmSums<config>;
  using T = TypeOf<config.d.type>;
  static constexpr int buffers = GemmResources(config).store_buffers;
  static constexpr bool by_tma = stores_by_tma(config);

 public:
  static constexpr int width = lesser<int>(full_line_bytes / sizeof(T), Sums::columns);
  static constexpr int across = ceil_div(Sums::columns, width);
  static constexpr int count = Sums::slabs * across;

  ESTOC_DEVICE static constexpr int columns_before(uint32_t chunk) {
    return chunk % across * width;
  }

  ESTOC_DEVICE explicit BoxChunks(uint32_t buffers) : buffers_(buffers) {}

  /// Looks up where the warp's rows go, one in each lane, so that no store waits for its index.
  ESTOC_DEVICE void aim(const TileResult<config>& result, int top) {
    ESTOC_UNROLL
    for (int first = 0; first < 16 * Sums::slabs; first += 32)
      destinations_[first / 32] = result.destination(top + Sums::row_offset(first + isa::lane()));
  }

  ESTOC_DEVICE void reclaim() {
    if constexpr (by_tma) {
      turn_ = (turn_ + 1) % buffers;
      isa::tma_store_wait<buffers - 1>();
    }
  }

  /// The same for the last buffer alone, while the first holds something else.
  ESTOC_DEVICE void reclaim_last() {
    turn_ = buffers - 1;
    isa::tma_store_wait<0>();
  }

  template <int chunk>
  ESTOC_DEVICE void stage(const RoundedSums<config>& results) const {
    const auto* patches = &results[chunk / across][first_column(chunk) / 8];
    ESTOC_UNROLL
    for (int patch = 0; patch < width / 8; ++patch) {
      const auto& [upper, lower] = patches[patch];
      writer_.write(buffer(), 8 * patch, upper, lower);
    }
  }

  ESTOC_DEVICE void send(uint32_t chunk, const TensorMap& map, const TileResult<config>& result,
                         Coord<4, int> at) const {
    at[2] += chunk / across * Sums::slab_pitch;
    at[3] += first_column(chunk);
    if constexpr (by_tma) isa::fence_async_proxy();
    __syncwarp();
    if constexpr (config.d.store != Store::aligned) {
      send_elements(result, at);
    } else if constexpr (!by_tma) {
      send_vectors(result, at, chunk / across);
    } else if (result.overruns(at, width)) {
      // TMA would not stop there. An empty store keeps the count of those in flight.
      send_vectors(result, at, chunk / across);
      if (isa::elect()) isa::tma_store_commit();
    } else if (isa::elect()) {
      isa::tma_store(map, {at[3], at[2], result.grouped ? 0 : at[1], at[0]}, buffer());
    }
  }

 private:
  static constexpr SharedTile box{config.d.type, 16, width};

  ESTOC_DEVICE static constexpr int first_column(uint32_t chunk) {
    return lesser(columns_before(chunk), Sums::columns - width);
  }

  /// What `aim` found for one of a slab's rows.
  ESTOC_DEVICE int destination(uint32_t slab, int row) const {
    int own = destinations_[0];
    ESTOC_UNROLL
    for (int pair = 1; 2 * pair < Sums::slabs; ++pair)
      own = slab / 2 == pair ? destinations_[pair] : own;
    return isa::from_lane(own, (16 * slab + row) % 32);
  }

  ESTOC_DEVICE uint32_t buffer() const { return buffers_ + turn_ * GemmResources::chunk_bytes; }

  ESTOC_DEVICE void send_vectors(const TileResult<config>& result, Coord<4, int> at,
                                 uint32_t slab) const {
    const TensorView<T, 4> d = result.d.view.template as<T>();
    constexpr SharedTile place = box;
    constexpr int unit = 16 / sizeof(T);
    constexpr int row_lanes = width / unit;
    const uint32_t column = isa::lane() % row_lanes * unit;
    at[3] += column;
    T* const corner = &d[at];
    ESTOC_UNROLL
    for (int first = 0; first < 16; first += 32 / row_lanes) {
      const int row = first + isa::lane() / row_lanes;
      T* to = corner + row * d.strides[2];
      bool inside = row < 16 && at[2] + row < result.extent(2) && at[3] < result.extent(3);
      if constexpr (aims_rows(config)) {
        const int goal = destination(slab, row);
        to = &d(at[0], at[1], goal, at[3]);
        inside = inside && goal >= 0;
      } else if constexpr (config.scatters) {
        to = result.template address<T>({at[0], at[1], at[2] + row, at[3]});
        inside = inside && to != nullptr;
      }
      if (inside)
        *reinterpret_cast<Words*>(to) = isa::shared_at<Words>(buffer() + place.offset(row, column));
    }
  }

  /// Lanes lie down a column, which is what is contiguous when the operands are swapped.
  ESTOC_DEVICE void send_elements(const TileResult<config>& result, Coord<4, int> at) const {
    const TensorView<T, 4> d = result.d.view.template as<T>();
    constexpr SharedTile place = box;
    const uint32_t own = place.offset(isa::lane() % 16, isa::lane() / 16);
    at[2] += isa::lane() % 16;
    at[3] += isa::lane() / 16;
    const int columns = lesser<int>(result.columns_from(at), width);
    T* to = &d[at];
    ESTOC_NO_UNROLL
    for (int first = 0; first < columns; first += 8) {
      ESTOC_UNROLL
      for (int column = first; column < first + 8; column += 2, to += 2 * d.strides[3]) {
        const T value = isa::shared_at<T>(buffer() + (own ^ column * uint32_t{sizeof(T)}));
        if constexpr (config.scatters)
          to = result.template address<T>({at[0], at[1], at[2], at[3] + column});
        if (column < columns && (!config.scatters || to != nullptr)) *to = value;
      }
    }
  }

  MatrixWriter<box, 8, 0> writer_;
  uint32_t buffers_;
  uint32_t turn_ = 0;
  int destinations_[ceil_div(Sums::slabs, 2)] = {};
};

/// Boxes of 16 rows by 64 columns, for a D whose columns are contiguous. They are transposed on
/// their way into the buffer, and each column's 32 bytes leave as two vectors.
template <GemmConfig config>
class ColumnChunks {
  using Sums = GemmSums<config>;
  using T = TypeOf<config.d.type>;
  static constexpr int width = lesser(Sums::columns, 64);
  static constexpr int across = ceil_div(Sums::columns, width);

 public:
  static constexpr int count = Sums::slabs * across;

  ESTOC_DEVICE static constexpr int columns_before(uint32_t chunk) {
    return chunk % across * width;
  }

  ESTOC_DEVICE explicit ColumnChunks(uint32_t buffer) : buffer_(buffer) {}

  ESTOC_DEVICE void reclaim() const {}

  template <int chunk>
  ESTOC_DEVICE void stage(const RoundedSums<config>& results) const {
    const auto* patches = &results[chunk / across][first_column(chunk) / 8];
    const uint32_t own = address(isa::lane() % 8, isa::lane() / 8 % 2);
    ESTOC_UNROLL
    for (int patch = 0; patch < width / 8; ++patch) {
      const auto& [upper, lower] = patches[patch];
      isa::store_matrices<true>(own + patch * 8 * 16, Vector<uint32_t, 2>{upper, lower});
    }
  }

  ESTOC_DEVICE void send(uint32_t chunk, const TensorMap& /*map*/, const TileResult<config>& result,
                         Coord<4, int> at) const {
    const uint32_t column = isa::lane() / 2;
    const uint32_t own = address(column, isa::lane() % 2);
    at[2] += chunk / across * Sums::slab_pitch + isa::lane() % 2 * 8;
    at[3] += first_column(chunk) + column;
    const int columns = lesser<int>(result.columns_from(at), width - column);
    __syncwarp();
    ESTOC_UNROLL
    for (int first = 0; first < width; first += 16, at[3] += 16) {
      if (first >= columns) continue;
      T* const to = result.template address<T>(at);
      if (!config.scatters || to != nullptr) {
        *reinterpret_cast<Words*>(to) = isa::shared_at<Words>(own + first * 16);
      }
    }
  }

 private:
  ESTOC_DEVICE static constexpr int first_column(uint32_t chunk) {
    return lesser(columns_before(chunk), Sums::columns - width);
  }

  /// Of a column's upper or lower eight rows. The XOR keeps the two in different banks.
  ESTOC_DEVICE uint32_t address(uint32_t column, uint32_t half) const {
    return buffer_ + 16 * (64 * half + (column ^ 4 * half));
  }

  uint32_t buffer_;
};

/// Four rows, as wide as the buffer allows, for contiguous rows at any alignment. A row is shifted
/// so that all but its two ends leave as aligned vectors: L2 is slow to merge partial writes.
template <GemmConfig config>
class RowChunks {
  using Sums = GemmSums<config>;
  using T = TypeOf<config.d.type>;
  static constexpr int buffers = GemmResources(config).store_buffers;
  static constexpr int unit = 16 / sizeof(T);
  static constexpr int width =
      lesser<int>(buffers * GemmResources::chunk_bytes / 8 / sizeof(T), Sums::columns);
  static constexpr int across = ceil_div(Sums::columns, width);
  static constexpr int row_lanes = width > 16 * unit ? 32 : width > 8 * unit ? 16 : 8;
  static constexpr SharedTile strip{config.d.type, 8, width};

  /// A row's part of a chunk: `head` single elements, then whole vectors up to `tail`, then more
  /// single elements up to `end`.
  struct Span {
    T* first;
    uint32_t line;
    int head;
    int tail;
    int end;
  };

 public:
  static constexpr int count = Sums::slabs * across * 4;

  ESTOC_DEVICE static constexpr int columns_before(uint32_t chunk) {
    return chunk / 4 % across * width;
  }

  ESTOC_DEVICE explicit RowChunks(uint32_t buffer) : buffer_(buffer) {}

  ESTOC_DEVICE void reclaim() const {}

  /// Eight rows are staged at once, for two chunks.
  template <int chunk>
  ESTOC_DEVICE void stage(const RoundedSums<config>& results) const {
    if constexpr (chunk % 2 == 0) {
      const auto* patches = &results[chunk / 4 / across][first_column(chunk) / 8];
      constexpr int half = chunk / 2 % 2;
      ESTOC_UNROLL
      for (int patch = 0; patch < width / 8; patch += 2) {
        writer_.write(buffer_, 8 * patch, patches[patch][half], patches[patch + 1][half]);
      }
    }
  }

  ESTOC_DEVICE void send(uint32_t chunk, const TensorMap& /*map*/, const TileResult<config>& result,
                         Coord<4, int> at) const {
    at[2] += chunk / 4 / across * Sums::slab_pitch + chunk % 4 * 4;
    at[3] += first_column(chunk);
    const TensorView<T, 4> d = result.d.view.template as<T>();
    T* const corner = &d[at];
    const auto span = [&](uint32_t row) {
      const Coord<4, int> own{at[0], at[1], at[2] + int(row), at[3]};
      T* const first =
          config.scatters ? result.template address<T>(own) : corner + row * d.strides[2];
      const int columns = config.scatters && first == nullptr ? 0 : result.columns_from(own);
      const int end = greater(lesser(columns, width), 0);
      const int head = lesser<int>((16 - past_16(first)) % 16 / sizeof(T), end);
      return Span{first, chunk % 2 * 4 + row, head, head + (end - head) / unit * unit, end};
    };
    __syncwarp();
    ESTOC_UNROLL
    for (int row = 0; row < 4; row += 32 / row_lanes) {
      send_vector(span(row + isa::lane() / row_lanes), isa::lane() % row_lanes * unit);
    }
    const Span ends = span(isa::lane() / 8);
    const int column = isa::lane() % 8;
    if (column < ends.head) ends.first[column] = at_place<T>(ends.line, column);
    if (ends.tail + column < ends.end) {
      ends.first[ends.tail + column] = at_place<T>(ends.line, ends.tail + column);
    }
  }

 private:
  ESTOC_DEVICE static constexpr int first_column(uint32_t chunk) {
    return lesser(columns_before(chunk), Sums::columns - width);
  }

  template <class U>
  ESTOC_DEVICE U at_place(uint32_t line, uint32_t column) const {
    constexpr SharedTile place = strip;
    return isa::shared_at<U>(buffer_ + place.offset(line, column));
  }

  ESTOC_DEVICE void send_vector(const Span& span, int column) const {
    const Words low = at_place<Words>(span.line, lesser(column, width - unit));
    const Words high = at_place<Words>(span.line, lesser(column + unit, width - unit));
    const Words vector = shifted(low, high, span.head * sizeof(T));
    if (span.head + column < span.tail) {
      *reinterpret_cast<Words*>(span.first + span.head + column) = vector;
    }
  }

  MatrixWriter<strip, 0, 8> writer_;
  uint32_t buffer_;
};

}  // namespace estoc
