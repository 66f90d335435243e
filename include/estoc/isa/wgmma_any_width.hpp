// Four wgmmas along K, whose N is chosen at run time. The branches lie within one asm statement, as
// NVVM takes seconds to follow all the sums through them.
#pragma once

#include "estoc/isa/wgmma.hpp"

namespace estoc::isa {

// clang-format off
#define ESTOC_SLICE(n, slice, add, TYPE, TAIL)                                        \
  "wgmma.mma_async.sync.aligned.m64n" #n "k16.f32%" #TYPE "%" #TYPE " {%0"            \
  ESTOC_LANES_##n(ESTOC_LANE_TEXT) "}, a" #slice ", b" #slice ", " add "%" #TAIL ";\n"
#define ESTOC_BRANCH(n, ...)                                                          \
  "n" #n ":\nwgmma.fence.sync.aligned;\n"                                             \
  ESTOC_SLICE(n, 0, "add", __VA_ARGS__) ESTOC_SLICE(n, 1, "1", __VA_ARGS__)           \
  ESTOC_SLICE(n, 2, "1", __VA_ARGS__) ESTOC_SLICE(n, 3, "1", __VA_ARGS__)             \
  "wgmma.commit_group.sync.aligned;\nbra.uni done;\n"
#define ESTOC_SLICES_OF(name, AT, STEP)                                               \
  ".reg .b64 " name "0, " name "1, " name "2, " name "3;\nmov.b64 " name "0, %" #AT ";\n" \
  "add.s64 " name "1, " name "0, %" #STEP ";\nadd.s64 " name "2, " name "1, %" #STEP ";\n" \
  "add.s64 " name "3, " name "2, %" #STEP ";\n"
#define ESTOC_ANY_WIDTH(n0, n1, n2, n3, n4, n5, n6, n7, A, B, A_STEP, B_STEP, ADD, INDEX, ...) \
  if constexpr (Widest == (n0))                                                       \
    asm volatile("{\n.reg .pred add;\nsetp.ne.b32 add, %" #ADD ", 0;\n"               \
                 ESTOC_SLICES_OF("a", A, A_STEP) ESTOC_SLICES_OF("b", B, B_STEP)      \
                 "widths: .branchtargets n" #n0 ", n" #n1 ", n" #n2 ", n" #n3         \
                 ", n" #n4 ", n" #n5 ", n" #n6 ", n" #n7 ";\n"                        \
                 "brx.idx.uni %" #INDEX ", widths;\n"                                 \
                 ESTOC_BRANCH(n0, __VA_ARGS__) ESTOC_BRANCH(n1, __VA_ARGS__)          \
                 ESTOC_BRANCH(n2, __VA_ARGS__) ESTOC_BRANCH(n3, __VA_ARGS__)          \
                 ESTOC_BRANCH(n4, __VA_ARGS__) ESTOC_BRANCH(n5, __VA_ARGS__)          \
                 ESTOC_BRANCH(n6, __VA_ARGS__) ESTOC_BRANCH(n7, __VA_ARGS__) "done:\n}" \
                 : ESTOC_FLOAT_LANE(0) ESTOC_LANES_##n0(ESTOC_NEXT_FLOAT_LANE)        \
                 : "l"(a), "l"(b), "n"(AStep), "n"(BStep), "r"(int{add}),             \
                   "r"((Widest - width) / 16), "C"(type_name<Type>), "C"(Tail::text)  \
                 : "memory");
// clang-format on

/// Fences, starts the products of 64 of K in a 16-bit type, and commits them. `width` is one of the
/// eight multiples of 16 up to `Widest`. Each descriptor moves by its step for each 16 of K.
template <int Widest, DataType Type, bool TransposedA, bool TransposedB, int AStep, int BStep>
ESTOC_DEVICE void wgmma_of_any_width(float* d, uint64_t a, uint64_t b, bool add, uint32_t width) {
  static_assert(Widest == 128 || Widest == 160 || Widest == 192 || Widest == 256);
  using Tail = WgmmaTail<',', '1', ',', '1', ',', '0' + TransposedA, ',', '0' + TransposedB>;
  ESTOC_ANY_WIDTH(128, 112, 96, 80, 64, 48, 32, 16, 64, 65, 66, 67, 68, 69, 70, 71)
  ESTOC_ANY_WIDTH(160, 144, 128, 112, 96, 80, 64, 48, 80, 81, 82, 83, 84, 85, 86, 87)
  ESTOC_ANY_WIDTH(192, 176, 160, 144, 128, 112, 96, 80, 96, 97, 98, 99, 100, 101, 102, 103)
  ESTOC_ANY_WIDTH(256, 240, 224, 208, 192, 176, 160, 144, 128, 129, 130, 131, 132, 133, 134, 135)
}

}  // namespace estoc::isa
