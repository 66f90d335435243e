// The Python signatures of `estoc.sim`.
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <chrono>
#include <limits>

#include "layout_call.hpp"
#include "module.hpp"
#include "sim_arguments.hpp"

namespace estoc::python {
namespace {

using Handle = nb::handle;

constexpr const char* launch_help =
    R"(Run an extern "C" kernel in the simulator, and return its Statistics.

source is CUDA C++ or PTX. grid, block and cluster are integers, or tuples of up to three. Each of
args is a NumPy array for a pointer, a number, a tuple or bytes for a struct, a tensor_map, or None
for a null pointer. The kernel may touch only the elements of those arrays and of those in memory.

seed picks the schedule. max_steps steps in which no warp exits count as an endless loop.
A kernel that breaks a rule raises Fault; a wrong source or argument raises estoc.Error.)";

constexpr const char* tensor_map_help = R"(Return a tensor map that copies boxes of a NumPy array.

The array's last axis must be contiguous. box has a side for each axis, in NumPy's order; a kernel
gives its coordinates in the opposite one. swizzle is 0, 32, 64 or 128 bytes.)";

constexpr std::uint64_t max_unsigned = std::numeric_limits<unsigned>::max();
constexpr std::uint64_t max_word = std::numeric_limits<std::uint64_t>::max();

nb::object decoded(std::string_view text) {
  return nb::steal(PyUnicode_DecodeUTF8(text.data(), Py_ssize_t(text.size()), "replace"));
}

sim::Dim3 to_size(const Argument& argument) {
  const nb::tuple sides =
      is_sequence(argument.value) ? to_tuple(argument) : nb::make_tuple(argument.value);
  if (sides.empty() || sides.size() > 3) {
    argument.refuse("has " + std::to_string(sides.size()) + " items", "it needs from 1 to 3");
  }
  const auto side = [&](std::size_t axis) {
    if (axis >= sides.size()) return 1U;
    return static_cast<unsigned>(
        to_count({argument.operation, argument.name, sides[axis]}, max_unsigned));
  };
  return {side(0), side(1), side(2)};
}

template <class Convert>
auto convert_each(const char* name, const nb::tuple& items, const Convert& convert) {
  std::vector<decltype(convert(Argument{}))> list;
  for (const Handle item : items) {
    const std::string label = name + ("[" + std::to_string(list.size()) + "]");
    list.push_back(convert({"launch", label.c_str(), item}));
  }
  return list;
}

/// Lets a kernel print to `sys.stdout` and be interrupted, while it seldom takes the GIL.
class Console {
 public:
  void print(std::string_view text) { pending_ += text; }

  void poll() {
    const auto now = std::chrono::steady_clock::now();
    if (now < next_) return;
    next_ = now + std::chrono::milliseconds(50);
    const nb::gil_scoped_acquire lock;
    flush();
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  }

  void flush() {
    if (pending_.empty()) return;
    nb::builtins()["print"](decoded(std::exchange(pending_, {})), nb::arg("end") = "");
  }

 private:
  std::string pending_;
  std::chrono::steady_clock::time_point next_;
};

sim::Statistics launch(Handle source, Handle kernel, Handle grid, Handle block, Handle args,
                       Handle shared_bytes, Handle cluster, Handle seed, Handle memory,
                       Handle max_steps) {
  const auto named = [](const char* name, Handle value) { return Argument{"launch", name, value}; };
  const std::string text = to_text(named("source", source));
  const std::string name = to_text(named("kernel", kernel));
  const sim::Dim3 blocks = to_size(named("grid", grid));
  const sim::Dim3 threads = to_size(named("block", block));
  const nb::tuple values = to_tuple(named("args", args));
  const nb::tuple arrays = to_tuple(named("memory", memory));
  const auto arguments =
      convert_each("args", values, [](const Argument& each) { return to_kernel_argument(each); });
  Console console;
  const sim::Options options{
      .shared_bytes =
          static_cast<unsigned>(to_count(named("shared_bytes", shared_bytes), max_unsigned)),
      .cluster = to_size(named("cluster", cluster)),
      .seed = to_count(named("seed", seed), max_word),
      .max_steps = to_count(named("max_steps", max_steps), max_word),
      .memory =
          convert_each("memory", arrays, [](const Argument& each) { return to_region(each); }),
      .print = [&](std::string_view printed) { console.print(printed); },
      .poll = [&] { console.poll(); }};
  sim::Statistics statistics;
  try {
    const nb::gil_scoped_release unlock;
    statistics = sim::launch(text, name, blocks, threads, arguments, options);
  } catch (const sim::Fault&) {
    console.flush();
    throw;
  }
  console.flush();
  return statistics;
}

nb::object compile(Handle source, Handle name, Handle architecture) {
  std::string text = to_text({"compile", "source", source});
  const std::string stem = to_text({"compile", "name", name});
  const auto number = static_cast<int>(to_count({"compile", "architecture", architecture}, 999));
  {
    const nb::gil_scoped_release unlock;
    text = sim::compile(text, stem, number);
  }
  return decoded(text);
}

SimulatedTensorMap tensor_map(Handle array, Handle box, Handle swizzle) {
  const sim::Region tensor = to_region({"tensor_map", "array", array}, true);
  std::vector<int64_t> sides;
  for (const Handle side : to_tuple({"tensor_map", "box", box})) {
    sides.push_back(to_integer({"tensor_map", "box", side}, "its sides must be integers"));
  }
  const auto span = static_cast<int>(to_count({"tensor_map", "swizzle", swizzle}, 128));
  return {sim::tensor_map(tensor, sides, span), nb::borrow(array)};
}

void define_fault(nb::module_& module, Handle error) {
  const nb::object type = nb::steal(PyErr_NewExceptionWithDoc(
      "estoc.sim.Fault", "A rule that a kernel broke. kind names it, and the text says where.",
      error.ptr(), nullptr));
  module.attr("Fault") = type;
  const auto translate = [](const std::exception_ptr& thrown, void* fault_type) {
    try {
      std::rethrow_exception(thrown);
    } catch (const sim::Fault& fault) {
      const Handle fault_class(static_cast<PyObject*>(fault_type));
      const nb::object instance = fault_class(decoded(fault.what()));
      instance.attr("kind") = fault.kind_name();
      PyErr_SetObject(fault_class.ptr(), instance.ptr());
    }
  };
  nb::register_exception_translator(translate, type.inc_ref().ptr());
}

std::string lines_of(const std::vector<sim::AccessCost>& costs, const char* title) {
  std::string text;
  for (const sim::AccessCost& cost : costs)
    text += std::string("\n") + title + text_of(nb::cast(cost));
  return text;
}

void define_results(nb::module_& module) {
  using Cost = sim::AccessCost;
  nb::class_<Cost>(module, "AccessCost", "The accesses of one kind that one source line makes.")
      .def_ro("place", &Cost::place)
      .def_ro("opcode", &Cost::opcode)
      .def_ro("executions", &Cost::executions, "By whole warps.")
      .def_ro("used", &Cost::used,
              "Passes over the banks of shared memory, or sectors of global memory.")
      .def_ro("needed", &Cost::needed, "The same, if the addresses lay as well as they could.")
      .def("__repr__", [](const Cost& cost) {
        return cost.place + ": " + cost.opcode + " uses " + std::to_string(cost.used) +
               " and needs " + std::to_string(cost.needed);
      });
  nb::class_<sim::Statistics>(module, "Statistics",
                              "What a launch did, and which lines waste memory accesses.")
      .def_ro("warp_instructions", &sim::Statistics::warp_instructions)
      .def_ro("bank_conflicts", &sim::Statistics::bank_conflicts)
      .def_ro("uncoalesced", &sim::Statistics::uncoalesced)
      .def("__repr__", [](const sim::Statistics& self) {
        return std::to_string(self.warp_instructions) + " warp instructions" +
               lines_of(self.bank_conflicts, "bank conflicts at ") +
               lines_of(self.uncoalesced, "uncoalesced at ");
      });
}

}  // namespace

void define_simulator(nb::module_ module, nb::handle error) {
  define_fault(module, error);
  define_results(module);
  nb::class_<SimulatedTensorMap>(module, "TensorMap",
                                 "An encoded tensor map. bytes() gives its 128 bytes.")
      .def("__bytes__", [](const SimulatedTensorMap& map) {
        return nb::bytes(map.argument.bytes.data(), map.argument.bytes.size());
      });

  module.def("launch", launch, any("source"), any("kernel"), any("grid"), any("block"), any("args"),
             nb::kw_only(), any("shared_bytes") = 0, any("cluster") = 1, any("seed") = 0,
             any("memory") = nb::tuple(), any("max_steps") = sim::Options().max_steps, launch_help);
  module.def("compile", compile, any("source"), any("name") = "kernel", nb::kw_only(),
             any("architecture") = hopper,
             "Return the PTX of CUDA C++, which launch takes without compiling it again. Messages "
             "call the source name.cu.");
  module.def("tensor_map", tensor_map, any("array"), any("box"), nb::kw_only(), any("swizzle") = 0,
             tensor_map_help);
}

}  // namespace estoc::python
