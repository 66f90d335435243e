// No kernel spills, has a stack frame, or has its wgmma serialised by ptxas.
#include <gmock/gmock.h>

#include "ops/gemm/rehearsal.hpp"
#include "ops/gemm/sources.hpp"
#include "runtime/compiler.hpp"
#include "support/assembly.hpp"
#include "support/gemm_planning.hpp"

namespace estoc::testing {
namespace {

using enum DataType;
using ops::adding;

struct Form {
  const char* name;
  GemmConfig::Output d = {};
  ops::EpilogueSource c = {};
  bool swap = false;
  GemmConfig::Input inputs = {};
  bool skewed = false;
};

GemmConfig config_of(const ConfiguredGemm& operation, const Form& form) {
  ops::GemmTraits traits{};
  for (ops::InputTraits& input : traits.inputs) input = {.format = form.inputs, .skew_classes = 8};
  traits.out_type = form.d.type;
  traits.store = {form.d.store, form.d.store};
  return ops::specialise(operation.config(), traits, form.swap, form.skewed);
}

const Form forms[] = {
    {"fp32", {f32}},
    {"rows", {bf16, Store::rows}},
    {"fp32_rows", {f32, Store::rows}},
    {"swapped_elements", {bf16, Store::elements}, {}, true},
    {"transposed", {f16}, {}, false, {f16, false}},
    {"skewed_rows", {bf16, Store::rows}, {}, false, {}, true},
    {"whole_c", {}, adding(bf16, true)},
    {"strided_c", {}, adding(bf16, false)},
    {"fp32_whole_c", {f32}, adding(f32, true)},
    {"rows_strided_fp32_c", {bf16, Store::rows}, adding(f32, false)},
    {"skewed_rows_strided_fp32_c", {bf16, Store::rows}, adding(f32, false), false, {}, true},
    {"fp32_swapped_elements_strided_c", {f32, Store::elements}, adding(bf16, false), true},
};

class Assembly : public ::testing::TestWithParam<const ConfiguredGemm*> {};
using FullAssembly = Assembly;

// If a block starts with fewer, its consumers wait for ever for registers that do not exist.
TEST_P(FullAssembly, StartsWithTheRegistersThatItHandsOn) {
  const GemmConfig config = config_of(*GetParam(), {"plain"});
  const GemmResources needs(config);
  const std::string log = runtime::compile(ops::gemm_source(config, {}), runtime::Target::gpu).log;
  const int used = std::stoi(log.substr(log.find("Used ") + 5));
  EXPECT_LE(used, needs.launch_registers);
  EXPECT_TRUE(!needs.moves_registers || used == needs.launch_registers) << log;
}

TEST_P(Assembly, IsClean) {
  const GemmConfig config = config_of(*GetParam(), {"plain"});
  ASSERT_STREQ(refusal(config), nullptr);
  EXPECT_TRUE(assembles_cleanly(ops::gemm_source(config, {})));
}

TEST_P(FullAssembly, IsCleanInEveryForm) {
  for (const Form& form : forms) {
    const GemmConfig config = config_of(*GetParam(), form);
    if (refusal(config) != nullptr) continue;
    const auto c = config.split == Split::workspace ? ops::EpilogueSource{} : form.c;
    EXPECT_TRUE(assembles_cleanly(ops::gemm_source(config, c))) << "form " << form.name;
  }
}

TEST_P(FullAssembly, IsCleanWhenSwappedIntoColumns) {
  const ops::GemmTraits traits{.size = {}, .store = {Store::aligned, Store::elements}};
  const GemmConfig config = ops::specialise(GetParam()->config(), traits, true);
  if (config.d.store != Store::columns) GTEST_SKIP() << "it stores in another way";
  for (const ops::EpilogueSource& c : {ops::EpilogueSource{}, adding(bf16, false)})
    EXPECT_TRUE(assembles_cleanly(ops::gemm_source(config, c)));
}

TEST_P(FullAssembly, IsCleanForEveryOtherGpuThatItFits) {
  for (const char* architecture : other_architectures) {
    for (const Form& form : {Form{"plain"}, forms[4], forms[9]}) {
      GemmConfig config = config_of(*GetParam(), form);
      config.architecture = std::stoi(architecture);
      if (refusal(config) != nullptr) continue;
      const auto c = config.split == Split::workspace ? ops::EpilogueSource{} : form.c;
      EXPECT_TRUE(assembles_cleanly(ops::gemm_source(config, c), config.architecture)) << form.name;
    }
  }
}

/// `a` is packed if it has a packing, and both have block scales if `b` has.
struct NarrowForm {
  const char* name;
  DataType type;
  Packing packing = {};
  int promotion = 0;
  int scale_lines = 0;
};

const NarrowForm narrow_forms[] = {
    {"fp8", e4m3, {}, 128},
    {"fp8_blocks", e4m3, {}, 128, 128},
    {"int8", i8},
    {"int4", bf16, {Code::int4, bf16, 128}},
    {"int4_wide_zeros", f16, {Code::int4, f32, 32, true}},
    {"int8_weights", bf16, {Code::int8, bf16, 64}},
    {"nvfp4", bf16, {Code::e2m1, e4m3, 16}},
    {"sparse", bf16, {Code::sparse, bf16}},
    {"sparse_fp8", e4m3, {Code::sparse, e4m3}, 128},
};

void expect_clean_narrow_forms(const ConfiguredGemm& operation) {
  for (const NarrowForm& form : narrow_forms) {
    ops::GemmTraits traits{.size = {}, .promotion = form.promotion};
    for (ops::InputTraits& input : traits.inputs)
      input.format = {form.type, true, form.scale_lines};
    traits.inputs[0].packing = form.packing;
    const GemmConfig config = ops::specialise(operation.config(), traits, false);
    if (refusal(config) != nullptr) continue;
    EXPECT_TRUE(assembles_cleanly(ops::gemm_source(config, {}))) << "form " << form.name;
  }
}

TEST_P(FullAssembly, IsCleanInEveryNarrowForm) { expect_clean_narrow_forms(*GetParam()); }

TEST_P(FullAssembly, IsCleanInEveryScientificForm) {
  for (const auto& [type, precision, side] : {std::tuple{f32, Precision::full, 1024},
                                              {f32, Precision::fast, 1024},
                                              {f32, Precision::tf32, 1024},
                                              {f64, Precision::full, 1024},
                                              {c64, Precision::full, 1024},
                                              {c128, Precision::full, 1024},
                                              {f32, Precision::full, 1023},
                                              {f64, Precision::full, 1023}}) {
    if (side % 2 != 0 && GetParam()->config().loop != Loop::all_threads) continue;
    GemmCall call = gemm_call({1024, side, side, 1, type, {}, "rrr", type});
    call.options.precision = precision;
    call.options.tuning = {.operation = GetParam()->name(), .swap = false};
    if (!GetParam()->refusal(call, "90").empty()) continue;
    for (const runtime::KernelSource& source : ops::rehearse(call, "90").kernels) {
      if (!source.name.starts_with("estoc_gemm")) continue;
      // The widest sums spill a few registers between tiles. An array in memory takes more.
      const std::string log = runtime::compile(source, runtime::Target::gpu).log;
      const int frame = std::stoi(log.substr(log.rfind("  ", log.find(" bytes stack frame"))));
      const bool crowded = is_complex(type) || GetParam()->config().ping_pong;
      EXPECT_LE(frame, crowded ? 128 : 0) << source.code << log;
      EXPECT_FALSE(log.contains("C75") || log.contains("warning")) << source.code << log;
    }
  }
}

TEST(FullNarrowForms, OfTheWidestTileAssembleCleanly) {
  expect_clean_narrow_forms(*gemm_operations()[0]);
}

INSTANTIATE_TEST_SUITE_P(, Assembly, ::testing::ValuesIn(gemm_operations(Share::quick)),
                         OperationName{});
INSTANTIATE_TEST_SUITE_P(FullRest, Assembly, ::testing::ValuesIn(gemm_operations(Share::rest)),
                         OperationName{});
INSTANTIATE_TEST_SUITE_P(, FullAssembly, ::testing::ValuesIn(gemm_operations()), OperationName{});

TEST(FullEveryOtherGpu, HasCleanKernels) {
  for (const char* name : other_architectures) {
    const int architecture = std::stoi(name);
    const GemmConfig config{.architecture = architecture, .tile = {128, 256, 32}};
    for (const runtime::KernelSource& source :
         {ops::gemm_source(config, {}), ops::pad_source(Pad::lines, Pad::transpose),
          ops::combine_source(bf16, false, {})}) {
      EXPECT_TRUE(assembles_cleanly(source, architecture)) << name;
    }
  }
}

TEST(FullWideKernels, ThatLargeProblemsTakeAssembleCleanly) {
  const GemmConfig all_threads{.loop = Loop::all_threads, .tile = {128, 128, 64}};
  const GemmConfig producer{.tile = {128, 128}, .cluster = {2, 1}};
  for (const auto& [operation, type] :
       {std::pair{producer, f32}, {all_threads, f32}, {all_threads, f64}}) {
    ops::GemmTraits traits{.size = {}, .out_type = type, .parts = 3};
    for (ops::InputTraits& input : traits.inputs) input.format.type = type;
    const ops::EpilogueSource epilogue =
        type == f64 ? ops::EpilogueSource{"WideParams"} : ops::EpilogueSource{};
    const runtime::KernelSource source =
        ops::gemm_source(ops::specialise(operation, traits, false), epilogue);
    EXPECT_TRUE(assembles_cleanly(source));
    EXPECT_FALSE(
        runtime::compile(source, runtime::Target::simulator).image.contains("ld.shared.u8"));
  }
}

TEST(WideKernels, ThatReadSingleFloatsKeepTheirSumsInRegisters) {
  GemmCall call = gemm_call({1024, 1024, 128, 1, f32, {}, "rrr", f32});
  call.options.precision = Precision::fast;
  call.options.tuning = {.operation = "gemm_128x128x64_mma_2x2warps_2persm", .swap = false};
  EXPECT_TRUE(assembles_cleanly(ops::rehearse(call, "90").kernels.at(0)));
}

TEST(SmallKernels, AssembleCleanly) {
  EXPECT_TRUE(assembles_cleanly(ops::pad_source(Pad::lines, Pad::lines)));
  EXPECT_TRUE(assembles_cleanly(ops::pad_source(Pad::heads, Pad::transpose)));
  EXPECT_TRUE(assembles_cleanly(ops::spread_source(e4m3, 1, Other::given)));
  EXPECT_TRUE(assembles_cleanly(ops::gather_rows_source()));
  EXPECT_TRUE(assembles_cleanly(ops::combine_source(bf16, false, {})));
  EXPECT_TRUE(assembles_cleanly(ops::combine_source(f32, true, adding(f16, false))));
}

TEST(FullSmallKernels, OfWideTypesAndTrianglesAssembleCleanly) {
  EXPECT_TRUE(assembles_cleanly(ops::line_scales_source()));
  EXPECT_TRUE(assembles_cleanly(ops::spread_source(f32, 2, Other::given)));
  for (const DataType type : {bf16, f32, f64, c64, c128}) {
    EXPECT_TRUE(assembles_cleanly(ops::finish_source(type, type)));
    for (const Other other : {Other::given, Other::unit, Other::conjugates}) {
      EXPECT_TRUE(assembles_cleanly(ops::spread_source(type, 1, other)));
      if (type != f32 && type != c64) continue;
      EXPECT_TRUE(assembles_cleanly(ops::spread_source(type, 3, other)));
    }
  }
}

TEST(SmallKernels, WithAStackFrameAreNoticed) {
  EXPECT_FALSE(assembles_cleanly({"stack", R"(extern "C" __global__ void stack(int* data) {
      int table[64];
      for (int index = 0; index < 64; ++index) table[data[index]] = index;
      *data = table[data[64]]; })"}));
}

}  // namespace
}  // namespace estoc::testing
