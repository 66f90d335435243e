// Scopes, line information, and what becomes of text that is wrong or that the simulator lacks.
#include "harness.hpp"

namespace estoc::sim::testing {
namespace {

using Parser = Harness;

TEST_F(Parser, BracesScopeRegistersAndLabels) {
  const std::string block = R"({ .reg.b32 count; .reg .pred more; mov.b32 count, 0;
    again: add.s32 %r0, %r0, 1; add.s32 count, count, 1; setp.lt.s32 more, count, 3;
    @more bra again; /* a comment */ })";
  run("mov.b32 %r0, 0;" + block + block + "st.global.b32 [%out], %r0;");
  EXPECT_EQ(out[0], 6U);
}

TEST_F(Parser, AParametersAddressFits32Bits) {
  run(R"(mov.b32 %r0, in+8; ld.param.u64 %d0, [%r0]; st.global.b32 [%d0], 1;
    cvt.u64.u32 %d0, %r0; cvta.param.u64 %d0, %d0; ld.u64 %d0, [%d0]; st.global.b32 [%d0+4], 2;)");
  EXPECT_EQ(out[0] * 10 + out[1], 12U);
}

TEST_F(Parser, MalformedTextNamesItsLine) {
  for (const char* line :
       {"add.s32 %r0, %r1;", "add.s32 %r0, %r300, 1;", "bra nowhere;", "add.s32 1, 2, 3;",
        "ld.global.b32 %r0, %out;", "mov.b32 %r0, 0x;", "@%r0 ret;",
        "ld.global.v2.b32 {%r0}, [%out];", "mov.b32 %r0 # 1;", ".local .align 3 .b8 a[4];",
        "a: a: ret;", "/* open", "mov.b32 %r0, {};"}) {
    EXPECT_TRUE(faults(line, malformed, "PTX line 10:")) << line;
  }
  EXPECT_TRUE(throws([] { Module(""); }, malformed, "expected '.version'"));
  EXPECT_TRUE(faults(std::string(1000, '{'), malformed, "nest too deeply"));
}

TEST_F(Parser, WhatItLacksFaultsByNameAndOnlyWhenItRuns) {
  EXPECT_TRUE(faults("tcgen05.fence::before_thread_sync;", unsupported, "tcgen05.fence"));
  EXPECT_TRUE(faults("mad.hi.sat.s32 %r0, 1, 2, 3;", unsupported, "lacks .sat"));
  EXPECT_TRUE(faults("ld.global.L2::warm.b32 %r0, [%in];", unsupported, "lacks .L2::warm"));
  EXPECT_TRUE(faults("mov.u32 %r0, %pm0;", unsupported, "%pm0"));
  run("@!%first mad.hi.sat.s32 %r0, 1, 2, 3;");
}

TEST_F(Parser, FaultsNameTheSourceLineAndItsCallers) {
  launch.grid = {3};
  launch.block = {64};
  EXPECT_TRUE(faults(R"(.loc 1 40 3
      .loc 2 7 5, function_name $L__info_string0, inlined_at 1 40 3
      setp.eq.u32 %p0, %block, 2; setp.eq.and.u32 %p0, %thread, 33, %p0; @%p0 trap; }
      .file 1 "kernel.cu" .file 2 "/a/helper.hpp" .section .debug_str { $L__info_string0: .b8 0)",
                     misuse, "in trap by block 2, warp 1, at helper.hpp:7 < kernel.cu:40"));
}

TEST_F(Parser, TextPastALimitIsRefused) {
  const auto repeated = [](const std::string& text, int count) {
    std::string all;
    for (int index = 0; index < count; ++index) all += text;
    return all;
  };
  EXPECT_TRUE(faults(std::string(1 << 26, ' '), malformed, "the limit is 67108864"));
  EXPECT_TRUE(faults("ret" + repeated(".uni", 33) + ";", malformed, "expected an operand"));
  EXPECT_TRUE(faults(".global .b8 a[40000000], b[40000000];", malformed, "variables exceed"));
  EXPECT_TRUE(faults(
      "t: .branchtargets a" + repeated(",a", 3000) + "; a:" + repeated("brx.idx 0, t;", 3000),
      malformed, "more than 4194304 instructions"));
  EXPECT_TRUE(faults(".local .b8 a[600000]; mov.u64 %d0, a;", misuse, "local memory exceed"));
  EXPECT_TRUE(faults("again: alloca.u64 %d0, 4096; bra again;", out_of_bounds, "stack outgrows"));
  launch.block = {1024};
  launch.cluster = launch.grid = {8};
  EXPECT_TRUE(faults(".local .b8 a[500000]; mov.u64 %d0, a;", unsupported, "registers and stacks"));
}

TEST_F(Parser, LaunchesThatAGpuRefusesAreMisuse) {
  const Module module(".version 9.0 .entry small(.param .u32 n) .maxntid 64, 1, 1 { ret; }");
  const std::array<std::byte, 4> bytes{};
  const auto refuses = [&](const char* name, Launch request, const char* text) {
    return throws([&] { module.launch(name, request); }, misuse, text);
  };
  EXPECT_TRUE(refuses("other", {}, "no kernel named 'other'"));
  EXPECT_TRUE(refuses("small", {}, "takes 4 bytes of parameters"));
  EXPECT_TRUE(refuses("small", {.grid = {0}}, "empty"));
  EXPECT_TRUE(refuses("small", {.block = {64, 32}}, "too large"));
  EXPECT_TRUE(refuses("small", {.grid = {3}, .cluster = {2}}, "do not divide"));
  EXPECT_TRUE(refuses("small", {.shared_bytes = 232449}, "exceed 232448"));
  EXPECT_TRUE(refuses("small", {.block = {65}, .parameters = bytes}, ".maxntid"));
}

}  // namespace
}  // namespace estoc::sim::testing
