// An asm statement must spell out and number each register, so macros list them for every width.
#pragma once

// clang-format off
#define ESTOC_LANES_8(F) F(1) F(2) F(3)
#define ESTOC_LANES_16(F) ESTOC_LANES_8(F) F(4) F(5) F(6) F(7)
#define ESTOC_LANES_24(F) ESTOC_LANES_16(F) F(8) F(9) F(10) F(11)
#define ESTOC_LANES_32(F) ESTOC_LANES_24(F) F(12) F(13) F(14) F(15)
#define ESTOC_LANES_40(F) ESTOC_LANES_32(F) F(16) F(17) F(18) F(19)
#define ESTOC_LANES_48(F) ESTOC_LANES_40(F) F(20) F(21) F(22) F(23)
#define ESTOC_LANES_56(F) ESTOC_LANES_48(F) F(24) F(25) F(26) F(27)
#define ESTOC_LANES_64(F) ESTOC_LANES_56(F) F(28) F(29) F(30) F(31)
#define ESTOC_LANES_72(F) ESTOC_LANES_64(F) F(32) F(33) F(34) F(35)
#define ESTOC_LANES_80(F) ESTOC_LANES_72(F) F(36) F(37) F(38) F(39)
#define ESTOC_LANES_88(F) ESTOC_LANES_80(F) F(40) F(41) F(42) F(43)
#define ESTOC_LANES_96(F) ESTOC_LANES_88(F) F(44) F(45) F(46) F(47)
#define ESTOC_LANES_104(F) ESTOC_LANES_96(F) F(48) F(49) F(50) F(51)
#define ESTOC_LANES_112(F) ESTOC_LANES_104(F) F(52) F(53) F(54) F(55)
#define ESTOC_LANES_120(F) ESTOC_LANES_112(F) F(56) F(57) F(58) F(59)
#define ESTOC_LANES_128(F) ESTOC_LANES_120(F) F(60) F(61) F(62) F(63)
#define ESTOC_LANES_136(F) ESTOC_LANES_128(F) F(64) F(65) F(66) F(67)
#define ESTOC_LANES_144(F) ESTOC_LANES_136(F) F(68) F(69) F(70) F(71)
#define ESTOC_LANES_152(F) ESTOC_LANES_144(F) F(72) F(73) F(74) F(75)
#define ESTOC_LANES_160(F) ESTOC_LANES_152(F) F(76) F(77) F(78) F(79)
#define ESTOC_LANES_168(F) ESTOC_LANES_160(F) F(80) F(81) F(82) F(83)
#define ESTOC_LANES_176(F) ESTOC_LANES_168(F) F(84) F(85) F(86) F(87)
#define ESTOC_LANES_184(F) ESTOC_LANES_176(F) F(88) F(89) F(90) F(91)
#define ESTOC_LANES_192(F) ESTOC_LANES_184(F) F(92) F(93) F(94) F(95)
#define ESTOC_LANES_200(F) ESTOC_LANES_192(F) F(96) F(97) F(98) F(99)
#define ESTOC_LANES_208(F) ESTOC_LANES_200(F) F(100) F(101) F(102) F(103)
#define ESTOC_LANES_216(F) ESTOC_LANES_208(F) F(104) F(105) F(106) F(107)
#define ESTOC_LANES_224(F) ESTOC_LANES_216(F) F(108) F(109) F(110) F(111)
#define ESTOC_LANES_232(F) ESTOC_LANES_224(F) F(112) F(113) F(114) F(115)
#define ESTOC_LANES_240(F) ESTOC_LANES_232(F) F(116) F(117) F(118) F(119)
#define ESTOC_LANES_248(F) ESTOC_LANES_240(F) F(120) F(121) F(122) F(123)
#define ESTOC_LANES_256(F) ESTOC_LANES_248(F) F(124) F(125) F(126) F(127)

// nvcc's pass for the host drops the bodies of device functions, so it need not read these.
#ifndef __CUDA_ARCH__
#define ESTOC_WGMMA_WIDTHS(F) static_cast<void>(Tail::text);
#else
// Each width, then the numbers of the operands that follow its sums.
#define ESTOC_WGMMA_WIDTHS(F) \
  F(8, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14) \
  F(16, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18) \
  F(24, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22) \
  F(32, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26) \
  F(40, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30) \
  F(48, 24, 25, 26, 27, 28, 29, 30, 31, 32, 33, 34) \
  F(56, 28, 29, 30, 31, 32, 33, 34, 35, 36, 37, 38) \
  F(64, 32, 33, 34, 35, 36, 37, 38, 39, 40, 41, 42) \
  F(72, 36, 37, 38, 39, 40, 41, 42, 43, 44, 45, 46) \
  F(80, 40, 41, 42, 43, 44, 45, 46, 47, 48, 49, 50) \
  F(88, 44, 45, 46, 47, 48, 49, 50, 51, 52, 53, 54) \
  F(96, 48, 49, 50, 51, 52, 53, 54, 55, 56, 57, 58) \
  F(104, 52, 53, 54, 55, 56, 57, 58, 59, 60, 61, 62) \
  F(112, 56, 57, 58, 59, 60, 61, 62, 63, 64, 65, 66) \
  F(120, 60, 61, 62, 63, 64, 65, 66, 67, 68, 69, 70) \
  F(128, 64, 65, 66, 67, 68, 69, 70, 71, 72, 73, 74) \
  F(136, 68, 69, 70, 71, 72, 73, 74, 75, 76, 77, 78) \
  F(144, 72, 73, 74, 75, 76, 77, 78, 79, 80, 81, 82) \
  F(152, 76, 77, 78, 79, 80, 81, 82, 83, 84, 85, 86) \
  F(160, 80, 81, 82, 83, 84, 85, 86, 87, 88, 89, 90) \
  F(168, 84, 85, 86, 87, 88, 89, 90, 91, 92, 93, 94) \
  F(176, 88, 89, 90, 91, 92, 93, 94, 95, 96, 97, 98) \
  F(184, 92, 93, 94, 95, 96, 97, 98, 99, 100, 101, 102) \
  F(192, 96, 97, 98, 99, 100, 101, 102, 103, 104, 105, 106) \
  F(200, 100, 101, 102, 103, 104, 105, 106, 107, 108, 109, 110) \
  F(208, 104, 105, 106, 107, 108, 109, 110, 111, 112, 113, 114) \
  F(216, 108, 109, 110, 111, 112, 113, 114, 115, 116, 117, 118) \
  F(224, 112, 113, 114, 115, 116, 117, 118, 119, 120, 121, 122) \
  F(232, 116, 117, 118, 119, 120, 121, 122, 123, 124, 125, 126) \
  F(240, 120, 121, 122, 123, 124, 125, 126, 127, 128, 129, 130) \
  F(248, 124, 125, 126, 127, 128, 129, 130, 131, 132, 133, 134) \
  F(256, 128, 129, 130, 131, 132, 133, 134, 135, 136, 137, 138)
#endif

#define ESTOC_LANE_TEXT(i) ",%" #i
#define ESTOC_FLOAT_LANE(i) "+f"(d[i])
#define ESTOC_INT_LANE(i) "+r"(d[i])
#define ESTOC_NEXT_FLOAT_LANE(i) , ESTOC_FLOAT_LANE(i)
#define ESTOC_NEXT_INT_LANE(i) , ESTOC_INT_LANE(i)

#define ESTOC_WGMMA(KIND, sum, width, form, a_text, more, B_AT, ADD, K, A_TYPE, B_TYPE, TAIL, ...)    \
  if constexpr (N == (width))                                                                        \
    asm volatile("{\n.reg .pred add;\nsetp.ne.b32 add, %" #ADD ", 0;\n"                              \
                 "wgmma.mma_async" form ".sync.aligned.m64n" #width "k%" #K sum "%" #A_TYPE "%" #B_TYPE \
                 " {%0" ESTOC_LANES_##width(ESTOC_LANE_TEXT) "}, " a_text ", %" #B_AT more           \
                 ", add%" #TAIL ";\n}"                                                               \
                 : ESTOC_##KIND##_LANE(0) ESTOC_LANES_##width(ESTOC_NEXT_##KIND##_LANE)              \
                 : "l"(b), "r"(int{add}), "n"((sizeof(form) > 1 ? 512 : 256) / bits_of(A)),          \
                   "C"(type_name<A>), "C"(type_name<B>), "C"(Tail::text), __VA_ARGS__);

#define ESTOC_FROM_SHARED(KIND, sum, width, B_AT, ADD, K, A_TYPE, B_TYPE, TAIL, A_AT, ...) \
  ESTOC_WGMMA(KIND, sum, width, "", "%" #A_AT, "", B_AT, ADD, K, A_TYPE, B_TYPE, TAIL, "l"(a))
#define ESTOC_FROM_REGISTERS(KIND, sum, width, B_AT, ADD, K, A_TYPE, B_TYPE, TAIL, A0, A1, A2, A3, ...) \
  ESTOC_WGMMA(KIND, sum, width, "", "{%" #A0 ", %" #A1 ", %" #A2 ", %" #A3 "}", "", B_AT, ADD, K,      \
              A_TYPE, B_TYPE, TAIL, "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]))
#define ESTOC_FROM_SPARSE(KIND, sum, width, B_AT, ADD, K, A_TYPE, B_TYPE, TAIL, A0, A1, A2, A3, PLACES) \
  ESTOC_WGMMA(KIND, sum, width, ".sp", "{%" #A0 ", %" #A1 ", %" #A2 ", %" #A3 "}", ", %" #PLACES ", 0", \
              B_AT, ADD, K, A_TYPE, B_TYPE, TAIL, "r"(a.kept[0]), "r"(a.kept[1]), "r"(a.kept[2]),      \
              "r"(a.kept[3]), "r"(a.places))
// clang-format on
