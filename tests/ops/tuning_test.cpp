// Tuning in the simulator with a made-up clock, the file under bad disks and competing processes,
// and precompiling for a GPU behind the fake driver. tests/python reads the files.
#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <bit>
#include <csignal>
#include <random>

#include "estoc/weights.hpp"
#include "ops/gemm/choice.hpp"
#include "ops/gemm/planner.hpp"
#include "ops/gemm/proving_ground.hpp"
#include "ops/gemm/rehearsal.hpp"
#include "ops/gemm/tune.hpp"
#include "runtime/tuning_file.hpp"
#include "runtime/with_fake_driver.hpp"
#include "support/gemm_case.hpp"
#include "support/host_gemm.hpp"

namespace estoc::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;

constexpr const char* file_name = "simulated_H100-132sm.tuning";

/// Gives `body` the tuning file, which does not exist yet. What it appends goes with its process.
void in_simulator(const std::function<void(const fs::path&)>& body) {
  in_new_process([&] {
    const TemporaryFolder folder;
    const ScopedVariable device("ESTOC_DEVICE", "sim");
    const ScopedVariable architecture("ESTOC_ARCHITECTURE", nullptr);
    const ScopedVariable tuning("ESTOC_TUNING_DIR", folder.path().c_str());
    body(folder.path() / file_name);
  });
}

/// Starts a copy of this process that runs `body`.
pid_t start(const std::function<void()>& body) {
  const pid_t child = fork();
  if (child != 0) return child;
  [&]() noexcept { body(); }();
  std::_Exit(::testing::Test::HasFailure() ? 1 : 0);
}

int status_of(pid_t child) {
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

/// Candidates that are not listed take 100 microseconds.
ops::Timer clock_of(const std::map<std::string, double>& microseconds) {
  return [=](int /*gpu*/, const Candidate& candidate, const runtime::TimedLaunch& /*launch*/) {
    const auto found = microseconds.find(candidate.description);
    return 1e-6 * (found == microseconds.end() ? 100 : found->second);
  };
}

void append(const char* name, double estimate, std::function<void(const ArrayView&)> then = {}) {
  gemm_manifest().append(std::make_unique<HostGemm>(name, estimate, std::move(then)));
}

/// One that a `HostGemm` can run.
GemmCall problem(int64_t m = 40, int64_t n = 24, int64_t k = 72) {
  return gemm_call({.m = m, .n = n, .k = k, .type = DataType::f16, .out_type = DataType::f32});
}

GemmSpec problem_spec() {
  return {.a = matrix(DataType::f16, 40, 72),
          .b = matrix(DataType::f16, 72, 24, false),
          .out = matrix(DataType::f32, 40, 24)};
}

/// Tunes a problem of `m` rows with no kernel but the operation "host", which it appends.
TunedProblem tune_on_host(int64_t m = 40) {
  if (gemm_manifest().find("host") == nullptr) append("host", INFINITY);
  GemmCall call = problem(m);
  call.options.tuning.operation = "host";
  return ops::tune_with(clock_of({{"host", 2}}), {call}, {}).at(0);
}

std::string chosen(const GemmCall& call) {
  const Explanation found = explain(call);
  return found.source + ": " + found.chosen.value_or(Candidate{}).description;
}

void limit_files_to(rlim_t bytes) {
  const rlimit none{};
  const rlimit small{.rlim_cur = bytes, .rlim_max = bytes};
  ASSERT_EQ(setrlimit(RLIMIT_CORE, &none), 0);
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &small), 0);
}

TEST(CustomOperation, RunsWhereItIsFastestAndAble) {
  in_simulator([](const fs::path& /*file*/) {
    int launches = 0;
    append("eager", 0, [&](const ArrayView& /*out*/) { ++launches; });
    append("nonsense", NAN);
    GemmSpec spec{.a = {DataType::f16, {2, 1, 5, 9}},
                  .b = {DataType::f16, {3, 9, 7}, {63, 1, 9}},
                  .out = {DataType::f32, {2, 3, 5, 7}, {200, 50, 9, 1}, 1},
                  .c = ArraySpec{DataType::f32, {7}},
                  .alpha = 2,
                  .beta = -3};
    EXPECT_TRUE(computes(spec));
    spec.c.reset();
    spec.c_is_out = true;
    EXPECT_TRUE(computes(spec));
    EXPECT_EQ(launches, 2);
    EXPECT_TRUE(computes(linear_layer(40, 24, 72)));
    EXPECT_EQ(launches, 2);
    EXPECT_THAT(explain(problem()).text(), HasSubstr("nonsense: Its estimate of its time is"));

    const HostGemm stray("eager", 0);
    EXPECT_THAT(stray.refusal(problem()), HasSubstr("eager is not in the manifest"));
    EXPECT_THAT([] { append("eager", 1); }, fails_with("already has an operation named eager"));
  });
}

TEST(Tuning, KeepsTheFastestCandidateThatIsRight) {
  in_simulator([](const fs::path& file) {
    const auto first = [](const ArrayView& out) { return static_cast<float*>(out.data); };
    int launches = 0;
    append("slow", INFINITY);
    append("fast", INFINITY, [&](const ArrayView& /*out*/) { ++launches; });
    append("wrong", INFINITY, [&](const ArrayView& out) { first(out)[30] += 1; });
    append("stray", INFINITY, [&](const ArrayView& out) { first(out)[-1] = 0; });
    append("broken", INFINITY, [](const ArrayView& /*out*/) { throw std::runtime_error("oops"); });
    const auto clock =
        clock_of({{"slow", 5}, {"fast", 3}, {"wrong", 1}, {"stray", 1}, {"broken", 1}});
    const auto tuned = ops::tune_with(clock, {problem(), problem()}, {.candidates = 1});

    ASSERT_EQ(tuned.size(), 1);
    EXPECT_THAT(tuned[0].text(),
                HasSubstr("fast in 3.00 us, against 100.00 untuned; 6 tried, 3 failed"));
    EXPECT_THAT(tuned[0].trials.at(3).failure, HasSubstr("out[0, 0, 1, 6] is"));
    EXPECT_EQ(tuned[0].trials.at(4).failure, "it writes outside the result");
    EXPECT_EQ(tuned[0].trials.at(5).failure, "oops");
    EXPECT_EQ(read_file(file),
              "estoc-tuning 1\ngemm architecture=90 batch=1 m=40 n=24 k=72 a=float16:row:16 "
              "b=float16:column:16 out=float32:row:16 c_bytes=0 => operation=fast "
              "microseconds=3.00\nend\n");
    launches = 0;
    EXPECT_TRUE(computes(problem_spec()));
    EXPECT_EQ(launches, 1);
  });
}

TEST(Tuning, FindsOneWrongElementAmongManyInTheFirstCandidate) {
  in_simulator([](const fs::path& /*file*/) {
    append("wrong", 0, [](const ArrayView& out) { static_cast<float*>(out.data)[4321] += 1; });
    append("right", 0);
    const auto clock = clock_of({{"wrong", 1}});
    const auto tuned = ops::tune_with(clock, {problem(256, 256, 256)}, {.candidates = 1}).at(0);
    EXPECT_EQ(tuned.trials.at(0).candidate.operation, "right");
    EXPECT_THAT(tuned.trials.at(1).failure, HasSubstr("out[0, 0, 16, 225] is"));
  });
}

TEST(Tuning, SavesAKernelThatIsReadBackAndShipped) {
  in_simulator([](const fs::path& file) {
    const Candidate second = explain(problem()).runners_up.at(0);
    const auto clock = clock_of({{second.description, 1}});
    ops::tune_with(clock, {problem()}, {.candidates = 2});
    // The earlier winner is timed again, though it does not lead.
    EXPECT_EQ(ops::tune_with(clock, {problem()}, {.candidates = 1}).at(0).trials.size(), 2);

    const fs::path shipped = file.parent_path() / "shipped";
    umask(077);
    EXPECT_EQ(precompile({problem()}, {.folder = shipped}).compiled, 0);
    EXPECT_EQ(read_file(shipped / file_name), read_file(file));
    EXPECT_EQ(fs::status(shipped).permissions(), fs::perms{0755});
    EXPECT_EQ(fs::status(shipped / file_name).permissions(), fs::perms{0644});

    // Under a new name the file is read afresh.
    const fs::path moved = file.parent_path() / "moved";
    fs::rename(shipped, moved);
    const ScopedVariable own("ESTOC_TUNING_DIR", shipped.c_str());
    const ScopedVariable path("ESTOC_CACHE_PATH", moved.c_str());
    EXPECT_EQ(chosen(problem()), "tuning file: " + second.description);
    EXPECT_EQ(explain(problem()).chosen.value_or(Candidate{}).config, second.config);
    EXPECT_TRUE(computes(problem_spec()));
  });
}

TEST(Tuning, TheKernelForTinyMatricesPassesItsTrial) {
  in_simulator([](const fs::path& /*file*/) {
    const GemmCall call = gemm_call({8, 8, 8, 256, DataType::f32, {}, "rrr", DataType::f32});
    const auto tuned = ops::tune_with(clock_of({{"gemm_tiny", 1}}), {call}, {.candidates = 2});
    for (const Trial& trial : tuned.at(0).trials) EXPECT_EQ(trial.failure, "");
    EXPECT_EQ(chosen(call), "tuning file: gemm_tiny");
  });
}

TEST(Tuning, AMatrixOfOddWidthPassesItsTrialInPlace) {
  in_simulator([](const fs::path& /*file*/) {
    const GemmCall call = gemm_call({3, 301, 261, 1, DataType::bf16, {}, "rrr"});
    GemmCall narrowed = call;
    narrowed.options.tuning = {.swap = true, .in_place = true};
    const auto tuned = ops::tune_with(clock_of({}), {narrowed}, {.candidates = 2});
    for (const Trial& trial : tuned.at(0).trials) EXPECT_EQ(trial.failure, "");
    EXPECT_THAT(chosen(call), HasSubstr("tuning file: "));
    EXPECT_EQ(explain(call).copies.at(1), "b read in place");
  });
}

TEST(Tuning, TakesThePanelsOfACallThatLimitsItsSplit) {
  in_simulator([](const fs::path& /*file*/) {
    GemmCall call = gemm_call({512, 8, 256, 1, DataType::f32});
    call.options.tuning = {.operation = "gemm_128x64x64_2x1_cooperative", .swap = false};
    call.options.max_split_bytes = 6UL * 300 * 256;
    EXPECT_EQ(explain(call).pieces, 2);
    const auto tuned = ops::tune_with(clock_of({}), {call}, {});
    ASSERT_EQ(tuned.size(), 1);
    EXPECT_THAT(tuned[0].problem, HasSubstr(" m=256 "));

    // The model takes fused multiply-adds here, and the other candidates need more than the limit.
    call = gemm_call({8, 8, 256, 1, DataType::f32});
    call.options.max_split_bytes = 1;
    call.options.tuning = {.swap = false, .split_k = 2};
    const auto limited = ops::tune_with(clock_of({}), {call}, {});
    for (const Trial& trial : limited.at(0).trials)
      EXPECT_THAT(trial.candidate.operation, HasSubstr("_mma_"));
  });
}

/// A row-major array with no memory.
ArrayView shaped(DataType type, std::initializer_list<int64_t> extents) {
  ArrayView view;
  view.type = type;
  for (const int64_t extent : extents) view.extents[view.rank++] = extent;
  runtime::make_row_major(view);
  return view;
}

GemmCall call_of(const Factor& a, const Factors& b, const GemmOptions& options = {},
                 const std::optional<Grouping>& grouping = {}) {
  GemmCall call{a, b, {}, options, grouping};
  call.out = gemm_results(call);
  return call;
}

/// Calls that between them have every kind of array. The first three are the quick ones.
std::vector<GemmCall> fused_calls() {
  using enum DataType;
  const ArrayView x = shaped(bf16, {40, 288});
  const ArrayView w = shaped(bf16, {288, 72});
  const auto weights = [](PackedFormat format, DataType code, DataType scale, int64_t groups) {
    return pack_result(format, {shaped(code, {288, 72}), shaped(scale, {groups, 72})});
  };
  const auto sparse = [](DataType type) {
    return pack_result(PackedFormat::sparse, {shaped(type, {2, 70, 288})});
  };
  const auto blocks = [](const ArrayView& q, const ArrayView& scale, int64_t rows) {
    return scaled(q, scale, std::array<int64_t, 2>{rows, 128});
  };
  const ArrayView scales = shaped(bf16, {3, 3, 72});
  const Factor experts =
      pack_result(PackedFormat::int4, {shaped(i8, {3, 288, 72}), scales, scales});
  const auto gated = [](const auto& gate, const auto& up, const auto& bias) {
    return silu(gate) * up + bias;
  };
  const auto reduced = [](const auto& y) {
    return expr::results(expr::cast<float>(gelu(y)), expr::sum<0>(tanh(y)), expr::argmax<1>(y));
  };
  GemmCall routed =
      call_of(x, {experts, experts}, {.epilogue = gated, .args = {per_group(shaped(f32, {3, 72}))}},
              Grouping{shaped(i32, {3}), shaped(i64, {50}), shaped(i32, {50})});
  routed.out = shaped(bf16, {59, 72});
  return {
      call_of(x, w, {.epilogue = reduced}),
      routed,
      call_of(blocks(shaped(e4m3, {40, 288}), shaped(f32, {40, 3}), 1),
              blocks(shaped(e5m2, {288, 136}), shaped(f32, {3, 2}), 128)),
      call_of(shaped(i8, {40, 288}), shaped(u8, {288, 72}), {.c = shaped(i32, {72})}),
      call_of(scaled(shaped(e4m3, {8, 40'000}), shaped(f32, {8, 1})),
              scaled(shaped(e4m3, {40'000, 8}), 0.3), {.precision = Precision::fast}),
      call_of(x, w, {}, Grouping{shaped(i64, {5})}),
      call_of(x, scaled(weights(PackedFormat::nvfp4, u8, e4m3, 18), 3.0)),
      call_of(x, weights(PackedFormat::mxfp4, u8, u8, 9)),
      call_of(transposed(weights(PackedFormat::int8, i8, f32, 3)), w),
      call_of(sparse(bf16), w, {.epilogue = [](const auto& y) { return expr::sum(exp(y / 9)); }}),
      call_of(shaped(i8, {40, 288}), transposed(sparse(i8)))};
}

/// The cost model's second choice wins, and is then followed with the very same kernel.
void expect_second_to_win(const GemmCall& call, int candidates) {
  const Explanation before = explain(call);
  SCOPED_TRACE(before.problem);
  const Candidate& second = before.runners_up.at(0);
  const TunedProblem tuned =
      ops::tune_with(clock_of({{second.description, 1}}), {call}, {.candidates = candidates}).at(0);
  EXPECT_EQ(tuned.problem, before.problem);
  for (const Trial& trial : tuned.trials)
    EXPECT_EQ(trial.failure, "") << trial.candidate.description;
  EXPECT_EQ(chosen(call), "tuning file: " + second.description);
  EXPECT_EQ(explain(call).chosen.value_or(Candidate{}).config, second.config);
}

TEST(Tuning, TakesEpiloguesGroupsAndNarrowFormats) {
  in_simulator([](const fs::path& file) {
    std::vector<GemmCall> calls = fused_calls();
    calls.resize(3);
    for (const GemmCall& call : calls) expect_second_to_win(call, 2);
    const fs::path shipped = file.parent_path() / "shipped";
    EXPECT_EQ(precompile(calls, {.folder = shipped}).compiled, 0);
    EXPECT_EQ(std::ranges::count(read_file(shipped / file_name), '\n'), 5);
  });
}

TEST(FullTuning, FindsTheLeadingCandidatesRightInEveryFormat) {
  in_simulator([](const fs::path& /*file*/) {
    for (const GemmCall& call : fused_calls()) expect_second_to_win(call, 5);
  });
}

TEST(Tuning, TakesACallInPiecesAndSkipsOneWithNoProduct) {
  in_simulator([](const fs::path& /*file*/) {
    const GemmOptions options{.epilogue = [](const auto& y) { return expr::argmax(y); }};
    const auto of_depth = [&](int64_t k) {
      return call_of(shaped(DataType::f16, {2, 2, 2, 8, k}), shaped(DataType::f16, {2, 1, 2, k, 8}),
                     options);
    };
    EXPECT_GT(explain(of_depth(16)).pieces, 1);
    EXPECT_EQ(ops::tune_with(clock_of({}), {of_depth(16), of_depth(0)}, {.candidates = 1}).size(),
              1);
    EXPECT_EQ(explain(of_depth(16)).source, "tuning file");
  });
}

TEST(Tuning, NoticesWhatAnyArrayOfAFusedCallChanges) {
  in_simulator([](const fs::path& /*file*/) {
    runtime::Device& device = runtime::device_at(ArrayView::on_host);
    const auto mistake_after = [&](int call, const std::function<void(ops::GemmProblem&)>& spoil) {
      const GemmCall given = fused_calls().at(call);
      const ops::Rehearsal rehearsal = ops::rehearse(given, "");
      ops::ProvingGround ground(device, rehearsal.pieces.at(0), rehearsal.scalars);
      const auto check = [&](const ops::GemmProblem& problem) {
        const runtime::Plan plan =
            ops::plan_launches(device, problem, [&](const ops::GemmTraits& traits) {
              return ops::choose_gemm(problem, traits, device.info(), {}).candidate;
            });
        const runtime::Scratch workspace(device, plan.workspace_bytes, nullptr);
        return ground.check(plan, workspace.data()).mistake;
      };
      ops::GemmProblem problem = ground.problem();
      EXPECT_EQ(check(problem), "");
      spoil(problem);
      return check(problem);
    };
    const auto differs = HasSubstr("; the cost model's choice gives ");
    const auto drop_last_product = [](ops::GemmProblem& problem) {
      --problem.a.view.extents[3];
      --problem.b.view.extents[3];
    };
    EXPECT_THAT(mistake_after(0, drop_last_product), differs);
    EXPECT_THAT(mistake_after(1, [](auto& problem) { problem.b.view.strides[1] = 0; }), differs);
    EXPECT_THAT(
        mistake_after(1, [](auto& problem) { problem.routing->gather->view.strides[0] = 0; }),
        differs);
    EXPECT_THAT(
        mistake_after(2, [](auto& problem) { problem.encodings[0].scale->view.strides[3] = 0; }),
        differs);
  });
}

TEST(Tuning, RefusesBeforeItTimesAnything) {
  in_simulator([](const fs::path& file) {
    const auto tunes = [](const GemmCall& second) {
      return [=] { ops::tune_with({}, {problem(), second}, {}); };
    };
    GemmCall narrow = problem();
    narrow.options.tuning.max_sms = 4;
    EXPECT_THAT(tunes(narrow), fails_with("tune: max_sms is 4"));
    EXPECT_THAT(tunes(problem(1, 1, 1 << 27)), fails_with("the limits are 16 GiB and 2^26"));
    EXPECT_THAT(tunes({{}, ArrayView{}, ArrayView{}}),
                fails_with("tune: problems[1]: gemm: a is a scalar"));
    EXPECT_THAT([] { tune({problem()}); }, fails_with("the device is the simulator"));
    EXPECT_TRUE(fs::is_empty(file.parent_path()));
  });
}

TEST(TuningFile, IsLeftAloneIfDamagedOrNewer) {
  in_simulator([](const fs::path& file) {
    for (const auto& [content, reason] :
         {std::pair{"estoc-tuning 2\nend\n", "is of version 2, and this release reads version 1"},
          {"estoc-tuning 1\na => b\n", "is damaged: its last line"},
          {"estoc-tuning 1\na => b\n<<<<<<<\nend\n", "is damaged: line 3"},
          {"", "is damaged: its first line"}}) {
      std::ofstream(file) << content;
      EXPECT_THAT([] { tune_on_host(); }, fails_with(reason));
      EXPECT_THAT(runtime::save_winners(file, {{"c", "d"}}), HasSubstr(reason));
      EXPECT_EQ(read_file(file), content);
    }
  });
}

TEST(TuningFile, KeepsItsOtherLinesItsModeAndALinkToIt) {
  in_simulator([](const fs::path& file) {
    const fs::path real = file.parent_path() / "real";
    fs::copy_file(fs::path(ESTOC_SOURCE_DIR) / "tests/data/tuning-1" / file_name, real);
    fs::permissions(real, fs::perms{0640});
    fs::create_symlink(real, file);
    std::string expected = read_file(real);
    tune_on_host();
    const TunedProblem tuned = tune_on_host();
    expected.insert(expected.size() - 4, tuned.problem + " => operation=host microseconds=2.00\n");
    EXPECT_EQ(read_file(real), expected);
    EXPECT_TRUE(fs::is_symlink(file));
    EXPECT_EQ(fs::status(real).permissions(), fs::perms{0640});
  });
}

TEST(TuningFile, HoldsTheWinnersOfManyProcesses) {
  in_simulator([](const fs::path& file) {
    std::array<pid_t, 6> children{};
    int first = 1;
    for (pid_t& child : children) {
      child = start([&] {
        for (int m = first; m < first + 5; ++m) EXPECT_EQ(tune_on_host(m).unsaved, "");
      });
      first += 5;
    }
    for (const pid_t child : children) EXPECT_EQ(status_of(child), 0);
    EXPECT_EQ(std::ranges::count(read_file(file), '\n'), 32);
    append("host", INFINITY);
    for (int m = 1; m < first; ++m) EXPECT_EQ(chosen(problem(m)), "tuning file: host");
  });
}

TEST(TuningFile, SurvivesAKillInTheMiddleOfAWrite) {
  in_simulator([](const fs::path& file) {
    tune_on_host(1);
    const std::string before = read_file(file);
    const int status = status_of(start([&] {
      limit_files_to(before.size() + 10);
      tune_on_host(2);
    }));
    EXPECT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == SIGXFSZ);
    EXPECT_EQ(read_file(file), before);
    EXPECT_EQ(tune_on_host(3).unsaved, "");
    EXPECT_THAT(read_file(file), ::testing::AllOf(HasSubstr(" m=1 "), HasSubstr(" m=3 ")));
  });
}

TEST(TuningFile, SurvivesAFullDisk) {
  in_simulator([](const fs::path& file) {
    tune_on_host(1);
    const std::string before = read_file(file);
    const pid_t child = start([&] {
      std::signal(SIGXFSZ, SIG_IGN);
      limit_files_to(before.size() + 10);
      EXPECT_EQ(tune_on_host(2).unsaved, "File too large");
      EXPECT_EQ(chosen(problem(2)), "tuning file: host");
    });
    EXPECT_EQ(status_of(child), 0);
    EXPECT_EQ(read_file(file), before);
  });
}

TEST(TuningFile, IsNotNeededInAReadOnlyHome) {
  in_simulator([](const fs::path& file) {
    const fs::path home = file.parent_path();
    setenv("HOME", home.c_str(), 1);
    for (const char* name :
         {"ESTOC_TUNING_DIR", "ESTOC_CACHE_DIR", "XDG_CACHE_HOME", "XDG_DATA_HOME"}) {
      unsetenv(name);
    }
    // Without its capabilities, root too obeys a folder's mode.
    __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3, .pid = 0};
    std::array<__user_cap_data_struct, 2> none{};
    ASSERT_EQ(syscall(SYS_capset, &header, none.data()), 0);
    fs::permissions(home, fs::perms{0500});

    EXPECT_TRUE(computes(problem_spec()));
    EXPECT_THAT([] { precompile({problem()}); }, fails_with("a kernel: Permission denied"));
    const TunedProblem tuned = tune_on_host();
    EXPECT_EQ(tuned.file, home / ".local/share/estoc" / file_name);
    EXPECT_EQ(tuned.unsaved, "Permission denied");
    EXPECT_EQ(chosen(problem()), "tuning file: host");
    EXPECT_TRUE(fs::is_empty(home));
  });
}

/// One process precompiles with only the GPU's description. Another, with no cache of its own, then
/// makes the calls on matrices that have no batch axis.
void expect_no_compilation(const std::vector<GemmShape>& shapes) {
  with_fake_driver([&](FakeDriver& driver) {
    const ScopedVariable architecture("ESTOC_ARCHITECTURE", nullptr);
    const TemporaryFolder folder;
    std::vector<GemmCall> calls(shapes.size());
    std::ranges::transform(shapes, calls.begin(), gemm_call);
    const auto ship = [&] {
      precompile(calls, {.folder = folder.path(), .gpu = gpu_description(0)});
    };
    ASSERT_EQ(status_of(start(ship)), 0);

    const ScopedVariable cache("ESTOC_CACHE_DIR", "/dev/null");
    const ScopedVariable path("ESTOC_CACHE_PATH", folder.path().c_str());
    const auto on_gpu = [](ArrayView view, uintptr_t slot) {
      view.data = std::bit_cast<void*>(uintptr_t{1} << 56 | slot << 40);
      view.rank = 2;
      std::shift_left(view.extents.begin(), view.extents.end(), 1);
      std::shift_left(view.strides.begin(), view.strides.end(), 1);
      return view;
    };
    for (auto [a, b, out, options, grouping] : calls) {
      if (options.c) options.c = on_gpu(*options.c, 4);
      gemm(on_gpu(a, 1), on_gpu(b[0], 2), on_gpu(out[0], 3), options);
    }
    EXPECT_EQ(compilation_count(), 0);
    EXPECT_EQ(driver.modules_loaded, folder.files().size());
  });
}

TEST(Precompile, LeavesAGpuNothingToCompile) {
  expect_no_compilation(
      {{.m = 1, .n = 4096, .k = 4096, .bias = true}, {.m = 33, .n = 31, .k = 99'999}});
}

TEST(FullPrecompile, LeavesNothingToCompileForRandomShapes) {
  std::mt19937_64 random(1);  // NOLINT(*-random-generator-seed): a failure must repeat.
  const auto side = [&](double low, double high, int64_t multiple) {
    std::uniform_real_distribution<double> exponent(std::log(low), std::log(high));
    return round_up(static_cast<int64_t>(std::exp(exponent(random))), multiple);
  };
  std::vector<GemmShape> shapes(200);
  for (GemmShape& shape : shapes) {
    const int64_t multiple = std::array{1, 8, 64, 64}[random() % 4];
    shape = {side(1, 16384, 1), side(256, 16384, multiple), side(256, 16384, multiple)};
  }
  expect_no_compilation(shapes);
}

}  // namespace
}  // namespace estoc::testing
