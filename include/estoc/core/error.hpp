// The exception that every operation throws. For host code only. It uses no `std::string`, which
// would add seconds to each file that nvcc compiles.
#pragma once

#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <exception>

#define ESTOC_API __attribute__((visibility("default")))

namespace estoc {

/// Its text names the operation, the operand, the value found and the rule.
class ESTOC_API Error : public std::exception {
 public:
  explicit Error(const char* text) noexcept : text_(strdup(text)) {}

  template <class String>
    requires requires(const String& text) { text.c_str(); }
  explicit Error(const String& text) noexcept : Error(text.c_str()) {}

  Error(const Error& other) noexcept : Error(other.what()) {}

  Error& operator=(Error other) noexcept {
    char* const old = text_;
    text_ = other.text_;
    other.text_ = old;
    return *this;
  }

  ~Error() override { std::free(text_); }

  [[nodiscard]] const char* what() const noexcept override {
    return text_ != nullptr ? text_ : "out of memory";
  }

 private:
  char* text_;
};

/// Throws an `Error` whose text is formatted as by `printf`.
// NOLINTNEXTLINE(*-variadic-function*): one copy serves every caller.
[[noreturn, gnu::cold, gnu::format(printf, 1, 2)]] inline void throw_error(const char* format,
                                                                           ...) {
  char text[1024];
  va_list values;
  va_start(values, format);
  std::vsnprintf(text, sizeof text, format, values);
  va_end(values);
  throw Error(text);
}

}  // namespace estoc
