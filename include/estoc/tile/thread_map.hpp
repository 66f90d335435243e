// Which thread holds which elements of a tile, as a value.
#pragma once

#include "estoc/core/coord.hpp"
#include "estoc/core/layout.hpp"

namespace estoc {

/// A row and a column, or a number of each. Axis 0 runs down the rows, and axis 1 across.
using Place = Coord<2, int>;

/// Which neighbours are contiguous: those in a row, or those in a column.
enum class Order : unsigned char { row_major, column_major };

ESTOC_HOST_DEVICE constexpr Order opposite(Order order) {
  return order == Order::row_major ? Order::column_major : Order::row_major;
}

/// A layout whose strides are places, so that it maps a number to a place.
struct PlaceLayout {
  static constexpr int capacity = 6;

  /// It moves along one axis. With a step of zero it stays, and so makes copies.
  struct Mode {
    int extent = 1;
    int axis = 0;
    int step = 0;
  };

  Mode modes[capacity] = {};

  ESTOC_HOST_DEVICE constexpr int size() const {
    int product = 1;
    for (const Mode& mode : modes) product *= mode.extent;
    return product;
  }

  /// How many different coordinates it reaches along an axis.
  ESTOC_HOST_DEVICE constexpr int count(int axis) const {
    int product = 1;
    for (const Mode& mode : modes) product *= mode.axis == axis && mode.step != 0 ? mode.extent : 1;
    return product;
  }

  /// The first mode varies fastest. Numbers from `size()` on start again.
  ESTOC_HOST_DEVICE constexpr Place operator()(uint32_t number) const {
    int row = 0;
    int column = 0;
    ESTOC_UNROLL
    for (const Mode& mode : modes) {
      (mode.axis == 0 ? row : column) += int(number % uint32_t(mode.extent)) * mode.step;
      number /= uint32_t(mode.extent);
    }
    return {row, column};
  }

  /// With one more mode. Modes that continue each other merge, so that equal layouts are equal
  /// values.
  ESTOC_HOST_DEVICE constexpr PlaceLayout then(Mode next) const {
    PlaceLayout longer = *this;
    if (next.extent == 1) return longer;
    if (next.step == 0) next.axis = 0;
    int used = 0;
    while (used < capacity && modes[used].extent != 1) ++used;
    Mode& last = longer.modes[greater(used - 1, 0)];
    if (used > 0 && last.axis == next.axis && last.step * last.extent == next.step) {
      last.extent *= next.extent;
    } else if (used < capacity) {
      longer.modes[used] = next;
    } else {
      last.extent = 0;  // `ThreadMap::covers` refuses it.
    }
    return longer;
  }

  /// With the modes along `axis` left out, or kept as copies.
  ESTOC_HOST_DEVICE constexpr PlaceLayout without(int axis, bool as_copies) const {
    PlaceLayout rest;
    for (const Mode& mode : modes) {
      const bool along = mode.axis == axis && mode.step != 0;
      if (!along || as_copies) rest = rest.then(along ? Mode{mode.extent} : mode);
    }
    return rest;
  }

  ESTOC_HOST_DEVICE constexpr PlaceLayout transposed() const {
    PlaceLayout other = *this;
    for (Mode& mode : other.modes) mode.axis = mode.step == 0 ? 0 : 1 - mode.axis;
    return other;
  }

  friend ESTOC_HOST_DEVICE constexpr bool operator==(const PlaceLayout& a, const PlaceLayout& b) {
    bool same = true;
    for (int index = 0; index < capacity; ++index) {
      const auto [extent, axis, step] = a.modes[index];
      const Mode& other = b.modes[index];
      same = same && extent == other.extent && axis == other.axis && step == other.step;
    }
    return same;
  }
};

/// Value `v` of thread `t` is the tile's element at `threads(t) + values(v)`. The default is one
/// thread with one element, and the members below grow it.
struct ThreadMap {
  Place shape = {1, 1};
  PlaceLayout threads = {};
  PlaceLayout values = {};

  /// The same threads on `times` such tiles, side by side along `axis`.
  ESTOC_HOST_DEVICE constexpr ThreadMap repeated(int axis, int times) const {
    return {grown(axis, times), threads, values.then({times, axis, shape[axis]})};
  }

  /// `times` as many threads, on as many such tiles.
  ESTOC_HOST_DEVICE constexpr ThreadMap spread(int axis, int times) const {
    return {grown(axis, times), threads.then({times, axis, shape[axis]}), values};
  }

  /// `times` as many threads, each group with its own copy of this tile.
  ESTOC_HOST_DEVICE constexpr ThreadMap copied(int times) const {
    return {shape, threads.then({times}), values};
  }

  ESTOC_HOST_DEVICE constexpr ThreadMap transposed() const {
    return {{shape[1], shape[0]}, threads.transposed(), values.transposed()};
  }

  /// The map of a reduction along `axis`. A thread has a result for each row or column it touches.
  ESTOC_HOST_DEVICE constexpr ThreadMap reduced(int axis) const {
    return {{axis == 0 ? 1 : shape[0], axis == 0 ? shape[1] : 1},
            threads.without(axis, true),
            values.without(axis, false)};
  }

  /// Whether the map reaches every element, and nothing else. Only copies may reach one twice.
  ESTOC_HOST_DEVICE constexpr bool covers() const {
    if (threads.size() < 1 || values.size() < 1) return false;
    for (int axis = 0; axis < 2; ++axis) {
      int reached = 1;
      for (int pass = 0; pass < 2 * PlaceLayout::capacity && reached < shape[axis]; ++pass) {
        for (int index = 0; index < 2 * PlaceLayout::capacity; ++index) {
          const PlaceLayout::Mode& mode = (index % 2 == 0 ? threads : values).modes[index / 2];
          if (mode.axis == axis && mode.step == reached) reached *= mode.extent;
        }
      }
      if (reached != shape[axis] || reached != threads.count(axis) * values.count(axis)) {
        return false;
      }
    }
    return true;
  }

  /// The axis along which a thread's first values follow one another.
  ESTOC_HOST_DEVICE constexpr int vector_axis() const { return values.modes[0].axis; }

  /// How many of them do.
  ESTOC_HOST_DEVICE constexpr int vector_length() const {
    return values.modes[0].step == 1 ? values.modes[0].extent : 1;
  }

  friend ESTOC_HOST_DEVICE constexpr bool operator==(const ThreadMap& a, const ThreadMap& b) {
    return a.shape == b.shape && a.threads == b.threads && a.values == b.values;
  }

 private:
  ESTOC_HOST_DEVICE constexpr Place grown(int axis, int times) const {
    Place larger = shape;
    larger[axis] *= times;
    return larger;
  }
};

/// The map that coalesces: a thread has vectors of `length` neighbours, and consecutive threads
/// have consecutive vectors.
ESTOC_HOST_DEVICE constexpr ThreadMap striped_map(Place shape, int threads, int length = 1,
                                                  Order order = Order::row_major) {
  const int along = order == Order::row_major ? 1 : 0;
  const int vectors = greater(shape[along] / length, 1);
  int line_threads = threads;
  while (vectors % line_threads != 0 || threads % line_threads != 0) --line_threads;
  const int lines = threads / line_threads;
  ThreadMap map = ThreadMap{}
                      .repeated(along, length)
                      .spread(along, line_threads)
                      .spread(1 - along, lines)
                      .repeated(along, vectors / line_threads)
                      .repeated(1 - along, greater(shape[1 - along] / lines, 1));
  map.shape = shape;  // If the threads cannot share it equally, `covers` says so.
  return map;
}

/// From a thread and a value to `row + rows * column`, for the algebra and for pictures.
ESTOC_HOST_DEVICE constexpr Layout thread_value_layout(const ThreadMap& map) {
  Layout layout;
  int leaves = 0;
  for (int index = 0; index < 2 * PlaceLayout::capacity; ++index) {
    const int mode = index % PlaceLayout::capacity;
    const auto [extent, axis, step] = (index == mode ? map.threads : map.values).modes[mode];
    if (extent == 1 && mode > 0) continue;
    layout.modes[leaves++] = {extent, axis == 0 ? step : int64_t{step} * map.shape[0], mode > 0};
  }
  return layout;
}

/// The places of every `Step`th value, worked out by the compiler's front end.
template <PlaceLayout layout, int Step = 1>
struct Places {
  static constexpr int count = layout.size() / Step;

  Place places[count] = {};

  ESTOC_HOST_DEVICE constexpr Places() {
    constexpr PlaceLayout values = layout;
    for (int index = 0; index < count; ++index) places[index] = values(index * Step);
  }

  ESTOC_HOST_DEVICE constexpr Place operator[](int index) const { return places[index]; }
};

}  // namespace estoc
