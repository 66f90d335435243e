// Inputs of the kinds that have broken other libraries.
#include <sys/mman.h>

#include <cmath>
#include <cstring>

#include "runtime/views.hpp"
#include "support/gemm_planning.hpp"

namespace estoc::testing {
namespace {

constexpr DataType f16 = DataType::f16;
constexpr DataType bf16 = DataType::bf16;

GemmSpec batched(int64_t batch, int64_t m, int64_t n, int64_t k) {
  return {{bf16, {batch, m, k}}, {bf16, {batch, k, n}}, {bf16, {batch, m, n}}};
}

TEST(EdgeCases, TinyColumnMajorMatrices) {
  EXPECT_TRUE(
      computes({matrix(f16, 2, 3, false), matrix(f16, 3, 4, false), matrix(f16, 2, 4, false)}));
}

TEST(EdgeCases, ABiasOnOneOddRow) {
  EXPECT_TRUE(computes({matrix(f16, 1, 107, false), matrix(f16, 107, 105, false),
                        matrix(f16, 1, 105, false), ArraySpec{f16, {105}}}));
}

TEST(EdgeCases, MoreBatchesThanMultiprocessors) { EXPECT_TRUE(computes(batched(300, 16, 16, 8))); }

TEST(FullEdgeCases, MoreBatchesThan16BitsCount) {
  EXPECT_TRUE(computes(batched(65536, 16, 16, 8)));
}

TEST(FullEdgeCases, BatchesTogetherWithEachSplitOfK) {
  for (const auto* operation : one_operation_per_split()) {
    GemmSpec spec = batched(16, 64, 64, test_device().info().simulated ? 1280 : 8192);
    spec.tuning = deep_layer(*operation).tuning;
    EXPECT_TRUE(computes(spec)) << operation->name();
  }
}

TEST(EdgeCases, NoKGivesBetaTimesCWhateverAlphaIs) {
  GemmSpec spec = batched(2, 5, 7, 0);
  spec.alpha = INFINITY;
  spec.beta = -2;
  EXPECT_TRUE(computes(spec));
  spec.c = {bf16, {7}};
  EXPECT_TRUE(computes(spec));
}

TEST(EdgeCases, BetaOfZeroIgnoresNanInC) {
  for (const int64_t k : {0, 8}) {
    GemmSpec spec = batched(2, 16, 16, k);
    spec.beta = 0;
    spec.c = spec.out;
    EXPECT_TRUE(computes(spec));
    spec.c_is_out = true;
    EXPECT_TRUE(computes(spec));
  }
}

TEST(EdgeCases, EmptyOperandsNeedNoMemory) {
  ArrayView empty = row_major<float>(nullptr, 3, 0);
  empty.type = bf16;
  ArrayView other = empty;
  other.extents = {0, 4};
  GemmCase test({{bf16, {3, 0}}, {bf16, {0, 4}}, {bf16, {3, 4}}});
  gemm(empty, other, test.out.on_device());
  test.out.fetch();
  EXPECT_TRUE(test.verify());
}

/// A copy of a dense array on the host, with its first axis spread over untouched pages.
class SpreadArray {
 public:
  SpreadArray(TestArray& array, int64_t stride)
      : dense_(array.on_host()),
        spread_(dense_),
        bytes_(dense_.extents[0] * stride * bytes_of(dense_.type)) {
    spread_.strides[0] = stride;
    spread_.data = mmap(nullptr, bytes_, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (spread_.data == MAP_FAILED) throw std::bad_alloc();
    copy(spread_, dense_);
  }
  SpreadArray(const SpreadArray&) = delete;
  SpreadArray& operator=(const SpreadArray&) = delete;
  ~SpreadArray() { munmap(spread_.data, bytes_); }

  [[nodiscard]] const ArrayView& view() const { return spread_; }
  void gather() const { copy(dense_, spread_); }

 private:
  void copy(const ArrayView& to, const ArrayView& from) const {
    for (int64_t index = 0; index < to.extents[0]; ++index) {
      std::memcpy(runtime::slice(to, 0, index, index + 1).data,
                  runtime::slice(from, 0, index, index + 1).data,
                  dense_.strides[0] * bytes_of(to.type));
    }
  }

  ArrayView dense_;
  ArrayView spread_;
  std::size_t bytes_;
};

// The simulator runs these views as they are, and faults on a stray access. A GPU gets dense
// copies.
TEST(EdgeCases, OffsetsPast32BitsInSmallViews) {
  for (GemmSpec spec :
       {batched(3, 16, 16, 8), GemmSpec{{bf16, {3, 3}}, {bf16, {3, 8}}, {bf16, {3, 8}}}}) {
    spec.c = spec.out;
    for (const int64_t stride : {(int64_t{1} << 31) + 64, (int64_t{1} << 31) + 65}) {
      for (const GemmTuning& tuning : {GemmTuning{}, {.in_place = false}}) {
        GemmCase test(spec);
        ASSERT_TRUE(test.c.has_value());
        const SpreadArray a(test.a, stride);
        const SpreadArray b(test.b, stride);
        const SpreadArray c(test.c.value(), stride);  // NOLINT(*-unchecked-optional-access)
        const SpreadArray out(test.out, stride);
        gemm(a.view(), b.view(), out.view(), {.c = c.view(), .tuning = tuning});
        out.gather();
        EXPECT_TRUE(test.verify()) << "stride " << stride;
      }
    }
  }
}

class BetaOfOne : public ::testing::TestWithParam<const ConfiguredGemm*> {};
using FullBetaOfOne = BetaOfOne;

void check_accumulation_in_place(const ConfiguredGemm& operation) {
  const GemmConfig& config = operation.config();
  GemmSpec spec = linear_layer(config.tile.m * 5 - 3, config.tile.n * 2 + 8, config.tile.k * 5);
  spec.c_is_out = true;
  spec.tuning = deep_layer(operation).tuning;
  EXPECT_TRUE(computes(spec));
}

TEST_P(BetaOfOne, AccumulatesInPlace) { check_accumulation_in_place(*GetParam()); }
TEST_P(FullBetaOfOne, AccumulatesInPlace) { check_accumulation_in_place(*GetParam()); }

INSTANTIATE_TEST_SUITE_P(, BetaOfOne, ::testing::ValuesIn(one_operation_per_split()),
                         OperationName{});
INSTANTIATE_TEST_SUITE_P(, FullBetaOfOne, ::testing::ValuesIn(gemm_operations()), OperationName{});

}  // namespace
}  // namespace estoc::testing
