// Finds the family of an instruction, and checks the modifiers and operands that it asks for.
#include "decoder.hpp"

#include <algorithm>
#include <charconv>

namespace estoc::sim {
namespace {

const InstructionSet& instruction_set() {
  static const InstructionSet all = [] {
    InstructionSet set;
    for (const auto add :
         {add_integer_instructions, add_packed_integer_instructions, add_floating_instructions,
          add_collective_instructions, add_move_instructions, add_control_instructions,
          add_call_instructions, add_memory_instructions, add_barrier_instructions,
          add_mbarrier_instructions, add_register_instructions, add_copy_instructions,
          add_matrix_instructions, add_warp_matrix_instructions, add_wmma_instructions}) {
      add(set);
    }
    return set;
  }();
  return all;
}

std::vector<Slot> slots_of(const Operand& operand) {
  std::vector<Slot> slots;
  slots.reserve(operand.values.size());
  for (const Value& value : operand.values) {
    if (!value.opaque.empty()) fail(Kind::unsupported, "the simulator lacks ", value.opaque);
    if (!value.labels.empty()) fail(Kind::malformed, "a label is not a value");
    slots.push_back(value.slot);
  }
  if (slots.empty()) fail(Kind::malformed, "a list is empty");
  return slots;
}

Slot only(const std::vector<Slot>& slots) {
  if (slots.size() != 1) unsupported_form();
  return slots.front();
}

}  // namespace

void unsupported_form() { fail(Kind::unsupported, "the simulator lacks this instruction"); }

Action Decoder::decode() {
  const InstructionSet& set = instruction_set();
  auto found = is_floating() ? set.find(join(mnemonic_, ".f")) : set.end();
  if (found == set.end()) found = set.find(std::string(mnemonic_));
  if (found == set.end()) unsupported_form();
  Action action = found->second(*this);
  if (!modifiers_.empty()) fail(Kind::unsupported, "the simulator lacks .", modifiers_.front());
  if (more()) fail(Kind::unsupported, "the simulator lacks the form with this many operands");
  return action;
}

bool Decoder::has(std::string_view modifier) const {
  return std::ranges::find(modifiers_, modifier) != modifiers_.end();
}

bool Decoder::take(std::string_view modifier) {
  const auto found = std::ranges::find(modifiers_, modifier);
  if (found == modifiers_.end()) return false;
  modifiers_.erase(found);
  return true;
}

void Decoder::require(std::string_view modifier) { require_one({modifier}); }

void Decoder::require_in_order(std::initializer_list<std::string_view> modifiers) {
  const auto found = std::ranges::search(modifiers_, modifiers);
  if (found.empty()) unsupported_form();
  modifiers_.erase(found.begin(), found.end());
}

std::optional<unsigned> Decoder::choose(std::initializer_list<std::string_view> choices) {
  unsigned index = 0;
  for (const std::string_view choice : choices) {
    if (take(choice)) return index;
    ++index;
  }
  return std::nullopt;
}

unsigned Decoder::require_one(std::initializer_list<std::string_view> choices) {
  const auto index = choose(choices);
  if (!index) unsupported_form();
  return *index;
}

MatrixShape Decoder::matrix_shape() {
  for (const std::string_view modifier : modifiers_) {
    const auto after = [modifier](char letter) {
      std::uint16_t side = 0;
      std::from_chars(modifier.begin() + (modifier.find(letter) + 1), modifier.end(), side);
      return side;
    };
    const MatrixShape shape{after('m'), after('n'), after('k')};
    if (take(join("m", shape.m, "n", shape.n, "k", shape.k))) return shape;
  }
  unsupported_form();
}

void Decoder::ignore(std::initializer_list<std::string_view> modifiers) {
  for (const std::string_view modifier : modifiers) take(modifier);
}

Semantics Decoder::ordering(Semantics unstated) {
  Semantics result = unstated;
  if (const auto order = choose({"relaxed", "acquire", "release", "acq_rel", "volatile"})) {
    result = {std::min(unstated.reach, Reach::grid), *order == 1 || *order == 3,
              *order == 2 || *order == 3, *order == 4};
  }
  if (const auto scope = choose({"cta", "cluster", "gpu", "gl", "sys"})) {
    result.reach = reaches[std::min(*scope, 2U)];
  }
  return result;
}

Type Decoder::peek_type() const {
  for (const std::string_view modifier : modifiers_) {
    if (const auto found = find_type(modifier)) return *found;
  }
  unsupported_form();
}

Type Decoder::type() {
  const Type found = peek_type();
  take(found.name);
  return found;
}

unsigned Decoder::vector_length() {
  const auto choice = choose({"v2", "v4", "v8"});
  return choice ? 2U << *choice : 1;
}

Space Decoder::space() {
  static constexpr auto spaces = std::to_array<std::pair<std::string_view, Space>>({
      {"global", Space::global},
      {"const", Space::constant},
      {"param", Space::parameter},
      {"param::entry", Space::parameter},
      {"local", Space::local},
      {"shared", Space::shared},
      {"shared::cta", Space::shared},
      {"shared::cluster", Space::cluster},
  });
  for (const std::string_view modifier : modifiers_) {
    for (const auto& [name, space] : spaces) {
      if (name == modifier && take(name)) return space;
    }
  }
  return Space::generic;
}

bool Decoder::is_floating() const {
  return std::ranges::any_of(modifiers_, [](std::string_view modifier) {
    const auto found = find_type(modifier);
    return found && found->is_float();
  });
}

const Operand& Decoder::peek() const {
  if (!more()) fail(Kind::malformed, "an operand is missing");
  return operands_[next_];
}

const Operand& Decoder::next() {
  const Operand& operand = peek();
  ++next_;
  return operand;
}

std::vector<Slot> Decoder::sources() {
  if (peek().shape == Shape::address) fail(Kind::malformed, "an address stands for a value");
  if (peek().negated || peek().offset != 0) unsupported_form();
  return slots_of(next());
}

std::vector<Slot> Decoder::targets() {
  for (const Value& value : peek().values) {
    if (value.register_bits == 0) fail(Kind::malformed, "a result must go to a register");
  }
  return sources();
}

Slot Decoder::source() { return only(sources()); }

Slot Decoder::target() { return only(targets()); }

Predicate Decoder::predicate() {
  const Operand& operand = next();
  return {only(slots_of(operand)), operand.negated};
}

Word Decoder::constant() {
  const Operand& operand = next();
  const auto value = operand.shape == Shape::single ? operand.values[0].constant : std::nullopt;
  if (!value) fail(Kind::malformed, "an operand must be a constant");
  return *value;
}

std::pair<Address, std::vector<Slot>> Decoder::tensor_address() {
  const Operand& operand = next();
  if (operand.shape != Shape::address) fail(Kind::malformed, "an address needs brackets");
  const std::vector<Slot> slots = slots_of(operand);
  const unsigned bits = operand.values[0].register_bits;
  return {{slots[0], operand.offset, low_mask(bits == 0 ? 64 : bits)},
          {slots.begin() + 1, slots.end()}};
}

Address Decoder::symbol() {
  const Operand& operand = next();
  if (operand.negated || operand.shape != Shape::single) unsupported_form();
  return {only(slots_of(operand)), operand.offset, ~Word{0}};
}

Address Decoder::address() {
  const auto [base, coordinates] = tensor_address();
  if (!coordinates.empty()) unsupported_form();
  return base;
}

void Decoder::cache_hints() {
  if (take("L2::cache_hint") && more()) operands_.pop_back();
  ignore({"L1::evict_normal", "L1::evict_unchanged", "L1::evict_first", "L1::evict_last",
          "L1::no_allocate", "L2::evict_normal", "L2::evict_unchanged", "L2::evict_first",
          "L2::evict_last", "L2::64B", "L2::128B", "L2::256B"});
}

}  // namespace estoc::sim
