// The warpgroup's asynchronous matrix multiply, of 64 rows, `N` columns and 32 bytes of K.
#pragma once

#include "estoc/core/vector.hpp"
#include "estoc/isa/type_names.hpp"
#include "estoc/isa/wgmma_operands.hpp"

namespace estoc::isa {

/// Orders earlier register accesses before the next `wgmma`.
ESTOC_DEVICE void wgmma_fence() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

ESTOC_DEVICE void wgmma_commit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

/// Waits until at most `Pending` committed groups are unfinished.
template <int Pending>
ESTOC_DEVICE void wgmma_wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

/// Stops the compiler from moving a use of `value` across the waits, which do not name it.
ESTOC_DEVICE void pin(float& value) { asm volatile("" : "+f"(value)::"memory"); }
ESTOC_DEVICE void pin(int& value) { asm volatile("" : "+r"(value)::"memory"); }

/// Describes a matrix whose swizzled lines have 32, 64 or 128 bytes. Adding `bytes >> 4` moves it.
ESTOC_HOST_DEVICE constexpr uint64_t wgmma_descriptor(uint32_t address, uint32_t leading_bytes,
                                                      uint32_t stride_bytes, int line_bytes) {
  const uint32_t swizzle = line_bytes == 128 ? 1 : line_bytes == 64 ? 2 : 3;
  return uint64_t{(address & 0x3ffff) >> 4 | (leading_bytes >> 4) << 16} |
         uint64_t{stride_bytes >> 4 | swizzle << 30} << 32;
}

/// The operands that only some forms have: the inputs' signs, and whether each is transposed.
template <char... Characters>
struct WgmmaTail {
  static constexpr char text[] = {Characters..., 0};
};

using WgmmaSigns = WgmmaTail<',', '1', ',', '1'>;

#define ESTOC_FLOAT_SHARED(...) ESTOC_FROM_SHARED(FLOAT, ".f32", __VA_ARGS__)
#define ESTOC_INT_SHARED(...) ESTOC_FROM_SHARED(INT, ".s32", __VA_ARGS__)
#define ESTOC_FLOAT_REGISTERS(...) ESTOC_FROM_REGISTERS(FLOAT, ".f32", __VA_ARGS__)
#define ESTOC_INT_REGISTERS(...) ESTOC_FROM_REGISTERS(INT, ".s32", __VA_ARGS__)

/// Starts `d = a * b`, or with `add`, `d += a * b`. `a` is a descriptor or four registers, and `b`
/// is a descriptor. A 16-bit operand in shared memory may be transposed, so that K is not
/// contiguous.
template <int N, DataType A, DataType B, bool TransposedA, bool TransposedB>
ESTOC_DEVICE void wgmma(float* d, uint64_t a, uint64_t b, bool add) {
  using Tail = Either<bits_of(A) == 16,
                      WgmmaTail<',', '1', ',', '1', ',', '0' + TransposedA, ',', '0' + TransposedB>,
                      WgmmaSigns>;
  ESTOC_WGMMA_WIDTHS(ESTOC_FLOAT_SHARED)
}

template <int N, DataType A, DataType B, bool, bool TransposedB>
ESTOC_DEVICE void wgmma(float* d, Vector<uint32_t, 4> a, uint64_t b, bool add) {
  using Tail =
      Either<bits_of(A) == 16, WgmmaTail<',', '1', ',', '1', ',', '0' + TransposedB>, WgmmaSigns>;
  ESTOC_WGMMA_WIDTHS(ESTOC_FLOAT_REGISTERS)
}

template <int N, DataType A, DataType B, bool, bool>
ESTOC_DEVICE void wgmma(int* d, uint64_t a, uint64_t b, bool add) {
  using Tail = WgmmaTail<' '>;
  ESTOC_WGMMA_WIDTHS(ESTOC_INT_SHARED)
}

template <int N, DataType A, DataType B, bool, bool>
ESTOC_DEVICE void wgmma(int* d, Vector<uint32_t, 4> a, uint64_t b, bool add) {
  using Tail = WgmmaTail<' '>;
  ESTOC_WGMMA_WIDTHS(ESTOC_INT_REGISTERS)
}

}  // namespace estoc::isa
