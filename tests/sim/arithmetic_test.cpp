// Scalar instructions, each against a value worked out from the PTX manual's definition.
#include "harness.hpp"

namespace estoc::sim::testing {
namespace {

struct Case {
  const char* code;
  std::uint64_t expected;
};

class Arithmetic : public Harness {
 protected:
  /// Each case leaves its result in `%h0`, `%r0` or `%d0`, whichever `bits` names.
  void check(int bits, std::initializer_list<Case> cases) {
    const char* result = bits == 16 ? "%h0" : bits == 32 ? "%r0" : "%d0";
    for (const auto& [code, expected] : cases) {
      out[0] = out[1] = 0;
      run(std::string(code) + "; st.global.b" + std::to_string(bits) + " [%out], " + result + ";");
      EXPECT_EQ(std::uint64_t{out[1]} << 32 | out[0], expected) << code;
    }
  }
};

TEST_F(Arithmetic, Integers) {
  check(32, {{"add.s32 %r0, 0x7fffffff, 1", 0x80000000},
             {"sub.u32 %r0, 3, 5", 0xfffffffe},
             {"mul.lo.s32 %r0, -3, 5", 0xfffffff1},
             {"mul.hi.s32 %r0, -3, 5", 0xffffffff},
             {"mul.hi.u32 %r0, -3, 5", 4},
             {"mul.wide.s16 %r0, 0xffff, 2", 0xfffffffe},
             {"mad.lo.s32 %r0, 6, 7, -2", 40},
             {"mad.hi.u32 %r0, 0x80000000, 6, 1", 4},
             {"div.s32 %r0, -7, 2", 0xfffffffd},
             {"div.u32 %r0, -7, 2", 0x7ffffffc},
             {"div.s32 %r0, 0x80000000, -1", 0x80000000},
             {"div.u32 %r0, 1, 0", 0xffffffff},
             {"rem.s32 %r0, -7, 4", 0xfffffffd},
             {"min.s32 %r0, -1, 1", 0xffffffff},
             {"min.u32 %r0, -1, 1", 1},
             {"max.s32 %r0, -1, 1", 1},
             {"abs.s32 %r0, 0xfffffffb", 5},
             {"neg.s32 %r0, 5", 0xfffffffb}});
  check(64, {{"mul.wide.u32 %d0, -1, -1", 0xfffffffe00000001},
             {"mad.wide.s32 %d0, -2, 3, 1", 0xfffffffffffffffb},
             {"mul.hi.u64 %d0, -1, -1", 0xfffffffffffffffe},
             {"mul.hi.s64 %d0, -1, -1", 0},
             {"mul.hi.s64 %d0, -2, 0x4000000000000001", 0xffffffffffffffff},
             {"div.s64 %d0, 0x8000000000000000, -1", 0x8000000000000000},
             {"add.u32 %r1, -1, 2; cvt.u64.u32 %d0, %r1", 1}});
}

TEST_F(Arithmetic, Bits) {
  check(32, {{"shl.b32 %r0, 1, 32", 0},
             {"shr.s32 %r0, 0x80000000, 99", 0xffffffff},
             {"shr.u32 %r0, -1, 28", 15},
             {"shf.l.wrap.b32 %r0, 0x12345678, 0x9abcdef0, 40", 0xbcdef012},
             {"shf.r.clamp.b32 %r0, 0x12345678, 0x9abcdef0, 40", 0x9abcdef0},
             {"prmt.b32 %r0, 0x33221180, 0x77665544, 0x8741", 0xff774411},
             {"lop3.b32 %r0, 0xf0, 0xcc, 0xaa, 0x6a", 0x6a},
             {"bfe.u32 %r0, 0xabcd, 4, 8", 0xbc},
             {"bfe.s32 %r0, 0xabcd, 4, 8", 0xffffffbc},
             {"bfe.s32 %r0, 0x80000000, 40, 8", 0xffffffff},
             {"bfi.b32 %r0, 0xfff, 0x12345678, 8, 8", 0x1234ff78},
             {"popc.b32 %r0, -1", 32},
             {"clz.b32 %r0, 0", 32},
             {"clz.b64 %r0, 256", 55},
             {"brev.b32 %r0, 6", 0x60000000},
             {"bfind.u32 %r0, 0", 0xffffffff},
             {"bfind.shiftamt.s32 %r0, -6", 29},
             {"mov.b32 %r0, {0x1234, 0xabcd}", 0xabcd1234},
             {"mov.b64 {_, %r0}, 0x1111111122222222", 0x11111111}});
}

TEST_F(Arithmetic, Comparisons) {
  check(32, {{"setp.lt.s32 %p0, -1, 0; selp.b32 %r0, 1, 2, %p0", 1},
             {"setp.lo.u32 %p0, -1, 0; selp.b32 %r0, 1, 2, %p0", 2},
             {"setp.ge.and.u16 %p0|%p1, 1, 2, %first; selp.b32 %r0, 1, 2, %p1", 1},
             {"setp.eq.or.b32 %p0, 1, 2, !%first; selp.b32 %r0, 1, 2, %p0", 2},
             {"not.pred %p0, %first; xor.pred %p0, %p0, %first; selp.b32 %r0, 1, 2, %p0", 1},
             {"set.ne.u32.f32 %r0, 0f7fc00000, 1.0", 0},
             {"set.neu.u32.f32 %r0, 0f7fc00000, 1.0", 0xffffffff},
             {"set.nan.f32.f32 %r0, 0f7fc00000, 1.0", 0x3f800000},
             {"set.num.u32.f64 %r0, 2.0, 1.0", 0xffffffff},
             {"set.gt.f16x2.f16x2 %r0, 0x40000000, 0x3c003c00", 0x3c000000},
             {"testp.finite.f32 %p0, 0f7f800000; selp.b32 %r0, 1, 2, %p0", 2}});
}

TEST_F(Arithmetic, Floats) {
  check(32, {{"add.f32 %r0, 1.0, 0f33800000", 0x3f800000},
             {"add.rp.f32 %r0, 1.0, 0f33800000", 0x3f800001},
             {"fma.rn.f32 %r0, 0f3f800001, 0f3f800001, 0fbf800002", 0x28800000},
             {"fma.rm.f32 %r0, -1.0, 0f33000000, 1.0", 0x3f7fffff},
             {"div.rz.f32 %r0, 1.0, 3.0", 0x3eaaaaaa},
             {"mul.f32 %r0, 0f00800000, 0.5", 0x00400000},
             {"mul.ftz.f32 %r0, 0f00800000, -0.5", 0x80000000},
             {"add.sat.f32 %r0, 1.0, 1.0", 0x3f800000},
             {"sub.f32 %r0, 0f7f800000, 0f7f800000", 0x7fffffff},
             {"min.f32 %r0, 0f7fc00000, 1.0", 0x3f800000},
             {"max.NaN.f32 %r0, 0f7fc00000, 1.0", 0x7fffffff},
             {"min.f32 %r0, 0.0, 0f80000000", 0x80000000},
             {"copysign.f32 %r0, -1.0, 2.0", 0xc0000000},
             {"ex2.approx.ftz.f32 %r0, 3.0", 0x41000000},
             {"add.f16x2 %r0, 0x3c004000, 0x3c004000", 0x40004400},
             {"fma.rn.relu.bf16x2 %r0, 0x4000c000, 0x40004000, 0x3f803f80", 0x40a00000}});
  check(64, {{"sqrt.rn.f64 %d0, 2.0", 0x3ff6a09e667f3bcd},
             {"sqrt.rz.f64 %d0, 0d4000000000000000", 0x3ff6a09e667f3bcc}});
}

TEST_F(Arithmetic, Conversions) {
  check(16, {{"cvt.rn.f16.f32 %h0, 65519.0", 0x7bff},
             {"cvt.rn.f16.f32 %h0, 65520.0", 0x7c00},
             {"cvt.rz.f16.f32 %h0, 1.0e9", 0x7bff},
             {"cvt.rn.f16.f32 %h0, 0f33000000", 0},
             {"cvt.rn.f16.f32 %h0, 0f33000001", 1},
             {"cvt.rm.f16.f32 %h0, 0f80000001", 0x8001},
             {"cvt.rn.bf16.f32 %h0, 0f3f808000", 0x3f80},
             {"cvt.rn.bf16.f32 %h0, 0f3f818000", 0x3f82},
             {"cvt.rn.bf16.f32 %h0, 0fffc00000", 0x7fff},
             {"cvt.rn.f16.s32 %h0, -2049", 0xe800},
             {"cvt.rn.satfinite.e4m3x2.f32 %h0, 1000.0, -1.0", 0x7eb8},
             {"cvt.sat.s16.s32 %h0, -40000", 0x8000}});
  check(32, {{"cvt.rn.bf16x2.f32 %r0, 1.0, 2.0", 0x3f804000},
             {"cvt.rn.relu.f16x2.f32 %r0, -1.0, 2.0", 0x00004000},
             {"cvt.rn.f16x2.e4m3x2 %r0, 0x7e01", 0x5f001800},
             {"cvt.f32.f16 %r0, 1", 0x33800000},
             {"cvt.f32.f16 %r0, 0xfc00", 0xff800000},
             {"cvt.rna.tf32.f32 %r0, 0f3f801000", 0x3f802000},
             {"cvt.rni.s32.f32 %r0, 2.5", 2},
             {"cvt.rmi.s32.f32 %r0, -2.5", 0xfffffffd},
             {"cvt.rzi.s32.f32 %r0, 1.0e20", 0x7fffffff},
             {"cvt.rzi.u32.f32 %r0, -5.0", 0},
             {"cvt.rzi.s32.f32 %r0, 0f7fc00000", 0},
             {"cvt.rpi.f32.f32 %r0, 1.25", 0x40000000},
             {"cvt.rn.f32.u64 %r0, 0x8000008000000001", 0x5f000001},
             {"cvt.s32.s8 %r0, 0x180", 0xffffff80}});
  check(64, {{"cvt.s64.s32 %d0, 0x80000000", 0xffffffff80000000},
             {"cvt.rz.f64.u64 %d0, -1", 0x43efffffffffffff},
             {"cvt.f64.f32 %d0, 0f00000001", 0x36a0000000000000}});
}

TEST_F(Arithmetic, RegistersStartAsNaN) {
  check(32, {{"set.nan.u32.f32 %r0, %r9, %r9", 0xffffffff}});
}

}  // namespace
}  // namespace estoc::sim::testing
