// The C API for explaining, tuning and precompiling calls.
#include <forward_list>

#include "c_api/arguments.hpp"
#include "estoc/tuning.hpp"

using namespace estoc;
using namespace estoc::c_api;

namespace {

/// It refers to the candidate's texts.
estoc_candidate to_c(const Candidate& candidate) {
  return {.size = sizeof(estoc_candidate),
          .operation = candidate.operation.c_str(),
          .swap = candidate.swap ? ESTOC_YES : ESTOC_NO,
          .in_place = candidate.in_place ? ESTOC_YES : ESTOC_NO,
          .split_k = candidate.split_k,
          .predicted_microseconds = candidate.predicted_microseconds,
          .description = candidate.description.c_str(),
          .config = candidate.config.c_str()};
}

void report(const TunedProblem& tuned, estoc_tuning_progress progress, void* context) {
  const std::string text = tuned.text();
  const Trial& best = tuned.trials.at(0);
  const estoc_candidate winner = to_c(best.candidate);
  const estoc_tuned_problem problem{.size = sizeof(estoc_tuned_problem),
                                    .text = text.c_str(),
                                    .winner = &winner,
                                    .microseconds = best.microseconds,
                                    .untuned_microseconds = tuned.untuned_microseconds,
                                    .file = tuned.file.c_str(),
                                    .unsaved = tuned.unsaved.c_str()};
  progress(&problem, context);
}

}  // namespace

struct estoc_explanation {
  explicit estoc_explanation(Explanation explained) : whole(std::move(explained)) {
    if (whole.chosen) candidates.push_back(to_c(*whole.chosen));
    for (const Candidate& candidate : whole.runners_up) candidates.push_back(to_c(candidate));
  }

  Explanation whole;
  std::string text = whole.text();
  std::vector<estoc_candidate> candidates;
};

struct estoc_calls {
  std::vector<GemmCall> gemms;
  std::forward_list<std::string> names;  ///< The operations that the calls refer to.
};

estoc_status estoc_gpu_description(int32_t ordinal, char** text) {
  return answering(__func__, text, "text", [&] {
    return copy_of(gpu_description(ordinal < 0 ? ArrayView::on_host : ordinal));
  });
}

estoc_status estoc_attention_explain(const estoc_attention_call* call, const char* gpu,
                                     estoc_explanation** explanation) {
  return answering(__func__, explanation, "explanation",
                   [&] { return new estoc_explanation(explain(to_call(call), or_empty(gpu))); });
}

estoc_status estoc_gemm_explain(const estoc_tensor* a, const estoc_tensor* b, const estoc_tensor* c,
                                const estoc_tensor* out, const estoc_gemm_options* options,
                                const char* gpu, estoc_explanation** explanation) {
  return answering(__func__, explanation, "explanation", [&] {
    return new estoc_explanation(explain(to_call(a, b, c, out, options), or_empty(gpu)));
  });
}

estoc_status estoc_conv_explain(const estoc_conv_call* call, const estoc_conv_options* options,
                                const char* gpu, estoc_explanation** explanation) {
  return answering(__func__, explanation, "explanation", [&] {
    return new estoc_explanation(explain(to_call(call, options), or_empty(gpu)));
  });
}

estoc_status estoc_linalg_explain(const estoc_linalg_call* call,
                                  const estoc_linalg_options* options, const char* gpu,
                                  estoc_explanation** explanation) {
  return answering(__func__, explanation, "explanation", [&] {
    return new estoc_explanation(linalg::explain(to_call(call, options), or_empty(gpu)));
  });
}

estoc_status estoc_explanation_text(const estoc_explanation* explanation, const char** text) {
  return answering(__func__, text, "text",
                   [&] { return required(explanation, "explanation").text.c_str(); });
}

estoc_status estoc_explanation_source(const estoc_explanation* explanation, const char** source) {
  return answering(__func__, source, "source",
                   [&] { return required(explanation, "explanation").whole.source.c_str(); });
}

estoc_status estoc_explanation_workspace_bytes(const estoc_explanation* explanation,
                                               size_t* bytes) {
  return answering(__func__, bytes, "bytes",
                   [&] { return required(explanation, "explanation").whole.workspace_bytes; });
}

estoc_status estoc_explanation_count(const estoc_explanation* explanation, size_t* count) {
  return answering(__func__, count, "count",
                   [&] { return required(explanation, "explanation").candidates.size(); });
}

estoc_status estoc_explanation_at(const estoc_explanation* explanation, size_t index,
                                  const estoc_candidate** candidate) {
  return answering(__func__, candidate, "candidate", [&] {
    const auto& candidates = required(explanation, "explanation").candidates;
    check_index(index, candidates.size());
    return &candidates[index];
  });
}

void estoc_explanation_destroy(estoc_explanation* explanation) { delete explanation; }

estoc_status estoc_calls_create(estoc_calls** calls) {
  return answering(__func__, calls, "calls", [] { return new estoc_calls; });
}

estoc_status estoc_calls_add_gemm(estoc_calls* calls, const estoc_tensor* a, const estoc_tensor* b,
                                  const estoc_tensor* c, const estoc_tensor* out,
                                  const estoc_gemm_options* options) {
  return guarded(__func__, [&] {
    estoc_calls& list = required(calls, "calls");
    GemmCall call = to_call(a, b, c, out, options);
    call.options.tuning.operation = list.names.emplace_front(call.options.tuning.operation);
    list.gemms.push_back(std::move(call));
  });
}

void estoc_calls_destroy(estoc_calls* calls) { delete calls; }

estoc_status estoc_grouped_gemm(const estoc_calls* calls) {
  return guarded(__func__, [&] { grouped_gemm(required(calls, "calls").gemms); });
}

estoc_status estoc_tune(const estoc_calls* calls, int32_t candidates,
                        estoc_tuning_progress progress, void* context) {
  return guarded(__func__, [&] {
    TuneOptions options{.candidates = candidates};
    if (progress != nullptr) {
      options.progress = [&](const TunedProblem& tuned) { report(tuned, progress, context); };
    }
    tune(required(calls, "calls").gemms, options);
  });
}

estoc_status estoc_precompile(const estoc_calls* calls, const char* folder, const char* gpu,
                              int32_t threads, int32_t* kernels, int32_t* compiled) {
  return guarded(__func__, [&] {
    const Precompiled done =
        precompile(required(calls, "calls").gemms,
                   {.folder = or_empty(folder), .gpu = or_empty(gpu), .threads = threads});
    if (kernels != nullptr) *kernels = done.kernels;
    if (compiled != nullptr) *compiled = done.compiled;
  });
}

int64_t estoc_compilation_count() { return compilation_count(); }
