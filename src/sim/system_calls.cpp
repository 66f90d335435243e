// `printf` and `assert`.
#include "system_calls.hpp"

#include <charconv>
#include <cstring>

#include "machine.hpp"

namespace estoc::sim {
namespace {

constexpr int max_field_width = 4096;

/// Reads generic memory as one thread.
struct Reader {
  Warp& warp;
  unsigned lane;

  template <class Value>
  [[nodiscard]] Value read(Word address) const {
    Value value;
    std::memcpy(&value, read_generic(warp, lane, address, sizeof value), sizeof value);
    return value;
  }

  [[nodiscard]] std::string text(Word address,
                                 std::size_t limit = Watchdog::max_printed_bytes) const {
    std::string result;
    while (result.size() < limit) {
      const char letter = read<char>(address++);
      if (letter == '\0') break;
      result += letter;
    }
    warp.grid.watchdog.charge(result.size());
    return result;
  }
};

/// Formats one call of `printf`, whose values lie in memory as in a struct.
class Formatter {
 public:
  Formatter(const Reader& reader, std::string_view format, Word values)
      : reader_(reader), rest_(format), next_(values) {}

  /// Prints, and gives the number of values.
  Word run() {
    std::string text;
    while (!rest_.empty() && text.size() <= Watchdog::max_printed_bytes) {
      const char letter = take();
      text += letter == '%' ? conversion() : std::string(1, letter);
    }
    reader_.warp.grid.watchdog.print(text);
    return count_;
  }

 private:
  char take() {
    if (rest_.empty()) fail(Kind::misuse, "the format of printf ends inside a conversion");
    const char letter = rest_.front();
    rest_.remove_prefix(1);
    return letter;
  }

  std::string_view take_all(std::string_view letters) {
    const std::string_view run = rest_.substr(0, rest_.find_first_not_of(letters));
    rest_.remove_prefix(run.size());
    return run;
  }

  template <class Value>
  Value value() {
    ++count_;
    next_ = round_up(next_, sizeof(Value)) + sizeof(Value);
    return reader_.read<Value>(next_ - sizeof(Value));
  }

  int width() {
    int result = 0;
    if (!take_all("*").empty()) {
      result = value<int>();
    } else if (const std::string_view digits = take_all("0123456789"); !digits.empty()) {
      result = max_field_width + 1;
      std::from_chars(digits.begin(), digits.end(), result);
    }
    if (result > max_field_width || result < -max_field_width) {
      fail(Kind::unsupported, "the simulator lacks fields of printf wider than ", max_field_width);
    }
    return result;
  }

  std::string conversion() {
    const std::string_view flags = take_all("-+ #0");
    const int minimum = width();
    const int precision = take_all(".").empty() ? -1 : width();
    const std::string_view size = take_all("hlzjt");
    const char letter = take();
    // The host's format is made only of the pieces checked here.
    const auto print = [&](std::string_view host_size, char host_letter, auto argument) {
      const std::string format = join("%", flags, "*.*", host_size) + host_letter;
      std::string text(
          static_cast<std::size_t>(
              std::max(std::snprintf(nullptr, 0, format.c_str(), minimum, precision, argument), 0)),
          '\0');
      std::snprintf(text.data(), text.size() + 1, format.c_str(), minimum, precision, argument);
      return text;
    };
    const auto is_among = [letter](std::string_view letters) { return letters.contains(letter); };
    if (letter == '%') return "%";
    if (letter == 'c') return print("", letter, value<int>());
    if (letter == 'p') return print("", 's', hex(value<Word>()).c_str());
    if (is_among("aAeEfFgG")) return print("", letter, value<double>());
    if (letter == 's') {
      const auto address = value<Word>();
      const std::size_t limit = precision < 0 ? Watchdog::max_printed_bytes : precision;
      return print("", letter, address == 0 ? "(null)" : reader_.text(address, limit).c_str());
    }
    if (!is_among("diouxX")) {
      fail(Kind::misuse, "printf has no conversion '%", std::string(1, letter), "'");
    }
    if (size.empty() || size == "h" || size == "hh") return print(size, letter, value<int>());
    return print("ll", letter, value<long long>());
  }

  Reader reader_;
  std::string_view rest_;
  Word next_;
  Word count_ = 0;
};

Word print(Warp& warp, unsigned lane, std::span<const Word> arguments) {
  const Reader reader{warp, lane};
  return Formatter(reader, reader.text(arguments[0]), arguments[1]).run();
}

Word fail_assertion(Warp& warp, unsigned lane, std::span<const Word> arguments) {
  const Reader reader{warp, lane};
  fail(Kind::misuse, "the assertion '", reader.text(arguments[0]), "' at ",
       reader.text(arguments[1]), ":", arguments[2], " failed in thread ",
       warp.index * warp_size + lane);
}

}  // namespace

SystemCall find_system_call(std::string_view name) {
  if (name == "vprintf") return {{8, 8}, print};
  if (name == "__assertfail") return {{8, 8, 4, 8, 8}, fail_assertion};
  fail(Kind::unsupported, "the simulator lacks ", name, ", which the module does not define");
}

}  // namespace estoc::sim
