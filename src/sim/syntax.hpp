// A module as the parser reads it: statements whose operands are still names in nested scopes.
#pragma once

#include <set>
#include <unordered_map>

#include "fault.hpp"
#include "program.hpp"

namespace estoc::sim {

/// The smallest part of an operand: a name, an integer or a real number.
struct Term {
  std::string_view name;
  std::string_view component;  ///< The `.x` of `%tid.x`.
  Word integer = 0;
  std::optional<double> real;
  bool single = false;  ///< Whether `integer` holds the bits of an f32.

  /// The bits of a number where that type is wanted.
  [[nodiscard]] Word as(const Type& type) const {
    if (!real || !type.is_float() || (single && type.bits != 64)) return integer;
    return from_double(type, *real);
  }
};

enum class Shape : std::uint8_t {
  single,
  pair,     ///< `p|q`
  list,     ///< `{a, b}`, or `(a, b)` in a call.
  address,  ///< `[base + offset]`, or `[map, {x, y}]`.
};

struct OperandSyntax {
  Shape shape = Shape::single;
  std::vector<Term> terms;
  Word offset = 0;
  bool negated = false;
};

struct Statement {
  std::string_view mnemonic;
  std::vector<std::string_view> modifiers;  ///< Without their dots.
  std::vector<OperandSyntax> operands;
  std::optional<OperandSyntax> guard;
  std::size_t scope = 0;
  int line = 0;
  int source = -1;
};

struct Variable {
  Space space = Space::global;
  std::uint64_t bytes = 0;  ///< Zero for dynamic shared memory.
  std::uint64_t alignment = 1;
  /// Within its space. Shared and local variables get theirs in each kernel that uses them.
  std::uint64_t offset = 0;
};

struct Declaration {
  /// `opaque` is a name that the simulator can do nothing with, such as a texture.
  enum class Class : std::uint8_t { registers, variable, function, label, label_table, opaque };

  Class category = Class::opaque;
  unsigned bits = 0;
  std::uint64_t range = 0;   ///< The `n` of `%r<n>`.
  std::size_t position = 0;  ///< Of a label among the statements, or of a function.
  Variable variable{};
  std::vector<std::string_view> labels{};
};

/// Scope 0 is the module.
struct Scope {
  std::size_t parent = 0;
  std::unordered_map<std::string_view, Declaration> names;
};

struct Function {
  std::string_view name;
  std::size_t scope = 0;
  std::vector<std::string_view> parameters{};
  std::vector<std::string_view> results{};
  std::vector<Statement> statements{};  ///< None if it is only declared.
};

struct ModuleSyntax {
  std::vector<Scope> scopes = std::vector<Scope>(1);
  std::vector<Function> functions;
  std::set<std::size_t> stored_functions;  ///< Those whose address is in an initial value.
  Variable grid_barrier;                   ///< What the driver gives a cooperative launch.
};

/// Bounds the time and the memory that a module takes to load.
class Budget {
 public:
  static constexpr std::size_t limit = std::size_t{1} << 22;

  void spend(std::size_t pieces, int line) {
    spent_ += pieces;
    if (spent_ <= limit) return;
    malformed(line, join("the module has more than ", limit, " instructions, operands and names"));
  }

 private:
  std::size_t spent_ = 0;
};

/// No host pointer equals this.
constexpr Word function_address(std::size_t position) { return Word{0x5c} << 56 | position << 4; }

/// Resolves the names in a kernel and in the functions that it reaches, and decodes their
/// statements into `kernel`. Each kernel pays for its own copy of a function.
void link(const ModuleSyntax& module, const Function& entry, Kernel& kernel, Budget& budget);

}  // namespace estoc::sim
