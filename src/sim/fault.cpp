// Assembles the text of a fault.
#include "fault.hpp"

#include <array>
#include <charconv>

namespace estoc::sim {
namespace {

constexpr std::array kind_names{"out-of-bounds", "misaligned", "uninitialised", "race",
                                "deadlock",      "misuse",     "unsupported",   "malformed"};

}  // namespace

Fault::Fault(Kind fault_kind, const std::string& text)
    : Error(join(kind_names.at(static_cast<std::size_t>(fault_kind)), ": ", text)),
      kind(fault_kind) {}

const char* Fault::kind_name() const { return kind_names.at(static_cast<std::size_t>(kind)); }

std::string hex(std::uint64_t value) {
  std::array<char, 16> digits{};
  char* end = std::to_chars(digits.data(), digits.data() + digits.size(), value, 16).ptr;
  return "0x" + std::string(digits.data(), end);
}

std::string join_pieces(std::initializer_list<Piece> pieces) {
  std::string text;
  for (const Piece& piece : pieces) {
    text += piece.negative ? "-" : piece.text;
    if (piece.number) text += std::to_string(piece.negative ? 0 - *piece.number : *piece.number);
  }
  return text;
}

void fail_with(Kind kind, std::initializer_list<Piece> pieces) {
  throw Violation(kind, join_pieces(pieces));
}

void malformed(int line, const std::string& text) {
  throw Fault(Kind::malformed, join("PTX line ", line, ": ", text));
}

}  // namespace estoc::sim
