// Binds the saving, loading and pickling of `Packed`.
#include <cstring>

#include "call.hpp"
#include "estoc/weights.hpp"
#include "module.hpp"

namespace estoc::python {
namespace {

constexpr const char* load_help = R"(Return the Packed that save wrote.

Its data is a NumPy array, or with a device such as 'cuda', a PyTorch tensor there.)";

/// A copy of the dense bytes, as `load_packed` places them.
nb::object array_of(const ArrayView& bytes, nb::handle device) {
  const nb::module_ framework = nb::module_::import_(device.is_none() ? "numpy" : "torch");
  ArrayView view = bytes;
  view.place = ArrayView::on_host;
  const nb::object array = find_kind(framework.attr("empty")(0))->allocate(view);
  if (!is_empty(view)) std::memcpy(view.data, bytes.data, view.extents[0] * view.strides[0]);
  return device.is_none() ? array : array.attr("to")(nb::arg("device") = device);
}

Packed packed_of(const auto& load, nb::handle device) {
  LoadedWeights loaded;
  {
    const nb::gil_scoped_release unlocked;
    loaded = load();
  }
  return {array_of(loaded.packed, device), loaded.packed.packed.value_or(PackedShape{})};
}

/// None for a NumPy array.
nb::object device_of(nb::handle array) {
  return nb::hasattr(array, "cpu") ? array.attr("device") : nb::object(nb::none());
}

void with_factor(const char* operation, nb::handle packed, const auto& action) {
  Call call(operation, "the operand", packed, Call::first_is_factor);
  const Factor factor = call.first_factor();
  RunOptions options;
  call.run(options, [&] { action(factor, options.stream); });
}

void save_packed(nb::handle packed, nb::handle path) {
  const std::string name = to_path({"save", "path", path});
  with_factor("save", packed, [&](const Factor& own, Stream stream) { save(own, name, stream); });
}

Packed load(nb::handle path, nb::handle device) {
  const std::string name = to_path({"load_packed", "path", path});
  return packed_of([&] { return load_packed(name); }, device);
}

/// The file's bytes in an array beside the data, so that `torch.load` can map its device.
nb::object state_of(nb::handle packed) {
  std::string file;
  with_factor("pickle", packed,
              [&](const Factor& own, Stream stream) { file = serialize(own, stream); });
  const TensorView<uint8_t, 1> bytes{
      reinterpret_cast<uint8_t*>(file.data()), {std::ssize(file)}, {1}};
  return nb::make_tuple(array_of(bytes, device_of(codes_of(packed))));
}

void set_state(Packed& own, const nb::tuple& state) {
  const nb::object array = state[0];
  const nb::object device = device_of(array);
  const nb::object on_host = device.is_none() ? array : array.attr("cpu")();
  const Call call("unpickle", "the state", on_host);
  const ArrayView& bytes = call.first_view();
  if (bytes.type != DataType::u8 || bytes.rank != 1 || bytes.strides[0] != 1) {
    call.argument("the state", array).refuse("is no file", "it must be a dense vector of uint8");
  }
  const std::string_view file(static_cast<const char*>(bytes.data), bytes.extents[0]);
  new (&own) Packed(packed_of([&] { return deserialize(file); }, device));
}

}  // namespace

void define_packed_files(nb::module_& module, nb::class_<Packed>& packed) {
  packed
      .def("save", save_packed, any("path"),
           "Write it to a file, which appears whole or not at all.")
      .def("__getstate__", state_of)
      .def("__setstate__", set_state);
  module.def("load_packed", load, any("path"), any("device") = nb::none(), load_help);
}

}  // namespace estoc::python
