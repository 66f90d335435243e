// Cuts, compares and converts the text of flags and files.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "estoc/error.hpp"
#include "runtime/views.hpp"

namespace estoc::profiler {

using runtime::text;

template <class... Parts>
[[noreturn]] void fail(const Parts&... parts) {
  throw Error(text(parts...));
}

std::string lower(std::string_view text);
std::string_view trim(std::string_view text);
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);

/// The trimmed pieces, empty ones included.
std::vector<std::string> split(std::string_view text, char separator);

/// "a, b or c".
std::string either(std::span<const std::string> words);

/// The word of `choices` that `value` spells in any letter case. Throws, naming `subject`, if none.
std::string choose(std::string_view subject, std::string_view value, std::string_view choices);

/// "; did you mean X?" for the name that is a slip or two away from `word`, or nothing.
std::string suggestion(std::string_view word, std::span<const std::string> names);

/// Whether `name` holds the pieces of `pattern` between its asterisks, in their order.
bool matches(std::string_view pattern, std::string_view name);

std::optional<int64_t> to_integer(std::string_view text);
std::optional<double> to_real(std::string_view text);  ///< Only finite ones.

/// Throws, naming `subject`, unless `value` is a whole number in that range.
int64_t integer_of(std::string_view subject, std::string_view value, int64_t least,
                   int64_t most = INT64_MAX);
double real_of(std::string_view subject, std::string_view value);

/// The shortest text that reads back as `value`.
std::string exact(double value);
std::string significant(double value, int digits = 6);
std::string fixed(double value, int decimals);

/// Valid UTF-8 on one line: control characters and stray bytes become U+FFFD.
std::string printable(std::string_view text);

/// Text for an element or a quoted attribute of XML or HTML. Line breaks stay.
std::string escape_markup(std::string_view text);

/// Tells the user on standard error, once for each distinct message.
void note(const std::string& message);

}  // namespace estoc::profiler
