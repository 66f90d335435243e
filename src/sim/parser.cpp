// The grammar of a PTX module: directives, declarations and statements.
#include <bit>
#include <charconv>
#include <cstring>
#include <utility>

#include "aligned_bytes.hpp"
#include "fault.hpp"
#include "lexer.hpp"
#include "syntax.hpp"

namespace estoc::sim {
namespace {

using enum Token::Class;

constexpr std::uint64_t max_variable_bytes = std::uint64_t{1} << 26;
constexpr std::uint64_t max_parameter_bytes = 32764;
constexpr std::uint64_t max_alignment = AlignedBytes::alignment;
constexpr std::uint64_t max_count = std::uint64_t{1} << 31;
constexpr int max_nesting = 64;
constexpr std::size_t max_text_bytes = std::size_t{1} << 26;
constexpr std::size_t max_modifiers = 32;
constexpr std::size_t max_kernels = std::size_t{1} << 14;
/// An access that overruns a module's variable by less than this touches no other.
constexpr Word gap_between_variables = 64;

std::optional<Space> space_named(std::string_view directive) {
  if (directive == ".global") return Space::global;
  if (directive == ".const") return Space::constant;
  if (directive == ".shared") return Space::shared;
  if (directive == ".local") return Space::local;
  if (directive == ".param") return Space::parameter;
  return std::nullopt;
}

class Parser {
 public:
  explicit Parser(std::string_view ptx) : lexer_(ptx) {}

  Program run() {
    if (lexer_.peek().text != ".version") lexer_.unexpected("'.version'");
    module_.grid_barrier = {.bytes = 8, .alignment = 8};
    initialise("%envreg", module_.grid_barrier, {});
    while (!lexer_.at(end)) module_directive();
    Budget linked;
    for (const Function& entry : entries_) {
      link(module_, entry, program_.kernels.find(entry.name)->second, linked);
    }
    return std::move(program_);
  }

 private:
  void module_directive() {
    const bool external = lexer_.accept(".extern");
    if (lexer_.accept(".visible") || lexer_.accept(".weak") || lexer_.accept(".common")) return;
    if (const auto space = space_named(lexer_.peek().text)) {
      if (space == Space::local || space == Space::parameter) lexer_.unexpected("a directive");
      variables(*space, external);
    } else if (lexer_.accept(".version")) {
      lexer_.expect(number, "a version");
    } else if (lexer_.accept(".target")) {
      names();
    } else if (lexer_.accept(".address_size")) {
      lexer_.expect("64");
    } else if (lexer_.accept(".file")) {
      const std::uint64_t index = lexer_.integer();
      const std::string_view quoted = lexer_.expect(string, "a file name");
      program_.files[index] = quoted.substr(1, quoted.size() - 2);
      while (lexer_.accept(",")) lexer_.integer();
    } else if (lexer_.accept(".section")) {
      skip_past("}");
    } else if (lexer_.accept(".pragma")) {
      skip_past(";");
    } else if (lexer_.accept(".alias")) {
      declare(lexer_.expect(name, "a function's name"), {});
      skip_past(";");
    } else if (lexer_.accept(".entry")) {
      entry();
    } else if (lexer_.accept(".func")) {
      device_function();
    } else {
      lexer_.unexpected("a directive");
    }
  }

  void spend() { budget_.spend(1, lexer_.peek().line); }

  void skip_past(std::string_view text) {
    while (lexer_.next().text != text) {
    }
  }

  void skip_parentheses() {
    lexer_.expect("(");
    for (int depth = 1; depth > 0;) {
      const std::string_view text = lexer_.next().text;
      depth += static_cast<int>(text == "(") - static_cast<int>(text == ")");
    }
  }

  std::vector<std::string_view> names() {
    std::vector<std::string_view> list{lexer_.expect(name, "a name")};
    while (lexer_.accept(",")) list.push_back(lexer_.expect(name, "a name"));
    return list;
  }

  void declare(std::string_view identifier, Declaration declaration) {
    spend();
    const bool fresh =
        module_.scopes[scope_].names.insert_or_assign(identifier, std::move(declaration)).second;
    if (!fresh && scope_ != 0) {
      malformed(lexer_.peek().line, join("'", identifier, "' is declared twice"));
    }
  }

  void open_scope() {
    spend();
    module_.scopes.push_back({scope_, {}});
    scope_ = module_.scopes.size() - 1;
  }

  /// Reads `(item, item)`, if there is a list.
  void list(const auto& item) {
    if (!lexer_.accept("(") || lexer_.accept(")")) return;
    for (bool more = true; more; more = lexer_.accept(",")) item();
    lexer_.expect(")");
  }

  /// Reads what follows a function's parameters, and leaves its scope.
  void finish(Function& function, Kernel& kernel) {
    while (lexer_.at(dotted)) attribute(kernel);
    function.scope = scope_;
    if (!lexer_.accept(";")) body();
    function.statements = std::exchange(statements_, {});
    scope_ = 0;
    source_ = -1;
  }

  void device_function() {
    if (lexer_.accept(".attribute")) skip_parentheses();
    Function function;
    open_scope();
    list([&] { function.results.push_back(function_parameter()); });
    function.name = lexer_.expect(name, "a function's name");
    list([&] { function.parameters.push_back(function_parameter()); });
    Kernel unused;
    finish(function, unused);
    Declaration& declaration = module_.scopes[0].names[function.name];
    if (declaration.category != Declaration::Class::function) {
      declaration = {.category = Declaration::Class::function,
                     .position = module_.functions.size()};
      module_.functions.emplace_back();
    }
    if (!function.statements.empty()) module_.functions[declaration.position] = std::move(function);
  }

  std::string_view function_parameter() {
    Declaration declaration{.category = Declaration::Class::registers};
    std::string_view identifier;
    if (lexer_.accept(".reg")) {
      declaration.bits = register_bits();
      identifier = lexer_.expect(name, "a register's name");
    } else {
      lexer_.expect(".param");
      declaration = {.category = Declaration::Class::variable,
                     .variable = element_of(Space::local).first};
      identifier = declarator(declaration.variable);
    }
    declare(identifier, declaration);
    return identifier;
  }

  void entry() {
    Function function{lexer_.expect(name, "a kernel's name")};
    const int line = lexer_.peek().line;
    declare(function.name, {});
    Kernel kernel;
    open_scope();
    list([&] { kernel_parameter(kernel); });
    finish(function, kernel);
    if (function.statements.empty()) return;
    if (!program_.kernels.emplace(function.name, std::move(kernel)).second) {
      malformed(line, join("'", function.name, "' is defined twice"));
    }
    if (entries_.size() == max_kernels) {
      malformed(line, join("there are more than ", max_kernels, " kernels"));
    }
    entries_.push_back(std::move(function));
  }

  void kernel_parameter(Kernel& kernel) {
    lexer_.expect(".param");
    auto [variable, element] = element_of(Space::parameter);
    const std::string_view identifier = declarator(variable);
    variable.offset = round_up(kernel.parameter_bytes, variable.alignment);
    kernel.parameter_bytes = variable.offset + variable.bytes;
    if (kernel.parameter_bytes > max_parameter_bytes) {
      malformed(lexer_.peek().line, join("parameters exceed ", max_parameter_bytes, " bytes"));
    }
    kernel.parameters.push_back({variable.offset, variable.bytes, element.name});
    declare(identifier, {.category = Declaration::Class::variable, .variable = variable});
  }

  void attribute(Kernel& kernel) {
    if (lexer_.accept(".pragma")) {
      skip_past(";");
      return;
    }
    Dim3& values = kernel.attributes[std::string(lexer_.next().text)] = {};
    for (unsigned* value : {&values.x, &values.y, &values.z}) {
      if (lexer_.at(number)) *value = static_cast<unsigned>(lexer_.bounded(max_count));
      lexer_.accept(",");
    }
  }

  Type type() {
    const auto found = lexer_.at(dotted) ? find_type(lexer_.peek().text.substr(1)) : std::nullopt;
    if (!found) lexer_.unexpected("a type");
    lexer_.next();
    return *found;
  }

  std::uint64_t alignment() {
    if (!lexer_.accept(".align")) return 0;
    const std::uint64_t value = lexer_.bounded(max_alignment);
    if (!std::has_single_bit(value)) {
      malformed(lexer_.peek().line, "an alignment must be a power of two");
    }
    return value;
  }

  unsigned vector_length() {
    if (lexer_.accept(".v2")) return 2;
    return lexer_.accept(".v4") ? 4 : 1;
  }

  /// Reads `.align 16 .b8` and the like, as a variable of one element.
  std::pair<Variable, Type> element_of(Space space) {
    if (lexer_.accept(".attribute")) skip_parentheses();
    const std::uint64_t stated = alignment();
    const unsigned count = vector_length();
    const Type element = type();
    if (lexer_.accept(".ptr")) {
      if (space_named(lexer_.peek().text)) lexer_.next();
      alignment();
    }
    const std::uint64_t bytes = std::max(element.bytes(), 1U) * count;
    return {{space, bytes, std::max(stated, bytes)}, element};
  }

  std::string_view declarator(Variable& variable) {
    const std::string_view identifier = lexer_.expect(name, "a name");
    while (lexer_.accept("[")) {
      const std::uint64_t limit = max_variable_bytes / std::max<std::uint64_t>(variable.bytes, 1);
      variable.bytes *= lexer_.at(number) ? lexer_.bounded(limit) : 0;
      lexer_.expect("]");
    }
    return identifier;
  }

  void variables(Space space, bool external = false) {
    lexer_.next();
    if (lexer_.accept(".texref") || lexer_.accept(".samplerref") || lexer_.accept(".surfref")) {
      declare(lexer_.expect(name, "a name"), {});
      skip_past(";");
      return;
    }
    const auto [element, element_type] =
        element_of(space == Space::parameter ? Space::local : space);
    for (bool more = true; more; more = lexer_.accept(",")) {
      Variable variable = element;
      const std::string_view identifier = declarator(variable);
      if (space != Space::global && space != Space::constant) {
        declare(identifier, {.category = Declaration::Class::variable, .variable = variable});
      } else if (external) {
        module_.scopes[0].names.try_emplace(identifier);
      } else {
        initialise(identifier, variable, element_type);
      }
    }
    lexer_.expect(";");
  }

  /// Gives a module's variable its place, its name and its value.
  void initialise(std::string_view identifier, Variable& variable, const Type& element) {
    std::vector<std::byte>& image = program_.image;
    variable.offset = round_up(image.size() + gap_between_variables, variable.alignment);
    declare(identifier, {.category = Declaration::Class::variable, .variable = variable});
    image.resize(variable.offset);
    bool usable = true;
    if (lexer_.accept("=")) {
      for (int depth = 0, values = 0; depth > 0 || values == 0;) {
        if (lexer_.accept("{")) {
          ++depth;
        } else if (depth > 0 && lexer_.accept("}")) {
          --depth;
          values = 1;
        } else if (depth == 0 || !lexer_.accept(",")) {
          usable = initial_value(element) && usable;
          values = 1;
        }
      }
    }
    variable.bytes = std::max(variable.bytes, image.size() - variable.offset);
    if (variable.offset + variable.bytes > max_variable_bytes) {
      malformed(lexer_.peek().line, join("variables exceed ", max_variable_bytes, " bytes"));
    }
    image.resize(variable.offset + variable.bytes);
    program_.variables.push_back(
        {std::string(identifier), variable.space, variable.offset, variable.bytes});
    if (!usable) module_.scopes[scope_].names[identifier] = {};
  }

  /// Appends a number, an address, or a byte of one as in `0xff00(generic(name) + 4)`. False for
  /// the address of something that the simulator lacks.
  bool initial_value(const Type& element) {
    Word word = 0;
    bool masked = false;
    if (!lexer_.at(name)) {
      word = term().as(element);
      masked = lexer_.accept("(");
    }
    bool usable = true;
    if (masked || lexer_.at(name)) {
      const unsigned shift = masked ? static_cast<unsigned>(std::countr_zero(word)) % 64 : 0;
      const bool generic = lexer_.accept("generic") && lexer_.accept("(");
      const std::string_view target = lexer_.expect(name, "a name");
      if (generic) lexer_.expect(")");
      const Word addend = lexer_.accept("+") ? lexer_.integer() : 0;
      if (masked) lexer_.expect(")");
      const Declaration& found = module_.scopes[0].names[target];
      word = function_address(found.position) >> shift;
      if (found.category == Declaration::Class::function) {
        module_.stored_functions.insert(found.position);
      } else if (found.category == Declaration::Class::variable &&
                 found.variable.space != Space::shared) {
        program_.relocations.push_back(
            {program_.image.size(), element.bytes(), found.variable.offset + addend, shift});
      } else {
        usable = false;
      }
    }
    const auto bytes = std::bit_cast<std::array<std::byte, sizeof word>>(word);
    program_.image.insert(program_.image.end(), bytes.begin(), bytes.begin() + element.bytes());
    return usable;
  }

  unsigned register_bits() {
    return lexer_.accept(".b128") ? 128 : std::max(type().bytes() * 8, 1U);
  }

  void registers() {
    const auto category =
        vector_length() == 1 ? Declaration::Class::registers : Declaration::Class::opaque;
    const unsigned bits = register_bits();
    for (bool more = true; more; more = lexer_.accept(",")) {
      const std::string_view identifier = lexer_.expect(name, "a register's name");
      Declaration declaration{.category = category, .bits = bits};
      if (lexer_.accept("<")) {
        declaration.range = lexer_.bounded(max_count);
        lexer_.expect(">");
      }
      declare(identifier, declaration);
    }
    lexer_.expect(";");
  }

  void body() {
    lexer_.expect("{");
    for (int depth = 1; depth > 0;) {
      if (lexer_.accept("{")) {
        if (++depth > max_nesting) malformed(lexer_.peek().line, "braces nest too deeply");
        open_scope();
      } else if (lexer_.accept("}")) {
        if (--depth > 0) scope_ = module_.scopes[scope_].parent;
      } else if (const auto space = space_named(lexer_.peek().text)) {
        variables(*space);
      } else if (lexer_.accept(".reg")) {
        registers();
      } else if (lexer_.accept(".loc")) {
        location();
      } else if (lexer_.accept(".pragma")) {
        skip_past(";");
      } else if (!lexer_.accept(";")) {
        statement();
      }
    }
    statements_.push_back({"ret", {}, {}, {}, scope_, lexer_.peek().line, source_});
  }

  void location() {
    using Position = std::array<std::uint64_t, 3>;
    const auto position = [this] {
      return Position{lexer_.integer(), lexer_.integer(), lexer_.integer()};
    };
    const Position here = position();
    SourceLine line{here[0], here[1]};
    if (lexer_.accept(",")) {
      skip_past("inlined_at");
      const auto caller = latest_source_.find(position());
      if (caller != latest_source_.end()) {
        // Past the limit, a line takes its caller's place in the chain.
        const SourceLine& outer = program_.sources[static_cast<std::size_t>(caller->second)];
        line.inlined_at = outer.depth < max_nesting ? caller->second : outer.inlined_at;
        line.depth = std::min(outer.depth + 1, max_nesting);
      }
    }
    source_ = latest_source_[here] = static_cast<int>(program_.sources.size());
    program_.sources.push_back(line);
  }

  void label(std::string_view identifier) {
    if (lexer_.accept(".branchtargets")) {
      declare(identifier, {.category = Declaration::Class::label_table, .labels = names()});
    } else if (lexer_.accept(".callprototype") || lexer_.accept(".calltargets")) {
      declare(identifier, {});
      skip_past(";");
    } else {
      declare(identifier, {.category = Declaration::Class::label, .position = statements_.size()});
    }
  }

  void statement() {
    spend();
    Statement result{{}, {}, {}, {}, scope_, lexer_.peek().line, source_};
    if (lexer_.accept("@")) result.guard = operand();
    result.mnemonic = lexer_.expect(name, "an instruction");
    if (!result.guard && lexer_.accept(":")) {
      label(result.mnemonic);
      return;
    }
    while (lexer_.at(dotted)) {
      if (result.modifiers.size() == max_modifiers) lexer_.unexpected("an operand");
      result.modifiers.push_back(lexer_.next().text.substr(1));
    }
    if (!lexer_.accept(";")) {
      result.operands.push_back(operand());
      while (lexer_.accept(",")) result.operands.push_back(operand());
      lexer_.expect(";");
    }
    statements_.push_back(std::move(result));
  }

  OperandSyntax operand() {
    OperandSyntax result;
    if (lexer_.accept("{")) {
      result.shape = Shape::list;
      terms_until("}", result);
    } else if (lexer_.accept("(")) {
      result.shape = Shape::list;
      terms_until(")", result);
    } else if (lexer_.accept("[")) {
      result.shape = Shape::address;
      result.terms.push_back(term());
      while (lexer_.accept("+") || lexer_.peek().text == "-") result.offset += lexer_.integer();
      if (lexer_.accept(",")) {
        lexer_.expect("{");
        terms_until("}", result);
      }
      lexer_.expect("]");
    } else {
      result.negated = lexer_.accept("!");
      result.terms.push_back(term());
      if (lexer_.accept("+")) result.offset = lexer_.integer();
      if (lexer_.accept("|")) {
        result.shape = Shape::pair;
        result.terms.push_back(term());
      }
    }
    return result;
  }

  void terms_until(std::string_view closer, OperandSyntax& result) {
    if (lexer_.accept(closer)) return;
    result.terms.push_back(term());
    while (lexer_.accept(",")) result.terms.push_back(term());
    lexer_.expect(closer);
  }

  Term term() {
    if (scope_ != 0) spend();
    Term result;
    if (lexer_.at(name)) {
      result.name = lexer_.next().text;
      if (lexer_.at(dotted)) result.component = lexer_.next().text;
      return result;
    }
    const bool negative = lexer_.accept("-");
    if (!lexer_.at(number)) lexer_.unexpected("an operand");
    const std::string_view text = lexer_.peek().text;
    const int prefix = text.size() > 2 && text[0] == '0' ? text[1] | ' ' : 0;
    std::from_chars_result parsed{};
    if (prefix == 'f' || prefix == 'd') {
      parsed = std::from_chars(text.begin() + 2, text.end(), result.integer, 16);
      if (negative) result.integer ^= Word{1} << (prefix == 'f' ? 31 : 63);
      result.single = prefix == 'f';
      result.real = result.single ? std::bit_cast<float>(static_cast<std::uint32_t>(result.integer))
                                  : std::bit_cast<double>(result.integer);
    } else if (text.contains('.')) {
      double value = 0;
      parsed = std::from_chars(text.begin(), text.end(), value);
      result.real = negative ? -value : value;
    } else {
      result.integer = negative ? 0 - lexer_.integer() : lexer_.integer();
      return result;
    }
    if (parsed.ec != std::errc{} || parsed.ptr != text.end()) lexer_.unexpected("a number");
    lexer_.next();
    return result;
  }

  Lexer lexer_;
  Budget budget_;
  Program program_;
  ModuleSyntax module_;
  std::vector<Function> entries_;
  std::size_t scope_ = 0;
  std::vector<Statement> statements_;
  std::map<std::array<std::uint64_t, 3>, int> latest_source_;
  int source_ = -1;
};

}  // namespace

Program parse(std::string_view ptx) {
  if (ptx.size() > max_text_bytes) {
    malformed(1, join("the text has ", ptx.size(), " bytes, and the limit is ", max_text_bytes));
  }
  return Parser(ptx).run();
}

std::string Program::place(const Instruction& instruction) const {
  std::string text;
  for (int index = instruction.source; index >= 0;) {
    const SourceLine& source = sources[static_cast<std::size_t>(index)];
    const auto file = files.find(source.file);
    if (file != files.end() && source.line != 0) {
      // A toolkit's headers nest deep, and their folders would bury the caller's own line.
      const std::string& path = file->second;
      const bool shortened = source.inlined_at >= 0 && path.starts_with('/');
      text += join(text.empty() ? "" : " < ", path.substr(shortened ? path.rfind('/') + 1 : 0), ":",
                   source.line);
    }
    index = source.inlined_at;
  }
  return text.empty() ? join("PTX line ", instruction.ptx_line) : text;
}

}  // namespace estoc::sim
