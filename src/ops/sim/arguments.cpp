// Makes structs and tensor maps, and fits arguments to parameters.
#include "ops/sim/arguments.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <optional>

#include "sim/fault.hpp"
#include "sim/numbers.hpp"

namespace estoc::sim {
namespace {

using Bytes = std::vector<std::byte>;

Word word_of(const Argument& argument) {
  Word word = 0;
  std::memcpy(&word, argument.bytes.data(), std::min(argument.bytes.size(), sizeof word));
  return argument.negative ? word | ~low_mask(argument.bytes.size() * 8) : word;
}

Bytes low_bytes(Word word, std::size_t count) {
  const auto all = std::bit_cast<std::array<std::byte, sizeof word>>(word);
  return {all.begin(), all.begin() + std::min(count, sizeof word)};
}

/// PTX tells only this much about a parameter. Some compilers give every scalar as plain bits.
struct Wanted {
  explicit Wanted(const Parameter& parameter)
      : bytes(parameter.bytes),
        type(find_type(parameter.type).value_or(Type{})),
        is_struct(type.name == "b8" || type.bytes() != bytes),
        takes_integer(!is_struct && !type.is_float()),
        takes_real(!is_struct && (type.is_float() || type.category == Type::Class::bits)) {}

  [[nodiscard]] std::string text() const {
    const char* noun = is_struct        ? "a struct"
                       : !takes_integer ? "a real number"
                       : takes_real     ? "a scalar"
                       : bytes == 8     ? "a pointer or an integer"
                                        : "an integer";
    return join(noun, " of ", bytes, bytes == 1 ? " byte" : " bytes");
  }

  std::size_t bytes;
  Type type;
  bool is_struct;
  bool takes_integer;
  bool takes_real;
};

std::optional<Bytes> real_for(const Wanted& wanted, double value) {
  if (!wanted.takes_real || wanted.bytes < 4) return std::nullopt;
  return low_bytes(wanted.bytes == 8 ? std::bit_cast<Word>(value)
                                     : std::bit_cast<std::uint32_t>(static_cast<float>(value)),
                   wanted.bytes);
}

/// PTX does not say whether an integer has a sign, so either range will do.
std::optional<Bytes> integer_for(const Wanted& wanted, Word word, bool negative) {
  if (!wanted.takes_integer) {
    return real_for(wanted, negative ? -static_cast<double>(0 - word) : static_cast<double>(word));
  }
  const Word bits = wanted.bytes * 8;
  if (negative ? ~word > low_mask(bits - 1) : word > low_mask(bits)) return std::nullopt;
  return low_bytes(word, wanted.bytes);
}

std::optional<Bytes> fit(const Argument& argument, const Wanted& wanted) {
  using enum Argument::Kind;
  const std::size_t size = argument.bytes.size();
  const Word word = word_of(argument);
  if (argument.kind == integer) return integer_for(wanted, word, argument.negative);
  if (argument.kind == real) {
    return real_for(wanted, size == 8 ? std::bit_cast<double>(word)
                                      : std::bit_cast<float>(static_cast<std::uint32_t>(word)));
  }
  if (argument.starts_with_pointer && wanted.takes_integer && wanted.bytes == sizeof word) {
    return low_bytes(word, sizeof word);
  }
  const bool of_its_kind = wanted.is_struct || argument.kind == structure ||
                           (argument.kind == sized_real ? wanted.takes_real : wanted.takes_integer);
  return of_its_kind && size == wanted.bytes ? std::optional(argument.bytes) : std::nullopt;
}

std::string describe(const Argument& argument) {
  using enum Argument::Kind;
  const Word word = word_of(argument);
  if (argument.kind == integer) {
    return argument.negative ? join("the integer -", 0 - word) : join("the integer ", word);
  }
  if (argument.kind == real) return "a real number";
  if (argument.kind == pointer) return "a pointer";
  const char* noun = argument.kind == structure    ? "a struct"
                     : argument.kind == sized_real ? "a real number"
                                                   : "an integer";
  return join(noun, " of ", argument.bytes.size(), argument.bytes.size() == 1 ? " byte" : " bytes");
}

}  // namespace

Argument Argument::structure(std::span<const Argument> members) {
  Argument whole(Kind::structure, {}, 1);
  for (const Argument& member : members) {
    whole.alignment = std::max(whole.alignment, member.alignment);
    whole.bytes.resize(round_up(whole.bytes.size(), std::max<std::size_t>(member.alignment, 1)));
    whole.bytes.insert(whole.bytes.end(), member.bytes.begin(), member.bytes.end());
    whole.memory.insert(whole.memory.end(), member.memory.begin(), member.memory.end());
  }
  whole.bytes.resize(round_up(whole.bytes.size(), whole.alignment));
  return whole;
}

Argument tensor_map(const Region& tensor, const std::vector<std::int64_t>& box, int swizzle) {
  const auto require = [](bool condition, const auto&... parts) {
    if (!condition) throw Fault(Kind::misuse, join("tensor map: ", parts...));
  };
  require(tensor.rank >= 1 && tensor.rank <= TiledTensor::max_rank, "rank ", tensor.rank,
          " is not from 1 to 5");
  require(std::ssize(box) == tensor.rank, "the box has ", box.size(), " sides for ", tensor.rank,
          " axes");
  const std::size_t last = box.size() - 1;
  require(tensor.strides[last] == 1 || tensor.extents[last] == 1, "the last axis has a stride of ",
          tensor.strides[last], " elements; it must be contiguous");
  TiledTensor tiled{.data = tensor.base,
                    .element_bytes = tensor.element_bytes,
                    .rank = tensor.rank,
                    .swizzle_bytes = swizzle};
  for (std::size_t axis = 0; axis <= last; ++axis) {
    require(box[axis] >= 1 && box[axis] <= 256, "box side ", box[axis], " is not from 1 to 256");
    require(tensor.strides[axis] >= 0, "stride ", tensor.strides[axis], " is negative");
    tiled.extents[last - axis] = tensor.extents[axis];
    tiled.stride_bytes[last - axis] =
        tensor.extents[axis] == 1 ? 0
                                  : static_cast<Word>(tensor.strides[axis]) * tensor.element_bytes;
    tiled.box[last - axis] = static_cast<std::uint32_t>(box[axis]);
  }
  constexpr std::size_t alignment = 64;
  alignas(alignment) std::array<std::byte, TensorMapBytes::extent> encoded{};
  encode_tensor_map(encoded, tiled);
  Argument map(Argument::Kind::structure, encoded, alignment);
  map.memory = {tensor};
  return map;
}

Bytes lay_out(const std::vector<Argument>& arguments, const std::vector<Parameter>& parameters,
              std::string_view kernel) {
  if (arguments.size() != parameters.size()) {
    throw Error(join("launch: args has ", arguments.size(), " items; the kernel ", kernel,
                     " takes ", parameters.size(), " arguments"));
  }
  Bytes all;
  for (std::size_t index = 0; index < arguments.size(); ++index) {
    const Wanted wanted(parameters[index]);
    const std::optional<Bytes> bytes = fit(arguments[index], wanted);
    if (!bytes) {
      throw Error(join("launch: args[", index, "] is ", describe(arguments[index]), "; the kernel ",
                       kernel, " takes ", wanted.text(), " there"));
    }
    all.resize(parameters[index].offset);
    all.insert(all.end(), bytes->begin(), bytes->end());
  }
  return all;
}

}  // namespace estoc::sim
