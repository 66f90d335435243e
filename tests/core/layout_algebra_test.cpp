// The algebra is right, and the same at compile time, on the host and on the device.
#include <gmock/gmock.h>

#include <array>
#include <filesystem>
#include <fstream>
#include <regex>

#include "estoc/core/layout_partition.hpp"
#include "estoc/core/layout_text.hpp"
#include "runtime/compiler.hpp"
#include "runtime/kernels.hpp"
#include "support/random.hpp"
#include "support/test_array.hpp"

namespace estoc::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

/// The kernel `test`, whose parameter points at `Job`s.
runtime::KernelSource kernel(const std::string& job, const std::string& body) {
  return {"test", R"(#include "estoc/core/layout_partition.hpp"
                     #include "estoc/core/layout_text.hpp"
                     using namespace estoc;
                     struct Job {)" +
                      job + R"(};
                     extern "C" __global__ void test(Job* jobs) {
                       asm volatile("griddepcontrol.wait;" ::: "memory");
                       Job& job = jobs[threadIdx.x];)" +
                      body + "}"};
}

template <class Job>
void run(const runtime::KernelSource& source, std::vector<Job>& jobs) {
  runtime::Device& device = test_device();
  const std::size_t bytes = jobs.size() * sizeof(Job);
  void* data = device.allocate(bytes, nullptr);
  device.copy(data, jobs.data(), bytes, nullptr);
  device.kernel(source).launch({1, unsigned(jobs.size())}, as_parameter(data), nullptr,
                               std::array{words_at(data, int64_t(bytes / 4))});
  device.copy(jobs.data(), data, bytes, nullptr);
  device.release(data, nullptr);
}

Layout random_layout(Random& random, int64_t leaves, std::initializer_list<int64_t> extents,
                     std::initializer_list<int64_t> strides) {
  LayoutBuilder builder;
  for (; leaves > 0; --leaves) {
    builder.add(random.pick(extents), random.pick(strides), int(random.between(0, 2)));
  }
  return builder.finish();
}

TEST(LayoutAlgebra, ComposesRightlyOrRefuses) {
  Random random(2);
  int answers = 0;
  for (int trial = 0; trial < 5000; ++trial) {
    const Layout a = random_layout(random, random.between(1, 4), {1, 2, 3, 4, 6}, {-3, 0, 1, 2, 8});
    const Layout b = random_layout(random, random.between(1, 3), {1, 2, 3, 4}, {0, 1, 2, 3, 4, 12});
    Layout both;
    try {
      both = compose(a, b);
    } catch (const Error&) {
      continue;
    }
    ++answers;
    ASSERT_EQ(both.size(), b.size());
    for (int index = 0; index < b.size(); ++index)
      ASSERT_EQ(both(index), a(b(index))) << a << " " << b;
  }
  EXPECT_GT(answers, 2500);
}

TEST(LayoutAlgebra, RefusesWhereNoLayoutIsRight) {
  EXPECT_THAT([] { compose(parse_layout("(4,6,8):(2,3,5)"), parse_layout("6:3")); },
              ThrowsMessage<Error>(HasSubstr("inner layout")));
  EXPECT_THAT([] { divide(parse_layout("(12,(4,8)):(7,(1,30))"), 128); },
              ThrowsMessage<Error>(HasSubstr("does not split evenly")));
}

constexpr std::array<std::array<const char*, 2>, 3> operands{{
    {"((4,4),(2,8)):((1,64),(4,8))", "(4,2):(2,1)"},
    {"(6,16):(16,1)", "(2,3):(1,2)"},
    {"(4,(2,4)):(2,(1,8))", "((2,2),4):((1,8),2)"},
}};

struct Expression {
  const char* text;
  Layout (*at_run_time)(const Layout& a, const Layout& b);
  std::array<Layout, operands.size()> at_compile_time;
};

consteval Expression expression(const char* text,
                                Layout (*function)(const Layout&, const Layout&)) {
  Expression result{text, function, {}};
  for (std::size_t index = 0; const auto& [a, b] : operands) {
    result.at_compile_time[index++] = function(parse_layout(a), parse_layout(b));
  }
  return result;
}

#define EXPRESSION(...) \
  expression(#__VA_ARGS__, [](const Layout& a, const Layout& b) { return __VA_ARGS__; })

void expect_the_same_everywhere(const Expression& expression) {
  struct Job {
    Layout a, b, at_run_time, at_compile_time;
  };
  std::vector<Job> jobs;
  const std::string text = expression.text;
  std::string body = "const Layout &a = job.a, &b = job.b; job.at_run_time = " + text + ";";
  for (const auto& [a, b] : operands) {
    body += "if (threadIdx.x == " + std::to_string(jobs.size()) +
            ") { constexpr Layout a = parse_layout(\"" + a + "\"), b = parse_layout(\"" + b +
            "\"), c = " + text + "; job.at_compile_time = c; }";
    jobs.push_back({parse_layout(a), parse_layout(b), {}, {}});
  }
  run(kernel("Layout a, b, at_run_time, at_compile_time;", body), jobs);
  for (std::size_t index = 0; const Job& job : jobs) {
    const Layout wanted = expression.at_run_time(job.a, job.b);
    EXPECT_EQ(expression.at_compile_time[index++], wanted) << text;
    EXPECT_EQ(job.at_compile_time, wanted) << text;
    EXPECT_EQ(job.at_run_time, wanted) << text;
  }
}

TEST(LayoutAlgebra, IsTheSameEverywhere) {
  expect_the_same_everywhere(EXPRESSION(divide(swizzle(a, {2, 1, 3}), inverse(b))));
}

TEST(FullLayoutAlgebra, IsTheSameEverywhere) {
  expect_the_same_everywhere(EXPRESSION(product(left_inverse(a), coalesce(b))));
  expect_the_same_everywhere(EXPRESSION(partition(blocked_product(b, a), b)));
}

TEST(LayoutOnDevice, GivesTheHostsOffsetsInEachWidth) {
  struct Job {
    Layout layout;
    int64_t index, row, wide, narrow, by_mode;
  };
  Random random(3);
  std::vector<Job> jobs;
  while (jobs.size() < 256) {
    const auto part = [&] {
      return random_layout(random, random.between(1, 16), {1, 1, 2, 3}, {-7, 0, 1, 5, 64});
    };
    // Extents that a 32-bit word would take for 0 and for 2.
    const Layout huge = Layout::row_major((int64_t{1} << 32) + random.pick({0, 2}), 3);
    const Layout plain = random.one_in(16) ? huge : concatenate(part(), part());
    jobs.push_back({swizzle(plain, {random.pick({0, 3}), 1, 4}), random.between(0, 1 << 20),
                    random.between(0, 99), -1, -1, -1});
  }
  run(kernel("Layout layout; int64_t index, row, wide, narrow, by_mode;",
             R"(job.wide = job.layout(job.index << 20);
                job.narrow = job.layout(int(job.index));
                job.by_mode = job.layout(int(job.row), int(job.index));)"),
      jobs);
  for (const Job& job : jobs) {
    EXPECT_EQ(job.wide, job.layout(job.index << 20)) << job.layout;
    EXPECT_EQ(job.narrow, job.layout(job.index)) << job.layout;
    EXPECT_EQ(job.by_mode, job.layout(job.row, job.index)) << job.layout;
  }
}

TEST(LayoutOnDevice, FoldsToShiftsAndMasksIfConstant) {
  const auto source = kernel("uint32_t a, b;", R"code(
      constexpr Layout tile = parse_layout("Sw<3,3,3> o (64,64):(64,1)");
      constexpr Layout shares = partition(tile, Layout::row_major(16, 8), Layout::row_major(1, 8));
      job.a = shares(job.a, job.b) + offset_in<tile>(job.b) + shares.mode(1)(job.a);)code");
  const std::string ptx = runtime::compile(source, runtime::Target::simulator).image;
  EXPECT_FALSE(
      std::regex_search(ptx, std::regex(R"(\s(div|rem|bra|call|\w+\.local|sh[lr]\.\w64))")))
      << ptx;
}

TEST(LayoutOnDevice, NeedsNoLocalMemoryIfKnownOnlyAtRunTime) {
  const auto source = kernel("Layout layout; int a, b;", R"(
      const Layout copy = job.layout;
      job.a = copy(job.a, job.b) + Layout::row_major(job.a, job.b)(job.b);)");
  EXPECT_THAT(runtime::compile(source, runtime::Target::gpu).log,
              HasSubstr(" 0 bytes stack frame"));
}

TEST(LayoutRefusal, FailsTheBuildWithItsSentenceInTheFirstMessage) {
  const auto source = kernel("", "\nconstexpr Layout bad = inverse(parse_layout(\"4:2\"));\n");
  EXPECT_THAT([&] { runtime::compile(source, runtime::Target::simulator); },
              ThrowsMessage<Error>(::testing::ContainsRegex(
                  "error: ([^\n]*\n){4}[^\n]*gives each offset under its size once")));
}

TEST(LayoutRefusal, LiesOnTheOneLineThatACompilerQuotes) {
  int calls = 0;
  for (const auto& entry :
       std::filesystem::directory_iterator(ESTOC_SOURCE_DIR "/include/estoc/core")) {
    std::ifstream file(entry.path());
    for (std::string line; std::getline(file, line);) {
      if (!line.contains("refuse_with(") || line.starts_with("[[")) continue;
      EXPECT_TRUE(line.ends_with(");")) << entry.path() << line;
      ++calls;
    }
  }
  EXPECT_GT(calls, 0);
}

}  // namespace
}  // namespace estoc::testing
