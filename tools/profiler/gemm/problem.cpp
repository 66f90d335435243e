// The GEMM's arguments and their defaults, its operands, and its exact result.
#include "profiler/gemm/problem.hpp"

#include <algorithm>
#include <cmath>
#include <random>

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

}  // namespace

std::vector<Argument> gemm_arguments() {
  using enum Argument::Kind;
  using enum Argument::Role;
  std::vector<Argument> all{
      {"gemm_kind", word, filter, "universal, or gemm for the same",
       "universal gemm planar_complex planar_complex_array spgemm grouped"},
      {"m problem-size::m", integer, size, "Rows of A and D; 1024"},
      {"n problem-size::n", integer, size, "Columns of B and D; 1024"},
      {"k problem-size::k", integer, size, "Columns of A and rows of B; 1024", "", 0},
      {"A", tensor, problem, "TYPE:LAYOUT, where * sweeps either; B's type or bf16, by rows"},
      {"B", tensor, problem, "The same; A's type, by columns"},
      {"C", tensor, problem, "The same, or void; as D"},
      {"D", tensor, problem, "The same; as C, or else A's type by rows"},
      {"alpha epilogue::alpha", real, problem, "The factor of A * B; 1"},
      {"beta epilogue::beta", real, problem, "The factor of C; 0"},
      {"split_k_mode", word, filter,
       "parallel: parts meet in a second kernel. serial: in the first", "serial parallel"},
      {"split_k_slices", integer, setting, "The parts of K; the planner's choice for each kernel"},
      {"batch_count batch", integer, problem, "The number of products; 1"},
      {"raster_order", word, ignored, "the kernel orders its own tiles"},
      {"runtime_input_datatype_a runtime-input-datatype::a", word, ignored, "--A gives A's type"},
      {"runtime_input_datatype_b runtime-input-datatype::b", word, ignored, "--B gives B's type"},
      {"use_pdl", word, ignored, "from Hopper on, every launch is a dependent one"},
      {"enable_sm90_mixed_dtype_shuffle_test", word, ignored, "A and B have one type"},
      {"swizzle_size", integer, ignored, "the kernel orders its own tiles"},
      {"op_class opcode-class", word, filter, "Only kernels of this class: tensorop",
       "tensorop simt wmmatensorop wmma sptensorop"},
      {"accum accumulator-type", type, filter, "Only kernels that sum in this type: f32"}};
  const auto add_sides = [&](const std::string& name, const std::string& ending,
                             const std::string& alias, Argument::Role role,
                             const std::string& help) {
    for (const char* side : {"m", "n", "k"}) {
      all.push_back({text(name, "_", side, ending, " ", alias, "::", side), integer, role, help});
    }
  };
  add_sides("cta", "", "threadblock-shape", filter, "Only kernels whose tile has this side");
  add_sides("cluster", "", "cluster-shape", filter, "Only kernels whose cluster has this side");
  add_sides("cluster", "_fallback", "cluster-shape-fallback", ignored, "a cluster has one shape");
  all.push_back(
      {"stages threadblock-stages", integer, filter, "Only kernels with this many stages"});
  add_sides("warps", "", "warp-count", filter, "Only kernels with this many warps on that side");
  add_sides("inst", "", "instruction-shape", filter,
            "Only kernels whose instruction has this side");
  for (const char* names :
       {"min_cc minimum-compute-capability", "max_cc maximum-compute-capability"}) {
    all.push_back({names, integer, ignored,
                   "the GPU, or --compute-capability, decides which kernels can run"});
  }
  return all;
}

std::vector<GemmProblem> gemm_problems(const Problem& problem) {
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
  const auto of = [&](Format format, int64_t rows, int64_t columns) {
    return static_cast<double>(batch_count) * rows * columns * bits_of(format.type) / 8;
  };
  return of(a, m, k) + of(b, k, n) + of(d, m, n) + (beta == 0 ? 0 : of(c, m, n));
}

double GemmProblem::flops() const { return 2.0 * batch_count * m * n * (k + 1.0); }

std::string GemmProblem::label() const {
  const auto letter = [](Format format) { return format.row_major ? "r" : "c"; };
  return text(batch_count > 1 ? text(batch_count, " of ") : "", m, "x", n, "x", k, " ",
              to_string(a.type), b.type != a.type ? "*" + to_string(b.type) : "",
              d.type != a.type ? "->" + to_string(d.type) : "", " ", letter(a), letter(b),
              letter(d), alpha != 1 ? " alpha=" + exact(alpha) : "",
              beta != 0 ? " beta=" + exact(beta) : "",
              beta != 0 && c != d ? " C=" + to_string(c) : "");
}

GemmCall GemmProblem::call(const GemmTuning& tuning) const {
  if (bytes() > 0x1p60)
    fail("the operands take ", significant(bytes(), 3), " bytes; no memory is that large");
  GemmCall call{dense_shape(a, batch_count, m, k),
                dense_shape(b, batch_count, k, n),
                dense_shape(d, batch_count, m, n),
                {.alpha = alpha, .beta = beta, .tuning = tuning}};
  if (beta != 0) call.options.c = dense_shape(c, batch_count, m, n);
  return call;
}

HostOperands::HostOperands(const GemmProblem& gemm, const Distribution& distribution,
                           std::uint64_t seed)
    : a(gemm.a, gemm.batch_count, gemm.m, gemm.k),
      b(gemm.b, gemm.batch_count, gemm.k, gemm.n),
      c(gemm.beta == 0 ? gemm.d : gemm.c, gemm.beta == 0 ? 0 : gemm.batch_count, gemm.m, gemm.n),
      d(gemm.d, gemm.batch_count, gemm.m, gemm.n) {
  std::mt19937_64 seeds(seed);
  for (Matrices* input : {&a, &b, &c}) input->fill(distribution, seeds());
}

Reference gemm_reference(const GemmProblem& gemm, const HostOperands& operands, std::uint64_t seed,
                         int64_t most_products) {
  const auto formula = [&gemm, &operands, row = std::vector<double>(gemm.k),
                        column = std::vector<double>(gemm.k)](Position at) mutable {
    const auto& [a, b, c, d] = operands;
    a.read(a.index_of({at.batch, at.row, 0}), a.shape().strides[2], row);
    b.read(b.index_of({at.batch, 0, at.column}), b.shape().strides[1], column);
    double sum = 0;
    double magnitude = 0;
    for (int64_t inner = 0; inner < gemm.k; ++inner) {
      sum += row[inner] * column[inner];
      magnitude += std::abs(row[inner] * column[inner]);
    }
    const double product = gemm.alpha == 0 ? 0 : gemm.alpha * sum;
    const double addend = gemm.beta == 0 ? 0 : gemm.beta * c.at(at);
    magnitude = (gemm.alpha == 0 ? 0 : std::abs(gemm.alpha) * magnitude) + std::abs(addend);
    // Tensor cores truncate as they add. Where terms cancel, the losses grow as the root of K;
    // where they share a sign, as K itself.
    const double k = static_cast<double>(gemm.k);
    return Expected{product + addend,
                    0x1p-23 * (magnitude * (4 + std::sqrt(k)) + std::abs(product) * k / 8)};
  };
  constexpr int64_t least_sample = 64;
  constexpr int64_t most_sample = 1 << 20;
  const int64_t affordable = most_products / std::max<int64_t>(gemm.k, 1);
  return {operands.d, formula, std::clamp(affordable, least_sample, most_sample), seed};
}

}  // namespace estoc::profiler
