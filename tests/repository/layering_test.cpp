// Each folder depends only on those below it, and only the instruction wrappers hold assembly.
#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <regex>
#include <string>
#include <vector>

namespace {

namespace fs = std::filesystem;

/// From the bottom up, as an `#include` spells them. "estoc/" is the library's public headers, of
/// which the first two here need no library.
const std::vector<std::string> layers{"estoc/core/",
                                      "estoc/isa/",
                                      "estoc/tile/",
                                      "estoc/kernel/",
                                      "estoc/error.hpp",
                                      "estoc/stream.hpp",
                                      "estoc/host/",
                                      "estoc/",
                                      "sim/",
                                      "runtime/",
                                      "ops/",
                                      "c_api/"};
constexpr std::size_t device_layers = 4;

/// Fronts, such as the profiler, lie above every layer.
std::size_t layer_of(const std::string& name) {
  const auto holds_it = [&](const std::string& layer) { return name.starts_with(layer); };
  return std::ranges::find_if(layers, holds_it) - layers.begin();
}

/// The rule that this line of `file` breaks, or nothing.
std::string broken_rule(const std::string& file, const std::string& line) {
  static const std::regex assembly(R"(\b(__)?asm(__)?\s*(volatile\b|__volatile__|\())");
  static const std::regex include(R"(^\s*#\s*include\s*([<"])([^>"]+))");
  const std::string code = line.substr(0, line.find("//"));
  if (!file.starts_with("estoc/isa/") && std::regex_search(code, assembly)) {
    return "asm belongs in isa/";
  }
  std::smatch match;
  if (!std::regex_search(code, match, include)) return "";
  const std::string header = match[2];
  if (header.contains("..")) return "an include may not climb out of its folder";
  const bool in_a_layer = layer_of(header) < layers.size();
  if (file.starts_with("sim/") && !header.starts_with("sim/") && header != "estoc/sim_types.hpp" &&
      (in_a_layer || header.starts_with("cuda"))) {
    return "the simulator includes nothing outside itself but its public types";
  }
  if (file.starts_with("c_api/") && in_a_layer && !header.starts_with("c_api/") &&
      !header.starts_with("estoc/")) {
    return "the C API uses only the public headers";
  }
  if (in_a_layer && layer_of(header) > layer_of(file)) return "it includes a higher layer";
  if (layer_of(file) < device_layers && !in_a_layer && match[1] == "\"") {
    return "an embedded header is included by its full name";
  }
  return "";
}

TEST(Layering, RulesCatchWhatTheyAreFor) {
  EXPECT_EQ(broken_rule("estoc/tile/a.hpp", "#include \"estoc/isa/b.hpp\""), "");
  EXPECT_EQ(broken_rule("runtime/a.cpp", "#include \"estoc/error.hpp\""), "");
  EXPECT_EQ(broken_rule("estoc/isa/a.hpp", "asm volatile(\"\");"), "");
  EXPECT_EQ(broken_rule("ops/a.cpp", "// asm(\"\")"), "");
  EXPECT_NE(broken_rule("estoc/isa/a.hpp", "#include \"estoc/tile/b.hpp\""), "");
  EXPECT_NE(broken_rule("estoc/kernel/a.hpp", "#include <estoc/error.hpp>"), "");
  EXPECT_EQ(broken_rule("estoc/host/a.hpp", "#include \"estoc/error.hpp\""), "");
  EXPECT_NE(broken_rule("estoc/host/a.hpp", "#include \"estoc/gemm.hpp\""), "");
  EXPECT_NE(broken_rule("estoc/kernel/a.hpp", "#include \"estoc/host/b.hpp\""), "");
  EXPECT_NE(broken_rule("estoc/gemm.hpp", "#include \"runtime/device.hpp\""), "");
  EXPECT_NE(broken_rule("runtime/a.cpp", "#include \"ops/b.hpp\""), "");
  EXPECT_NE(broken_rule("runtime/a.cpp", "#include \"../ops/b.hpp\""), "");
  EXPECT_NE(broken_rule("sim/a.cpp", "#include \"estoc/core/base.hpp\""), "");
  EXPECT_NE(broken_rule("c_api/a.cpp", "#include \"ops/b.hpp\""), "");
  EXPECT_NE(broken_rule("sim/a.cpp", "#include <cuda_fp16.h>"), "");
  EXPECT_NE(broken_rule("estoc/tile/a.hpp", "#include \"b.hpp\""), "");
  EXPECT_NE(broken_rule("estoc/tile/a.hpp", "  asm volatile(\"\");"), "");
}

TEST(Layering, HoldsThroughoutTheLibrary) {
  for (const char* folder : {"include", "src", "python/src", "tools"}) {
    const fs::path root = fs::path(ESTOC_SOURCE_DIR) / folder;
    int lines = 0;
    for (const auto& entry : fs::recursive_directory_iterator(root)) {
      if (!entry.is_regular_file()) continue;
      const std::string name = entry.path().lexically_relative(root);
      std::ifstream file(entry.path());
      for (std::string line; std::getline(file, line); ++lines) {
        EXPECT_EQ(broken_rule(name, line), "") << name << ": " << line;
      }
    }
    EXPECT_GT(lines, 0) << root;
  }
}

}  // namespace
