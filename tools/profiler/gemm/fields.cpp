// Asks the library for a problem's candidates, and describes each in cutlass_profiler's columns.
#include "profiler/gemm/fields.hpp"

#include <algorithm>
#include <set>

#include "estoc/conv.hpp"
#include "estoc/explain.hpp"
#include "estoc/gemm_manifest.hpp"
#include "estoc/kernel/gemm/refusal.hpp"
#include "ops/factor.hpp"
#include "profiler/scalar.hpp"
#include "profiler/sieve.hpp"

namespace estoc::profiler {
namespace {

/// An implicit GEMM competes with the operations that are only for convolutions.
const Operation& operation_named(const std::string& name) {
  const Operation* const found = conv_manifest().find(name);
  return found != nullptr ? *found : gemm_manifest().at(name);
}

const OperationDescription& description_of(const Session& session, const std::string& name) {
  static std::map<std::pair<std::string, int>, OperationDescription> known;
  const std::pair key(name, session.architecture());
  if (!known.contains(key)) known[key] = operation_named(name).describe(key.second);
  return known.at(key);
}

const GemmConfig* config_of(const std::string& name) {
  const auto* configured = dynamic_cast<const ConfiguredGemm*>(gemm_manifest().find(name));
  return configured == nullptr ? nullptr : &configured->config();
}

/// Whether a GEMM kernel takes floats as they are, and so by fused multiply-adds. Tensor cores get
/// them as 16-bit parts, or as tf32.
bool multiplies_floats(const Candidate& candidate) {
  return candidate.config.contains(".a = {DataType::f32,") ||
         candidate.config.contains(".a = {DataType::c64,");
}

/// Empty where the library does not tell: for the user's own operations, and tiny 16-bit products.
std::string op_class(const GemmProblem& gemm, const Candidate& candidate) {
  const std::string& name = candidate.operation;
  if (config_of(name) != nullptr) return multiplies_floats(candidate) ? "simt" : "tensorop";
  if (name == "conv_plain" || name == "conv_sliding" ||
      (name == "gemm_tiny" && bits_of(gemm.a.type) > 16))
    return "simt";
  return name == "gemm_thin" || conv_manifest().find(name) != nullptr ? "tensorop" : "";
}

Columns arithmetic_columns(const GemmProblem& gemm, const std::string& kind) {
  const DataType type = gemm.multiplied_type();
  return {{"op_class", kind},
          {"accum", ops::is_int8(type) ? "s32"
                    : is_wide(type)    ? to_string(type)
                                       : "f32"}};
}

Columns size_columns(const GemmProblem& gemm) {
  if (gemm.is_grouped())
    return {{"gemm_kind", "grouped"}, {"problem-sizes", "'" + to_string(gemm.groups) + "'"}};
  return {{"gemm_kind", gemm.sparse != Sparse::none ? "spgemm" : "universal"},
          {"m", text(gemm.m)},
          {"n", text(gemm.n)},
          {"k", text(gemm.k)},
          {"batch_count", text(gemm.batch_count)}};
}

Record record_of(const Session& session, const GemmProblem& gemm, const std::string& operation,
                 Columns columns) {
  columns.merge(size_columns(gemm));
  if (gemm.blas) {
    columns.merge(gemm.blas->columns());
    columns["blas_mode"] = is_hermitian(gemm.blas->routine) ? "hermitian" : "symmetric";
    columns[session.options.family->arguments.front().name()] = columns.at("gemm_kind");
  }
  columns.merge(Columns{{"A", to_string(gemm.a)},
                        {"B", to_string(gemm.b)},
                        {"C", to_string(gemm.c)},
                        {"D", to_string(gemm.d)},
                        {"alpha", to_string(gemm.alpha)},
                        {"beta", to_string(gemm.beta)},
                        {"epilogue", gemm.epilogue.name},
                        {"scales", text(scale_names[int(gemm.scales)])},
                        {"block_k", gemm.block_k > 0 ? text(gemm.block_k) : ""},
                        {"precision", text(precision_names[int(gemm.precision)])},
                        {"sparse", text(sparse_names[int(gemm.sparse)])}});
  Record record = make_record(session, gemm, operation, std::move(columns));
  record.peak = density(gemm);
  return record;
}

bool launch_gemm_takes(const GemmProblem& gemm, const Candidate& candidate) {
  const auto is_real = [](Format format) {
    return bits_of(format.type) == 16 || format.type == DataType::f32;
  };
  return config_of(candidate.operation) != nullptr && !gemm.blas && !gemm.is_grouped() &&
         gemm.epilogue.is_none() && !gemm.is_scaled_or_sparse() &&
         std::ranges::all_of(std::array{gemm.a, gemm.b, gemm.d}, is_real) &&
         (gemm.has_plain_factors() || multiplies_floats(candidate));
}

/// The candidate's config, changed where `launch_gemm` works otherwise than the library.
std::string config_source(const Session& session, const GemmProblem& gemm, const GemmTuning& user,
                          const Candidate& candidate) {
  if (!launch_gemm_takes(gemm, candidate)) return "";
  const GemmConfig* plain = config_of(candidate.operation);
  std::string fields = candidate.config;
  if (candidate.in_place) {
    GemmTuning copying = forcing(candidate, user);
    copying.in_place = false;
    copying.split_k = 0;
    fields =
        explain(gemm.call(copying), session.options.target).chosen.value_or(Candidate{}).config;
  }
  // `launch_gemm` aligns its inputs, so their elements are never read singly.
  fields = replace_all(fields, ", 0, true}", "}");
  if (plain->split == Split::workspace) {
    // The library's config describes the partial sums, and `launch_gemm`'s describes the result.
    GemmConfig config = *plain;
    config.d = {gemm.d.type, Store::aligned};
    const int64_t line_bytes = (candidate.swap ? gemm.m : gemm.n) * bytes_of(gemm.d.type);
    const bool aligned =
        gemm.d.row_major != candidate.swap && line_bytes % 16 == 0 && refusal(config) == nullptr;
    fields =
        text(fields.substr(0, fields.rfind(".d = ")), ".d = {DataType::", to_string(gemm.d.type),
             ", Store::", aligned ? "aligned" : "elements", "}}");
  }
  const auto view = [&](const char* qualifier, Format format) {
    return text("TensorView<", qualifier, replace_all(to_string(format.type), "f32", "float"), ", ",
                gemm.batch_count > 1 ? 3 : 2, ">");
  };
  return text("constexpr GemmConfig config{\n    ",
              replace_all(fields.substr(fields.find('{') + 1), ", .", ",\n    ."),
              ";\n\nvoid multiply(", view("const ", gemm.a), " a, ", view("const ", gemm.b),
              " b,\n              ", view("", gemm.d), " d, cudaStream_t stream) {\n",
              "  launch_gemm<config>(a, b, d, Identity{}, stream);\n}\n");
}

/// Chooses among the candidates of one problem.
class Selection {
 public:
  Selection(const Session& session, const Problem& problem, const GemmTuning& user,
            GemmField& field)
      : session_(session),
        problem_(problem),
        user_(user),
        gemm_(field.problem),
        entries_(field.entries),
        sieve_(session.options, problem) {}

  void select() {
    if (gemm_.arrangement == Arrangement::list) return select_list();
    const Explanation all = explain(gemm_.call(user_), session_.options.target);
    if (!all.chosen) {
      entries_.push_back({record_of(session_, gemm_, "no_product", {}), user_});
      return;
    }
    consider(*all.chosen, true);
    for (const Candidate& candidate : all.runners_up) consider(candidate, false);
    for (const Exclusion& exclusion : all.excluded) ask_by_name(exclusion.operation);
    if (!taken_.empty()) return;
    fail(reason_.empty() ? sieve_.complaint() : reason_);
  }

 private:
  [[nodiscard]] bool is_wanted(const std::string& name) const {
    return !taken_.contains(name) && is_named(session_.options, problem_, name, taken_.empty());
  }

  /// The library chooses a list's kernels as it runs, so they take part as one.
  void select_list() {
    const std::string name = "list";
    // Some products of floats may take tensor cores, and others not.
    const bool mixed = real_type(gemm_.a.type) == DataType::f32;
    Record record =
        record_of(session_, gemm_, name, arithmetic_columns(gemm_, mixed ? "" : "tensorop"));
    if (!is_wanted(name) || !sieve_.passes(record)) {
      fail("no kernel passes the filters; groups that share neither n and k nor m and n run as ",
           "one kernel named '", name, "', with no tile", mixed ? " or op_class" : "",
           " to filter by");
    }
    if (session_.options.mode == Mode::precompile || session_.options.mode == Mode::tune)
      fail("a list's kernels are chosen as it runs, so they cannot be precompiled or tuned");
    // It refuses the types that the list would, before anything is allocated.
    explain(gemm_.products().front().call(user_));
    record.planned = true;
    entries_.push_back({std::move(record), user_});
  }

  /// An operation takes part once, with the first of its candidates that passes the filters.
  void consider(const Candidate& candidate, bool planned) {
    if (!is_wanted(candidate.operation)) return;
    Record record =
        record_of(session_, gemm_, candidate.operation, kernel_columns(session_, gemm_, candidate));
    if (!sieve_.passes(record)) return;
    record.plan = candidate.description;
    record.planned = planned;
    record.config = config_source(session_, gemm_, user_, candidate);
    entries_.push_back({std::move(record), planned ? user_ : forcing(candidate, user_)});
    taken_.insert(candidate.operation);
  }

  /// The planner leaves out some operations that do run when they are named.
  void ask_by_name(const std::string& name) {
    if (!is_wanted(name)) return;
    GemmTuning tuning = user_;
    tuning.operation = name;
    try {
      const Explanation named = explain(gemm_.call(tuning), session_.options.target);
      if (named.chosen) consider(*named.chosen, false);
    } catch (const Error& error) {
      const bool singled_out = !session_.options.kernels.empty() || problem_.contains(kernel_key);
      if (singled_out && reason_.empty()) reason_ = error.what();
      if (session_.options.reports_not_run)
        entries_.push_back({refused(record_of(session_, gemm_, name, {}), error), {}});
    }
  }

  const Session& session_;
  const Problem& problem_;
  const GemmTuning& user_;
  const GemmProblem& gemm_;
  std::vector<GemmField::Entry>& entries_;
  Sieve sieve_;
  std::set<std::string> taken_;
  std::string reason_;
};

void require_runnable(const Session& session, const Problem& problem, const GemmProblem& gemm) {
  if (says(problem, "gemm_kind", "planar_complex") ||
      says(problem, "gemm_kind", "planar_complex_array")) {
    fail("--gemm_kind is ", problem.at("gemm_kind"), ", which the profiler does not run; ",
         "--A=cf32 or --A=cf64 gives interleaved complex operands");
  }
  if (says(problem, "gemm_kind", "grouped"))
    fail("--gemm_kind is grouped, which needs --operation=GroupedGemm");
  if (gemm.flops() == 0) fail("every group's m or n is 0, so there is nothing to compute");
  gemm.check_formats();
  if (session.options.family == &sparse_gemm_family() && gemm.sparse == Sparse::none)
    fail("--sparse is none; for a sparse GEMM it must be a or b");
  require_room(session.options, gemm.stored_bytes());
}

}  // namespace

double density(const GemmProblem& gemm) {
  if (is_wide(gemm.a.type)) return wide_peak(real_type(gemm.a.type));
  if (gemm.a.type == DataType::f32) return wide_peak(gemm.a.type, gemm.precision);
  return (bits_of(gemm.multiplied_type()) == 8 ? 2 : 1) * (gemm.sparse != Sparse::none ? 2 : 1);
}

Columns kernel_columns(const Session& session, const GemmProblem& gemm,
                       const Candidate& candidate) {
  Columns columns{{"split_k_slices", text(candidate.split_k)}};
  const auto add_sides = [&](const std::string& name, std::array<int, 3> sides) {
    for (const int axis : {0, 1, 2}) {
      if (sides[axis] > 0) columns[name + "_" + "mnk"[axis]] = text(sides[axis]);
    }
  };
  const OperationDescription& about = description_of(session, candidate.operation);
  add_sides("cta", about.tile);
  if (about.stages > 0) columns["stages"] = text(about.stages);
  if (!about.architectures.empty()) {
    columns["min_cc"] = text(std::ranges::min(about.architectures));
    columns["max_cc"] = text(std::ranges::max(about.architectures));
  }
  const std::string kind = op_class(gemm, candidate);
  if (!kind.empty()) columns.merge(arithmetic_columns(gemm, kind));
  if (kind == "simt") add_sides("inst", {1, 1, 1});
  const GemmConfig* config = config_of(candidate.operation);
  if (config == nullptr) return columns;

  const bool wgmma = config->loop == Loop::producer_consumer;
  add_sides("cluster", {config->cluster.m, config->cluster.n,
                        config->split == Split::cluster ? candidate.split_k : 1});
  add_sides("warps",
            {wgmma ? 4 * config->consumers : config->warps.m, wgmma ? 1 : config->warps.n, 1});
  if (kind != "simt") {
    add_sides("inst", {wgmma ? 64 : 16, wgmma ? config->tile.n : 8,
                       int(16 * std::max(density(gemm), 1.0))});
  }
  columns["split_k_mode"] = config->split == Split::workspace ? "parallel" : "serial";
  return columns;
}

GemmTuning forcing(const Candidate& candidate, const GemmTuning& user) {
  GemmTuning tuning = candidate.tuning();
  tuning.operation = operation_named(candidate.operation).name();
  tuning.max_sms = user.max_sms;
  tuning.architecture = user.architecture;
  return tuning;
}

Problem filters_of(Problem problem) {
  if (says(problem, "gemm_kind", "gemm")) problem.erase("gemm_kind");
  if (says(problem, "split_k_slices", "1")) problem.erase("split_k_mode");
  return problem;
}

GemmTuning user_tuning(const Session& session, const Problem& problem) {
  return {.split_k = int(integer_or(problem, "split_k_slices", 0)),
          .max_sms = session.options.max_sms,
          .architecture = session.options.architecture};
}

std::vector<GemmField> gemm_fields(const Session& session, Problem problem) {
  if (session.options.family == &sparse_gemm_family()) problem.emplace("sparse", "a");
  problem[operation_key] = session.options.family->name;
  const GemmTuning tuning = user_tuning(session, problem);
  const bool grouped = session.options.family == &grouped_gemm_family();
  const GroupSizes groups = grouped ? groups_of(problem) : GroupSizes();
  std::vector<GemmProblem> choices;
  try {
    choices = gemm_problems(problem, groups);
  } catch (const Error& error) {
    Problem untyped = problem;
    Columns formats;
    for (const char* operand : {"A", "B", "C", "D"}) formats.insert(untyped.extract(operand));
    const GemmProblem gemm = gemm_problems(untyped, groups).front();
    Record record = refused(record_of(session, gemm, "", formats), error);
    record.problem = text(gemm.m, "x", gemm.n, "x", gemm.k);
    return {{gemm, {{record, {}}}}};
  }
  const Problem filters = filters_of(problem);
  const auto select = [&](GemmField& field) {
    require_runnable(session, problem, field.problem);
    Selection(session, filters, tuning, field).select();
  };
  return fields_among<GemmField>(
      choices, select, [&](const GemmProblem& gemm) { return record_of(session, gemm, "", {}); });
}

}  // namespace estoc::profiler
