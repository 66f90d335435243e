// The operation by which an atomic or a reduction combines a new value with an old one.
#pragma once

#include "decoder.hpp"

namespace estoc::sim {

class Combine {
 public:
  explicit Combine(Decoder& decoder)
      : operation_(static_cast<Operation>(decoder.require_one(
            {"add", "min", "max", "and", "or", "xor", "exch", "cas", "inc", "dec"}))),
        type_(decoder.type()) {
    decoder.take("noftz");
    if (type_.bytes() < 2 || (type_.is_float() && operation_ != Operation::add)) unsupported_form();
  }

  [[nodiscard]] const Type& type() const { return type_; }
  [[nodiscard]] bool is_exchange() const { return operation_ == Operation::exchange; }
  [[nodiscard]] bool has_two_operands() const { return operation_ == Operation::compare_and_swap; }

  /// An f32 sum in global memory takes subnormal numbers for zeros.
  Word operator()(Word old, Word value, Word replacement, bool global = false) const {
    const Word a = Extend(type_).key(old);
    const Word b = Extend(type_).key(value);
    switch (operation_) {
      case Operation::add:
        return type_.is_float() ? add_floats(type_, old, value, global && type_.bits == 32)
                                : old + value;
      case Operation::min:
        return a < b ? old : value;
      case Operation::max:
        return a > b ? old : value;
      case Operation::bit_and:
        return old & value;
      case Operation::bit_or:
        return old | value;
      case Operation::bit_xor:
        return old ^ value;
      case Operation::exchange:
        return value;
      case Operation::compare_and_swap:
        return a == b ? replacement : old;
      case Operation::increment:
        return a >= b ? 0 : old + 1;
      case Operation::decrement:
        return a == 0 || a > b ? value : old - 1;
    }
    return old;
  }

 private:
  enum class Operation : std::uint8_t {
    add,
    min,
    max,
    bit_and,
    bit_or,
    bit_xor,
    exchange,
    compare_and_swap,
    increment,
    decrement,
  };

  Operation operation_;
  Type type_;
};

}  // namespace estoc::sim
