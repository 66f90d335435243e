// Tensor-core products in each of the PTX manual's canonical layouts, and their asynchrony.
#include <bit>

#include "harness.hpp"

namespace estoc::sim::testing {
namespace {

constexpr unsigned columns = 136;
constexpr unsigned b_offset = 32768;
constexpr unsigned leading_bytes = 1024;
constexpr unsigned stride_bytes = 9216;

int a_at(unsigned row, unsigned k) { return static_cast<int>((row * 7 + k * k + row * k) % 9) - 4; }
int b_at(unsigned column, unsigned k) {
  return static_cast<int>((column * column + 3 * k) % 7) - 3;
}

struct Layout {
  unsigned span;  ///< In bytes; 16 is no swizzle.
  bool transposed;

  /// The offsets as a descriptor holds them. Groups of eight along K take the larger one.
  [[nodiscard]] std::pair<unsigned, unsigned> offsets() const {
    if (transposed && span > 16) return {leading_bytes, stride_bytes};
    return {span == 16 ? stride_bytes * 2 : 16, leading_bytes};
  }

  /// The manual's table in elements, with T = 8 and S = span / 16:
  ///   K-major   ((8,m),(T,2)):((S*T,SBO),(1,T)), with LBO for the last T if not swizzled
  ///   MN-major  ((T,S,m),(8,k)):((1,T,LBO),(S*T,SBO)), with LBO and SBO exchanged if not swizzled
  [[nodiscard]] unsigned byte_of(unsigned index, unsigned k) const {
    const unsigned s = span / 16;
    unsigned lbo = offsets().first / 2;
    unsigned sbo = offsets().second / 2;
    if (transposed && s == 1) std::swap(lbo, sbo);
    const unsigned element =
        transposed
            ? index % 8 + index / 8 % s * 8 + index / 8 / s * lbo + k % 8 * s * 8 + k / 8 * sbo
            : index % 8 * s * 8 + index / 8 * sbo + k % 8 + k / 8 * (s == 1 ? lbo : 8);
    return element * 2 ^ (element * 2 / 128 % s * 16);
  }

  [[nodiscard]] std::string descriptor(unsigned offset) const {
    const std::uint64_t mode = span == 16 ? 0 : 8 - std::countr_zero(span);
    return std::to_string((1024 + offset) / 16 | std::uint64_t{offsets().first / 16} << 16 |
                          std::uint64_t{offsets().second / 16} << 32 | mode << 62);
  }
};

class Wgmma : public Harness {
 protected:
  Wgmma() {
    launch.block = {128};
    launch.shared_bytes = 1 << 17;
    for (unsigned index = 0; index < columns / 2; ++index) {
      const std::string name = "%r" + std::to_string(100 + index);
      accumulator += (index == 0 ? "{" : ",") + name;
      save += "st.global.f32 [%mine+" + std::to_string(index * 512) + "], " + name + ";";
    }
    accumulator += '}';
  }

  /// Small whole numbers as bf16, or as f16.
  [[nodiscard]] std::uint16_t encode(int value) const {
    const auto bits = std::bit_cast<std::uint32_t>(static_cast<float>(value));
    if (type == "bf16" || value == 0) return bits >> 16;
    return (bits >> 16 & 0x8000) | (((bits >> 13) - (112 << 10)) & 0x7fff);
  }

  void put(unsigned byte, int value) {
    const std::uint16_t bits = encode(value);
    std::memcpy(reinterpret_cast<char*>(in.data()) + byte, &bits, sizeof bits);
  }

  /// Lays out A and B in `in`, and gives the code that brings them to shared memory.
  std::string stage(const Layout& a, const Layout& b) {
    in.assign(words, ~0U);
    for (unsigned k = 0; k < 16; ++k) {
      for (unsigned row = 0; row < 64; ++row) put(a.byte_of(row, k), a_at(row, k));
      for (unsigned n = 0; n < columns; ++n) put(b_offset + b.byte_of(n, k), b_at(n, k));
    }
    return R"(add.u32 %r9, %shared, 131064; @%first mbarrier.init.shared.b64 [%r9], 1; bar.sync 0;
      @%first mbarrier.arrive.expect_tx.shared.b64 _, [%r9], 98304;
      @%first cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%shared], [%in], 98304, [%r9];
      spin: mbarrier.try_wait.parity.shared.b64 %p0, [%r9], 0; @!%p0 bra spin;
      wgmma.fence.sync.aligned;)";
  }

  [[nodiscard]] std::string product(const std::string& operands) const {
    return "wgmma.mma_async.sync.aligned.m64n136k16.f32." + type + "." + type + accumulator + "," +
           operands + "; wgmma.commit_group.sync.aligned;";
  }

  [[nodiscard]] std::string plain_product(const std::string& accumulate) const {
    return product(plain.descriptor(0) + "," + plain.descriptor(b_offset) + "," + accumulate +
                   ",1,1,0,0");
  }

  void expect_product(const std::string& body, int factor) {
    run(body + wait + save);
    for (unsigned word = 0; word < 64 * columns; ++word) {
      const unsigned thread = word % 128;
      const unsigned index = word / 128;
      const unsigned row = thread / 32 * 16 + thread % 32 / 4 + index / 2 % 2 * 8;
      const unsigned column = index / 4 * 8 + thread % 4 * 2 + index % 2;
      int sum = 0;
      for (unsigned k = 0; k < 16; ++k) sum += a_at(row, k) * b_at(column, k);
      ASSERT_EQ(std::bit_cast<float>(out[word]), factor * sum) << row << ", " << column;
    }
  }

  const Layout plain{128, false};
  const std::string wait = "wgmma.wait_group.sync.aligned 0;";
  std::string type = "bf16";
  std::string accumulator;
  std::string save;
};

TEST_F(Wgmma, ReadsEveryCanonicalLayout) {
  for (const unsigned span : {16, 32, 64, 128}) {
    for (const int transposes : {0, 1, 2, 3}) {
      SCOPED_TRACE(std::to_string(span) + " bytes, transposes " + std::to_string(transposes));
      const Layout a{span, transposes / 2 == 1};
      const Layout b{span, transposes % 2 == 1};
      type = transposes == 1 ? "f16" : "bf16";
      expect_product(stage(a, b) + product(a.descriptor(0) + "," + b.descriptor(b_offset) +
                                           ",0,1,1," + std::to_string(transposes / 2) + "," +
                                           std::to_string(transposes % 2)),
                     1);
    }
  }
}

TEST_F(Wgmma, TakesAFromRegistersAndNegates) {
  const std::string staged = stage(plain, plain);
  for (unsigned element = 0; element < 128 * 8; ++element) {
    const unsigned thread = element / 8;
    const unsigned row = thread / 32 * 16 + thread % 32 / 4 + element / 2 % 2 * 8;
    put(element * 2, a_at(row, element / 4 % 2 * 8 + thread % 4 * 2 + element % 2));
  }
  expect_product(
      staged + "mad.wide.u32 %d0, %thread, 16, %in; ld.global.v4.b32 {%r0,%r1,%r2,%r3}, [%d0];" +
          product("{%r0,%r1,%r2,%r3}," + plain.descriptor(b_offset) + ",0,-1,1,0"),
      -1);
}

TEST_F(Wgmma, AccumulatesUnderItsPredicate) {
  expect_product(stage(plain, plain) + plain_product("!%p0") + plain_product("%p0") +
                     "wgmma.wait_group.sync.aligned 1;" + plain_product("1"),
                 3);
}

TEST_F(Wgmma, MistakesFault) {
  const std::string issued = stage(plain, plain) + plain_product("0");
  const std::string write = "st.shared.u32 [%shared], 0;";
  EXPECT_TRUE(faults(issued + save, race, "accumulator"));
  EXPECT_TRUE(faults(issued + plain_product("1") + "wgmma.wait_group.sync.aligned 1;" + save, race,
                     "accumulator"));
  EXPECT_TRUE(faults(issued + write + wait, race, "not ordered with another write"));
  EXPECT_TRUE(
      faults(write + "bar.sync 0;" + plain_product("0") + wait, race, "no fence.proxy.async"));
  EXPECT_TRUE(faults(product("0,0,0,1,1,0,0") + wait, out_of_bounds));
  EXPECT_TRUE(
      faults("cvt.u64.u32 %d0, %thread;" + product("%d0,0,0,1,1,0,0"), misuse, "descriptors"));
  EXPECT_TRUE(faults("setp.lt.u32 %p0, %thread, 32; @%p0 ret;" + plain_product("0") + wait,
                     deadlock, "warp 1,2,3: waits for the rest of its warpgroup"));
  launch.block = {96};
  EXPECT_TRUE(faults(plain_product("0"), misuse, "whole warpgroup"));
}

}  // namespace
}  // namespace estoc::sim::testing
