// The compiled module: each operation's Python signature, and its call of the library.
#include <cfenv>

#include "blas.hpp"
#include "factors.hpp"
#include "module.hpp"
#include "planning.hpp"

namespace estoc::python {
namespace {

constexpr const char* gemm_signature =
    "def gemm(a, b, c=None, *, alpha=1, beta=1, out=None, out_dtype=None, precision='full', "
    "epilogue=None, args=())";

constexpr const char* gemm_help =
    R"(Return epilogue(alpha * a @ b + beta * c, *args), summed in float32 or wider.

The arrays are all of NumPy, PyTorch, CuPy or JAX, on one device, with any strides. a and b
have one type: float16, bfloat16, float32, float64, complex64 or complex128. Vectors and batch axes
follow numpy.matmul, and c and args broadcast to the product. With beta=0, c is never read. With
complex operands, alpha and beta may be complex, and lazy conjugates are used without a copy.

For float32 and complex64, precision='fast' and 'tf32' give up some accuracy for speed.

a and b may also be fp8 or 8-bit integers, a Scaled or a Packed. With precision='fast', tensor cores
keep the whole sum of fp8 products, in fewer bits.

The epilogue is traced on the unrounded product, with operators and the functions of estoc.expr. It
may return a tuple. With a tuple of two arrays as b, it takes two products.

The result is out, which may be c, or else a new array of a's kind. It has a's type. With 16-bit
operands it is float32 if out or out_dtype says so. Bad input raises estoc.Error before anything is
written.)";

constexpr const char* grouped_signature =
    "def grouped_gemm(a, b, ends=None, c=None, *, alpha=1, beta=1, out=None, out_dtype=None, "
    "precision='full', epilogue=None, args=(), gather=None, scatter=None)";

constexpr const char* grouped_help = R"(Return many products from one call. The keywords are gemm's.

ends holds the running totals of the groups' sizes, as int32 or int64 beside the operands.
- a TxK and b GxKxN: each group of rows meets its own matrix. The result is TxN, and zero past the
  last end. Row i reads a[gather[i]] and goes to out[scatter[i]], if those are given.
- a MxT and b TxN: each group of K gives one matrix of a GxMxN result.
- Lists of matrices, with no ends, give a list.

per_group(x) marks an entry of args whose first axis is the group.)";

nb::object plain(nb::handle a, nb::handle b, nb::handle c, nb::handle alpha, nb::handle beta,
                 nb::handle out, nb::handle out_dtype, nb::handle precision, nb::handle epilogue,
                 nb::handle args) {
  GemmArguments given{a, b, c, alpha, beta, out, out_dtype, epilogue, args};
  given.precision = precision;
  return call_gemm("gemm", given);
}

nb::object grouped(nb::handle a, nb::handle b, nb::handle ends, nb::handle c, nb::handle alpha,
                   nb::handle beta, nb::handle out, nb::handle out_dtype, nb::handle precision,
                   nb::handle epilogue, nb::handle args, nb::handle gather, nb::handle scatter) {
  const GemmArguments given{a,        b,    c,    alpha,  beta,    out,      out_dtype,
                            epilogue, args, ends, gather, scatter, precision};
  if (is_sequence(a)) return call_gemm_list(given);
  if (ends.is_none())
    Argument{"grouped_gemm", "ends", ends}.refuse("is missing", "only lists of matrices need none");
  return call_gemm("grouped_gemm", given);
}

/// XLA's threads flush subnormals to zero, and the simulator and NVRTC would follow them.
void call_with_subnormals(nb::handle function, const nb::dict& named) {
  struct Restore {
    std::fenv_t before{};
    ~Restore() { std::fesetenv(&before); }
  } restore;
  std::fegetenv(&restore.before);
  std::fesetenv(FE_DFL_ENV);
  function(**named);
}

void define_names(nb::module_& module) {
  nb::set_leak_warnings(false);  // A program may well keep an epilogue's names until it exits.
  const nb::exception<Error> error(module, "Error", PyExc_RuntimeError);
  error.attr("__module__") = "estoc";
  error.attr("__doc__") = "A refusal. Its text names the operand, the value found and the rule.";

  const nb::exception<NeedsOperator> indirect(module, "NeedsOperator", error);

  module.def("gemm", plain, any("a"), any("b"), any("c") = nb::none(), nb::kw_only(),
             any("alpha") = 1, any("beta") = 1, any("out") = nb::none(),
             any("out_dtype") = nb::none(), any("precision") = nb::none(),
             any("epilogue") = nb::none(), any("args") = nb::none(), nb::sig(gemm_signature),
             gemm_help);
  module.def("grouped_gemm", grouped, any("a"), any("b"), any("ends") = nb::none(),
             any("c") = nb::none(), nb::kw_only(), any("alpha") = 1, any("beta") = 1,
             any("out") = nb::none(), any("out_dtype") = nb::none(), any("precision") = nb::none(),
             any("epilogue") = nb::none(), any("args") = nb::none(), any("gather") = nb::none(),
             any("scatter") = nb::none(), nb::sig(grouped_signature), grouped_help);

  module.def("_call_with_subnormals", call_with_subnormals);

  define_attention(module);
  define_routines(module);
  define_convolution(module);
  define_factors(module);
  define_expressions(module);
  define_tuning(module);
  define_manifest(module.def_submodule("manifest"));
  define_solvers(module.def_submodule("linalg"));
  define_layouts(module.def_submodule("layout"));
  define_simulator(module.def_submodule("sim"), error);
}

}  // namespace
}  // namespace estoc::python

NB_MODULE(_native, module) { estoc::python::define_names(module); }
