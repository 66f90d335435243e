// Turns one statement into an `Action`, by handing out its modifiers and operands on request.
#pragma once

#include <initializer_list>
#include <unordered_map>

#include "machine.hpp"
#include "syntax.hpp"

namespace estoc::sim {

/// A term with its name resolved.
struct Value {
  Slot slot = 0;
  unsigned register_bits = 0;  ///< Zero if it is not a register.
  std::optional<Word> constant{};
  std::vector<std::uint32_t> labels{};  ///< The target of a label, or those of a table.
  std::string opaque{};                 ///< The name, if the simulator has no value for it.
  std::optional<Word> local_bytes{};    ///< The size, if it is the address of a local variable.

  [[nodiscard]] Carrier carrier() const {
    return {slot,
            local_bytes.value_or(std::min<Word>(round_up(register_bits, 8) / 8, sizeof(Word))),
            local_bytes.has_value()};
  }
};

struct Operand {
  Shape shape = Shape::single;
  std::vector<Value> values;
  Word offset = 0;
  bool negated = false;

  [[nodiscard]] bool is_predicate() const {
    return shape == Shape::single && values[0].register_bits == 1;
  }
};

struct Address {
  Slot base = 0;
  Word offset = 0;
  Word mask = 0;

  [[nodiscard]] Word of(const Warp& warp, unsigned lane) const {
    return (warp.read(base)[lane] + offset) & mask;
  }
};

struct MatrixShape {
  unsigned m = 0;
  unsigned n = 0;
  unsigned k = 0;
};

/// A modifier or an operand that nobody asks for makes the instruction unsupported, so a form that
/// the simulator does not know never runs as another.
class Decoder {
 public:
  Decoder(std::string_view mnemonic, std::vector<std::string_view> modifiers,
          std::vector<Operand> operands)
      : mnemonic_(mnemonic), modifiers_(std::move(modifiers)), operands_(std::move(operands)) {}

  Action decode();

  [[nodiscard]] std::string_view mnemonic() const { return mnemonic_; }

  [[nodiscard]] bool has(std::string_view modifier) const;
  /// Consumes the modifier if it is there.
  bool take(std::string_view modifier);
  void require(std::string_view modifier);
  void require_in_order(std::initializer_list<std::string_view> modifiers);
  /// Consumes the first of the choices that is there, and gives its index.
  std::optional<unsigned> choose(std::initializer_list<std::string_view> choices);
  unsigned require_one(std::initializer_list<std::string_view> choices);
  /// Consumes a modifier such as `.m16n8k16`.
  MatrixShape matrix_shape();
  void ignore(std::initializer_list<std::string_view> modifiers);
  /// Consumes memory ordering and scope. What the instruction leaves out is as in `unstated`.
  Semantics ordering(Semantics unstated = {});
  Type type();
  [[nodiscard]] Type peek_type() const;
  unsigned vector_length();
  Space space();
  [[nodiscard]] bool is_floating() const;

  /// Operands come in their order.
  [[nodiscard]] std::size_t remaining() const { return operands_.size() - next_; }
  [[nodiscard]] bool more() const { return remaining() != 0; }
  [[nodiscard]] const Operand& peek() const;
  const Operand& next();
  Slot source();
  Slot target();
  /// A list, a pair or one value.
  std::vector<Slot> sources();
  std::vector<Slot> targets();
  Predicate predicate();
  Word constant();
  Address address();
  /// A value plus a constant, with no brackets.
  Address symbol();
  /// An address with the coordinates that follow it in its brackets.
  std::pair<Address, std::vector<Slot>> tensor_address();
  /// Consumes every hint to a cache, and the policy operand, which comes last.
  void cache_hints();

 private:
  std::string_view mnemonic_;
  std::vector<std::string_view> modifiers_;
  std::vector<Operand> operands_;
  std::size_t next_ = 0;
};

[[noreturn]] void unsupported_form();

inline void do_nothing(Warp& /*warp*/) {}

/// Each family of instructions adds its mnemonics. Floating arithmetic is filed under `name.f`.
using InstructionSet = std::unordered_map<std::string, Action (*)(Decoder&)>;

void add_integer_instructions(InstructionSet& set);
void add_packed_integer_instructions(InstructionSet& set);
void add_collective_instructions(InstructionSet& set);
void add_floating_instructions(InstructionSet& set);
void add_move_instructions(InstructionSet& set);
void add_control_instructions(InstructionSet& set);
void add_call_instructions(InstructionSet& set);
void add_memory_instructions(InstructionSet& set);
void add_barrier_instructions(InstructionSet& set);
void add_mbarrier_instructions(InstructionSet& set);
void add_register_instructions(InstructionSet& set);
void add_copy_instructions(InstructionSet& set);
void add_matrix_instructions(InstructionSet& set);
void add_warp_matrix_instructions(InstructionSet& set);
void add_wmma_instructions(InstructionSet& set);

/// `cvt.pack`.
Action pack_integers(Decoder& decoder);

/// An instruction `target, sources...` that applies `function` to each active lane.
template <std::size_t Arity, class Function>
Action lanewise(Decoder& decoder, Function function) {
  const Slot target = decoder.target();
  std::array<Slot, Arity> sources{};
  for (Slot& source : sources) source = decoder.source();
  return [&]<std::size_t... Index>(std::index_sequence<Index...>) -> Action {
    return [=](Warp& warp) {
      const std::array<const Row*, Arity> rows{&warp.read(sources[Index])...};
      warp.assign(target, [&](unsigned lane) { return function((*rows[Index])[lane]...); });
    };
  }(std::make_index_sequence<Arity>{});
}

}  // namespace estoc::sim
