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

/// Half of a slice of A that has two zeros in each four, and the places of that half's elements.
struct SparseOperand {
  Vector<uint32_t, 4> kept;
  uint32_t places;
};

/// Stops the compiler from moving a use of `value` across the waits, which do not name it.
ESTOC_DEVICE void pin(float& value) { asm volatile("" : "+f"(value)::"memory"); }
ESTOC_DEVICE void pin(int& value) { asm volatile("" : "+r"(value)::"memory"); }

/// The compiler then keeps it in registers, and does not work it out again.
template <class T>
ESTOC_DEVICE void pin(T*& address) {
  asm volatile("" : "+l"(address));
}

ESTOC_DEVICE void pin(Vector<uint32_t, 4>& a) {
  asm volatile("" : "+r"(a[0]), "+r"(a[1]), "+r"(a[2]), "+r"(a[3])::"memory");
}

ESTOC_DEVICE void pin(SparseOperand& a) {
  pin(a.kept);
  asm volatile("" : "+r"(a.places)::"memory");
}

/// Describes a matrix whose swizzled lines have 32, 64 or 128 bytes. Adding `bytes >> 4` moves it.
/// Lines of 16 bytes have no swizzle; `leading_bytes` then lie between their blocks of 8 along K.
ESTOC_HOST_DEVICE constexpr uint64_t wgmma_descriptor(uint32_t address, uint32_t leading_bytes,
                                                      uint32_t stride_bytes, int line_bytes) {
  const uint32_t swizzle = line_bytes == 128 ? 1 : line_bytes == 64 ? 2 : line_bytes == 32 ? 3 : 0;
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
#define ESTOC_FLOAT_SPARSE(...) ESTOC_FROM_SPARSE(FLOAT, ".f32", __VA_ARGS__)
#define ESTOC_INT_SPARSE(...) ESTOC_FROM_SPARSE(INT, ".s32", __VA_ARGS__)

template <DataType A, bool TransposedB>
using RegistersTail =
    Either<bits_of(A) == 16, WgmmaTail<',', '1', ',', '1', ',', '0' + TransposedB>, WgmmaSigns>;

/// Starts `d = a * b`, or with `add`, `d += a * b`. `a` is a descriptor or four registers, and `b`
/// is a descriptor. A 16-bit operand in shared memory may be transposed, so that K is not
/// contiguous, and its product may be negated.
template <int N, DataType A, DataType B, bool TransposedA, bool TransposedB, bool Negated = false>
ESTOC_DEVICE void wgmma(float* d, uint64_t a, uint64_t b, bool add) {
  using Tail = Either<bits_of(A) == 16,
                      WgmmaTail<',', Negated ? '-' : ' ', '1', ',', '1', ',', '0' + TransposedA,
                                ',', '0' + TransposedB>,
                      WgmmaSigns>;
  ESTOC_WGMMA_WIDTHS(ESTOC_FLOAT_SHARED)
}

template <int N, DataType A, DataType B, bool, bool TransposedB>
ESTOC_DEVICE void wgmma(float* d, Vector<uint32_t, 4> a, uint64_t b, bool add) {
  using Tail = RegistersTail<A, TransposedB>;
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

/// A sparse A covers 64 bytes of B's K.
template <int N, DataType A, DataType B, bool, bool TransposedB>
ESTOC_DEVICE void wgmma(float* d, const SparseOperand& a, uint64_t b, bool add) {
  using Tail = RegistersTail<A, TransposedB>;
  ESTOC_WGMMA_WIDTHS(ESTOC_FLOAT_SPARSE)
}

template <int N, DataType A, DataType B, bool, bool>
ESTOC_DEVICE void wgmma(int* d, const SparseOperand& a, uint64_t b, bool add) {
  using Tail = WgmmaTail<' '>;
  ESTOC_WGMMA_WIDTHS(ESTOC_INT_SPARSE)
}

}  // namespace estoc::isa
