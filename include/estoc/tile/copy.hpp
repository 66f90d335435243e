// Copies of a tile between global and shared memory, by the threads of its map.
#pragma once

#include "estoc/isa/async_copy.hpp"
#include "estoc/tile/predicated_iterator.hpp"
#include "estoc/tile/regular_iterator.hpp"

namespace estoc {

/// Through registers, between any two iterators of one map.
template <class From, class To>
ESTOC_DEVICE void copy(const From& from, const To& to) {
  to.store(from.load());
}

/// Starts a copy into shared memory that needs no registers, with zeros for what lies outside the
/// view. It has landed after `isa::commit_copies` and `isa::wait_for_copies`. Accesses that are not
/// aligned, or not of 4, 8 or 16 bytes, go through registers.
///
/// A loop can spread the copy among its other work, by calling this for each `Part` of `Parts`.
template <int Part = 0, int Parts = 1, class From, class To>
ESTOC_DEVICE void copy_async(const From& from, const To& to) {
  static_assert(
      requires { from.aligned() + To::width; },
      "copy_async goes from global to shared memory. For other ways, use copy.");
  require_same<typename To::Tile, typename From::Tile>();
  constexpr int bytes = sizeof(typename From::Access);
  constexpr int length = bytes / sizeof(typename From::Element);
  constexpr bool can = (bytes == 4 || bytes == 8 || bytes == 16) && To::width >= length;
  if constexpr (can && Part < Parts) {
    const bool plain = from.by_accesses();
    ESTOC_UNROLL
    for (int access = ceil_div(Part * From::accesses, Parts);
         access < ceil_div((Part + 1) * From::accesses, Parts); ++access) {
      isa::copy_async<bytes>(to.template address<length>(access), from.address(access),
                             from.starts_inside(access) ? bytes : 0, plain);
    }
    if (Part == Parts - 1 && !plain && from.aligned()) {
      ESTOC_NO_UNROLL  // Unrolled, it would be predicated, and would slow every other tile.
      for (int access = 0; access < From::accesses; ++access) {
        isa::copy_async<bytes>(to.template address<length>(access), from.address(access),
                               from.elements_inside(access) * (bytes / length));
      }
    }
  }
  if constexpr (Part == Parts - 1) {
    if (!can || !from.aligned()) copy(from, to);
  }
}

/// The same without any check, for a tile that lies inside its view and is aligned.
template <int Part = 0, int Parts = 1, class From, class To>
ESTOC_DEVICE void copy_inside_async(const From& from, const To& to) {
  require_same<typename To::Tile, typename From::Tile>();
  constexpr int bytes = sizeof(typename From::Access);
  constexpr int length = bytes / sizeof(typename From::Element);
  static_assert(To::width >= length, "Each access must be contiguous in shared memory too.");
  ESTOC_UNROLL
  for (int access = ceil_div(Part * From::accesses, Parts);
       access < ceil_div((Part + 1) * From::accesses, Parts); ++access) {
    isa::copy_async<bytes>(to.template address<length>(access), from.address(access));
  }
}

/// A circle of stages that all of a block's threads fill with `copy_async`, and all read. Start
/// with `Stages - 1` calls of `fill`; from then on, each `take` is followed by one `fill`.
template <int Stages, int StageBytes>
class CopyRing {
  static_assert(Stages >= 2, "A ring needs at least two stages.");
  static_assert(StageBytes % 16 == 0, "A stage's size must be a multiple of 16 bytes.");

 public:
  static constexpr int bytes = Stages * StageBytes;

  ESTOC_DEVICE explicit CopyRing(uint32_t stages) : stages_(stages) {}

  /// `start(address)` starts the copies into the stage that was taken before the latest.
  template <class Start>
  ESTOC_DEVICE void fill(const Start& start) {
    start(next(written_));
    isa::commit_copies();
  }

  /// Waits for the oldest stage to land and for all threads to leave the last, and gives its
  /// address.
  ESTOC_DEVICE uint32_t take() {
    isa::wait_for_copies<Stages - 2>();
    __syncthreads();
    return next(read_);
  }

  /// After it, the stages may hold something else.
  ESTOC_DEVICE void close() const {
    isa::wait_for_copies<0>();
    __syncthreads();
  }

 private:
  ESTOC_DEVICE uint32_t next(uint32_t& offset) const {
    const uint32_t address = stages_ + offset;
    offset = offset == bytes - StageBytes ? 0 : offset + StageBytes;
    return address;
  }

  uint32_t stages_;
  uint32_t written_ = 0;
  uint32_t read_ = 0;
};

}  // namespace estoc
