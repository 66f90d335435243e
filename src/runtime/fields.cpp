// Splits lines into fields, and converts their values.
#include "runtime/fields.hpp"

#include <algorithm>
#include <charconv>
#include <functional>

namespace estoc::runtime {

bool is_word_letter(char letter) {
  return (letter >= '0' && letter <= '9') || (letter >= 'a' && letter <= 'z') ||
         (letter >= 'A' && letter <= 'Z') || letter == '_';
}

std::string as_word(std::string name) {
  std::ranges::replace_if(name, std::not_fn(is_word_letter), '_');
  return name;
}

std::vector<std::string_view> split(std::string_view whole, char separator) {
  std::vector<std::string_view> parts;
  for (;;) {
    const std::size_t end = whole.find(separator);
    parts.push_back(whole.substr(0, end));
    if (end == std::string_view::npos) return parts;
    whole.remove_prefix(end + 1);
  }
}

std::string labelled(std::string label, const std::string& value) {
  label.resize(std::max<std::size_t>(label.size() + 1, 15), ' ');
  return "\n  " + label + value;
}

std::string decimal(double value) {
  std::array<char, 320> digits{};
  return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value,
                                       std::chars_format::fixed, 2)
                             .ptr};
}

Fields::Fields(const char* subject, std::string_view line) : subject_(subject) {
  std::string spaced(line);
  std::ranges::replace_if(spaced, [](char each) { return each == ',' || each == '\n'; }, ' ');
  for (const std::string_view field : split(spaced, ' ')) {
    if (field.empty()) continue;
    const std::vector<std::string_view> sides = split(field, '=');
    if (sides.size() != 2 || sides[1].empty()) {
      throw Error(text(subject_, " has '", field, "'; each field must be name=value"));
    }
    if (!values_.emplace(sides[0], sides[1]).second) {
      throw Error(text(subject_, " has ", sides[0], " twice; each field may appear once"));
    }
  }
}

void Fields::take(const char* name, std::string& word) {
  known_.push_back(name);
  if (auto field = values_.extract(name)) word = std::move(field.mapped());
}

void Fields::take(const char* name, bool& flag) {
  flag = take_choice(name, std::array{"false", "true"}, int{flag}) == 1;
}

void Fields::take(const char* name, std::span<int> numbers) {
  std::string value;
  take(name, value);
  if (value.empty()) return;
  const std::vector<std::string_view> parts = split(value, 'x');
  bool valid = parts.size() == numbers.size();
  for (std::size_t index = 0; valid && index < parts.size(); ++index) {
    const char* const last = parts[index].data() + parts[index].size();
    const auto [end, failure] = std::from_chars(last - parts[index].size(), last, numbers[index]);
    valid = failure == std::errc() && end == last && numbers[index] >= 0;
  }
  if (valid) return;
  refuse(name, value,
         numbers.size() == 1 ? "a whole number"
                             : text(numbers.size(), " whole numbers with an x between them"));
}

void Fields::take(const char* name, std::initializer_list<int*> numbers) {
  std::vector<int> values(numbers.size());
  std::ranges::transform(numbers, values.begin(), [](const int* number) { return *number; });
  take(name, values);
  auto value = values.begin();
  for (int* number : numbers) *number = *value++;
}

int Fields::take_choice(const char* name, std::span<const char* const> words, int otherwise) {
  std::string value;
  take(name, value);
  if (value.empty()) return otherwise;
  const auto found = std::find(words.begin(), words.end(), value);
  if (found == words.end()) refuse(name, value, "one of " + joined(words, ", "));
  return static_cast<int>(found - words.begin());
}

void Fields::finish() const {
  if (values_.empty()) return;
  throw Error(text(subject_, " has a field '", values_.begin()->first, "'; its fields are ",
                   joined(known_, ", ")));
}

void Fields::refuse(const char* name, const std::string& value, const std::string& rule) const {
  throw Error(text(subject_, "'s ", name, " is '", value, "'; it must be ", rule));
}

}  // namespace estoc::runtime
