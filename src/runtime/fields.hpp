// Reads and writes lines of `name=value` fields, in which configs, winners and GPUs are spelt.
#pragma once

#include <map>
#include <span>
#include <utility>
#include <vector>

#include "runtime/views.hpp"

namespace estoc::runtime {

/// A letter of ASCII, a digit or an underscore.
bool is_word_letter(char letter);

/// `name` with an underscore for every other character.
std::string as_word(std::string name);

/// There is one more part than there are separators.
std::vector<std::string_view> split(std::string_view whole, char separator);

std::string joined(const auto& parts, const char* separator) {
  std::string all;
  const char* before = "";
  for (const auto& part : parts) all += text(std::exchange(before, separator), part);
  return all;
}

/// A new line of a table of labels and values.
std::string labelled(std::string label, const std::string& value);

/// With two decimals, whatever the locale.
std::string decimal(double value);

/// Each `take` removes a field, and leaves its target alone if there is none. Errors begin with
/// `subject`.
class Fields {
 public:
  /// Fields are apart by spaces or commas.
  Fields(const char* subject, std::string_view line);

  [[nodiscard]] bool has(const char* name) const { return values_.contains(name); }

  void take(const char* name, std::string& word);
  void take(const char* name, bool& flag);

  /// Whole numbers with an `x` between them, as in "128x64".
  void take(const char* name, std::initializer_list<int*> numbers);
  void take(const char* name, std::span<int> numbers);

  /// The position of the field's value among `words`, or `otherwise`.
  int take_choice(const char* name, std::span<const char* const> words, int otherwise);

  /// Throws if a field is left, and names those that were asked for.
  void finish() const;

 private:
  [[noreturn]] void refuse(const char* name, const std::string& value,
                           const std::string& rule) const;

  const char* subject_;
  std::map<std::string, std::string> values_;
  std::vector<const char*> known_;
};

}  // namespace estoc::runtime
