// Moves a block's tiny matrices between global and shared memory, with all of its threads.
#pragma once

#include "estoc/isa/async_copy.hpp"
#include "estoc/isa/memory.hpp"
#include "estoc/kernel/gemm/tiny_config.hpp"

namespace estoc {

template <TinyOperand operand, int Matrices, int Threads>
class TinyCopy {
  static constexpr int size = bytes_of(operand.type);
  static constexpr int bytes = operand.width * size;
  static constexpr int units = Matrices * operand.elements() / operand.width;
  static constexpr int turns = ceil_div(units, Threads);
  /// The copies whose loads are in flight together.
  static constexpr int burst = ceil_div(turns, ceil_div(turns, 8));

  template <int Bytes>
  using Bits = Either<Bytes == 2, uint16_t, Vector<uint32_t, ceil_div(Bytes, 4)>>;
  using Element = Bits<size>;
  using Whole = Bits<bytes>;

 public:
  /// The block has `count` matrices, from number `first` on.
  ESTOC_DEVICE TinyCopy(const TensorView<const void, 4>& view, const Divisor& inner_batch,
                        uint32_t first, uint32_t count)
      : view_(view), inner_batch_(inner_batch), first_(first), end_(count * operand.elements()) {}

  /// The caller waits for the copies.
  ESTOC_DEVICE void load() const {
    ESTOC_NO_UNROLL
    for (int turn = 0; turn < turns; turn += burst) {
      const Element* from[burst];
      [[maybe_unused]] Element held[burst];
      ESTOC_UNROLL
      for (int index = 0; index < burst; ++index) {
        const uint32_t at = element(turn + index);
        from[index] = address(at);
        if constexpr (bytes == 2) held[index] = isa::load_if(at < end_, from[index]);
      }
      ESTOC_UNROLL
      for (int index = 0; index < burst; ++index) {
        const uint32_t at = element(turn + index);
        if constexpr (bytes == 2) {
          if (at < end_) *in_shared(at) = held[index];
        } else if (is_whole(at, from[index])) {
          isa::copy_async<bytes>(shared_address(at), from[index], bytes, at < end_);
        } else {
          copy_elements(in_shared(at), from[index], at);
        }
      }
    }
  }

  ESTOC_DEVICE void store() const {
#pragma unroll burst
    for (int turn = 0; turn < turns; ++turn) {
      const uint32_t at = element(turn);
      auto* const to = const_cast<Element*>(address(at));
      if (!is_whole(at, to)) {
        copy_elements(to, in_shared(at), at);
      } else if (at < end_) {
        *reinterpret_cast<Whole*>(to) = isa::shared_at<Whole>(shared_address(at));
      }
    }
  }

 private:
  ESTOC_DEVICE static uint32_t element(int turn) {
    return (turn * Threads + threadIdx.x) * operand.width;
  }

  ESTOC_DEVICE static uint32_t shared_address(uint32_t at) {
    constexpr TinyOperand own = operand;
    return isa::dynamic_shared() + own.offset(at);
  }

  ESTOC_DEVICE static Element* in_shared(uint32_t at) {
    return &isa::shared_at<Element>(shared_address(at));
  }

  ESTOC_DEVICE const Element* address(uint32_t at) const {
    constexpr int elements = operand.elements();
    const auto* data = static_cast<const Element*>(view_.data);
    if constexpr (operand.reach == Reach::dense) {
      return data + int64_t{first_} * elements + at;
    } else {
      const uint32_t matrix = first_ + lesser(at, end_ - 1) / elements;
      if constexpr (operand.reach == Reach::pointers) {
        data = static_cast<const Element* const*>(view_.data)[matrix];
      } else {
        const auto [outer, inner] = inner_batch_.divide(matrix);
        data += outer * view_.strides[0] + inner * view_.strides[1];
      }
      return data + at % elements / operand.length * view_.strides[2] +
             at % operand.length * (operand.width > 1 ? 1 : view_.strides[3]);
    }
  }

  /// False for a copy that the batch's end cuts, or whose matrix turns out to be unaligned.
  ESTOC_DEVICE bool is_whole(uint32_t at, const Element* global) const {
    if constexpr (operand.reach == Reach::pointers && operand.width > 1) {
      return reinterpret_cast<uint64_t>(global) % bytes == 0;
    } else {
      return operand.elements() % operand.width == 0 || at + operand.width <= end_;
    }
  }

  ESTOC_DEVICE void copy_elements(Element* to, const Element* from, uint32_t at) const {
    ESTOC_NO_UNROLL
    for (uint32_t index = 0; index < operand.width && at + index < end_; ++index)
      to[index] = from[index];
  }

  const TensorView<const void, 4>& view_;
  const Divisor& inner_batch_;
  uint32_t first_;
  uint32_t end_;
};

}  // namespace estoc
