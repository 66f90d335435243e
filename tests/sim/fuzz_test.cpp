// Damaged PTX is parsed, linked and run. Whatever it says, the worst outcome is a fault.
#include <algorithm>
#include <map>
#include <random>

#include "harness.hpp"
#include "sim/lexer.hpp"

namespace estoc::sim::testing {
namespace {

constexpr const char* declarations = R"(.version 9.0 .target sm_90a .address_size 64
  .extern .shared .align 1024 .b8 dynamic[];
  .extern .func (.param .b32 count) vprintf(.param .b64 format, .param .b64 values);
  .func (.param .b32 result) down(.param .b32 n, .reg .b32 step) {
    .reg .b32 %v; .reg .pred %more; .local .align 8 .b8 kept[16]; .reg .b64 %top;
    ld.param.b32 %v, [n]; sub.s32 %v, %v, step; setp.gt.s32 %more, %v, 0; st.local.b32 [kept+4], %v;
    stacksave.u64 %top; alloca.u64 %top, 32, 16; stackrestore.u64 %top;
    @%more call (%v), down, (%v, step); st.param.b32 [result], %v; ret; }
  .const .align 4 .b8 text[12] = {37, 100, 37, 42, 115, 37, 46, 51, 102, 0};
  .global .u64 table[3] = {down, generic(text) + 1, 0xff00(text)};
  .global .v2 .f32 pair = {1.5, 0f3f800000};
  .file 1 "a.cu"
  .entry test(.param .u64 data, .param .align 64 .b8 map[128]) .maxntid 128, 1, 1 {
    .reg .pred %p<4>; .reg .b16 %h<4>; .reg .b32 %r<16>, %s, %t; .reg .b64 %d<4>, %g, %map;
    .shared .align 8 .b64 barrier; .loc 1 2 3
    ld.param.u64 %g, [data]; mov.u32 %t, %tid.x; mad.wide.u32 %g, %t, 32, %g; mov.b64 %map, map;
    mad.lo.u32 %s, %t, 128, dynamic; setp.eq.u32 %p0, %t, 0; st.shared.v2.b64 [%s], {0, 0};
    @%p0 mbarrier.init.shared.b64 [barrier], 1; fence.proxy.async; barrier.cluster.arrive; barrier.cluster.wait;
)";

constexpr auto statements = std::to_array<const char*>({
    "mad.lo.cc.u32 %r0, %r1, 3, %t; subc.s64 %d0, %d1, -1; div.s32 %r1, %r0, %t;",
    "bfe.s32 %r0, %t, 3, 40; shf.l.clamp.b32 %r0, %r1, %t, %t; prmt.b32.f4e %r2, 1, 2, %t;",
    "szext.clamp.s32 %r0, %t, %t; bfind.shiftamt.u64 %r0, %d0; max.relu.s16x2 %r0, %t, 1;",
    "dp2a.hi.s32.u32 %r0, %t, 1, 2; vadd4.s32.u32.s32.sat %r0, %t, 1, 2; mul.hi.s16 %h0, %h1, 3;",
    "fma.rz.ftz.f32 %r0, 1.5e-3, %r1, 0f3f800000; min.NaN.bf16x2 %r0, %t, %r1; neg.f64 %d0, 0d0;",
    "cvt.rn.satfinite.e4m3x2.f32 %h0, %r0, %t; cvt.rzi.s8.f16 %h0, %h1; cvt.rna.tf32.f32 %r0, %t;",
    "cvt.rn.f16.u64 %h0, %d0; cvt.pack.sat.u4.s32.b32 %r0, %t, -9, 0; testp.normal.f32 %p1, %t;",
    "mov.b64 %d0, {%r0, %t}; mov.b32 {%h0, _}, %t; mov.u64 %d1, table+8; mov.u32 %r0, %clock;",
    "setp.ltu.and.f16x2 %p1|%p2, %t, %r0, !%p0; set.eq.f32.s32 %r0, %t, 1; selp.b16 %h0, 1, 2, "
    "%p0;",
    "ld.global.nc.v4.b64 {%d0,%d1,%d2,%d3}, [%g]; ld.const.s8 %h0, [text+1]; isspacep.local %p1, "
    "%g;",
    "st.volatile.shared.v2.b16 [%s+4], {%h0, 1}; ld.acquire.gpu.u32 %r0, [%g]; cvta.shared.u64 "
    "%d0, %d1;",
    "atom.global.cas.b64 %d0, [%g], 1, 2; red.global.add.v2.f32 [%g+8], {%r0, %t};",
    "mapa.shared::cluster.u32 %r0, %s, 1; getctarank.u32 %r1, %r0; st.shared::cluster.b32 "
    "[%r0+64], 1;",
    "shfl.sync.up.b32 %r0|%p1, %t, 1, 0, -1; vote.sync.ballot.b32 %r0, !%p0, -1; elect.sync _|%p1, "
    "-1;",
    "match.all.sync.b32 %r0|%p1, %t, -1; redux.sync.min.s32 %r0, %t, -1; bar.warp.sync -1;",
    "bar.red.popc.u32 %r0, 1, 128, %p0; bar.arrive 2, 128; setmaxnreg.dec.sync.aligned.u32 40;",
    "{ t: .branchtargets a, b; and.b32 %r0, %t, 1; brx.idx %r0, t; a: @%p0 bra b; nanosleep.u32 1; "
    "b: }",
    "{ .param .b32 a; .param .b32 b; st.param.b32 [a], 3; call.uni (b), down, (a, 1); }",
    "{ p: .callprototype (.param .b32 _) _ (); ld.global.u64 %d0, [table]; call (%r0), %d0, (2, "
    "1), p; }",
    "call (%r0), vprintf, (text, %g);",
    "ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%r0, %r1}, [%s];",
    "stmatrix.sync.aligned.m8n8.x1.shared.b16 [%s], {%t}; movmatrix.sync.aligned.m8n8.trans.b16 "
    "%r0, %t;",
    "mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {%r0,%r1}, {%t,%t}, {%t}, {%r0,%r1};",
    "mma.sync.aligned.m16n8k16.row.col.f32.e4m3.e5m2.f32 {%r0,%r1,%r2,%r3}, {%t,%t}, {%t}, "
    "{0,0,0,0};",
    "mma.sync.aligned.m8n8k32.row.col.satfinite.s32.s4.u4.s32 {%r0,%r1}, {%t}, {%t}, {0,0};",
    "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%d0,%d1}, {%d2}, {%d3}, {%d0,%d1};",
    "wmma.load.a.sync.aligned.row.m8n32k16.shared.s8 {%r0}, [dynamic], 16;",
    "wmma.mma.sync.aligned.row.col.m8n8k4.f64.f64.f64.f64 {%d0,%d1}, {%d2}, {%d3}, {%d0,%d1};",
    R"(wgmma.fence.sync.aligned;
      wgmma.mma_async.sync.aligned.m64n8k16.f32.bf16.bf16 {%r0,%r1,%r2,%r3}, 128, 0x4000004000000080, 0, 1, -1, 0, 1;
      wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;)",
    "cp.async.cg.shared.global.L2::128B [%s], [%g], 16, 8; cp.async.commit_group; "
    "cp.async.wait_group 0;",
    R"({ @%p0 mbarrier.arrive.expect_tx.shared.b64 _, [barrier], 256;
      @%p0 cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%s+16384], [%map, {0, 1}], [barrier];
      w: mbarrier.try_wait.parity.shared.b64 %p1, [barrier], 0; @!%p1 bra w; })",
    R"(cp.async.bulk.global.shared::cta.bulk_group [%g], [%s], 16; cp.async.bulk.commit_group;
      cp.async.bulk.wait_group.read 0;)",
});

constexpr const char* odd_words =
    R"(0 1 7 31 32 33 64 255 4096 65536 0x7fffffff 0x80000000 0xffffffff
  0x7fffffffffffffff 0xffffffffffffffff 1.0e308 .pred .b8 .b128 .u8 .s64 .f32x2 .u16x2 .e5m2x2 .v8
  .local .x4 .m16n8k64 .m64n256k8 .m0n0k0 .m32n8k16 .m16n16k8 .sat .exit exit ret trap)";

class Fuzzer {
 public:
  Fuzzer() {
    for (const char* text : statements) learn(text);
    learn(declarations);
    learn(odd_words);
  }

  /// A kernel of a few statements, in which a token or two are gone, doubled or replaced. Some
  /// also get a stray byte, or are cut short.
  std::string next() {
    std::vector<Token> tokens = tokens_of(declarations);
    const std::size_t fixed = below(4) == 0 ? 0 : tokens.size();
    for (std::size_t count = 1 + below(2); count > 0; --count) {
      std::ranges::copy(tokens_of(statements[below(statements.size())]),
                        std::back_inserter(tokens));
    }
    for (std::size_t count = below(4); count > 0; --count) {
      const auto place =
          tokens.begin() + static_cast<std::ptrdiff_t>(fixed + below(tokens.size() - fixed));
      const std::size_t damage = below(8);
      const auto& others =
          words_[damage == 0 ? tokens[below(tokens.size())].category : place->category];
      const Token other{place->category, others[below(others.size())]};
      if (damage == 1) {
        tokens.erase(place);
      } else if (damage == 2) {
        tokens.insert(place, other);
      } else if (damage == 0 || place->category != Token::Class::punctuation) {
        *place = other;
      }
    }
    std::string text;
    for (const Token& token : tokens)
      text.append(token.text).append(token.text == ";" ? "\n" : " ");
    text += "barrier.cluster.arrive; barrier.cluster.wait; }";
    if (below(8) == 0) text[below(text.size())] = static_cast<char>(below(256));
    if (below(32) == 0) text.resize(below(text.size()));
    return text;
  }

 private:
  static std::vector<Token> tokens_of(const char* text) {
    std::vector<Token> tokens;
    for (Lexer lexer(text); !lexer.at(Token::Class::end);) tokens.push_back(lexer.next());
    return tokens;
  }

  void learn(const char* text) {
    for (const Token& token : tokens_of(text)) {
      auto& known = words_[token.category];
      if (std::ranges::find(known, token.text) == known.end()) known.push_back(token.text);
    }
  }

  std::size_t below(std::size_t limit) { return random_() % limit; }

  std::mt19937 random_{1};  // NOLINT(*-random-generator-seed): the damage must repeat.
  std::map<Token::Class, std::vector<std::string_view>> words_;
};

void fuzz(int trials) {
  constexpr std::size_t guard = 64;
  constexpr std::size_t bytes = 8192;
  alignas(64) std::array<char, guard + bytes + guard> memory{};
  struct {
    void* data;
    alignas(64) std::array<std::byte, 128> map;
  } parameters{&memory[guard], {}};
  encode_tensor_map(parameters.map, {parameters.data, 4, 2, {16, 16}, {0, 64}, {8, 8}, 32});
  const Region region = Region::dense(parameters.data, bytes);
  Launch launch{.block = {128},
                .shared_bytes = 32768,
                .parameters = std::as_bytes(std::span(&parameters, 1)),
                .memory = std::span(&region, 1),
                .exit_limit = 1 << 14,
                .print = [](std::string_view) {}};
  Fuzzer fuzzer;
  std::map<std::string, int> outcomes;
  for (int trial = 0; trial < trials; ++trial) {
    const std::string text = fuzzer.next();
    launch.grid = launch.cluster = {trial % 8 == 0 ? 2U : 1U};
    launch.seed = trial;
    try {
      Module(text).launch("test", launch);
      ++outcomes["finished"];
    } catch (const Fault& fault) {
      ++outcomes[fault.kind_name()];
      if (fault.kind != malformed) continue;
      ASSERT_NE(std::string_view(fault.what()).find("PTX line"), std::string_view::npos) << text;
    }
  }
  EXPECT_EQ(std::count(memory.begin(), memory.begin() + guard, 0) +
                std::count(memory.end() - guard, memory.end(), 0),
            2 * guard);
  for (const char* outcome : {"finished", "malformed", "unsupported", "out-of-bounds"}) {
    EXPECT_GT(outcomes[outcome], trials / 100) << outcome;
  }
}

TEST(Fuzz, DamagedKernelsAtWorstFault) { fuzz(3000); }
TEST(FullFuzz, DamagedKernelsAtWorstFault) { fuzz(200000); }

}  // namespace
}  // namespace estoc::sim::testing
