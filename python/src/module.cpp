// The compiled module: each operation's Python signature, and its call of the library.
#include "gemm_arguments.hpp"
#include "layout.hpp"
#include "planning.hpp"
#include "sim.hpp"

namespace estoc::python {
namespace {

constexpr const char* gemm_signature =
    "def gemm(a, b, c=None, *, alpha=1, beta=1, out=None, out_dtype=None)";

constexpr const char* gemm_help = R"(Return alpha * a @ b + beta * c, summed in float32.

The arrays are all NumPy arrays, or all PyTorch tensors on one device, with any strides. a and b
are both float16 or both bfloat16. Vectors and batch axes follow numpy.matmul, and c broadcasts to
the result. With beta=0, c is never read.

The result is out, which may be c, or else a new array of a's kind. It has a's type, or is float32
if out or out_dtype says so. Bad input raises estoc.Error before anything is written.)";

nb::object untuned_gemm(nb::handle a, nb::handle b, nb::handle c, nb::handle alpha, nb::handle beta,
                        nb::handle out, nb::handle out_dtype) {
  return call_gemm(a, b, c, alpha, beta, out, out_dtype, {});
}

void define_names(nb::module_& module) {
  const nb::exception<Error> error(module, "Error", PyExc_RuntimeError);
  error.attr("__module__") = "estoc";
  error.attr("__doc__") = "A refusal. Its text names the operand, the value found and the rule.";

  module.def("gemm", untuned_gemm, any("a"), any("b"), any("c") = nb::none(), nb::kw_only(),
             any("alpha") = 1, any("beta") = 1, any("out") = nb::none(),
             any("out_dtype") = nb::none(), nb::sig(gemm_signature), gemm_help);

  define_tuning(module);
  define_manifest(module.def_submodule("manifest"));
  define_layouts(module.def_submodule("layout"));
  define_simulator(module.def_submodule("sim"), error);
}

}  // namespace
}  // namespace estoc::python

NB_MODULE(_native, module) { estoc::python::define_names(module); }
