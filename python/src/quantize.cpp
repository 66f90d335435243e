// Binds `quantize`.
#include "estoc/quantize.hpp"

#include "call.hpp"
#include "module.hpp"

namespace estoc::python {
namespace {

constexpr const char* quantize_help = R"(Return x as a Scaled of 8-bit codes and float32 scales.

x is float16, bfloat16 or float32, and dtype is float8_e4m3fn, float8_e5m2 or int8. Each
block=(rows, columns) of each matrix gets a scale, with None for a whole side. With no block, all
of x shares one. out is an earlier result of the same form, to fill again.)";

/// Row-major or column-major, as `view` is.
nb::object new_codes(const Call& call, ArrayView& view) {
  const int last = view.rank - 1;
  if (last < 1 || view.strides[last] <= 1) return call.new_result(view);
  ArrayView turned = transposed(view);
  const nb::object array = call.new_result(turned);
  view = transposed(turned);
  return array.attr("swapaxes")(-1, -2);
}

nb::object run_quantize(nb::handle x, nb::handle dtype, nb::handle sides, nb::handle out) {
  Call call("quantize", "x", x);
  const ScaleBlock block = to_block(call.argument("block", sides), whole_side);
  const Factor wanted =
      quantize_result(call.first_view(), to_data_type(call.argument("dtype", dtype)), block);
  const Scaling scaling = wanted.scaling.value_or(Scaling{});
  ArrayView q = wanted;
  ArrayView scale = scaling.array.value_or(ArrayView{});
  nb::object result = nb::borrow(out);
  if (out.is_none()) {
    result = nb::cast(Scaled{new_codes(call, q), call.new_result(scale), scaling.block});
  } else {
    const Argument given = call.argument("out", out);
    const auto* own = as_instance<Scaled>(out);
    if (own == nullptr) given.refuse(given.found_type(), "it must be a Scaled");
    q = call.given_result("out.q", own->q, {});
    scale = call.given_result("out.scale", own->scale, {});
    if (own->block != scaling.block || q.type != wanted.type) {
      given.refuse("is " + text_of(out), "it must have the type and the block of the result");
    }
  }
  RunOptions options;
  call.run(options, [&] { quantize(call.first_view(), q, scale, block, options); });
  return result;
}

}  // namespace

void define_quantize(nb::module_& module) {
  module.def("quantize", run_quantize, any("x"), any("dtype"), any("block") = nb::none(),
             nb::kw_only(), any("out") = nb::none(), quantize_help);
}

}  // namespace estoc::python
