// Scopes, line information, and what becomes of text that is wrong or that the simulator lacks.
#include <random>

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
      .file 1 "kernel.cu" .file 2 "helper.hpp" .section .debug_str { $L__info_string0: .b8 0)",
                     misuse, "in trap by block 2, warp 1, at helper.hpp:7 < kernel.cu:40"));
}

TEST_F(Parser, DamagedTextNeverCrashes) {
  const std::string text = wrap(R"(.shared .align 8 .b64 barrier; table: .branchtargets a, b;
    a: ld.global.v2.f32 {%r0, %r1}, [%in+-8]; b: shfl.sync.up.b32 %r0|%p0, %r1, 1, 0, -1;
    cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%map, {%r0, %r1}], [barrier];
    wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%r0,%r1,%r2,%r3}, %d0, %d1, 1, 1, -1, 0, 1;
    mov.b64 %d0, {%r0, 0f3f800000}; @!%p0 brx.idx %r0, table; fma.rn.f64 %d0, 1.5e-3, %d1, 0d0;)");
  std::mt19937 random(1);  // NOLINT(*-random-generator-seed): the damage must repeat.
  int refused = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    std::string damaged = text;
    damaged.replace(random() % text.size(), random() % 6,
                    text.substr(random() % text.size(), random() % 4));
    refused += static_cast<bool>(throws([&] { Module{damaged}; }, malformed, "PTX line"));
  }
  EXPECT_GT(refused, 1000);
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
