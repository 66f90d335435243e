// Gives each name in a kernel a slot or a branch target, and has each statement decoded.
#include <algorithm>
#include <charconv>

#include "decoder.hpp"
#include "special_registers.hpp"

namespace estoc::sim {
namespace {

using enum Declaration::Class;

/// Roughly how much longer than arithmetic these take, so that the limit on steps bounds the time.
unsigned extra_steps_of(std::string_view mnemonic) {
  static const std::unordered_map<std::string_view, unsigned> costs{
      {"ld", 31},       {"st", 31},       {"atom", 63},    {"red", 63},   {"cp", 63},
      {"ldmatrix", 31}, {"stmatrix", 31}, {"mma", 15},     {"wmma", 127}, {"call", 63},
      {"ret", 31},      {"bar", 15},      {"barrier", 15}, {"fence", 15}, {"membar", 15},
      {"mbarrier", 7},  {"match", 15},    {"redux", 7},    {"shfl", 3},   {"cvt", 3}};
  const auto found = costs.find(mnemonic);
  return found == costs.end() ? 0 : found->second;
}

class Linker {
 public:
  Linker(const ModuleSyntax& module, Kernel& kernel, Budget& budget)
      : module_(module), kernel_(kernel), budget_(budget) {}

  /// Of a warp's diverging paths the earliest in the code runs first. So functions go before their
  /// callers, and lanes that call one catch up with those that do not.
  void run(const Function& entry) {
    std::vector<std::size_t> reached;
    std::vector<bool> seen(module_.functions.size());
    const auto reach = [&](std::size_t position) {
      if (!seen[position] && !module_.functions[position].statements.empty())
        reached.push_back(position);
      seen[position] = true;
    };
    for_each_function_in(entry, reach);
    std::ranges::for_each(module_.stored_functions, reach);
    // NOLINTNEXTLINE(modernize-loop-convert): the list grows.
    for (std::size_t index = 0; index < reached.size(); ++index) {
      for_each_function_in(module_.functions[reached[index]], reach);
    }
    for (; !reached.empty(); reached.pop_back()) {
      routine_ = &kernel_.routines[function_address(reached.back())];
      add_routine(module_.functions[reached.back()]);
    }
    routine_ = nullptr;
    kernel_.entry = add_code(entry);
  }

 private:
  void for_each_function_in(const Function& caller, const auto& visit) const {
    for (const Statement& statement : caller.statements) {
      if (statement.mnemonic != "call" && statement.mnemonic != "mov" && statement.mnemonic != "st")
        continue;
      for (const OperandSyntax& syntax : statement.operands) {
        for (const Term& term : syntax.terms) {
          if (term.name.empty() || term.name.starts_with('%')) continue;
          const Declaration* found = find(term.name, statement.scope).first;
          if (found != nullptr && found->category == function) visit(found->position);
        }
      }
    }
  }

  void add_routine(const Function& source) {
    const auto carriers = [&](const std::vector<std::string_view>& names) {
      std::vector<Carrier> list;
      list.reserve(names.size());
      for (const std::string_view name : names) {
        list.push_back(declared(module_.scopes[source.scope].names.at(name), 0).carrier());
      }
      return list;
    };
    budget_.spend(source.parameters.size() + source.results.size(), source.statements[0].line);
    routine_->parameters = carriers(source.parameters);
    routine_->results = carriers(source.results);
    routine_->entry = add_code(source);
  }

  std::uint32_t add_code(const Function& source) {
    start_ = static_cast<std::uint32_t>(kernel_.code.size());
    for (const Statement& statement : source.statements) {
      budget_.spend(1, statement.line);
      kernel_.code.push_back(instruction(statement));
    }
    return start_;
  }

  Instruction instruction(const Statement& statement) {
    Instruction result{{}, {}, std::string(statement.mnemonic), statement.line, statement.source};
    result.extra_steps = extra_steps_of(statement.mnemonic);
    for (const std::string_view modifier : statement.modifiers) {
      result.opcode += join(".", modifier);
    }
    try {
      std::vector<Operand> operands;
      operands.reserve(statement.operands.size());
      for (const auto& syntax : statement.operands) operands.push_back(operand(syntax, statement));
      if (statement.guard) {
        const Operand guard = operand(*statement.guard, statement);
        if (!guard.is_predicate()) {
          fail(Kind::malformed, "a guard must be a predicate register");
        }
        result.guard = {guard.values[0].slot, guard.negated};
      }
      auto modifiers = with_calls_in_local_memory(statement.modifiers, operands);
      result.action =
          Decoder(statement.mnemonic, std::move(modifiers), std::move(operands)).decode();
    } catch (const Violation& violation) {
      if (violation.kind == Kind::malformed) {
        malformed(statement.line, join(result.opcode, ": ", violation.what()));
      }
      result.action = [violation](Warp&) { fail(violation.kind, violation.what()); };
    }
    return result;
  }

  /// `.param` names both a kernel's parameters and those of calls, which lie on the stack.
  [[nodiscard]] std::vector<std::string_view> with_calls_in_local_memory(
      std::vector<std::string_view> modifiers, const std::vector<Operand>& operands) const {
    const bool of_call =
        routine_ != nullptr || std::ranges::any_of(operands, [](const Operand& each) {
          return each.shape == Shape::address && each.values[0].local_bytes;
        });
    for (std::string_view& modifier : modifiers) {
      if (modifier == "param::func" || (modifier == "param" && of_call)) modifier = "local";
    }
    return modifiers;
  }

  Operand operand(const OperandSyntax& syntax, const Statement& statement) {
    Operand result{syntax.shape, {}, syntax.offset, syntax.negated};
    result.values.reserve(syntax.terms.size());
    for (const Term& term : syntax.terms) {
      result.values.push_back(term.name.empty() ? number(term, statement)
                                                : named(term, statement.scope));
      budget_.spend(1 + result.values.back().labels.size(), statement.line);
    }
    return result;
  }

  Value number(const Term& term, const Statement& statement) {
    const auto type =
        statement.modifiers.empty() ? std::nullopt : find_type(statement.modifiers.back());
    return constant(type ? term.as(*type) : term.integer);
  }

  Value constant(Word word) {
    const auto [entry, fresh] = constants_.try_emplace(word, kernel_.slot_count);
    if (fresh) {
      kernel_.constants.push_back({kernel_.slot_count++});
      kernel_.constants.back().row.fill(word);
    }
    return {.slot = entry->second, .constant = word};
  }

  /// The declaration of `name`, and its index if that declares a range of registers.
  [[nodiscard]] std::pair<const Declaration*, std::uint64_t> find(std::string_view name,
                                                                  std::size_t scope) const {
    const std::string_view stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
    std::uint64_t index = ~std::uint64_t{0};
    std::from_chars(name.begin() + stem.size(), name.end(), index);
    for (;; scope = module_.scopes[scope].parent) {
      const auto& names = module_.scopes[scope].names;
      if (const auto found = names.find(stem);
          found != names.end() && index < found->second.range) {
        return {&found->second, index};
      }
      if (const auto found = names.find(name); found != names.end() && found->second.range == 0) {
        return {&found->second, 0};
      }
      if (scope == 0) return {nullptr, 0};
    }
  }

  Value named(const Term& term, std::size_t scope) {
    const auto [declaration, index] = find(term.name, scope);
    if (declaration == nullptr) return special(term);
    const bool is_function = declaration->category == function;
    if (declaration->category == opaque || !term.component.empty() ||
        (is_function && module_.functions[declaration->position].statements.empty())) {
      return {.opaque = join(term.name, term.component)};
    }
    if (is_function) return constant(function_address(declaration->position));
    if (declaration->category == label) return {.labels = {target_of(*declaration)}};
    if (declaration->category != label_table) return declared(*declaration, index);
    Value table;
    for (const std::string_view name : declaration->labels) {
      const Declaration* entry = find(name, scope).first;
      if (entry == nullptr || entry->category != label) {
        fail(Kind::malformed, "'", name, "' is not a label");
      }
      table.labels.push_back(target_of(*entry));
    }
    return table;
  }

  [[nodiscard]] std::uint32_t target_of(const Declaration& place) const {
    return start_ + static_cast<std::uint32_t>(place.position);
  }

  /// A register, or the address of a variable.
  Value declared(const Declaration& declaration, std::uint64_t index) {
    const bool is_variable = declaration.category == variable;
    const bool is_local = is_variable && declaration.variable.space == Space::local;
    const auto [entry, fresh] = slots_.try_emplace({&declaration, index}, kernel_.slot_count);
    if (fresh) {
      ++kernel_.slot_count;
      if (is_variable) bind_variable(entry->second, declaration.variable);
      if (routine_ != nullptr && (is_local || !is_variable))
        routine_->slots.push_back(entry->second);
    }
    return {.slot = entry->second,
            .register_bits = declaration.bits,
            .local_bytes = is_local ? std::optional(declaration.variable.bytes) : std::nullopt};
  }

  void bind_variable(Slot slot, const Variable& place) {
    const auto allocate = [&place](std::uint64_t& used) {
      used = round_up(used, place.alignment) + place.bytes;
      return used - place.bytes;
    };
    const auto bind = [&](auto address) {
      kernel_.bindings.push_back(
          {slot, [address](const Warp& warp, unsigned) { return address(warp); }});
    };
    if (place.space == Space::local && routine_ != nullptr) {
      routine_->frame_alignment = std::max(routine_->frame_alignment, place.alignment);
      routine_->locals.emplace_back(slot, allocate(routine_->frame_bytes));
    } else if (place.space == Space::local) {
      kernel_.constants.push_back({slot});
      kernel_.constants.back().row.fill(allocate(kernel_.local_bytes));
    } else if (place.space == Space::shared && place.bytes == 0) {
      kernel_.dynamic_shared_alignment =
          std::max(kernel_.dynamic_shared_alignment, place.alignment);
      bind([](const Warp& warp) {
        return warp.block.shared_address(warp.grid.dynamic_shared_offset);
      });
    } else if (place.space == Space::shared) {
      allocate(kernel_.static_shared_bytes);
      bind([offset = kernel_.shared_layout.add(place.bytes, place.alignment)](const Warp& warp) {
        return warp.block.shared_address(offset);
      });
    } else if (place.space == Space::parameter) {
      bind([place](const Warp& warp) { return warp.grid.parameters.address() + place.offset; });
    } else {
      bind([place](const Warp& warp) {
        return warp.grid.variables.storage().address() + place.offset;
      });
    }
  }

  Value special(const Term& term) {
    const std::string name = join(term.name, term.component);
    // Cooperative groups find the grid's barrier through this pair.
    const bool is_barrier = name == "%envreg1" || name == "%envreg2";
    if (name == "%reserved_smem_offset_1") {
      kernel_.shared_layout.open_scratch();
    } else if (!is_barrier && is_other_special(name)) {
      return {.opaque = name};
    }
    const auto [entry, fresh] = specials_.try_emplace(name, kernel_.slot_count);
    if (fresh) ++kernel_.slot_count;
    if (name == "_") return {.slot = entry->second, .register_bits = 64};
    const auto barrier = [offset = module_.grid_barrier.offset,
                          shift = name == "%envreg1" ? 32 : 0](const Warp& warp, unsigned) {
      return (warp.grid.variables.storage().address() + offset) >> shift;
    };
    if (fresh)
      kernel_.bindings.push_back({entry->second, is_barrier ? barrier : special_register(term)});
    return {.slot = entry->second};
  }

  const ModuleSyntax& module_;
  Kernel& kernel_;
  Budget& budget_;
  Routine* routine_ = nullptr;  ///< Null in the kernel's own code.
  std::uint32_t start_ = 0;
  std::map<std::pair<const Declaration*, std::uint64_t>, Slot> slots_;
  std::map<std::string, Slot> specials_;
  std::map<Word, Slot> constants_;
};

}  // namespace

void link(const ModuleSyntax& module, const Function& entry, Kernel& kernel, Budget& budget) {
  Linker(module, kernel, budget).run(entry);
}

}  // namespace estoc::sim
