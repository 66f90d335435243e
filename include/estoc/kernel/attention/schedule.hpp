// Which rows a block takes next, and past which keys.
//
// Tiles of queries and steps of keys are both counted back from their ends. So the causal diagonal
// meets every tile alike, no key past a sequence's length is ever loaded, and what is ragged lies
// before the views' start, where loads give zeros.
#pragma once

#include "estoc/core/divisor.hpp"

namespace estoc::attend {

/// A tile of rows, and the keys of one split. Row `r` is query `r / pack` of head `r % pack`.
struct alignas(16) Work {
  int batch;
  int head;
  int key_head;
  int query;      ///< It may be negative.
  int out_batch;  ///< The batches of each split follow those of the one before.
  int first_key;  ///< So may this. There is always a step, though it may have no keys.
  int stop_key;
  int end_key;  ///< The tile's last query sees the keys before this one.
};

struct Row {
  int head;
  int query;
  bool exists;
};

/// A *unit* is the `pack` heads of one sequence that share their tiles. Units come in *sections*,
/// whose keys fit in L2 together, and a section's tiles are sorted by length: the longest first in
/// the last section, the shortest first in the one before, and so on. Blocks take works back and
/// forth, so that their sums of lengths stay level.
struct WorkList {
  uint32_t works;
  uint32_t takers;  ///< Blocks, or clusters.
  int batches;
  int queries;
  int keys;
  int tile_queries;
  uint32_t query_tiles;  ///< Of a taker.
  uint32_t last_section;
  Divisor splits;
  Divisor section_tiles;
  Divisor section_units;
  Divisor last_section_units;
  Divisor batch_units;
  Divisor pack;
  Divisor group;  ///< Query heads for each key head.

  const void* lengths;  ///< Null if every sequence has all the keys.
  int64_t length_stride;
  bool wide_lengths;

  ESTOC_HOST_DEVICE int length(int batch) const {
    if (lengths == nullptr) return keys;
    const int64_t at = batch * length_stride;
    const int64_t given = wide_lengths ? static_cast<const int64_t*>(lengths)[at]
                                       : static_cast<const int32_t*>(lengths)[at];
    return int(lesser<int64_t>(greater<int64_t>(given, 0), keys));
  }

  /// The number of a taker's work in that round. From `works` on, it has no more.
  ESTOC_HOST_DEVICE uint32_t number(uint32_t taker, uint32_t round) const {
    return round * takers + (round % 2 == 0 ? taker : takers - 1 - taker);
  }

  /// For block `rank` of a `cluster`.
  ESTOC_HOST_DEVICE Work work(uint32_t number, uint32_t step_keys, bool causal,
                              uint32_t cluster = 1, uint32_t rank = 0) const {
    const auto [whole, split] = splits.divide(number);
    const auto [section, within] = section_tiles.divide(whole);
    const auto [place, member] =
        section == last_section ? last_section_units.divide(within) : section_units.divide(within);
    const uint32_t tile = (last_section - section) % 2 == 0 ? place : query_tiles - 1 - place;
    const auto [batch, unit] = batch_units.divide(section * section_units.value + member);
    const uint32_t head = unit * pack.value;
    const int later_queries = int(tile * cluster + rank) * tile_queries;
    const int end = greater(length(int(batch)) - (causal ? later_queries : 0), 0);

    const auto [each, more] = splits.divide(ceil_div<uint32_t>(end, step_keys));
    const int stop = end - int((split * each + lesser(split, more)) * step_keys);
    const uint32_t steps = each + uint32_t{split < more};
    return {.batch = int(batch),
            .head = int(head),
            .key_head = int(group.divide(head).quotient),
            .query = queries - later_queries - tile_queries,
            .out_batch = int(batch + split * batches),
            .first_key = stop - int(greater(steps, 1U) * step_keys),
            .stop_key = stop,
            .end_key = end};
  }

  ESTOC_HOST_DEVICE Row row(const Work& work, uint32_t number) const {
    const auto [query, head] = pack.divide(number);
    return {work.head + int(head), work.query + int(query),
            int(query) < tile_queries && work.query + int(query) >= 0};
  }

  /// With a causal mask, how many keys fewer than the tile's last query that row sees.
  ESTOC_HOST_DEVICE int lag(uint32_t row) const {
    return tile_queries - 1 - int(pack.divide(row).quotient);
  }
};

}  // namespace estoc::attend
