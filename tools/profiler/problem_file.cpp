// Finds the header and the separator of a table of problems, and reads its rows.
#include "profiler/problem_file.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "profiler/scalar.hpp"
#include "profiler/text.hpp"

namespace estoc::profiler {
namespace {

using Role = Argument::Role;

constexpr int most_title_rows = 50;

/// Reads the rows of a CSV one at a time.
class Rows {
 public:
  Rows(std::string_view text, char separator) : rest_(text), separator_(separator) {}

  /// Moves to the next row that is not blank, a comment or decoration. False at the end.
  bool next() {
    while (!rest_.empty()) {
      line = next_line_;
      cells.clear();
      if (rest_[0] == '#' && !cells_in_comments) {
        rest_.remove_prefix(std::min(rest_.find('\n'), rest_.size()));
      }
      while (read_cell()) {
      }
      ++next_line_;
      while (!cells.empty() && cells.back().empty()) cells.pop_back();
      if (!is_decoration()) return true;
    }
    return false;
  }

  [[nodiscard]] char separator() const { return separator_; }

  std::vector<std::string> cells;
  int64_t line = 0;
  bool unclosed = false;          ///< A quote runs to the end of the file.
  bool cells_in_comments = true;  ///< Headers and tags may start with `#`.

 private:
  /// Nothing at all, a Markdown fence, or the rule below a table's header.
  [[nodiscard]] bool is_decoration() const {
    const auto is_rule = [](const std::string& cell) {
      return cell.find_first_not_of("-=:+") == cell.npos;
    };
    return std::ranges::all_of(cells, is_rule) || cells[0].starts_with("```");
  }

  /// False after a row's last cell.
  bool read_cell() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(' '), rest_.size()));
    std::string cell;
    if (rest_.starts_with('"')) read_quoted(cell);
    const std::size_t end =
        std::min(rest_.find_first_of(std::string{separator_, '\n'}), rest_.size());
    cell += rest_.substr(0, end);
    for (const char* space : {"\u00a0", "\u202f", "\u2009"}) cell = replace_all(cell, space, " ");
    cells.emplace_back(trim(cell));
    const bool more = end < rest_.size() && rest_[end] == separator_;
    rest_.remove_prefix(std::min(end + 1, rest_.size()));
    return more;
  }

  void read_quoted(std::string& cell) {
    while (rest_.starts_with('"')) {
      const std::size_t end = rest_.find('"', 1);
      unclosed = end == std::string_view::npos;
      cell += rest_.substr(1, end - 1);
      rest_.remove_prefix(unclosed ? rest_.size() : end + 1);
      if (rest_.starts_with('"')) cell += '"';
    }
    next_line_ += std::ranges::count(cell, '\n');
  }

  std::string_view rest_;
  char separator_;
  int64_t next_line_ = 1;
};

const Argument* column_argument(std::span<const Argument> arguments, std::string_view heading) {
  heading.remove_prefix(std::min(heading.find_first_not_of("#- "), heading.size()));
  return heading.empty() || heading.size() > 64 ? nullptr : find_argument(arguments, heading);
}

/// The reader, at the row that names the most arguments under any separator.
Rows find_header(const ProblemTable& table, std::span<const Argument> arguments) {
  std::optional<Rows> best;
  std::size_t most_known = 0;
  for (const char separator : {',', ';', '\t', '|', ' '}) {
    Rows rows(table.text, separator);
    for (int row = 0; row <= most_title_rows && rows.next(); ++row) {
      std::set<const Argument*> known{nullptr};
      for (const auto& cell : rows.cells) known.insert(column_argument(arguments, cell));
      // Prose has spaces too, so they separate only where nothing else does.
      if (known.size() - 1 <= most_known ||
          (separator == ' ' && best && best->separator() != ' ')) {
        continue;
      }
      most_known = known.size() - 1;
      best = rows;
    }
  }
  if (best) return *best;
  if (trim(table.text).empty()) fail(table.name, " is empty");
  fail(table.name, ", line 1: there is no header; a row must name the columns, such as m,n,k");
}

bool is_digits(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

/// Whether `number` is digits in groups of three, such as 1,048,576.
bool is_grouped(const std::string& number, char mark) {
  const auto groups = split(number, mark);
  const auto is_three = [](const std::string& group) {
    return group.size() == 3 && is_digits(group);
  };
  return groups.size() > 1 && is_digits(groups[0]) && groups[0].size() <= 3 &&
         groups[0][0] != '0' && std::all_of(groups.begin() + 1, groups.end(), is_three);
}

/// A number as the command line spells it. Any other text comes back for the usual complaint.
std::string plain_number(const std::string& subject, const std::string& cell, bool whole,
                         char separator) {
  std::string number = replace_all(replace_all(cell, "\u2212", "-"), "\u2019", "'");
  const std::string sign =
      number.starts_with('-') || number.starts_with('+') ? number.substr(0, 1) : "";
  number.erase(0, sign.size());
  const std::size_t last_mark = number.find_last_of(".,");
  const std::string before = number.substr(0, last_mark);
  const std::string after = last_mark == std::string::npos ? "" : number.substr(last_mark + 1);

  for (const char mark : {',', '.', ' ', '\'', '_'}) {
    const auto without_marks = [&](const std::string& digits) {
      return sign + replace_all(digits, std::string(1, mark), "");
    };
    if (is_grouped(number, mark)) {
      // One mark before three digits may be a decimal one. Semicolons go with decimal commas.
      const bool may_be_decimal =
          is_digits(before) && is_digits(after) && (!whole || after == "000");
      const bool usual_decimal = mark == (separator == ';' ? ',' : '.');
      if (!may_be_decimal || (whole && mark == ',' && !usual_decimal)) return without_marks(number);
      if (!whole && usual_decimal) break;
      fail(subject, " is '", cell, "', which may be ", without_marks(number), " or ", sign, before,
           after == "000" ? "" : "." + after + "0", "; write it in one of those ways");
    }
    if (is_grouped(before, mark) && number[last_mark] != mark) {
      return plain_number(subject, without_marks(before) + "." + after + "0000", whole, ',');
    }
  }
  if (std::ranges::count(number, ',') == 1) number = replace_all(number, ",", ".");
  if (!whole) return sign + number;
  // Spreadsheets write 4096 as 4096.00 and as 4.096E+03.
  const auto value = to_real(sign + number);
  return value && *value == std::floor(*value) && *value < 0x1p53 ? fixed(*value, 0) : cell;
}

struct Header {
  std::vector<std::string> headings;
  std::vector<const Argument*> columns;  ///< Null for one that is not read.
  std::size_t kernel_column = -1;
  bool is_report = false;  ///< The profiler's output, which has a row for each kernel.
};

Header read_header(const ProblemTable& table, const Rows& rows, std::span<const Argument> arguments,
                   const Lists& given) {
  const std::string place = text(table.name, ", line ", rows.line, ": ");
  Header header{rows.cells, {}};
  header.is_report = std::ranges::count(rows.cells, "disposition", lower) > 0;
  std::vector<std::string> names;
  for (const Argument& argument : arguments) names.push_back(argument.name());

  for (const std::string& heading : header.headings) {
    const Argument* argument = column_argument(arguments, heading);
    const std::string small = lower(heading);
    if (header.is_report) {
      if (argument != nullptr && argument->role > Role::problem) argument = nullptr;
    } else if (small == kernel_key || (table.starts_with_kernels && header.columns.empty())) {
      header.kernel_column = header.columns.size();
      argument = nullptr;
    } else if (argument != nullptr && argument->role == Role::ignored) {
      note(text(place, "the column '", heading, "' has no effect: ", argument->help));
    } else if (argument == nullptr && !heading.empty()) {
      note(text(place, "the column '", heading, "' is not read", suggestion(heading, names)));
    }
    if (argument != nullptr && std::ranges::count(header.columns, argument) > 0) {
      fail(place, "two columns give ", argument->name());
    }
    if (argument != nullptr && given.contains(argument->name())) {
      note(
          text(place, "--", argument->name(), " holds only for rows that leave that column empty"));
    }
    header.columns.push_back(argument);
  }
  for (const Argument& argument : arguments) {
    if (argument.role == Role::size && !given.contains(argument.name()) &&
        std::ranges::count(header.columns, &argument) == 0) {
      fail(place, "the header has no column ", argument.name(), "; add one, or give --",
           argument.name());
    }
  }
  return header;
}

bool is_total(const std::string& label) {
  const std::string word = replace_all(lower(label), ":", "");
  return word == "total" || word == "totals" || word == "grand total" || word == "sum";
}

Lists read_row(const std::string& place, const Header& header, const Rows& rows, Lists lists) {
  if (rows.unclosed) fail(place, "a quote is never closed");
  if (rows.cells.size() > header.columns.size()) {
    fail(place, "the row has ", rows.cells.size(), " cells and the header has ",
         header.columns.size(), "; quote a cell that holds a '", std::string(1, rows.separator()),
         "'");
  }
  for (std::size_t column = 0; column < header.columns.size(); ++column) {
    const Argument* argument = header.columns[column];
    std::string cell = column < rows.cells.size() ? rows.cells[column] : "";
    if (column == header.kernel_column && !cell.empty()) lists[kernel_key] = cell;
    if (argument == nullptr) continue;
    const std::string subject = place + argument->name();
    if (cell.empty()) {
      if (argument->role == Role::size && !lists.contains(argument->name()))
        fail(subject, " is empty");
      continue;
    }
    const bool whole = argument->kind == Argument::Kind::integer;
    if (whole || argument->kind == Argument::Kind::real ||
        argument->kind == Argument::Kind::scalar) {
      if (!cell.contains(imaginary_mark))
        cell = plain_number(subject, cell, whole, rows.separator());
      if (cell.contains(',')) fail(subject, " is '", cell, "'; it must be one number");
    }
    check_list(*argument, subject, cell);
    lists[argument->name()] = cell;
  }
  return lists;
}

}  // namespace

std::vector<Lists> read_problems(const ProblemTable& table, std::span<const Argument> arguments,
                                 const Lists& given) {
  Rows rows = find_header(table, arguments);
  const Header header = read_header(table, rows, arguments, given);
  const int64_t header_line = rows.line;
  rows.cells_in_comments = header.is_report;
  std::vector<Lists> sweeps;
  std::set<Lists> seen;
  while (rows.next()) {
    if (rows.cells == header.headings) continue;
    const std::string place = text(table.name, ", line ", rows.line, ": ");
    if (is_total(rows.cells[0]) && !header.is_report) {
      note(text(place, "the row '", rows.cells[0],
                "' is taken for a sum of the others, and not run"));
      continue;
    }
    Lists lists = read_row(place, header, rows, given);
    if (!header.is_report || seen.insert(lists).second) sweeps.push_back(std::move(lists));
    if (sweeps.size() > most_problems) fail(table.name, " has over ", most_problems, " problems");
  }
  if (sweeps.empty()) fail(table.name, " has no problem below its header on line ", header_line);
  return sweeps;
}

}  // namespace estoc::profiler
