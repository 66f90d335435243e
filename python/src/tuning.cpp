// Binds `explain`, `tune` and `precompile`.
#include "estoc/tuning.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "gemm_arguments.hpp"
#include "planning.hpp"

namespace estoc::python {
namespace {

constexpr const char* explain_help = R"(Say which kernel a call would take, and why.

It takes gemm's arguments, or sizes in place of the arrays: m, n, k, batch, dtype, out_dtype,
layouts, c_dtype and bias. The overrides are operation, swap, in_place and split_k. gpu is an
architecture, such as 90, or a gpu_description(). Nothing is compiled or launched.

With routine='syrk' and so on, it takes that function's arrays and keywords.)";

constexpr const char* tune_help = R"(Time each problem's candidates, and keep the winners.

A problem is (m, n, k), (a, b), (a, b, c), or a dict of explain's keywords. No array is read or
written. candidates=None times all of them. Only a candidate with the right result can win. Later
calls, in any process, read the winners from the GPU model's tuning file.)";

constexpr const char* precompile_help = R"(Compile the kernels that the problems need, in parallel.

Problems are as for tune, and gpu is as for explain. The kernels go to the kernel cache, or to a
folder that another user or machine can name in ESTOC_CACHE_PATH.)";

Explanation call_explain(const nb::args& problem, nb::handle gpu, const nb::kwargs& keywords) {
  const GemmCall call = to_gemm_call("explain", problem, keywords);
  const std::string target = to_gpu({"explain", "gpu", gpu});
  const nb::gil_scoped_release unlocked;
  return explain(call, target);
}

std::vector<TunedProblem> call_tune(nb::handle problems, nb::handle candidates,
                                    nb::handle progress) {
  const std::vector<GemmCall> calls = to_gemm_calls({"tune", "problems", problems});
  const Argument report{"tune", "progress", progress};
  if (!progress.is_none() && PyCallable_Check(progress.ptr()) == 0) {
    report.refuse(report.found_type(), "it must be callable");
  }
  const TuneOptions options{
      .candidates = candidates.is_none() ? 0 : to_int({"tune", "candidates", candidates}),
      .progress = [&](const TunedProblem& done) {
        const nb::gil_scoped_acquire locked;
        if (PyErr_CheckSignals() != 0) throw nb::python_error();
        if (!progress.is_none()) progress(nb::cast(done, nb::rv_policy::copy));
      }};
  const nb::gil_scoped_release unlocked;
  return tune(calls, options);
}

Precompiled call_precompile(nb::handle problems, nb::handle folder, nb::handle gpu,
                            nb::handle threads) {
  constexpr const char* call = "precompile";
  const std::vector<GemmCall> calls = to_gemm_calls({call, "problems", problems});
  const PrecompileOptions options{
      .folder = folder.is_none() ? "" : to_path({call, "folder", folder}),
      .gpu = to_gpu({call, "gpu", gpu}),
      .threads = threads.is_none() ? 0 : to_int({call, "threads", threads})};
  const nb::gil_scoped_release unlocked;
  return precompile(calls, options);
}

std::string call_gpu_description(nb::handle ordinal) {
  return gpu_description(ordinal.is_none() ? ArrayView::on_host
                                           : to_int({"gpu_description", "ordinal", ordinal}));
}

void define_explanation(nb::module_& module) {
  nb::class_<Candidate>(module, "Candidate", "An operation in one orientation and split of K.")
      .def_ro("operation", &Candidate::operation)
      .def_ro("swap", &Candidate::swap)
      .def_ro("in_place", &Candidate::in_place)
      .def_ro("split_k", &Candidate::split_k)
      .def_ro("predicted_microseconds", &Candidate::predicted_microseconds)
      .def_ro("config", &Candidate::config)
      .def("__repr__", [](const Candidate& own) { return own.description; });
  nb::class_<Explanation>(module, "Explanation", "Which kernel a call would take, and why.")
      .def_ro("device", &Explanation::device)
      .def_ro("problem", &Explanation::problem)
      .def_ro("source", &Explanation::source)
      .def_ro("reason", &Explanation::reason)
      .def_ro("chosen", &Explanation::chosen)
      .def_ro("runners_up", &Explanation::runners_up)
      .def_ro("copies", &Explanation::copies)
      .def_ro("kernels", &Explanation::kernels)
      .def_ro("pieces", &Explanation::pieces)
      .def_ro("workspace_bytes", &Explanation::workspace_bytes)
      .def_ro("description", &Explanation::description)
      .def_prop_ro("excluded",
                   [](const Explanation& own) {
                     nb::dict reasons;
                     for (const auto& [name, reason] : own.excluded) reasons[name.c_str()] = reason;
                     return reasons;
                   })
      .def("__repr__", &Explanation::text);
}

void define_results(nb::module_& module) {
  nb::class_<Trial>(module, "Trial", "A candidate's measured time, or its failure.")
      .def_ro("candidate", &Trial::candidate)
      .def_ro("microseconds", &Trial::microseconds)
      .def_ro("failure", &Trial::failure)
      .def("__repr__", [](const Trial& own) {
        return own.failure.empty()
                   ? nb::str("{}: {:.2f} us").format(own.candidate.description, own.microseconds)
                   : nb::str("{}: {}").format(own.candidate.description, own.failure);
      });
  nb::class_<TunedProblem>(module, "TunedProblem", "A problem's trials, the winner first.")
      .def_ro("problem", &TunedProblem::problem)
      .def_ro("trials", &TunedProblem::trials)
      .def_ro("untuned_microseconds", &TunedProblem::untuned_microseconds)
      .def_ro("file", &TunedProblem::file)
      .def_ro("unsaved", &TunedProblem::unsaved)
      .def("__repr__", &TunedProblem::text);
  nb::class_<Precompiled>(module, "Precompiled", "How many kernels were needed, and compiled.")
      .def_ro("kernels", &Precompiled::kernels)
      .def_ro("compiled", &Precompiled::compiled)
      .def_ro("folder", &Precompiled::folder)
      .def("__repr__", [](const Precompiled& own) {
        return nb::str("{} kernels in {}, of which {} were compiled now")
            .format(own.kernels, own.folder, own.compiled);
      });
}

}  // namespace

std::string to_gpu(const Argument& gpu) {
  if (gpu.value.is_none()) return "";
  return is_integer(gpu.value) ? text_of(gpu.value) : to_text(gpu);
}

void define_tuning(nb::module_& module) {
  define_explanation(module);
  define_results(module);
  module.def("explain", call_explain, nb::arg("problem"), any("gpu") = nb::none(),
             nb::arg("keywords"), explain_help);
  module.def("tune", call_tune, any("problems"), nb::kw_only(),
             any("candidates") = TuneOptions().candidates, any("progress") = nb::none(), tune_help);
  module.def("precompile", call_precompile, any("problems"), any("folder") = nb::none(),
             nb::kw_only(), any("gpu") = nb::none(), any("threads") = nb::none(), precompile_help);
  module.def("compilation_count", compilation_count,
             "Return how many kernels this process has compiled, as no cache held them.");
  module.def("gpu_description", call_gpu_description, any("ordinal") = nb::none(),
             "Return a line with which another machine can explain and precompile for this GPU.");
}

}  // namespace estoc::python
