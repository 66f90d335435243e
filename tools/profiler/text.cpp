// Cuts, compares and converts the text of flags and files.
#include "profiler/text.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdio>
#include <numeric>
#include <set>

#include "runtime/fields.hpp"

namespace estoc::profiler {
namespace {

template <class Number>
std::optional<Number> to_number(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  Number value = 0;
  const auto [end, failure] = std::from_chars(text.begin(), text.end(), value);
  return failure == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

template <class... Style>
std::string to_text(double value, Style... style) {
  std::array<char, 400> digits{};
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), value, style...).ptr};
}

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t at = 1; at <= to.size(); ++at) {
      const std::size_t replaced = diagonal + (letter == to[at - 1] ? 0 : 1);
      diagonal = row[at];
      row[at] = std::min({replaced, row[at] + 1, row[at - 1] + 1});
    }
  }
  return row.back();
}

/// The bytes of the first character, or zero if XML or a terminal would not take it as text.
std::size_t printable_bytes(std::string_view text) {
  const auto first = static_cast<unsigned char>(text[0]);
  if (first < 0x80) return first >= 0x20 && first != 0x7f ? 1 : 0;
  const std::size_t bytes = first >= 0xf0 ? 4 : first >= 0xe0 ? 3 : 2;
  if (first < 0xc0 || first > 0xf4 || bytes > text.size()) return 0;
  char32_t code = first & 0x7f >> bytes;
  for (const char next : text.substr(1, bytes - 1)) {
    if ((next & 0xc0) != 0x80) return 0;
    code = code << 6 | (next & 0x3f);
  }
  constexpr std::array<char32_t, 3> least{0xa0, 0x800, 0x10000};
  const bool reserved = (code >= 0xd800 && code < 0xe000) || code == 0xfffe || code == 0xffff;
  return code >= least[bytes - 2] && code <= 0x10ffff && !reserved ? bytes : 0;
}

}  // namespace

std::string lower(std::string_view text) {
  std::string small(text);
  for (char& letter : small) letter += letter >= 'A' && letter <= 'Z' ? 'a' - 'A' : 0;
  return small;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  std::string replaced;
  std::size_t done = 0;
  for (std::size_t at = 0; (at = text.find(from, done)) != std::string::npos;) {
    replaced.append(text, done, at - done).append(to);
    done = at + from.size();
  }
  return replaced.append(text, done);
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> pieces;
  for (const std::string_view piece : runtime::split(text, separator))
    pieces.emplace_back(trim(piece));
  return pieces;
}

std::string either(std::span<const std::string> words) {
  std::string list;
  for (std::size_t at = 0; at < words.size(); ++at) {
    list += (at == 0 ? "" : at + 1 == words.size() ? " or " : ", ") + words[at];
  }
  return list;
}

std::string choose(std::string_view subject, std::string_view value, std::string_view choices) {
  const auto words = split(choices, ' ');
  const auto found = std::ranges::find(words, lower(value));
  if (found == words.end()) fail(subject, " is '", value, "'; it must be ", either(words));
  return *found;
}

std::string suggestion(std::string_view word, std::span<const std::string> names) {
  std::size_t nearest = std::min<std::size_t>(word.size() / 3, 3) + 1;
  std::string hint;
  for (const std::string& name : names) {
    const std::size_t distance = edit_distance(lower(word), lower(name));
    if (distance >= nearest) continue;
    nearest = distance;
    hint = "; did you mean " + name + "?";
  }
  return hint;
}

bool matches(std::string_view pattern, std::string_view name) {
  for (const std::string& piece : split(pattern, '*')) {
    const std::size_t at = name.find(piece);
    if (at == std::string_view::npos) return false;
    name.remove_prefix(at + piece.size());
  }
  return true;
}

std::optional<int64_t> to_integer(std::string_view text) { return to_number<int64_t>(text); }

std::optional<double> to_real(std::string_view text) {
  const auto value = to_number<double>(text);
  return value && std::isfinite(*value) ? value : std::nullopt;
}

int64_t integer_of(std::string_view subject, std::string_view value, int64_t least, int64_t most) {
  const auto number = to_integer(value);
  if (number && *number >= least && *number <= most) return *number;
  fail(subject, " is '", value, "'; it must be a whole number, ", least,
       most == INT64_MAX ? " or more" : text(" to ", most));
}

double real_of(std::string_view subject, std::string_view value) {
  if (const auto number = to_real(value)) return *number;
  fail(subject, " is '", value, "'; it must be a finite number");
}

std::string exact(double value) { return to_text(value); }

std::string significant(double value, int digits) {
  return to_text(value, std::chars_format::general, digits);
}

std::string fixed(double value, int decimals) {
  return to_text(value, std::chars_format::fixed, decimals);
}

std::string printable(std::string_view text) {
  std::string safe;
  while (!text.empty()) {
    const std::size_t bytes = printable_bytes(text);
    safe += bytes == 0 ? "\uFFFD" : text.substr(0, bytes);
    text.remove_prefix(std::max<std::size_t>(bytes, 1));
  }
  return safe;
}

std::string escape_markup(std::string_view text) {
  std::string safe;
  for (const char letter : text) {
    const bool special = std::string_view("&<>\"'").contains(letter);
    safe += special ? "&#" + std::to_string(letter) + ";" : std::string(1, letter);
  }
  std::vector<std::string> lines;
  for (const std::string_view line : runtime::split(safe, '\n')) lines.push_back(printable(line));
  return runtime::joined(lines, "\n");
}

void note(const std::string& message) {
  static std::set<std::string> said;
  if (!said.insert(message).second) return;
  const char* wipe_progress = isatty(STDERR_FILENO) != 0 ? "\r\033[K" : "";
  std::fprintf(stderr, "%sestoc-profiler: %s\n", wipe_progress, printable(message).c_str());
}

}  // namespace estoc::profiler
