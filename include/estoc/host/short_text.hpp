// A line of text for a message. With `std::string`, nvcc would take seconds longer over each file.
#pragma once

#include <cmath>
#include <cstdarg>
#include <cstdio>
#include <cstring>

#include "estoc/core/complex.hpp"
#include "estoc/core/coord.hpp"

namespace estoc {

class ShortText {
 public:
  /// Appends as `printf` writes. What does not fit is cut off.
  // NOLINTNEXTLINE(*-variadic-function*): one copy serves every caller.
  [[gnu::cold, gnu::format(printf, 2, 3)]] ShortText& add(const char* format, ...) {
    const std::size_t used = std::strlen(text_);
    va_list values;
    va_start(values, format);
    std::vsnprintf(text_ + used, sizeof text_ - used, format, values);
    va_end(values);
    return *this;
  }

  [[nodiscard]] const char* c_str() const { return text_; }

 private:
  char text_[512] = "";
};

inline ShortText number_text(double value, int digits) {
  return ShortText().add("%.*g", lesser(digits, 17), std::isnan(value) ? std::fabs(value) : value);
}

inline ShortText number_text(Complex<double> value, int digits) {
  const ShortText imaginary = number_text(value.imag, digits);
  const char* const sign = *imaginary.c_str() == '-' ? "" : "+";
  return number_text(value.real, digits).add("%s%si", sign, imaginary.c_str());
}

[[gnu::cold, gnu::noinline]] inline ShortText joined_text(const int64_t* values, int count,
                                                          const char* separator) {
  ShortText text;
  for (int index = 0; index < count; ++index) {
    text.add("%s%ld", index > 0 ? separator : "", values[index]);
  }
  return text;
}

/// Such as "3x4".
template <int Rank>
ShortText shape_text(const Coord<Rank>& extents) {
  return joined_text(extents.values, Rank, "x");
}

}  // namespace estoc
