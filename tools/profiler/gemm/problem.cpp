// Makes problems of the flags' values, counts their work, and spells them as the library's calls.
#include "profiler/gemm/problem.hpp"

#include <algorithm>
#include <utility>

#include "ops/factor.hpp"
#include "profiler/scalar.hpp"

namespace estoc::profiler {
namespace {

std::vector<Format> formats_of(const FormatPattern& pattern, Format otherwise) {
  using enum DataType;
  return profiler::formats_of(
      pattern, otherwise,
      std::array{f16, bf16, f32, e4m3, e5m2, i8, u8, i4, e2m1, i32, f64, c64, c128});
}

/// Fills in what follows from the formats of A and B. Packed operands lie along K.
void complete_factors(GemmProblem& gemm, const Problem& problem) {
  const bool coded = gemm.form(false).is_coded() || gemm.form(true).is_coded();
  const bool fp4 = gemm.a.type == DataType::e2m1 || gemm.b.type == DataType::e2m1;
  gemm.scales = coded ? Scales::block : Scales::none;
  read_choice(problem, "scales", scale_names, gemm.scales);
  gemm.block_k = gemm.scales == Scales::block
                     ? integer_or(problem, "block_k", fp4 ? 32 : 128, 1, INT64_MAX)
                     : 0;
  if (gemm.form(false).packing) gemm.a.row_major = true;
  if (gemm.form(true).packing) gemm.b.row_major = false;
}

/// As the library's result for a call that names no type.
DataType usual_result(const GemmProblem& gemm) {
  const DataType type = gemm.multiplied_type();
  if (bits_of(type) > 8) return type;
  return ops::is_int8(type) && gemm.scales == Scales::none ? DataType::i32 : DataType::bf16;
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
  const double matrices = gemm.form(false).bytes(m, k) +
                          gemm.epilogue.products * gemm.form(true).bytes(n, k) + of(gemm.d, m * n) +
                          (gemm.beta == 0 ? 0 : of(gemm.c, m * n));
  return gemm.batch_count * matrices + (gemm.epilogue.has_bias ? of(bias_format(gemm), n) : 0);
}

/// The rows and columns of a routine's A, and of its B, which has none if the routine takes none.
std::array<int64_t, 4> routine_sides(const GemmProblem& gemm, const BlasForm& blas) {
  if (!gemm.is_update()) return {gemm.k, gemm.k, gemm.m, gemm.n};
  return {gemm.n, gemm.k, takes_b(blas.routine) ? gemm.n : 0, gemm.k};
}

/// Unless `whole`, only a triangle of the square operand counts.
double routine_bytes(const GemmProblem& gemm, const BlasForm& blas, bool whole) {
  const auto [a_rows, a_columns, b_rows, b_columns] = routine_sides(gemm, blas);
  const auto elements = [](double rows, double columns, bool all) {
    return all ? rows * columns : rows * (rows + 1) / 2;
  };
  const double inputs =
      elements(a_rows, a_columns, whole || gemm.is_update()) + elements(b_rows, b_columns, true);
  const double d = elements(gemm.m, gemm.n, whole || !gemm.is_update());
  return double(gemm.batch_count) *
         (inputs * bytes_of(gemm.a.type) + d * bytes_of(gemm.d.type) * (gemm.beta == 0 ? 1 : 2));
}

/// What A is if no flag says.
Format usual_format(const GemmProblem& gemm) {
  if (!gemm.blas) return {};
  return {is_hermitian(gemm.blas->routine) ? DataType::c64 : DataType::f32, false};
}

void remove_batch_axis(ArrayView& view) { view = runtime::remove_axis(view, 0); }

void remove_batch_axis(Factor& factor) {
  remove_batch_axis(static_cast<ArrayView&>(factor));
  if (factor.scaling && factor.scaling->array) remove_batch_axis(*factor.scaling->array);
}

std::string count_text(const GemmProblem& gemm) {
  if (!gemm.is_grouped()) return gemm.batch_count > 1 ? text(gemm.batch_count, " of ") : "";
  const std::size_t count = gemm.groups.size();
  if (gemm.arrangement == Arrangement::list) return text("a list of ", count, " within ");
  return text(count, count == 1 ? " group of " : " groups of ",
              gemm.arrangement == Arrangement::rows ? "rows" : "K", " in ");
}

}  // namespace

FormatPattern pattern_of(const Problem& problem, const std::string& operand) {
  if (!problem.contains(operand)) return {};
  FormatPattern pattern = parse_format(operand, problem.at(operand));
  if (operand == "C" && pattern.type == "void") pattern.type = "";
  return pattern;
}

std::vector<GemmProblem> gemm_problems(const Problem& problem, const GroupSizes& groups) {
  return gemm_problems(problem,
                       {pattern_of(problem, "A"), pattern_of(problem, "B"),
                        pattern_of(problem, "C"), pattern_of(problem, "D")},
                       groups);
}

std::vector<GemmProblem> gemm_problems(const Problem& problem,
                                       std::array<FormatPattern, 4> patterns,
                                       const GroupSizes& groups) {
  GemmProblem gemm;
  for (const auto& [name, size] :
       {std::pair("m", &gemm.m), std::pair("n", &gemm.n), std::pair("k", &gemm.k),
        std::pair("batch_count", &gemm.batch_count)}) {
    if (problem.contains(name)) *size = integer_of(name, problem.at(name), 0);
  }
  for (const auto& [name, factor] :
       {std::pair("alpha", &gemm.alpha), std::pair("beta", &gemm.beta)}) {
    if (problem.contains(name)) *factor = scalar_of(name, problem.at(name));
  }
  if (!groups.empty()) arrange(gemm, groups);
  gemm.blas = blas_form(problem);
  if (gemm.blas) gemm.k = gemm.is_update() ? gemm.k : gemm.blas->left ? gemm.m : gemm.n;
  if (gemm.is_update()) gemm.m = gemm.n;
  read_choice(problem, "precision", precision_names, gemm.precision);
  read_choice(problem, "sparse", sparse_names, gemm.sparse);
  for (const NamedEpilogue& named : named_epilogues()) {
    if (says(problem, "epilogue", named.name)) gemm.epilogue = named;
  }
  if (gemm.beta != 0 && problem.contains("C") && problem.at("C").starts_with("void")) {
    fail("C is void, so beta must be 0");
  }

  auto& [a, b, c, d] = patterns;
  const bool b_has_4_bits = !b.type.empty() && b.type != "*" && bits_of(type_named(b.type)) == 4;
  if (a.type.empty() && !b_has_4_bits) a.type = std::exchange(b.type, "");
  if (d.type.empty()) d.type = std::exchange(c.type, "");
  if (gemm.blas && a.type.empty()) a.type = d.type;
  if (d.layout.empty()) d.layout = std::exchange(c.layout, "");
  // Without a C, its wildcards would only repeat the problem.
  if (gemm.beta == 0) c = {replace_all(c.type, "*", ""), replace_all(c.layout, "*", "")};

  std::vector<GemmProblem> all;
  for (const Format of_a : formats_of(a, usual_format(gemm))) {
    const DataType partner = bits_of(of_a.type) == 4 ? Format().type : of_a.type;
    for (const Format of_b : formats_of(b, {partner, gemm.is_update() && of_a.row_major})) {
      std::tie(gemm.a, gemm.b) = std::tie(of_a, of_b);
      complete_factors(gemm, problem);
      // A packed operand has one layout, which a wildcard must not repeat.
      if ((a.layout == "*" && gemm.a != of_a) || (b.layout == "*" && gemm.b != of_b)) continue;
      for (const Format of_d : formats_of(d, {usual_result(gemm), !gemm.blas})) {
        for (const Format of_c : formats_of(c, of_d)) {
          std::tie(gemm.c, gemm.d) = std::tie(of_c, of_d);
          all.push_back(gemm);
        }
      }
    }
  }
  return all;
}

Format bias_format(const GemmProblem& gemm) {
  return {gemm.d.type == DataType::i32 ? DataType::f32 : gemm.d.type};
}

FactorForm GemmProblem::form(bool of_b) const {
  const Format own = of_b ? b : a;
  const DataType other = (of_b ? a : b).type;
  FactorForm made{.format = own, .is_b = of_b};
  if (is_packed_for(other, own.type)) return made;
  made.block_lines = scales == Scales::row || scales == Scales::block ? 1 : 0;
  made.block_k = block_k;
  if (!is_packed_for(own.type, other)) {
    if (sparse == (of_b ? Sparse::b : Sparse::a)) made.packing = PackedFormat::sparse;
    if (scales != Scales::none) made.scale_type = DataType::f32;
    if (of_b && block_k > 0) made.block_lines = block_k;
  } else if (own.type == DataType::e2m1) {
    made.packing = block_k == 16 ? PackedFormat::nvfp4 : PackedFormat::mxfp4;
    made.scale_type = block_k == 16 ? DataType::e4m3 : DataType::f32;
  } else {
    made.packing = own.type == DataType::i4 ? PackedFormat::int4 : PackedFormat::int8;
    made.scale_type = other;
    made.has_unit_scales = scales == Scales::none;
  }
  return made;
}

void GemmProblem::refuse_tf32() const {
  if (std::ranges::count(std::array{a, b, c, d}, DataType::tf32, &Format::type) > 0)
    fail("tf32 is a precision, and not an operand's type; give f32 and --precision=tf32");
}

void GemmProblem::check_formats() const {
  refuse_tf32();
  const bool coded = form(false).is_coded() || form(true).is_coded();
  const auto [narrower, wider] = std::minmax({bits_of(a.type), bits_of(b.type)});
  if (blas && narrower < 16) fail("BLAS level 3 takes no narrow format");
  if (!coded && (narrower == 4 || (narrower == 8 && wider == 16))) {
    fail("A is ", to_string(a.type), " and B is ", to_string(b.type),
         "; packed weights must be s4, s8 or fe2m1, and the other operand f16 or bf16");
  }
  if (coded && sparse != Sparse::none) fail("a product with packed weights cannot also be sparse");
  if ((a.type == DataType::e2m1 || b.type == DataType::e2m1) && block_k != 32 && block_k != 16)
    fail("fe2m1 needs --scales=block, with a --block_k of 32 (MXFP4) or 16 (NVFP4)");
}

double GemmProblem::bytes() const {
  if (blas) return routine_bytes(*this, *blas, false);
  return total(*this, [this](double rows, double columns, double inner) {
    return rows * columns == 0 ? 0 : operand_bytes(*this, rows, columns, inner);
  });
}

double GemmProblem::stored_bytes() const {
  if (blas) return routine_bytes(*this, *blas, true);
  return total(*this, std::bind_front(operand_bytes, std::cref(*this)));
}

double GemmProblem::flops() const {
  const double per_term = (is_complex(a.type) ? 8.0 : 2.0) * epilogue.products * batch_count;
  return per_term * total(*this, [this](double rows, double columns, double inner) {
           if (blas && is_update()) return rows * (rows + 1) / 2 * (blas->products() * inner + 1);
           return rows * columns * (inner + 1) / (blas && blas->routine == Routine::trmm ? 2 : 1);
         });
}

std::string GemmProblem::label() const {
  const DataType type = multiplied_type();
  const auto letter = [](Format format) { return format.row_major ? "r" : "c"; };
  return text(
      count_text(*this), blas ? text(name_of(blas->routine), blas->label(), " ") : "", m, "x", n,
      "x", k, " ", to_string(a.type), b.type != a.type ? "*" + to_string(b.type) : "",
      d.type != type ? "->" + to_string(d.type) : "", " ", letter(a), letter(b), letter(d),
      alpha != 1 ? " alpha=" + to_string(alpha) : "", beta != 0 ? " beta=" + to_string(beta) : "",
      beta != 0 && c != d ? " C=" + to_string(c) : "",
      sparse != Sparse::none ? text(" sparse=", sparse_names[int(sparse)]) : "",
      scales != Scales::none ? text(" scales=", scale_names[int(scales)]) : "",
      block_k > 0 ? text(":", block_k) : "", precision == Precision::fast ? " fast" : "",
      epilogue.is_none() ? "" : " " + epilogue.name);
}

std::vector<GemmProblem> GemmProblem::products() const {
  if (arrangement != Arrangement::list) return {*this};
  std::vector<GemmProblem> all;
  all.reserve(groups.size());
  GemmProblem one = *this;
  one.arrangement = Arrangement::plain;
  one.groups.clear();
  for (const GroupSize& group : groups) {
    std::tie(one.m, one.n, one.k) = std::tie(group.m, group.n, group.k);
    all.push_back(one);
  }
  return all;
}

std::vector<int64_t> GemmProblem::ends() const {
  std::vector<int64_t> all;
  all.reserve(groups.size());
  for (int64_t end = 0; const GroupSize& group : groups)
    all.push_back(end += arrangement == Arrangement::rows ? group.m : group.k);
  return all;
}

OperandViews GemmProblem::dense_shapes() const {
  if (stored_bytes() > 0x1p60)
    fail("the operands take ", significant(stored_bytes(), 3), " bytes; no memory is that large");
  const int64_t count = std::ssize(groups);
  const int64_t of_b = arrangement == Arrangement::rows ? count : batch_count;
  const int64_t of_d = arrangement == Arrangement::k ? count : batch_count;
  const auto [a_rows, a_columns, b_rows, b_columns] =
      blas ? routine_sides(*this, *blas) : std::array{m, k, k, n};
  return {.a = dense_shape(a, batch_count, a_rows, a_columns),
          .b = dense_shape(b, of_b, b_rows, b_columns),
          .second_b = dense_shape(b, epilogue.products > 1 ? of_b : 0, k, n),
          .c = dense_shape(c, beta != 0 ? of_d : 0, m, n),
          .bias = dense_shape(bias_format(*this),
                              epilogue.has_bias ? std::max<int64_t>(count, 1) : 0, 1, n),
          .d = dense_shape(d, of_d, m, n),
          .ends = TensorView<int64_t, 1>{nullptr, {count}, {1}}};
}

OperandViews GemmProblem::shapes() const {
  OperandViews views = dense_shapes();
  views.a = form(false).shape(views.a);
  for (Factor* each : {&views.b, &views.second_b}) *each = form(true).shape(*each);
  return views;
}

GemmCall GemmProblem::call(const GemmTuning& tuning, OperandViews views) const {
  if (blas) {
    return gemm_call({blas->routine,
                      views.a,
                      takes_b(blas->routine) ? std::optional<ArrayView>(views.b) : std::nullopt,
                      views.d,
                      {.alpha = alpha,
                       .beta = beta,
                       .c = beta != 0 ? std::optional(views.c) : std::nullopt,
                       .lower = !blas->upper,
                       .left = blas->left,
                       .unit_diagonal = blas->unit_diagonal,
                       .precision = precision,
                       .tuning = tuning}});
  }
  const auto drop_batch = [](auto&... each) { (remove_batch_axis(each), ...); };
  if (arrangement == Arrangement::rows) drop_batch(views.a, views.c, views.d);
  if (arrangement == Arrangement::k) drop_batch(views.a, views.b, views.second_b);
  GemmCall call{views.a,
                views.b,
                views.d,
                {.alpha = alpha,
                 .beta = beta,
                 .epilogue = epilogue.traced,
                 .precision = precision,
                 .tuning = tuning}};
  if (beta != 0) call.options.c = views.c;
  if (epilogue.products > 1) call.b.push_back(views.second_b);
  if (epilogue.has_bias) call.options.args = {is_grouped() ? per_group(views.bias) : views.bias};
  if (is_grouped()) call.grouping = {.ends = views.ends};
  return call;
}

}  // namespace estoc::profiler
