// Reads the sizes of groups from flags and files.
#include "profiler/gemm/groups.hpp"

#include "profiler/files.hpp"
#include "profiler/text.hpp"

namespace estoc::profiler {
namespace {

/// As many as the library takes in a list.
constexpr int64_t most_groups = 65536;

GroupSize size_of(const std::string& subject, std::string_view size) {
  const auto sides = split(size, 'x');
  if (sides.size() != 3) fail(subject, " is '", size, "'; it must be MxNxK, such as 64x32x16");
  const auto side = [&](int axis) {
    return integer_of(subject + ": " + "mnk"[axis], sides[axis], 0, INT32_MAX);
  };
  return {side(0), side(1), side(2)};
}

void check_count(const std::string& subject, const GroupSizes& groups) {
  if (groups.empty() || std::ssize(groups) > most_groups)
    fail(subject, " has ", groups.size(), " groups; it must have 1 to ", most_groups);
}

GroupSizes parse_sizes(const std::string& subject, std::string_view item) {
  // The CSV has them in quotes, ready for a shell.
  const std::string bare = replace_all(item, "'", "");
  GroupSizes groups;
  for (std::string_view rest = trim(bare); !rest.empty();) {
    const std::size_t end = rest.find(']');
    const std::string group = text(subject, ", group ", groups.size());
    if (!rest.starts_with('[') || end == std::string_view::npos)
      fail(group, " is '", rest.substr(0, 40), "'; each must be in brackets, as in [8x8x8][4x8x8]");
    groups.push_back(size_of(group, rest.substr(1, end - 1)));
    rest = trim(rest.substr(end + 1));
  }
  check_count(subject, groups);
  return groups;
}

GroupSizes equal_groups(const Problem& problem) {
  if (!problem.contains("num_groups")) fail("with --m, --n and --k, --num_groups must be given");
  const GroupSize size =
      size_of("every group", text(problem.at("m"), "x", problem.at("n"), "x", problem.at("k")));
  return GroupSizes(integer_of("--num_groups", problem.at("num_groups"), 1, most_groups), size);
}

GroupSizes default_groups() {
  GroupSizes groups;
  for (int64_t step = 1; step <= 8; ++step) groups.push_back({16 * step, 32 * step, 64 * step});
  return groups;
}

}  // namespace

std::string to_string(const GroupSizes& groups) {
  std::string all;
  for (const auto& [m, n, k] : groups) all += text("[", m, "x", n, "x", k, "]");
  return all;
}

std::string read_sizes(const std::string& subject, const std::string& item) {
  return to_string(parse_sizes(subject, item));
}

std::string read_sizes_file(const std::string& subject, const std::string& path) {
  // A sweep asks several times, and a pipe can be read only once.
  static std::map<std::string, std::string> known;
  if (known.contains(path)) return known.at(path);
  const std::string file = text(subject, ": '", path, "'");
  GroupSizes groups;
  int64_t number = 0;
  for (const std::string& line : split(read_text(path), '\n')) {
    ++number;
    if (!line.empty()) groups.push_back(size_of(text(file, ", line ", number), line));
  }
  check_count(file, groups);
  return known[path] = to_string(groups);
}

GroupSizes groups_of(const Problem& problem) {
  const bool equal = problem.contains("m") && problem.contains("n") && problem.contains("k");
  const bool listed = problem.contains("problem-sizes");
  const bool filed = problem.contains("problem-sizes-file");
  if (int{equal} + int{listed} + int{filed} > 1) {
    fail("the groups are given twice; use one of --problem-sizes, --problem-sizes-file, and ",
         "--m with --n and --k");
  }
  if (equal) return equal_groups(problem);
  for (const char* name : {"m", "n", "k", "num_groups"}) {
    if (problem.contains(name))
      note(text("--", name, " has no effect: equal groups need all of --m, --n and --k"));
  }
  if (!listed && !filed) return default_groups();
  const std::string name = listed ? "problem-sizes" : "problem-sizes-file";
  return parse_sizes(name, problem.at(name));
}

}  // namespace estoc::profiler
