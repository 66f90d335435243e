// Reads NumPy's arrays and scalars through their attributes, which every data type has.
#include "sim_arguments.hpp"

#include "layout_call.hpp"

namespace estoc::python {
namespace {

using Kind = sim::Argument::Kind;

constexpr int max_struct_depth = 16;
constexpr std::size_t max_struct_bytes = 32764;

bool is_numpy(nb::handle value, const char* class_name) {
  const nb::object numpy = nb::module_::import_("sys").attr("modules").attr("get")("numpy");
  return !numpy.is_none() && nb::isinstance(value, numpy.attr(class_name));
}

nb::object plain_type_of(const Argument& argument) {
  nb::object type = argument.value.attr("dtype");
  if (nb::cast<bool>(type.attr("hasobject")) || !nb::cast<bool>(type.attr("isnative"))) {
    argument.refuse("has dtype " + text_of(type),
                    "it must hold plain bytes in this machine's order");
  }
  return type;
}

sim::Argument from_bytes(Kind kind, nb::handle value, std::size_t alignment) {
  const auto bytes = nb::borrow<nb::bytes>(value);
  return {kind, {static_cast<const std::byte*>(bytes.data()), bytes.size()}, alignment};
}

sim::Argument from_numpy_scalar(const Argument& argument) {
  const nb::object type = plain_type_of(argument);
  const std::string letter = text_of(type.attr("kind"));
  const bool whole = letter == "i" || letter == "u" || letter == "b";
  const bool real = letter == "f" || text_of(type) == "bfloat16";
  // CUDA aligns a complex number to its whole size.
  const auto alignment = nb::cast<std::size_t>(type.attr(letter == "c" ? "itemsize" : "alignment"));
  return from_bytes(whole  ? Kind::sized_integer
                    : real ? Kind::sized_real
                           : Kind::structure,
                    argument.value.attr("tobytes")(), alignment);
}

sim::Argument from_tuple(const Argument& argument, int depth) {
  if (depth == max_struct_depth) argument.refuse("nests too deeply", "tuples may nest 16 deep");
  std::vector<sim::Argument> members;
  std::size_t bytes = 0;
  for (const nb::handle value : argument.value) {
    const std::string name = argument.name + ("[" + std::to_string(members.size()) + "]");
    members.push_back(to_kernel_argument({argument.operation, name.c_str(), value}, depth + 1));
    bytes += members.back().bytes.size();
    if (bytes > max_struct_bytes) argument.refuse("is too large", "a struct may have 32764 bytes");
  }
  if (members.empty()) argument.refuse("is empty", "a struct needs a member");
  return sim::Argument::structure(members);
}

}  // namespace

sim::Region to_region(const Argument& array, bool keep_axes) {
  const nb::handle value = array.value;
  if (!is_numpy(value, "ndarray")) array.refuse(array.found_type(), "it must be a NumPy array");
  const auto size = nb::cast<int>(plain_type_of(array).attr("itemsize"));
  const nb::object flags = value.attr("flags");
  const nb::object address = value.attr("__array_interface__")["data"][0];
  sim::Region region = sim::Region::dense(PyLong_AsVoidPtr(address.ptr()),
                                          nb::cast<std::size_t>(value.attr("nbytes")),
                                          nb::cast<bool>(flags.attr("writeable")));
  if (!keep_axes && (region.extents[0] == 0 || nb::cast<bool>(flags.attr("forc")))) return region;
  // Strides need not be whole elements, so an element's bytes are an axis unless the axes matter.
  region.element_bytes = keep_axes ? std::max(size, 1) : 1;
  region.rank = keep_axes ? 0 : 1;
  region.extents[0] = size;
  const nb::object shape = value.attr("shape");
  const nb::object strides = value.attr("strides");
  for (std::size_t axis = 0; axis < nb::len(shape); ++axis) {
    const auto extent = nb::cast<int64_t>(shape[axis]);
    const auto stride = nb::cast<int64_t>(strides[axis]);
    if (!keep_axes && (extent == 1 || stride == 0)) continue;
    if (region.rank == sim::Region::max_rank) {
      array.refuse("has " + std::to_string(nb::len(shape)) + " axes",
                   "it may have 7 unless it is contiguous");
    }
    if (stride % region.element_bytes != 0) {
      array.refuse("has a stride of " + std::to_string(stride) + " bytes",
                   "it must be whole elements");
    }
    region.extents[region.rank] = extent;
    region.strides[region.rank++] = stride / region.element_bytes;
  }
  return region;
}

sim::Argument to_kernel_argument(const Argument& argument, int depth) {
  const nb::handle value = argument.value;
  if (value.is_none()) return nullptr;
  if (is_numpy(value, "ndarray")) return to_region(argument);
  if (is_numpy(value, "generic")) return from_numpy_scalar(argument);
  if (nb::isinstance<SimulatedTensorMap>(value))
    return nb::cast<const SimulatedTensorMap&>(value).argument;
  if (nb::isinstance<nb::tuple>(value)) return from_tuple(argument, depth);
  if (nb::isinstance<nb::bytes>(value)) return from_bytes(Kind::structure, value, 1);
  if (PyBool_Check(value.ptr())) return nb::cast<bool>(value);
  if (depth > 0 && (PyLong_Check(value.ptr()) || PyFloat_Check(value.ptr()))) {
    argument.refuse(argument.found_type(), "a struct's member needs a size, as numpy.int32(1) has");
  }
  if (PyFloat_Check(value.ptr())) return nb::cast<double>(value);
  if (!PyLong_Check(value.ptr())) {
    argument.refuse(
        argument.found_type(),
        "it must be a NumPy array, a number, a tuple or bytes for a struct, a tensor map or None");
  }
  if (std::uint64_t natural = 0; nb::try_cast(value, natural)) return natural;
  return to_integer(argument, "it must be an integer");
}

}  // namespace estoc::python
