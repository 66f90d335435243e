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
#include "shared_layout.hpp"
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
  int source = -1;           ///< An index into `Program::sources`, if there is line information.
  unsigned extra_steps = 0;  ///< What it costs beyond one, towards the limit on steps.
};

struct SourceLine {
  std::uint64_t file = 0;
  std::uint64_t line = 0;
  int inlined_at = -1;
  int depth = 0;
};

/// A slot whose value is settled when a warp starts: a special register or a symbol's address.
struct Binding {
  using Getter = std::function<Word(const Warp&, unsigned lane)>;

  Slot slot = 0;
  Getter value;
};

struct Constant {
  Slot slot = 0;
  Row row{};
};

/// What takes a value into or out of a call: a register, or a variable in local memory.
struct Carrier {
  Slot slot = 0;  ///< Holds the value, or its address.
  Word bytes = 0;
  bool in_memory = false;
};

/// A function that a kernel can call.
struct Routine {
  std::uint32_t entry = 0;
  std::vector<Carrier> parameters;
  std::vector<Carrier> results;
  Word frame_bytes = 0;
  Word frame_alignment = 1;
  std::vector<std::pair<Slot, Word>> locals;  ///< Each one's address, and its offset in the frame.
  std::vector<Slot> slots;                    ///< All that a call of it overwrites.
};

struct Kernel {
  std::vector<Instruction> code;  ///< Its own, and that of every function that it can reach.
  std::uint32_t entry = 0;
  std::map<Word, Routine> routines;  ///< By address.
  Slot slot_count = 0;
  std::vector<Constant> constants;
  std::vector<Binding> bindings;
  std::vector<Parameter> parameters;
  std::uint64_t parameter_bytes = 0;
  std::uint64_t local_bytes = 0;
  std::uint64_t static_shared_bytes = 0;
  SharedLayout shared_layout;
  std::uint64_t dynamic_shared_alignment = 16;
  /// Directives such as `.maxntid`, by name.
  std::map<std::string, Dim3, std::less<>> attributes;
};

/// A `.global` or `.const` variable.
struct ModuleVariable {
  std::string name;
  Space space = Space::global;
  Word offset = 0;  ///< In `Program::image`.
  Word bytes = 0;
};

/// Bytes of an initial value that hold part of a variable's address.
struct Relocation {
  Word offset = 0;
  unsigned bytes = 0;
  Word target = 0;     ///< An offset in the image too.
  unsigned shift = 0;  ///< To the first bit of the address that they hold.
};

struct Program {
  std::map<std::string, Kernel, std::less<>> kernels;
  std::map<std::uint64_t, std::string> files;
  std::vector<SourceLine> sources;
  std::vector<ModuleVariable> variables;
  std::vector<std::byte> image;  ///< Their initial values.
  std::vector<Relocation> relocations;

  /// The source line of an instruction with the calls that it was inlined into, or its PTX line.
  [[nodiscard]] std::string place(const Instruction& instruction) const;
};

Program parse(std::string_view ptx);

}  // namespace estoc::sim
