// The Python signatures of `Layout`, its algebra and its pictures.
#include <nanobind/stl/string.h>

#include "estoc/core/layout_partition.hpp"
#include "estoc/host/layout_picture.hpp"
#include "layout_call.hpp"
#include "module.hpp"

namespace estoc::python {
namespace {

using Handle = nb::handle;

nb::object nested_tuples(const Layout& layout, int64_t Layout::Mode::* field) {
  if (layout.leaves() == 1) return nb::int_(layout.modes[0].*field);
  nb::list items;
  for (int index = 0; index < layout.rank(); ++index) {
    items.append(nested_tuples(layout.mode(index), field));
  }
  return nb::tuple(items);
}

/// Values past any that the library accepts stay past them.
int clamped(int64_t value) { return int(std::clamp<int64_t>(value, -1, 1 << 20)); }

int64_t offset_of(nb::pointer_and_handle<Layout> self, const nb::args& indices) {
  int64_t values[Layout::capacity] = {};
  const auto count = int64_t(indices.size());
  const int64_t kept = std::min<int64_t>(count, Layout::capacity);
  for (int64_t index = 0; index < kept; ++index) {
    values[index] = to_integer({"Layout", "index", indices[index]}, "it must be an integer");
  }
  try {
    return self.p->checked_offset(values, count);
  } catch (const Error& error) {
    LayoutCall call("Layout");
    call.layout("layout", self.h);
    for (int64_t index = 0; index < kept; ++index) call.integer("index", indices[index]);
    call.refuse(error);
  }
}

void define_layout_class(nb::module_& module) {
  nb::class_<Layout> type(module, "Layout", R"help(A map from an index to an offset.

Layout("(4,(2,3)):(1,(4,8))") reads text. Layout((4, (2, 3)), (1, (4, 8))) takes a shape and its
strides, which are column-major if left out.)help");
  type.attr("__module__") = "estoc";
  type.def(
      "__init__",
      [](Layout* self, Handle shape, Handle stride) {
        LayoutCall call("Layout");
        const bool whole = nb::isinstance<nb::str>(shape) || nb::isinstance<Layout>(shape);
        new (self) Layout(whole && stride.is_none() ? call.layout("text", shape)
                                                    : call.nested(shape, stride));
      },
      any("shape"), any("stride") = nb::none());
  type.def("__call__", offset_of,
           "The offset of an index, first mode fastest, or of a coordinate for each mode. Past "
           "the end, the last leaf goes on with its stride.");
  type.def_prop_ro("size", &Layout::size, "The number of indices.");
  type.def_prop_ro("cosize", &Layout::cosize, "One more than the greatest offset.");
  type.def_prop_ro("rank", &Layout::rank, "The number of top-level modes.");
  type.def_prop_ro("shape",
                   [](const Layout& self) { return nested_tuples(self, &Layout::Mode::extent); });
  type.def_prop_ro("stride",
                   [](const Layout& self) { return nested_tuples(self, &Layout::Mode::stride); });
  type.def_prop_ro(
      "swizzle",
      [](const Layout& self) -> nb::object {
        const auto [bits, base, shift] = self.swizzle;
        return bits == 0 ? nb::none() : nb::object(nb::make_tuple(bits, base, shift));
      },
      "(bits, base, shift), or None.");
  type.def(
      "mode",
      [](Handle self, Handle index) {
        LayoutCall call("mode");
        const Layout layout = call.layout("layout", self);
        const int number = clamped(call.integer("index", index));
        return call.run([&] { return layout.mode(number); });
      },
      any("index"), "A top-level mode, as a layout.");
  type.def("__eq__", [](const Layout& a, const Layout& b) { return a == b; }, nb::is_operator());
  type.def("__hash__", [](const Layout& self) { return nb::hash(nb::cast(to_string(self))); });
  type.def("__str__", [](const Layout& self) { return to_string(self); });
  type.def("__repr__", [](const Layout& self) { return "Layout('" + to_string(self) + "')"; });
  type.def("__reduce__", [](Handle self) {
    return nb::make_tuple(self.type(), nb::make_tuple(to_string(nb::cast<Layout>(self))));
  });
  type.def("_repr_svg_", [](const Layout& self) { return picture(self).svg(); });
}

void define_unary(nb::module_& module, const char* name, Layout (*function)(const Layout&),
                  const char* help) {
  const auto run = [=](Handle layout) {
    LayoutCall call(name);
    const Layout operand = call.layout("layout", layout);
    return call.run([&] { return function(operand); });
  };
  module.def(name, run, any("layout"), help);
}

void define_binary(nb::module_& module, const char* name, const char* first, const char* second,
                   Layout (*function)(const Layout&, const Layout&), const char* help) {
  const auto run = [=](Handle a, Handle b) {
    LayoutCall call(name);
    const Layout left = call.layout(first, a);
    const Layout right = call.layout(second, b);
    return call.run([&] { return function(left, right); });
  };
  module.def(name, run, any(first), any(second), help);
}

/// A tuple of tiles calls `by_mode`.
void define_division(nb::module_& module, const char* name,
                     Layout (*by_mode)(const Layout&, const Layout&), const char* help) {
  const auto run = [=](Handle layout, Handle tile) {
    LayoutCall call(name);
    const Layout whole = call.layout("layout", layout);
    const bool several = is_sequence(tile);
    const Layout part = several ? call.modes("tile", tile) : call.layout("tile", tile);
    return call.run([&] { return several ? by_mode(whole, part) : divide(whole, part); });
  };
  module.def(name, run, any("layout"), any("tile"), help);
}

void define_algebra(nb::module_& module) {
  define_unary(module, "coalesce", coalesce, "The same offsets with the fewest leaves.");
  define_unary(module, "flatten", flatten, "The same leaves, each as a top-level mode.");
  define_unary(module, "inverse", inverse, "The inverse of a permutation of range(layout.size).");
  define_unary(module, "right_inverse", right_inverse, "An r with layout(r(i)) == i, i < r.size.");
  define_unary(module, "left_inverse", left_inverse, "An l with l(layout(i)) == i.");
  define_binary(module, "compose", "a", "b", compose, "The layout of a(b(i)), for i < b.size.");
  define_binary(module, "product", "block", "arrangement", product,
                "(place in a block, copy), with the copies placed as arrangement says.");
  define_binary(module, "blocked_product", "block", "arrangement", blocked_product,
                "The product by modes, in which each block stays together.");
  define_binary(module, "raked_product", "block", "arrangement", raked_product,
                "The product by modes, in which the blocks interleave.");
  define_binary(module, "thread_values", "threads", "values", thread_values,
                "From (thread, value) to an index in the patch that a grid of threads covers.");
  define_division(module, "divide", divide_by_mode,
                  "(place in a tile, tile). A tuple of tiles divides each mode by its own.");
  define_division(module, "zipped_divide", zipped_divide,
                  "divide, with the places in a tile in mode 0 and the tiles in mode 1.");
  module.def(
      "complement",
      [](Handle layout, Handle size) {
        LayoutCall call("complement");
        const Layout part = call.layout("layout", layout);
        const int64_t whole = size.is_none() ? 0 : call.integer("size", size);
        return call.run(
            [&] { return size.is_none() ? complement(part) : complement(part, whole); });
      },
      any("layout"), any("size") = nb::none(),
      "Where copies of layout go to cover range(size) once. The default size is its cosize.");
  module.def(
      "concatenate",
      [](const nb::args& layouts) { return LayoutCall("concatenate").modes("layouts", layouts); },
      "The layout that has these as its top-level modes.");
  module.def(
      "swizzle",
      [](Handle layout, Handle bits, Handle base, Handle shift) {
        LayoutCall call("swizzle");
        const Layout plain = call.layout("layout", layout);
        const Swizzle pattern{clamped(call.integer("bits", bits)),
                              clamped(call.integer("base", base)),
                              clamped(call.integer("shift", shift))};
        return call.run([&] { return swizzle(plain, pattern); });
      },
      any("layout"), any("bits"), any("base"), any("shift"),
      "XORs that many bits of each offset, from position base + shift, into those at base.");
}

void define_threads(nb::module_& module) {
  module.def(
      "partition",
      [](Handle tile, Handle threads, Handle values) {
        LayoutCall call("partition");
        const Layout whole = call.layout("tile", tile);
        const Layout grid = call.layout("threads", threads);
        const Layout block = call.layout("values", values);
        return call.run([&] { return partition(whole, grid, block); });
      },
      any("tile"), any("threads"), any("values") = 1,
      "From (thread, value) to an offset in tile, for a grid of threads with a block of values "
      "each.");
  module.def(
      "distribute",
      [](Handle tile, Handle owners, Handle patch) {
        LayoutCall call("distribute");
        const Layout whole = call.layout("tile", tile);
        const Layout thread_value = call.layout("owners", owners);
        const Layout shape = call.modes("patch", patch);
        return call.run([&] { return distribute(whole, thread_value, shape); });
      },
      any("tile"), any("owners"), any("patch"),
      "From (thread, value) to an offset in tile, where owners says that of a patch of this "
      "shape.");
  module.def(
      "bank_conflicts",
      [](Handle layout, Handle element_bytes, Handle vector, Handle warp) {
        LayoutCall call("bank_conflicts");
        const Layout lanes = call.layout("layout", layout);
        const WarpAccess access{call.integer("element_bytes", element_bytes),
                                call.integer("vector", vector), call.integer("warp", warp)};
        return call.run([&] { return bank_conflicts(lanes, access); });
      },
      any("layout"), any("element_bytes") = 4, any("vector") = 1, nb::kw_only(), any("warp") = 0,
      "The extra passes when lane l accesses vector elements at layout(32 * warp + l).");
}

void define_pictures(nb::module_& module) {
  nb::class_<Picture>(module, "Picture", "Prints as text, and shows as SVG in a notebook.")
      .def_prop_ro("text", &Picture::text)
      .def_prop_ro("svg", &Picture::svg)
      .def("__repr__", &Picture::text)
      .def("_repr_svg_", &Picture::svg);
  const PictureOptions defaults;
  module.def(
      "picture",
      [](Handle layout, Handle max_rows, Handle max_columns, Handle element_bytes) {
        LayoutCall call("picture");
        const Layout drawn = call.layout("layout", layout);
        const PictureOptions options{call.integer("max_rows", max_rows),
                                     call.integer("max_columns", max_columns),
                                     call.integer("element_bytes", element_bytes)};
        return call.run([&] { return picture(drawn, options); });
      },
      any("layout"), nb::kw_only(), any("max_rows") = defaults.max_rows,
      any("max_columns") = defaults.max_columns, any("element_bytes") = 0,
      "A grid of the offsets, or of their banks if element_bytes is given.");
  module.def(
      "thread_value_picture",
      [](Handle owners, Handle rows, Handle columns, Handle max_rows, Handle max_columns) {
        LayoutCall call("thread_value_picture");
        const Layout drawn = call.layout("owners", owners);
        const int64_t down = call.integer("rows", rows);
        const int64_t across = call.integer("columns", columns);
        const PictureOptions options{call.integer("max_rows", max_rows),
                                     call.integer("max_columns", max_columns)};
        return call.run([&] { return thread_value_picture(drawn, down, across, options); });
      },
      any("owners"), any("rows"), any("columns"), nb::kw_only(),
      any("max_rows") = defaults.max_rows, any("max_columns") = defaults.max_columns,
      "A grid of the thread and the value that hold each element of a patch.");
}

}  // namespace

void define_layouts(nb::module_ module) {
  define_layout_class(module);
  define_algebra(module);
  define_threads(module);
  define_pictures(module);
}

}  // namespace estoc::python
