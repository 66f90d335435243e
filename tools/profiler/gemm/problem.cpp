// Makes problems of the flags' values, counts their work, and spells them as the library's calls.
#include "profiler/gemm/problem.hpp"

#include <algorithm>
#include <utility>

#include "profiler/text.hpp"

namespace estoc::profiler {
namespace {

FormatPattern pattern_of(const Problem& problem, const std::string& operand) {
  if (!problem.contains(operand)) return {};
  FormatPattern pattern = parse_format(operand, problem.at(operand));
  if (operand == "C" && pattern.type == "void") pattern.type = "";
  return pattern;
}

std::vector<Format> formats_of(const FormatPattern& pattern, Format otherwise) {
  std::vector types{DataType::f16, DataType::bf16, DataType::f32};
  if (pattern.type != "*")
    types = {pattern.type.empty() ? otherwise.type : type_named(pattern.type)};
  std::vector<Format> formats;
  for (const DataType type : types) {
    if (pattern.layout == "*") formats.push_back({type, false});
    formats.push_back(
        {type, pattern.layout.empty() ? otherwise.row_major : pattern.layout != "column"});
  }
  return formats;
}

void arrange(GemmProblem& gemm, const GroupSizes& groups) {
  const auto share = [&](int64_t GroupSize::* side) {
    return std::ranges::count(groups, groups[0].*side, side) == std::ssize(groups);
  };
  gemm.groups = groups;
  gemm.arrangement = Arrangement::list;
  if (share(&GroupSize::n) && share(&GroupSize::m)) gemm.arrangement = Arrangement::k;
  if (share(&GroupSize::n) && share(&GroupSize::k)) gemm.arrangement = Arrangement::rows;
  gemm.m = gemm.n = gemm.k = 0;
  for (const auto& [m, n, k] : groups) {
    gemm.m = gemm.arrangement == Arrangement::rows ? gemm.m + m : std::max(gemm.m, m);
    gemm.n = std::max(gemm.n, n);
    gemm.k = gemm.arrangement == Arrangement::k ? gemm.k + k : std::max(gemm.k, k);
  }
}

/// The total of `amount(m, n, k)` over the groups, or its value for one plain product.
template <class Amount>
double total(const GemmProblem& gemm, const Amount& amount) {
  double sum = gemm.is_grouped() ? 0 : amount(gemm.m, gemm.n, gemm.k);
  for (const auto& [m, n, k] : gemm.groups) sum += amount(m, n, k);
  return sum;
}

double operand_bytes(const GemmProblem& gemm, double m, double n, double k) {
  const auto of = [](Format format, double elements) {
    return elements * bits_of(format.type) / 8;
  };
  const double matrices = of(gemm.a, m * k) + gemm.epilogue.products * of(gemm.b, k * n) +
                          of(gemm.d, m * n) + (gemm.beta == 0 ? 0 : of(gemm.c, m * n));
  return gemm.batch_count * matrices + (gemm.epilogue.has_bias ? of(gemm.d, n) : 0);
}

std::string count_text(const GemmProblem& gemm) {
  if (!gemm.is_grouped()) return gemm.batch_count > 1 ? text(gemm.batch_count, " of ") : "";
  const std::size_t count = gemm.groups.size();
  if (gemm.arrangement == Arrangement::list) return text("a list of ", count, " within ");
  return text(count, count == 1 ? " group of " : " groups of ",
              gemm.arrangement == Arrangement::rows ? "rows" : "K", " in ");
}

}  // namespace

std::vector<GemmProblem> gemm_problems(const Problem& problem, const GroupSizes& groups) {
  GemmProblem gemm;
  for (const auto& [name, size] :
       {std::pair("m", &gemm.m), std::pair("n", &gemm.n), std::pair("k", &gemm.k),
        std::pair("batch_count", &gemm.batch_count)}) {
    if (problem.contains(name)) *size = integer_of(name, problem.at(name), 0);
  }
  for (const auto& [name, factor] :
       {std::pair("alpha", &gemm.alpha), std::pair("beta", &gemm.beta)}) {
    if (problem.contains(name)) *factor = real_of(name, problem.at(name));
  }
  if (!groups.empty()) arrange(gemm, groups);
  for (const NamedEpilogue& named : named_epilogues()) {
    if (problem.contains("epilogue") && problem.at("epilogue") == named.name) gemm.epilogue = named;
  }
  if (gemm.beta != 0 && problem.contains("C") && problem.at("C").starts_with("void")) {
    fail("C is void, so beta must be 0");
  }

  FormatPattern a = pattern_of(problem, "A");
  FormatPattern b = pattern_of(problem, "B");
  FormatPattern c = pattern_of(problem, "C");
  FormatPattern d = pattern_of(problem, "D");
  if (a.type.empty()) a.type = std::exchange(b.type, "");
  if (d.type.empty()) d.type = std::exchange(c.type, "");
  if (d.layout.empty()) d.layout = std::exchange(c.layout, "");
  // Without a C, its wildcards would only repeat the problem.
  if (gemm.beta == 0) c = {replace_all(c.type, "*", ""), replace_all(c.layout, "*", "")};

  std::vector<GemmProblem> all;
  for (const Format of_a : formats_of(a, {})) {
    for (const Format of_b : formats_of(b, {of_a.type, false})) {
      for (const Format of_d : formats_of(d, {of_a.type, true})) {
        for (const Format of_c : formats_of(c, of_d)) {
          std::tie(gemm.a, gemm.b, gemm.c, gemm.d) = std::tie(of_a, of_b, of_c, of_d);
          all.push_back(gemm);
        }
      }
    }
  }
  return all;
}

double GemmProblem::bytes() const {
  return total(*this, [this](double rows, double columns, double inner) {
    return rows * columns == 0 ? 0 : operand_bytes(*this, rows, columns, inner);
  });
}

double GemmProblem::stored_bytes() const {
  return total(*this, std::bind_front(operand_bytes, std::cref(*this)));
}

double GemmProblem::flops() const {
  return total(*this, [this](double rows, double columns, double inner) {
    return 2.0 * epilogue.products * batch_count * rows * columns * (inner + 1);
  });
}

std::string GemmProblem::label() const {
  const auto letter = [](Format format) { return format.row_major ? "r" : "c"; };
  return text(count_text(*this), m, "x", n, "x", k, " ", to_string(a.type),
              b.type != a.type ? "*" + to_string(b.type) : "",
              d.type != a.type ? "->" + to_string(d.type) : "", " ", letter(a), letter(b),
              letter(d), alpha != 1 ? " alpha=" + exact(alpha) : "",
              beta != 0 ? " beta=" + exact(beta) : "",
              beta != 0 && c != d ? " C=" + to_string(c) : "",
              epilogue.is_none() ? "" : " " + epilogue.name);
}

std::vector<GemmProblem> GemmProblem::products() const {
  if (arrangement != Arrangement::list) return {*this};
  std::vector<GemmProblem> all;
  all.reserve(groups.size());
  for (const GroupSize& group : groups)
    all.push_back({group.m, group.n, group.k, 1, a, b, c, d, alpha, beta, epilogue});
  return all;
}

std::vector<int64_t> GemmProblem::ends() const {
  std::vector<int64_t> all;
  all.reserve(groups.size());
  for (int64_t end = 0; const GroupSize& group : groups)
    all.push_back(end += arrangement == Arrangement::rows ? group.m : group.k);
  return all;
}

OperandViews GemmProblem::shapes() const {
  if (stored_bytes() > 0x1p60)
    fail("the operands take ", significant(stored_bytes(), 3), " bytes; no memory is that large");
  const int64_t count = std::ssize(groups);
  const int64_t of_b = arrangement == Arrangement::rows ? count : batch_count;
  const int64_t of_d = arrangement == Arrangement::k ? count : batch_count;
  return {.a = dense_shape(a, batch_count, m, k),
          .b = dense_shape(b, of_b, k, n),
          .second_b = dense_shape(b, epilogue.products > 1 ? of_b : 0, k, n),
          .c = dense_shape(c, beta != 0 ? of_d : 0, m, n),
          .bias = dense_shape({d.type}, epilogue.has_bias ? std::max<int64_t>(count, 1) : 0, 1, n),
          .d = dense_shape(d, of_d, m, n),
          .ends = TensorView<int64_t, 1>{nullptr, {count}, {1}}};
}

GemmCall GemmProblem::call(const GemmTuning& tuning, OperandViews views) const {
  const auto drop_batch = [](auto&... each) { ((each = runtime::remove_axis(each, 0)), ...); };
  if (arrangement == Arrangement::rows) drop_batch(views.a, views.c, views.d);
  if (arrangement == Arrangement::k) drop_batch(views.a, views.b, views.second_b);
  GemmCall call{views.a,
                views.b,
                views.d,
                {.alpha = alpha, .beta = beta, .epilogue = epilogue.traced, .tuning = tuning}};
  if (beta != 0) call.options.c = views.c;
  if (epilogue.products > 1) call.b.push_back(views.second_b);
  if (epilogue.has_bias) call.options.args = {is_grouped() ? per_group(views.bias) : views.bias};
  if (is_grouped()) call.grouping = {.ends = views.ends};
  return call;
}

}  // namespace estoc::profiler
