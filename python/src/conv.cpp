// Binds convolution and its gradients, and the explaining of their calls.
#include <algorithm>

#include "estoc/conv.hpp"
#include "gemm_arguments.hpp"
#include "module.hpp"
#include "planning.hpp"

namespace estoc::python {
namespace {

constexpr const char* shared_help = R"(

Axes are PyTorch's, in one to three dimensions, and the axis of images may be left out. The arrays
are all of NumPy, PyTorch, CuPy or JAX, on one device, with any strides. Channels last is the
fastest order, and a new result has it if an operand does.

stride, padding and dilation are one integer, or one for each spatial axis. padding may also be
'valid', or 'same' for ceil(size / stride) outputs. epilogue, args, out, out_dtype and precision are
as for gemm. The overrides are operation, swap, in_place, split_k, max_sms and architecture.)";

constexpr const char* explain_help = R"(Say how a call of the function of that name would run.

name is 'conv', 'conv_grad_input' or 'conv_grad_weight', and the rest are that function's arguments
and overrides. gpu is as for explain. No element is read, and nothing is compiled or launched.)";

constexpr const char* keywords_text =
    "*, stride=1, padding=0, dilation=1, groups=1, epilogue=None, args=(), out=None, "
    "out_dtype=None, precision='full', **overrides)";

struct Function {
  const char* name;
  const char* parameters;
  const char* a;
  const char* b;
  const char* shape;
  const char* summary;
};

/// In the order of `ConvPass`.
constexpr std::array<Function, 3> functions{{
    {"conv", "x, w, bias=None", "x", "w", nullptr,
     "Return epilogue(the convolution of x with w + bias, *args), as PyTorch defines it.\n\n"
     "x and w are both float16, bfloat16 or float32, or else fp8 or 8-bit integers, which may be\n"
     "Scaled."},
    {"conv_grad_input", "x_shape, w, dy, bias=None", "w", "dy", "x_shape",
     "Return the gradient of conv's x, from that of its result. It is also the transposed\n"
     "convolution of dy. w and dy are both float16, bfloat16 or float32."},
    {"conv_grad_weight", "x, w_shape, dy", "x", "dy", "w_shape",
     "Return the gradient of conv's w, from that of its result. x and dy are both float16,\n"
     "bfloat16 or float32."},
}};

/// What a function is called with. An option that is left out is None.
struct Given {
  ConvPass pass;
  nb::handle a, b, shape, bias;
  nb::handle stride, padding, dilation, groups, epilogue, args, out, out_dtype, precision;
  nb::handle overrides;
};

/// The library judges the value, whatever its sign.
int64_t to_integer(const Argument& argument, const char* rule) {
  const nb::handle value = argument.value;
  if (!PyLong_CheckExact(value.ptr()) && !is_integer(value))
    argument.refuse(argument.found_type(), rule);
  const int64_t number = PyLong_AsLongLong(value.ptr());
  if (number == -1 && PyErr_Occurred() != nullptr) {
    PyErr_Clear();
    argument.refuse("is out of range", "it must fit in an int64");
  }
  return number;
}

void set_integers(std::vector<int64_t>& numbers, const Argument& sequence) {
  const nb::tuple all = to_tuple(sequence);
  const std::string name = std::string("an item of ") + sequence.name;
  numbers.resize(all.size());
  for (std::size_t index = 0; index < all.size(); ++index) {
    numbers[index] =
        to_integer({sequence.operation, name.c_str(), all[index]}, "it must be an integer");
  }
}

void set_per_axis(PerAxis& numbers, const Argument& given) {
  if (is_sequence(given.value)) {
    set_integers(numbers, given);
  } else if (!given.value.is_none()) {
    numbers.assign(1, to_integer(given, "it must be an integer, or a tuple of them"));
  }
}

void set_padding(ConvOptions& options, const Argument& padding) {
  if (!PyUnicode_Check(padding.value.ptr())) return set_per_axis(options.padding, padding);
  const std::string word = to_text(padding);
  options.same_padding = word == "same";
  if (!options.same_padding && word != "valid")
    padding.refuse("is '" + word + "'", "it must be 'same', 'valid' or integers");
}

GemmTuning to_tuning(const char* operation, nb::handle overrides) {
  if (nb::len(overrides) == 0) return {};
  Keywords keywords(operation, overrides);
  GemmTuning tuning = take_tuning(keywords);
  if (const auto wanted = keywords.take("architecture")) tuning.architecture = to_int(*wanted);
  if (const auto named = keywords.take("operation")) {
    const std::string name = to_operation_name(*named);
    const Operation* const found = operation_named(name);
    if (found == nullptr) named->refuse("is '" + name + "'", "it must be in the manifest");
    tuning.operation = found->name();  // The manifest's copy outlives the call.
  }
  keywords.finish();
  return tuning;
}

/// The second operand, of which a GEMM may have two.
Factor second_factor(const Call& call, const char* name, nb::handle operand) {
  if (is_sequence(operand)) {
    const Argument given = call.argument(name, operand);
    given.refuse(given.found_type(),
                 "it must be one array, as a convolution takes no second product for gating");
  }
  return call.factor(name, operand);
}

/// A call of the library, with all but its results.
class Convolution {
 public:
  explicit Convolution(const Given& given)
      : given_(given),
        function_(functions.at(static_cast<int>(given.pass))),
        call_(function_.name, function_.a, given.a, Call::first_is_factor),
        made_{given.pass, call_.first_factor(), second_factor(call_, function_.b, given.b)},
        fusion_(call_, given.epilogue, given.args) {
    if (function_.shape != nullptr)
      set_integers(made_.shape, call_.argument(function_.shape, given.shape));
    ConvOptions& options = made_.options;
    set_per_axis(options.stride, call_.argument("stride", given.stride));
    set_padding(options, call_.argument("padding", given.padding));
    set_per_axis(options.dilation, call_.argument("dilation", given.dilation));
    if (!given.groups.is_none())
      options.groups = to_integer(call_.argument("groups", given.groups), "it must be an integer");
    if (!given.bias.is_none()) options.bias = call_.view("bias", given.bias);
    options.epilogue = fusion_.epilogue();
    options.args = fusion_.arguments();
    options.precision = to_precision(call_.argument("precision", given.precision));
    options.tuning = to_tuning(function_.name, given.overrides);
  }

  nb::object run() {
    nb::object result =
        fusion_.set_results(made_.out, given_.out, given_.out_dtype,
                            [this](auto type) { return conv_results(made_, type); });
    call_.run(made_.options, [this] { conv(made_); });
    return result;
  }

  Explanation explain(const std::string& gpu) {
    const std::optional<DataType> type = wanted_type(call_, given_.out_dtype);
    made_.out =
        given_.out.is_none() ? conv_results(made_, type) : fusion_.given_results(given_.out, type);
    const nb::gil_scoped_release unlocked;
    return estoc::explain(made_, gpu);
  }

 private:
  const Given& given_;
  const Function& function_;
  Call call_;
  ConvCall made_;
  Fusion fusion_;
};

/// Defines the function of a pass in `scope`. `sort` takes the leading arguments, which `leading`
/// names, and gives `a`, `b`, `shape` and `bias`. `act` takes them all, as a `Given`.
template <class... Leading>
void define_pass(nb::handle scope, ConvPass pass, auto act, auto sort, const Leading&... leading) {
  const Function& function = functions.at(static_cast<int>(pass));
  const std::string signature =
      std::string("def ") + function.name + "(" + function.parameters + ", " + keywords_text;
  const std::string help = std::string(function.summary) + shared_help;
  using nb::handle;
  const auto option = [](const char* name) { return any(name) = nb::none(); };
  nb::cpp_function_def(
      [=](std::conditional_t<true, handle, Leading>... first, handle stride, handle padding,
          handle dilation, handle groups, handle epilogue, handle args, handle out,
          handle out_dtype, handle precision, const nb::kwargs& overrides) {
        const auto [a, b, shape, bias] = sort(first...);
        return act(Given{pass, a, b, shape, bias, stride, padding, dilation, groups, epilogue, args,
                         out, out_dtype, precision, overrides});
      },
      nb::scope(scope), nb::name(function.name), leading..., nb::kw_only(), option("stride"),
      option("padding"), option("dilation"), option("groups"), option("epilogue"), option("args"),
      option("out"), option("out_dtype"), option("precision"), nb::arg("overrides"),
      nb::sig(signature.c_str()), help.c_str());
}

void define_passes(nb::handle scope, auto act) {
  using nb::handle;
  using Sorted = std::array<handle, 4>;
  define_pass(
      scope, ConvPass::forward, act,
      [](handle x, handle w, handle bias) { return Sorted{x, w, Py_None, bias}; }, any("x"),
      any("w"), any("bias") = nb::none());
  define_pass(
      scope, ConvPass::grad_input, act,
      [](handle shape, handle w, handle dy, handle bias) { return Sorted{w, dy, shape, bias}; },
      any("x_shape"), any("w"), any("dy"), any("bias") = nb::none());
  define_pass(
      scope, ConvPass::grad_weight, act,
      [](handle x, handle shape, handle dy) { return Sorted{x, dy, shape, Py_None}; }, any("x"),
      any("w_shape"), any("dy"));
}

/// `gpu` comes among the overrides.
Explanation explain_given(const Given& given) {
  const nb::object gpu = given.overrides.attr("pop")("gpu", nb::none());
  return Convolution(given).explain(to_gpu({"explain_conv", "gpu", gpu}));
}

}  // namespace

void define_convolution(nb::module_& module) {
  define_passes(module, [](const Given& given) { return Convolution(given).run(); });
  // Twins that only explain, so that nanobind sorts the arguments of both alike.
  const nb::handle studies = module.def_submodule("_conv_studies");
  define_passes(studies, explain_given);
  module.def(
      "explain_conv",
      [studies](nb::handle name, const nb::args& arguments, const nb::kwargs& named) {
        const Argument word{"explain_conv", "name", name};
        const std::string text = to_text(word);
        if (std::ranges::find(functions, text, &Function::name) == functions.end()) {
          word.refuse("is '" + text + "'",
                      "it must be 'conv', 'conv_grad_input' or 'conv_grad_weight'");
        }
        return studies.attr(text.c_str())(*arguments, **named);
      },
      any("name"), nb::arg("arguments"), nb::arg("keywords"),
      nb::sig("def explain_conv(name, *arguments, gpu=None, **keywords)"), explain_help);
}

}  // namespace estoc::python
