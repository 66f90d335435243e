// The C API's packed weights, scaled operands and quantising.
#include <algorithm>
#include <bit>

#include "estoc/estoc.h"
#include "runtime/with_fake_driver.hpp"
#include "support/c_status.hpp"

namespace estoc::testing {
namespace {

estoc_tensor blank() {
  estoc_tensor tensor{};
  tensor.size = sizeof tensor;
  return tensor;
}

/// 40 by 3 weights in groups of 32, on the host.
struct Int4 {
  Int4() {
    for (std::size_t index = 0; index < codes.size(); ++index)
      codes[index] = int8_t(index % 16 - 8);
    EXPECT_OK(estoc_pack_result(ESTOC_INT4, &q, &scale, &zero, 32, &packed));
    bytes.resize(packed.extents[0], 117);
    packed.data = bytes.data();
  }

  estoc_status pack() { return estoc_pack(&q, &scale, &zero, &packed, nullptr); }

  void expect_held_by(const estoc_tensor& weights) const {
    std::array parts{blank(), blank(), blank()};
    EXPECT_OK(estoc_unpack_result(&weights, &parts[0], &parts[1], &parts[2]));
    EXPECT_EQ(parts[2].type, ESTOC_F32);
    std::array<int8_t, 120> found_codes{};
    std::array<std::array<float, 6>, 2> found{};
    parts[0].data = found_codes.data();
    parts[1].data = found[0].data();
    parts[2].data = found[1].data();
    EXPECT_OK(estoc_unpack(&weights, &parts[0], &parts[1], &parts[2], nullptr));
    EXPECT_EQ(found_codes, codes);
    EXPECT_EQ(found[0], scales);
    EXPECT_TRUE(std::ranges::equal(found[1], zeros));
  }

  std::array<int8_t, 120> codes{};
  std::array<float, 6> scales{1, 2, 3, 4, 5, 6};
  std::array<float, 6> zeros{-3, -2, -1, 0, 1, 2};
  std::vector<uint8_t> bytes;
  estoc_tensor q = estoc_matrix(codes.data(), ESTOC_I8, 40, 3, 3, 1);
  estoc_tensor scale = estoc_matrix(scales.data(), ESTOC_F32, 2, 3, 3, 1);
  estoc_tensor zero = estoc_matrix(zeros.data(), ESTOC_F32, 2, 3, 3, 1);
  estoc_tensor packed = blank();
};

TEST(CApiWeights, PacksSavesLoadsAndUnpacks) {
  Int4 weights;
  EXPECT_OK(weights.pack());
  weights.expect_held_by(weights.packed);

  const TemporaryFolder folder;
  const std::string path = folder.path() / "weights";
  estoc_tensor read = blank();
  estoc_loaded* loaded = nullptr;
  EXPECT_TRUE(failed(estoc_load_packed(path.c_str(), &read, &loaded), ESTOC_ERROR, "No such file"));
  EXPECT_OK(estoc_save(&weights.packed, path.c_str(), nullptr));
  EXPECT_OK(estoc_load_packed(path.c_str(), &read, &loaded));
  EXPECT_EQ(read.packing.format, ESTOC_INT4);
  weights.expect_held_by(read);
  estoc_loaded_destroy(loaded);
}

TEST(CApiWeights, RefusesBeforeItWrites) {
  const std::vector<std::tuple<void (*)(Int4&), estoc_status, const char*>> mistakes{
      {[](Int4& own) { own.codes[7] = 9; }, ESTOC_ERROR, "pack_int4: q[2, 1] is 9"},
      {[](Int4& own) { own.packed.data = &own.bytes[1]; }, ESTOC_ERROR, "past a multiple of 16"},
      {[](Int4& own) { own.packed.data = nullptr; }, ESTOC_ERROR, "its data is null"},
      {[](Int4& own) { own.packed.packing = {}; }, ESTOC_BAD_ARGUMENT, "out has no packing"},
      {[](Int4& own) { own.packed.packing.format = 6; }, ESTOC_BAD_ARGUMENT, "packing.format is 6"},
      {[](Int4& own) { own.packed.packing.k = 41; }, ESTOC_BAD_ARGUMENT, "out.packing is not"},
      {[](Int4& own) { own.q = own.packed; }, ESTOC_BAD_ARGUMENT, "q is packed or scaled"}};
  for (const auto& [spoil, status, text] : mistakes) {
    Int4 weights;
    spoil(weights);
    EXPECT_TRUE(failed(weights.pack(), status, text));
    EXPECT_EQ(std::ranges::count(weights.bytes, 117), std::ssize(weights.bytes));
  }
  const Int4 own;
  EXPECT_TRUE(failed(estoc_unpack(&own.packed, &own.q, &own.scale, nullptr, nullptr), ESTOC_ERROR,
                     "zero is missing"));
  EXPECT_TRUE(failed(estoc_save(&own.q, "", nullptr), ESTOC_ERROR, "it must be packed"));
  EXPECT_TRUE(
      failed(estoc_save(&own.packed, nullptr, nullptr), ESTOC_BAD_ARGUMENT, "path is null"));
}

TEST(CApiWeights, QuantisesAndDescribesTheOperand) {
  const std::array<float, 6> values{127, -63.5, 2, 0, 0, -254};
  const estoc_tensor x = estoc_matrix(values.data(), ESTOC_F32, 2, 3, 3, 1);
  const std::array<int64_t, 2> block{ESTOC_WHOLE, 2};
  estoc_tensor q = blank();
  estoc_tensor scale = blank();
  EXPECT_OK(estoc_quantize_result(&x, ESTOC_I8, block.data(), &q, &scale));
  std::array<int8_t, 6> codes{};
  std::array<float, 2> scales{};
  q.data = codes.data();
  scale.data = scales.data();
  estoc_scaling scaling{sizeof scaling, nullptr, 0, {}};
  EXPECT_OK(estoc_quantize(&x, block.data(), &q, &scale, &scaling, nullptr));
  EXPECT_THAT(codes, ::testing::ElementsAre(127, -64, 1, 0, 0, -127));
  EXPECT_THAT(scales, ::testing::ElementsAre(1, 2));
  EXPECT_EQ(scaling.tensor, &scale);
  EXPECT_THAT(scaling.block, ::testing::ElementsAre(2, 2));
}

TEST(CApiWeights, ProductsReadTheScalingOfTheirOperandsOnly) {
  const estoc_tensor plain = estoc_matrix(nullptr, ESTOC_F16, 8, 8, 8, 1);
  const estoc_scaling unsized{};
  estoc_tensor scaled = plain;
  scaled.scaling = &unsized;
  EXPECT_TRUE(failed(estoc_gemm(&plain, &scaled, nullptr, &plain, nullptr), ESTOC_BAD_ARGUMENT,
                     "b.scaling.size is 0"));
  EXPECT_TRUE(failed(estoc_gemm(&plain, &plain, &scaled, &plain, nullptr), ESTOC_BAD_ARGUMENT,
                     "c is packed or scaled"));
}

TEST(CApiWeights, TakesATensorFromBeforeItHadPacking) {
  estoc_tensor a = estoc_matrix(nullptr, ESTOC_F16, 8, 8, 8, 1);
  a.size = offsetof(estoc_tensor, packing);
  a.packing.format = -1;
  estoc_tensor out = a;
  EXPECT_OK(estoc_gemm_result(&a, &a, ESTOC_F32, &out));
  EXPECT_EQ(out.type, ESTOC_F32);
  EXPECT_EQ(out.packing.format, -1);
}

/// The fake can neither copy nor wait, so a call that tried would fail.
TEST(CApiWeights, QuantisesOnTheStreamDuringACapture) {
  with_fake_driver([](FakeDriver& driver) {
    char* const memory = std::bit_cast<char*>(uintptr_t{1} << 56);
    const estoc_tensor x = estoc_matrix(memory, ESTOC_BF16, 1024, 1024, 1024, 1);
    estoc_tensor q = blank();
    estoc_tensor scale = blank();
    EXPECT_OK(estoc_quantize_result(&x, ESTOC_E4M3, nullptr, &q, &scale));
    q.data = memory + (2 << 20);
    scale.data = memory + (3 << 20);
    estoc_run_options options{sizeof options, reinterpret_cast<estoc_stream>(&driver), nullptr,
                              nullptr};
    driver.capturing = true;
    EXPECT_OK(estoc_quantize(&x, nullptr, &q, &scale, nullptr, &options));
    EXPECT_EQ(driver.launch.hStream, options.stream);
    EXPECT_EQ(driver.live_allocations, 0);
    options.allocator = [](size_t /*bytes*/, void* context) { return context; };
    EXPECT_TRUE(failed(estoc_quantize(&x, nullptr, &q, &scale, nullptr, &options),
                       ESTOC_OUT_OF_MEMORY, "the allocator gave null"));
  });
}

}  // namespace
}  // namespace estoc::testing
