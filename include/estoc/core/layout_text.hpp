// Reads and writes layouts as text, such as "(4,(2,3)):(1,(4,8))" or "Sw<3,3,3> o (8,64):(64,1)".
#pragma once

#ifndef __CUDACC_RTC__
#include <iosfwd>
#include <string>
#endif

#include "estoc/core/layout_modes.hpp"

namespace estoc {

class LayoutParser {
 public:
  ESTOC_HOST_DEVICE constexpr LayoutParser(const char* text, int64_t length)
      : text_(text), length_(length) {}

  ESTOC_HOST_DEVICE_CALL constexpr Layout layout() {
    const Swizzle swizzle = prefix();
    const Tuple shape = tuple(nullptr);
    if (!take(':')) refuse_with("Expected ':' and then the strides, as in (4,6):(1,4).", place());
    const Tuple strides = tuple(&shape);
    if (place() <= length_) refuse_with("Expected the end of the layout.", place());
    LayoutBuilder builder;
    for (int leaf = 0; leaf < shape.count; ++leaf) {
      builder.add(shape.values[leaf], strides.values[leaf], shape.depths[leaf]);
    }
    return builder.finish(swizzle);
  }

 private:
  struct Tuple {
    int64_t values[Layout::capacity] = {};
    int depths[Layout::capacity] = {};
    int count = 0;
  };

  ESTOC_HOST_DEVICE constexpr char next() const { return at_ < length_ ? text_[at_] : '\0'; }

  /// Skips white space, and gives the place of what follows it.
  ESTOC_HOST_DEVICE_CALL constexpr int64_t place() {
    while (next() == ' ' || (next() >= '\t' && next() <= '\r')) ++at_;
    if ((next() & 0x80) != 0) refuse_with("A layout is written in ASCII.", at_ + 1);
    return at_ + 1;
  }

  ESTOC_HOST_DEVICE_CALL constexpr bool take(char wanted) {
    place();
    if (next() != wanted) return false;
    ++at_;
    return true;
  }

  /// CuTe prints an underscore before a number that is known at compile time.
  ESTOC_HOST_DEVICE_CALL constexpr int64_t number() {
    const int64_t start = place();
    take('_');
    const bool negative = take('-');
    if (next() < '0' || next() > '9') refuse_with("Expected a whole number.", place());
    int64_t value = 0;
    for (; next() >= '0' && next() <= '9'; ++at_) {
      const int digit = next() - '0';
      if (value > (max_int64 - digit) / 10) refuse_with("The number exceeds 2^63 - 1.", start);
      value = value * 10 + digit;
    }
    return negative ? -value : value;
  }

  ESTOC_HOST_DEVICE_CALL constexpr void expect_in_swizzle(char wanted) {
    if (!take(wanted)) refuse_with("Expected a swizzle such as Sw<3,4,3> o 1024:1.", place());
  }

  ESTOC_HOST_DEVICE_CALL constexpr Swizzle prefix() {
    if (!take('S')) return {};
    expect_in_swizzle('w');
    int fields[3] = {};
    for (int field = 0; field < 3; ++field) {
      expect_in_swizzle(field == 0 ? '<' : ',');
      fields[field] = int(greater<int64_t>(-1, lesser<int64_t>(number(), 64)));
    }
    expect_in_swizzle('>');
    expect_in_swizzle('o');
    // CuTe prints an offset here. A shape cannot start with 0, so there is no doubt.
    const int64_t start = at_;
    take('_');
    if (!take('0') || !take('o')) at_ = start;
    return {fields[0], fields[1], fields[2]};
  }

  /// Reads the extents, or the strides that go with `shape`.
  ESTOC_HOST_DEVICE_CALL constexpr Tuple tuple(const Tuple* shape) {
    Tuple found;
    for (int open = 0, depth = 0;; depth = open - 1) {
      const int leaf = found.count++;
      if (leaf == Layout::capacity) refuse_with("A layout can have at most 32 leaves.", place());
      if (shape != nullptr && (leaf == shape->count || depth != shape->depths[leaf])) {
        refuse_with("The strides must be nested as the shape is.", place());
      }
      while (take('(')) {
        if (++open > Layout::capacity) refuse_with("A layout can be nested at most 32 deep.", at_);
      }
      const int64_t start = place();
      found.values[leaf] = number();
      found.depths[leaf] = depth;
      if (shape == nullptr && found.values[leaf] < 1) {
        refuse_with("Every extent must be at least 1.", start);
      }
      while (open > 0 && take(')')) --open;
      if (open == 0) break;
      if (!take(',')) refuse_with("Expected ',' or ')'.", place());
    }
    if (shape != nullptr && found.count != shape->count) {
      refuse_with("The strides must be nested as the shape is.", at_);
    }
    return found;
  }

  const char* text_;
  int64_t length_;
  int64_t at_ = 0;
};

ESTOC_HOST_DEVICE_CALL constexpr Layout parse_layout(const char* text, int64_t length) {
  return LayoutParser(text, length).layout();
}

ESTOC_HOST_DEVICE_CALL constexpr Layout parse_layout(const char* text) {
  int64_t length = 0;
  while (text[length] != '\0') ++length;
  return parse_layout(text, length);
}

/// A layout as `parse_layout` reads it, in a buffer that a kernel can print too.
class LayoutText {
 public:
  ESTOC_HOST_DEVICE_CALL constexpr explicit LayoutText(const Layout& layout) {
    check_modes(layout);
    if (const auto [bits, base, shift] = layout.swizzle; bits != 0) {
      write("Sw<").write_number(bits).write(",").write_number(base).write(",");
      write_number(shift).write("> o ");
    }
    write_tuple(layout, &Layout::Mode::extent).write(":");
    write_tuple(layout, &Layout::Mode::stride);
  }

  ESTOC_HOST_DEVICE constexpr const char* c_str() const { return text_; }

 private:
  ESTOC_HOST_DEVICE_CALL constexpr LayoutText& write(const char* text) {
    for (; *text != '\0'; ++text) text_[length_++] = *text;
    return *this;
  }

  ESTOC_HOST_DEVICE_CALL constexpr LayoutText& write_number(int64_t value) {
    if (value < 0) write("-");
    const int64_t magnitude = value < 0 ? -value : value;
    int64_t unit = 1;
    while (magnitude / unit >= 10) unit *= 10;
    for (; unit != 0; unit /= 10) text_[length_++] = char('0' + magnitude / unit % 10);
    return *this;
  }

  ESTOC_HOST_DEVICE_CALL constexpr LayoutText& write_tuple(const Layout& layout,
                                                           int64_t Layout::Mode::* field) {
    for (int leaf = 0, open = 0, count = layout.leaves(); leaf < count; ++leaf) {
      const int wanted = leaf + 1 < count ? layout.modes[leaf + 1].depth + 1 : 0;
      if (leaf != 0) write(",");
      for (; open < wanted; ++open) write("(");
      write_number(layout.modes[leaf].*field);
      for (; open > wanted; --open) write(")");
    }
    return *this;
  }

  /// Twice for each leaf: a sign, 19 digits, a comma and the parentheses. Then the swizzle.
  char text_[2 * Layout::capacity * (21 + Layout::capacity) + 32] = {};
  int length_ = 0;
};

#ifndef __CUDACC_RTC__
inline std::string to_string(const Layout& layout) { return LayoutText(layout).c_str(); }

template <class Traits>
std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& stream,
                                             const Layout& layout) {
  return stream << to_string(layout);
}
#endif

}  // namespace estoc
