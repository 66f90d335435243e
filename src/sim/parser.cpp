// The grammar of a PTX module: directives, declarations and statements.
#include <bit>
#include <charconv>
#include <cstring>

#include "fault.hpp"
#include "lexer.hpp"
#include "syntax.hpp"

namespace estoc::sim {
namespace {

using enum Token::Class;

constexpr std::uint64_t max_variable_bytes = std::uint64_t{1} << 26;
constexpr std::uint64_t max_alignment = 4096;
constexpr std::uint64_t max_count = std::uint64_t{1} << 31;
constexpr int max_nesting = 256;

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
  explicit Parser(std::string_view ptx) : lexer_(ptx), scopes_(1) {}

  Program run() {
    if (lexer_.peek().text != ".version") lexer_.unexpected("'.version'");
    while (!lexer_.at(end)) module_directive();
    return std::move(program_);
  }

 private:
  void module_directive() {
    if (lexer_.accept(".visible") || lexer_.accept(".weak") || lexer_.accept(".extern")) return;
    if (const auto space = space_named(lexer_.peek().text)) {
      variables(*space);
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
    } else if (lexer_.accept(".entry")) {
      entry();
    } else if (lexer_.accept(".func")) {
      device_function();
    } else {
      lexer_.unexpected("a directive");
    }
  }

  void skip_past(std::string_view text) {
    while (lexer_.next().text != text) {
    }
  }

  std::vector<std::string_view> names() {
    std::vector<std::string_view> list{lexer_.expect(name, "a name")};
    while (lexer_.accept(",")) list.push_back(lexer_.expect(name, "a name"));
    return list;
  }

  void declare(std::string_view identifier, Declaration declaration) {
    const bool fresh =
        scopes_[scope_].names.insert_or_assign(identifier, std::move(declaration)).second;
    if (!fresh && scope_ != 0) {
      malformed(lexer_.peek().line, join("'", identifier, "' is declared twice"));
    }
  }

  void open_scope() {
    scopes_.push_back({scope_, {}});
    scope_ = scopes_.size() - 1;
  }

  /// Only kernels run, so a function's name is declared and the rest is passed over.
  void device_function() {
    if (lexer_.accept("(")) skip_past(")");
    declare(lexer_.expect(name, "a function's name"), {});
    for (int depth = 0;;) {
      const std::string_view text = lexer_.next().text;
      depth += static_cast<int>(text == "{") - static_cast<int>(text == "}");
      if (depth == 0 && (text == ";" || text == "}")) return;
    }
  }

  void entry() {
    const std::string_view kernel_name = lexer_.expect(name, "a kernel's name");
    declare(kernel_name, {});
    Kernel kernel;
    open_scope();
    if (lexer_.accept("(") && !lexer_.accept(")")) {
      for (bool more = true; more; more = lexer_.accept(",")) parameter(kernel);
      lexer_.expect(")");
    }
    while (lexer_.at(dotted)) attribute(kernel);
    if (!lexer_.accept(";")) {
      body();
      link(statements_, scopes_, kernel);
      program_.kernels[std::string(kernel_name)] = std::move(kernel);
    }
    statements_.clear();
    scopes_.resize(1);
    scope_ = 0;
    source_ = -1;
  }

  void parameter(Kernel& kernel) {
    lexer_.expect(".param");
    auto [variable, element] = element_of(Space::parameter);
    const std::string_view identifier = declarator(variable);
    variable.offset = round_up(kernel.parameter_bytes, variable.alignment);
    kernel.parameter_bytes = variable.offset + variable.bytes;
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

  /// Reads `.align 16 .b8` and the like, as a variable of one element.
  std::pair<Variable, Type> element_of(Space space) {
    const std::uint64_t stated = alignment();
    const Type element = type();
    if (lexer_.accept(".ptr")) {
      if (space_named(lexer_.peek().text)) lexer_.next();
      alignment();
    }
    const std::uint64_t bytes = std::max(element.bytes(), 1U);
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

  void variables(Space space) {
    lexer_.next();
    const auto [element, element_type] = element_of(space);
    for (bool more = true; more; more = lexer_.accept(",")) {
      Variable variable = element;
      const std::string_view identifier = declarator(variable);
      bool usable = space != Space::parameter;
      if (space == Space::global || space == Space::constant) {
        usable = initialise(variable, element_type);
      }
      declare(identifier,
              {.category = usable ? Declaration::Class::variable : Declaration::Class::opaque,
               .variable = variable});
    }
    lexer_.expect(";");
  }

  /// Gives a module variable its place and value. False if the value holds an address.
  bool initialise(Variable& variable, const Type& element) {
    auto& image = variable.space == Space::global ? program_.globals : program_.constants;
    variable.offset = round_up(image.size(), variable.alignment);
    image.resize(variable.offset);
    bool plain = true;
    if (lexer_.accept("=")) {
      while (lexer_.peek().text != ";") {
        if (lexer_.accept("{") || lexer_.accept("}") || lexer_.accept(",")) continue;
        plain = plain && !lexer_.at(name) && lexer_.peek().text != "(";
        if (!plain) {
          lexer_.next();
          continue;
        }
        const Term value = term();
        const Word word =
            value.real && element.is_float() ? from_double(element, *value.real) : value.integer;
        const auto bytes = std::bit_cast<std::array<std::byte, sizeof word>>(word);
        image.insert(image.end(), bytes.begin(), bytes.begin() + element.bytes());
      }
    }
    image.resize(std::max(image.size(), variable.offset + variable.bytes));
    if (image.size() > max_variable_bytes) {
      malformed(lexer_.peek().line, join("variables exceed ", max_variable_bytes, " bytes"));
    }
    return plain;
  }

  void registers() {
    const unsigned bits = lexer_.accept(".b128") ? 128 : std::max(type().bytes() * 8, 1U);
    for (bool more = true; more; more = lexer_.accept(",")) {
      const std::string_view identifier = lexer_.expect(name, "a register's name");
      Declaration declaration{.category = Declaration::Class::registers, .bits = bits};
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
        if (--depth > 0) scope_ = scopes_[scope_].parent;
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
    statements_.push_back({"exit", {}, {}, {}, scope_, lexer_.peek().line, source_});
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
      if (caller != latest_source_.end()) line.inlined_at = caller->second;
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
    Statement result{{}, {}, {}, {}, scope_, lexer_.peek().line, source_};
    if (lexer_.accept("@")) result.guard = operand();
    result.mnemonic = lexer_.expect(name, "an instruction");
    if (!result.guard && lexer_.accept(":")) {
      label(result.mnemonic);
      return;
    }
    while (lexer_.at(dotted)) result.modifiers.push_back(lexer_.next().text.substr(1));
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
      if (prefix == 'd') result.real = std::bit_cast<double>(result.integer);
    } else if (text.find('.') != std::string_view::npos) {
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
  Program program_;
  std::vector<Scope> scopes_;
  std::size_t scope_ = 0;
  std::vector<Statement> statements_;
  std::map<std::array<std::uint64_t, 3>, int> latest_source_;
  int source_ = -1;
};

}  // namespace

Program parse(std::string_view ptx) { return Parser(ptx).run(); }

std::string Program::place(const Instruction& instruction) const {
  std::string text;
  for (int index = instruction.source; index >= 0;) {
    const SourceLine& source = sources[static_cast<std::size_t>(index)];
    const auto file = files.find(source.file);
    if (file != files.end() && source.line != 0) {
      text += join(text.empty() ? "" : " < ", file->second, ":", source.line);
    }
    index = source.inlined_at;
  }
  return text.empty() ? join("PTX line ", instruction.ptx_line) : text;
}

}  // namespace estoc::sim
