// Reads lists and ranges of values, counts their combinations, and lists them.
#include "profiler/sweep.hpp"

#include <cmath>
#include <functional>
#include <random>

#include "profiler/scalar.hpp"
#include "profiler/text.hpp"

namespace estoc::profiler {
namespace {

using Generator = std::mt19937_64;

/// One item of a list. Its count is known without listing it.
struct Run {
  double count;
  std::function<std::string(int64_t index, Generator&)> at;
};

Run single(const std::string& value) {
  return {1, [value](int64_t, Generator&) { return value; }};
}

/// `rand:least:most:count[:multiple]`, or `randlg2` for uniform logarithms.
Run random_run(const Argument& argument, const std::string& subject,
               const std::vector<std::string>& parts) {
  if (parts.size() < 4 || parts.size() > 5) {
    fail(subject, " must be ", parts[0], ":least:most:count, with an optional :multiple");
  }
  const int64_t least = integer_of(subject + "'s least value", parts[1], argument.least, INT32_MAX);
  const int64_t most = integer_of(subject + "'s greatest value", parts[2], least, INT32_MAX);
  const int64_t count = integer_of(subject + "'s count", parts[3], 1);
  const int64_t step =
      parts.size() == 5 ? integer_of(subject + "'s multiple", parts[4], 1, INT32_MAX) : 1;
  const int64_t first = (least + step - 1) / step;
  const int64_t last = most / step;
  if (first > last) fail(subject, " has no multiple of ", step, " from ", least, " to ", most);
  const bool logarithmic = parts[0] == "randlg2" && first > 0;
  return {static_cast<double>(count), [=](int64_t, Generator& generator) {
            const double share = std::ldexp(generator() >> 11, -53);
            const double drawn = logarithmic ? first * std::pow((last + 1.0) / first, share)
                                             : first + share * (last + 1 - first);
            return text(std::min(static_cast<int64_t>(drawn), last) * step);
          }};
}

Run integer_run(const Argument& argument, const std::string& subject, const std::string& item) {
  const auto parts = split(item, ':');
  if (parts[0] == "rand" || parts[0] == "randlg2") return random_run(argument, subject, parts);
  if (parts.size() > 3) fail(subject, " is '", item, "'; a range is first:last or first:last:step");
  const int64_t first = integer_of(subject, parts[0], argument.least);
  const int64_t last = parts.size() > 1 ? integer_of(subject + "'s end", parts[1], first) : first;
  const int64_t step = parts.size() > 2 ? integer_of(subject + "'s step", parts[2], 1) : 1;
  const int64_t steps = (last - first) / step;
  return {static_cast<double>(steps) + 1,
          [=](int64_t index, Generator&) { return text(first + index * step); }};
}

Run run_of(const Argument& argument, const std::string& subject, const std::string& item) {
  using enum Argument::Kind;
  if (argument.kind == integer) return integer_run(argument, subject, item);
  if (argument.kind == real) return single(exact(real_of(subject, item)));
  if (argument.kind == scalar) return single(to_string(scalar_of(subject, item)));
  if (argument.kind == type) return single(type_name(subject, item));
  if (argument.kind == word) return single(choose(subject, item, argument.choices));
  if (argument.kind == custom) return single(argument.read(subject, item));
  const FormatPattern pattern = parse_format(subject, item);
  return single(pattern.type + ":" + pattern.layout);
}

std::vector<Run> runs_of(const Argument& argument, const std::string& subject,
                         std::string_view list) {
  std::vector<Run> runs;
  if (argument.role == Argument::Role::ignored) return runs;
  for (const std::string& item : split(list, ',')) runs.push_back(run_of(argument, subject, item));
  return runs;
}

std::string plain(std::string_view name) {
  return replace_all(replace_all(lower(name), "-", "_"), " ", "_");
}

double count_of(std::span<const Argument> arguments, const Lists& lists) {
  double product = 1;
  for (const Argument& argument : arguments) {
    const auto list = lists.find(argument.name());
    if (list == lists.end()) continue;
    double sum = 0;
    for (const Run& run : runs_of(argument, "--" + list->first, list->second)) sum += run.count;
    product *= std::max(sum, 1.0);
  }
  return product;
}

std::vector<Problem> combinations(std::span<const Argument> arguments, const Lists& lists,
                                  Generator& generator) {
  std::vector<Problem> problems(1);
  if (lists.contains(kernel_key)) problems[0][kernel_key] = lists.at(kernel_key);
  for (const Argument& argument : arguments) {
    const auto list = lists.find(argument.name());
    if (list == lists.end() || argument.role == Argument::Role::ignored) continue;
    std::vector<Problem> longer;
    for (const Run& run : runs_of(argument, "--" + list->first, list->second)) {
      for (int64_t index = 0; index < static_cast<int64_t>(run.count); ++index) {
        const std::string value = run.at(index, generator);
        for (const Problem& problem : problems) longer.emplace_back(problem)[list->first] = value;
      }
    }
    problems = std::move(longer);
  }
  return problems;
}

}  // namespace

const Argument* find_argument(std::span<const Argument> arguments, std::string_view name) {
  const std::string wanted = " " + plain(name) + " ";
  for (const Argument& argument : arguments) {
    const std::string names = " " + replace_all(lower(argument.names), "-", "_") + " ";
    if (names.contains(wanted)) return &argument;
  }
  return nullptr;
}

int64_t integer_or(const Problem& problem, const std::string& name, int64_t otherwise,
                   int64_t least, int64_t most) {
  return problem.contains(name) ? integer_of("--" + name, problem.at(name), least, most)
                                : otherwise;
}

void check_list(const Argument& argument, std::string_view subject, std::string_view list) {
  runs_of(argument, std::string(subject), list);
}

std::vector<Problem> expand(std::span<const Argument> arguments, std::span<const Lists> sweeps,
                            uint64_t seed) {
  double count = 0;
  for (const Lists& lists : sweeps) count += count_of(arguments, lists);
  if (count > most_problems) {
    fail("the sweep has ", significant(count, 12), " problems; the most is ", most_problems,
         ". Take longer steps, or cut it into several runs with --append");
  }
  Generator generator(seed);
  std::vector<Problem> problems;
  for (const Lists& lists : sweeps) {
    for (Problem& problem : combinations(arguments, lists, generator)) {
      problems.push_back(std::move(problem));
    }
  }
  return problems;
}

}  // namespace estoc::profiler
