// The simulator names the kind of each mistake planted in the GEMM's own headers, under every seed,
// and finds none in the headers as they are.
#include <cstring>
#include <set>

#include "runtime/embedded_headers.hpp"
#include "runtime/scoped.hpp"
#include "support/gemm_planning.hpp"

namespace estoc::testing {
namespace {

/// A product on few blocks, each of which takes several ragged tiles and goes round its ring.
GemmSpec workout(const ConfiguredGemm& operation, int64_t steps) {
  const GemmConfig& config = operation.config();
  const bool takes_parts = config.split == Split::cluster || config.split == Split::workspace;
  const int tiles = takes_parts ? 1 : 3;
  GemmSpec spec =
      linear_layer(int64_t{config.tile.m} * config.cluster.m * tiles - 5,
                   int64_t{config.tile.n} * config.cluster.n - 8, config.tile.k * steps - 8);
  const int clusters = config.split == Split::none ? 1 : 2;
  spec.tuning = {.operation = operation.name(),
                 .swap = false,
                 .split_k = takes_parts ? 3 : 0,
                 .max_sms = clusters * config.cluster.m * config.cluster.n};
  return spec;
}

GemmSpec workout(const std::string& name) {
  for (const auto* operation : gemm_operations()) {
    if (operation->name() == name) return workout(*operation, 8);
  }
  throw std::logic_error("the manifest has no " + name);
}

GemmSpec cooperative() { return workout("gemm_128x192x64_1x1_cooperative"); }
GemmSpec single() { return workout("gemm_64x128x64_1x1_single_light"); }
GemmSpec multicast() { return workout("gemm_64x64x64_2x1_single"); }
GemmSpec ping_pong() { return workout("gemm_64x64x64_1x1_pingpong"); }
GemmSpec cluster_split() { return workout("gemm_64x128x64_1x1_single_light_splitcluster"); }
GemmSpec stream() { return workout("gemm_128x256x64_2x1_cooperative_stream"); }
GemmSpec all_threads() { return workout("gemm_64x64x64_mma_2x2warps_2persm"); }
GemmSpec workspace_split() { return workout("gemm_64x64x64_mma_2x2warps_2persm_splitworkspace"); }

/// Rows of an odd length, which are padded on the way in and shifted on the way out.
GemmSpec unaligned() {
  GemmSpec spec = single();
  spec.a = matrix(DataType::bf16, 131, 75);
  spec.b = matrix(DataType::bf16, 75, 121, false);
  spec.out = {DataType::bf16, {131, 121}, {123, 1}};
  spec.tuning.in_place = false;
  return spec;
}

/// A is read in place, so B is transposed as it is padded.
GemmSpec skewed() {
  GemmSpec spec = unaligned();
  spec.a = matrix(DataType::bf16, 523, 187);
  spec.b = matrix(DataType::bf16, 187, 121, false);
  spec.out = matrix(DataType::bf16, 523, 121);
  spec.tuning.in_place = true;
  return spec;
}

struct Mutation {
  const char* name;
  GemmSpec (*problem)();
  const char* header;  ///< Under `estoc/`.
  const char* before;
  const char* after;
  const char* fault;  ///< Its kind, and perhaps the start of its text.
};

void PrintTo(const Mutation& mutation, std::ostream* stream) { *stream << mutation.name; }

constexpr const char* loop = "kernel/gemm/producer_consumer_loop.hpp";
constexpr const char* threads_loop = "kernel/gemm/all_threads_loop.hpp";
constexpr const char* ring = "tile/ring.hpp";
constexpr const char* copy_ring = "tile/copy.hpp";
constexpr const char* chunks = "kernel/gemm/chunks.hpp";
constexpr const char* staged = "kernel/gemm/staged_output.hpp";
constexpr const char* partials = "kernel/gemm/stream_partials.hpp";
constexpr const char* tma_source = "kernel/gemm/tma_source.hpp";
constexpr const char* pad = "kernel/gemm/pad.hpp";

// clang-format off
const std::vector<Mutation> quick_mutations{
    {"ReleaseAStageEarly", single, loop, "step.settle(sums);\n  if (taken >= Step::in_flight) ring.template release<Step::in_flight>();", "if (taken > 0) ring.template release<1>();\n  step.settle(sums);", "race"},
    {"NoProxyFence", single, chunks, "if constexpr (by_tma) isa::fence_async_proxy();", "", "race"},
    {"ExpectTooManyBytes", single, loop, "ring.acquire(source.bytes())", "ring.acquire(source.bytes() + 16)", "deadlock"},
    {"NoBarrierAfterCopies", all_threads, copy_ring, "<Stages - 2>();\n    __syncthreads();", "<Stages - 2>();", "race"},
};

const std::vector<Mutation> further_mutations{
    // The ring of the producer and the consumers.
    {"WaitForTheWrongFullStage", single, ring, "isa::barrier_wait(full(index_), phase_);", "isa::barrier_wait(full(index_ / 2 * 2), phase_);", "race"},
    {"NoWaitForAFreeStage", single, ring, "isa::barrier_wait(empty(index_), phase_ ^ 1);\n    const Stage", "isa::barrier_wait(full(index_), phase_ ^ 1);\n    const Stage", "race"},
    {"WrongFirstParity", single, ring, "phase_ ^ 1);\n    const Stage", "phase_);\n    const Stage", "deadlock"},
    {"TooManyReadersExpected", single, ring, "Together * blocks());", "Together * blocks() + 1);", "deadlock"},
    {"LastStageNotReleased", multicast, loop, "if constexpr (Step::in_flight == 1) ring.release();", "", "deadlock"},
    {"NoBarrierAfterSetUp", single, loop, "    __syncthreads();\n", "", "uninitialised"},
    {"NoFenceAfterSetUp", multicast, loop, "isa::fence_barrier_init();", "", "uninitialised"},
    {"BlockBarrierForACluster", multicast, loop, "isa::cluster_sync();", "__syncthreads();", "uninitialised"},
    {"ExitBeforePeersRelease", multicast, loop, "  ring.close();\n", "", "race"},
    {"ReleaseInTheWrongBlock", multicast, ring, "in_block(empty(0), told_block())", "in_block(empty(0), told_block() + 1)", "out-of-bounds"},
    {"TurnNeverPassed", ping_pong, loop, "if (in_turn) turns.pass();", "", "deadlock"},
    {"TurnsNotSetUp", ping_pong, loop, "turns.init();", "{}", "uninitialised"},
    {"LoadBeforeThePreviousKernelEnds", single, loop, "      isa::wait_for_previous_kernel();\n", "", "race"},
    {"TooManyRegisters", cooperative, loop, "<needs.consumer_registers>", "<needs.consumer_registers + 8>", "misuse"},
    // Products and their operands.
    {"WaitForTooFewProducts", single, "kernel/gemm/wgmma_step.hpp", "wait<in_flight>", "wait<in_flight + 1>", "race"},
    {"SumsReadInFlight", single, loop, "step.finish(sums);", "", "race: a register"},
    {"StageMisaligned", single, tma_source, "stage.address + A::tile_bytes,", "stage.address + A::tile_bytes + 64,", "misaligned"},
    {"OperandsOverlap", single, tma_source, "stage.address + A::tile_bytes,", "stage.address + A::tile_bytes / 2,", "race"},
    {"ProductOfUnloadedRows", single, tma_source, "greater(params.rows - row, 0);", "is_a && row == 0 ? 0 : greater(params.rows - row, 0);", "uninitialised"},
    // The way out.
    {"BufferReusedWhileStored", single, chunks, "isa::tma_store_wait<buffers - 1>();", "isa::tma_store_wait<buffers>();", "race"},
    {"ExitWhileStoring", single, staged, "isa::tma_store_wait<0>();\n  }", "{}\n  }", "race"},
    {"StoreBeforeTheWarpHasStaged", single, chunks, "isa::fence_async_proxy();\n    __syncwarp();", "isa::fence_async_proxy();", "race"},
    {"WarpsShareABuffer", single, staged, "warp * needs.warp_buffer_bytes()", "warp / 2 * needs.warp_buffer_bytes()", "race"},
    {"RowsReadBeforeTheyAreStaged", unaligned, chunks, "    };\n    __syncwarp();", "    };", "race"},
    {"RowEndOverrun", unaligned, chunks, "column < ends.end)", "column <= ends.end)", "out-of-bounds"},
    {"RowHeadIgnored", unaligned, chunks, "(span.first + span.head + column)", "(span.first + column)", "misaligned"},
    // Split K.
    {"MailboxOverLiveStages", cluster_split, "kernel/gemm/cluster_output.hpp", "mailbox_.open(parts.value);", "{}", "race"},
    {"MailReadBeforeDelivery", cluster_split, ring, "isa::barrier_wait(delivered_, 0);", "", "race"},
    {"MailboxExpectsTooMuch", cluster_split, ring, "32 * warps + 1", "32 * warps + 2", "deadlock"},
    {"FlagRaisedBeforeTheWarpHasWritten", stream, partials, "    __syncwarp();\n    if (isa::lane() == 0) isa::store", "    if (isa::lane() == 0) isa::store", "race"},
    {"FlagRaisedWithoutRelease", stream, "isa/memory.hpp", "st.release.gpu", "st.relaxed.gpu", "race"},
    {"FlagReadInTooNarrowAScope", stream, "isa/memory.hpp", "ld.acquire.gpu", "ld.acquire.cluster", "race"},
    {"FlagWipedWhileOthersPoll", stream, partials, "    __syncwarp();\n    if (isa::lane() == 0) *flag", "    if (isa::lane() == 0) *flag", "race"},
    {"FlagNeverRaised", stream, partials, "store_release(flag(slot), raised)", "store_release(flag(slot), 0)", "deadlock"},
    {"CombineBeforeThePartsAreDone", workspace_split, "kernel/gemm/combine.hpp", "isa::wait_for_previous_kernel();", "", "race"},
    // The loop of all threads.
    {"WaitForTooFewCopies", all_threads, copy_ring, "wait_for_copies<Stages - 2>", "wait_for_copies<Stages - 1>", "race"},
    {"BarrierBeforeTheWait", all_threads, copy_ring, "isa::wait_for_copies<Stages - 2>();\n    __syncthreads();", "__syncthreads();\n    isa::wait_for_copies<Stages - 2>();", "race"},
    {"CopiesNeverCommitted", all_threads, copy_ring, "    isa::commit_copies();\n", "", "race"},
    {"RingFilledToTheBrim", all_threads, threads_loop, "int filled = 1;", "int filled = 0;", "race"},
    {"CopyPastTheEdge", all_threads, copy_ring, "from.starts_inside(access) ? bytes : 0", "bytes", "out-of-bounds"},
    {"VectorsPastTheLastRow", all_threads, chunks, "at[2] + row < result.extent(2)", "at[2] + row <= result.extent(2)", "out-of-bounds"},
    // Padding.
    {"TransposeWithoutABarrier", skewed, pad, "  __syncthreads();\n", "", "race"},
    {"TransposePastItsArray", skewed, pad, "square[row][vector ^ row / 8]", "square[row + 1][vector ^ row / 8]", "out-of-bounds"},
    {"TransposeOfHalfASquare", skewed, pad, "lane < 8; ++lane) {\n    square[", "lane < 4; ++lane) {\n    square[", "uninitialised"},
    {"VectorPastALine", unaligned, pad, "left_ >= 16", "left_ >= 1", "out-of-bounds"},
};
// clang-format on

std::string header_text(const std::string& name) {
  for (const auto& header : runtime::embedded_headers()) {
    if (header.name == name) return header.text;
  }
  throw std::logic_error("there is no header " + name);
}

std::string mutated_text(const Mutation& mutation) {
  std::string text = header_text(std::string("estoc/") + mutation.header);
  const std::size_t at = text.find(mutation.before);
  if (at == std::string::npos || at != text.rfind(mutation.before)) {
    throw std::logic_error(std::string(mutation.header) +
                           " must hold this once: " + mutation.before);
  }
  return text.replace(at, std::strlen(mutation.before), mutation.after);
}

/// The test device, with kernels that are compiled from a mutated header.
class MutatingDevice final : public runtime::Device {
 public:
  explicit MutatingDevice(const Mutation& mutation) : mutation_(mutation) {}

  const runtime::Kernel& kernel(const runtime::KernelSource& source) override {
    std::set<std::string> included;
    const std::string code = expanded(source.name + ".cu", source.code, included);
    const bool affected = included.contains(std::string("estoc/") + mutation_.header);
    return device_.kernel(affected ? runtime::KernelSource{source.name, code} : source);
  }

  [[nodiscard]] const runtime::DeviceInfo& info() const override { return device_.info(); }
  void encode(TensorMap& map, const TensorMapSpec& spec) const override {
    device_.encode(map, spec);
  }
  void retarget(TensorMap& map, const void* data) const override { device_.retarget(map, data); }
  void* allocate(std::size_t bytes, Stream queue) override {
    return device_.allocate(bytes, queue);
  }
  void release(void* data, Stream queue) noexcept override { device_.release(data, queue); }
  void copy(void* to, const void* from, std::size_t bytes, Stream queue) override {
    device_.copy(to, from, bytes, queue);
  }

 private:
  /// The text with the project's headers in place of the lines that include them.
  std::string expanded(const std::string& name, const std::string& text,
                       std::set<std::string>& included) const {
    const auto resume = [&](int line) {
      return "#line " + std::to_string(line) + " \"" + name + "\"\n";
    };
    std::string result = resume(1);
    std::istringstream lines(text);
    int number = 1;
    for (std::string line; std::getline(lines, line); ++number) {
      if (!line.starts_with("#include \"estoc/")) {
        result += (line == "#pragma once" ? "" : line) + "\n";
        continue;
      }
      const std::string header =
          line.substr(line.find('"') + 1, line.rfind('"') - line.find('"') - 1);
      if (included.insert(header).second) {
        const bool mutated = header == std::string("estoc/") + mutation_.header;
        result +=
            expanded(header, mutated ? mutated_text(mutation_) : header_text(header), included);
      }
      result += resume(number + 1);
    }
    return result;
  }

  const Mutation& mutation_;
  runtime::Device& device_ = test_device();
};

template <class Parameter>
class InSimulator : public ::testing::TestWithParam<Parameter> {
 protected:
  void SetUp() override {
    const runtime::DeviceInfo& info = test_device().info();
    if (!info.simulated || info.architecture != 90) GTEST_SKIP() << "it needs the simulated H100";
  }

  static void for_each_seed(int count, const std::function<void()>& check) {
    for (int seed = 0; seed < count; ++seed) {
      const ScopedVariable variable("ESTOC_SIM_SEED", std::to_string(seed).c_str());
      SCOPED_TRACE("seed " + std::to_string(seed));
      check();
    }
  }
};

using Mutations = InSimulator<Mutation>;

TEST_P(Mutations, AreDiagnosedByKind) {
  MutatingDevice device(GetParam());
  GemmCase test(GetParam().problem());
  for_each_seed(5, [&] {
    EXPECT_THAT([&] { run_with_choice(test, 0, {}, device); },
                fails_with(std::string(": ") + GetParam().fault));
  });
}

const auto mutation_name = [](const auto& info) { return info.param.name; };

INSTANTIATE_TEST_SUITE_P(, Mutations, ::testing::ValuesIn(quick_mutations), mutation_name);
INSTANTIATE_TEST_SUITE_P(Full, Mutations, ::testing::ValuesIn(further_mutations), mutation_name);

TEST(MutationEdits, EachAppliesInOnePlace) {
  for (const auto* mutations : {&quick_mutations, &further_mutations}) {
    for (const Mutation& mutation : *mutations)
      EXPECT_NO_THROW(mutated_text(mutation)) << mutation.name;
  }
}

template <class Parameter>
class Unflagged : public InSimulator<Parameter> {
 protected:
  /// The first run is verified, and the others must give the same bytes.
  void expect_no_fault(const GemmSpec& spec) {
    GemmCase test(spec);
    std::vector<unsigned char> first;
    this->for_each_seed(20, [&] {
      if (first.empty()) {
        ASSERT_TRUE(test.run());
        first = test.out.bytes();
        return;
      }
      test.out.fill([] { return 0.5; });
      gemm(test.a.on_device(), test.b.on_device(), test.out.on_device(), test.options());
      test.out.fetch();
      ASSERT_EQ(test.out.bytes(), first);
    });
  }
};

using FullSeeds = Unflagged<const ConfiguredGemm*>;

TEST_P(FullSeeds, FlagNoOperation) { expect_no_fault(workout(*GetParam(), 7)); }

INSTANTIATE_TEST_SUITE_P(, FullSeeds, ::testing::ValuesIn(gemm_operations()), OperationName{});

using FullPaddingSeeds = Unflagged<GemmSpec (*)()>;

TEST_P(FullPaddingSeeds, FlagNoCopy) { expect_no_fault(GetParam()()); }

INSTANTIATE_TEST_SUITE_P(, FullPaddingSeeds, ::testing::Values(unaligned, skewed));

}  // namespace
}  // namespace estoc::testing
