// A parsed module: kernels whose instructions are ready to run and whose operands are slots.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "numbers.hpp"
#include "simulator.hpp"

namespace estoc::sim {

constexpr unsigned warp_size = 32;

/// One register across a warp.
using Row = std::array<Word, warp_size>;

/// Names a row of a warp. Registers, constants, special registers and symbols all have slots.
using Slot = std::uint32_t;

enum class Space : std::uint8_t { generic, global, constant, parameter, local, shared, cluster };

class Warp;

/// What an instruction does to the active lanes of a warp.
using Action = std::function<void(Warp&)>;

struct Predicate {
  Slot slot = 0;
  bool negated = false;
};

struct Instruction {
  Action action;
  std::optional<Predicate> guard;
  std::string opcode;
  int ptx_line = 0;
  int source = -1;  ///< An index into `Program::sources`, if there is line information.
};

struct SourceLine {
  std::uint64_t file = 0;
  std::uint64_t line = 0;
  int inlined_at = -1;
};

/// A slot whose value is settled when a warp starts: a special register or a symbol's address.
struct Binding {
  Slot slot = 0;
  std::function<Word(const Warp&, unsigned lane)> value;
};

struct Constant {
  Slot slot = 0;
  Row row{};
};

struct Kernel {
  std::vector<Instruction> code;
  Slot slot_count = 0;
  std::vector<Constant> constants;
  std::vector<Binding> bindings;
  std::vector<Parameter> parameters;
  std::uint64_t parameter_bytes = 0;
  std::uint64_t local_bytes = 0;
  std::uint64_t static_shared_bytes = 0;
  std::uint64_t dynamic_shared_alignment = 16;
  /// Directives such as `.maxntid`, by name.
  std::map<std::string, Dim3, std::less<>> attributes;
};

struct Program {
  std::map<std::string, Kernel, std::less<>> kernels;
  std::map<std::uint64_t, std::string> files;
  std::vector<SourceLine> sources;
  /// Initial values of the module's variables. Each launch starts from a fresh copy.
  std::vector<std::byte> globals;
  std::vector<std::byte> constants;

  /// The source line of an instruction with the calls that it was inlined into, or its PTX line.
  [[nodiscard]] std::string place(const Instruction& instruction) const;
};

Program parse(std::string_view ptx);

}  // namespace estoc::sim
