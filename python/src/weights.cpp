// Binds the packers, and unpacking.
#include "estoc/weights.hpp"
#include "call.hpp"
#include "module.hpp"

namespace estoc::python {
namespace {

constexpr const char* int4_help = R"(Return a b operand worth (q - zero) * scale.

q is KxN int8 from -8 to 7, after any batch axes. scale and zero are ceil(K/group)xN. group is 32,
64 or 128, or None for whole columns. scale is float16, bfloat16 or float32, and its type must hold
each zero exactly. out is a Packed of the same format and shape, to fill again.)";

constexpr const char* mxfp4_help = R"(Return a b operand from MXFP4.

codes is KxN uint8, each an e2m1 code from 0 to 15. scale is ceil(K/32)xN exponents, as uint8 or
float8_e8m0fnu.)";

constexpr const char* nvfp4_help = R"(Return a b operand from NVFP4.

codes is as for pack_mxfp4. scale is ceil(K/16)xN float8_e4m3fn. scaled(packed, number) adds the
scale of the whole tensor.)";

constexpr const char* sparse_help = R"(Return an a operand of half the elements of w.

w is MxK, of a 16-bit or 8-bit type, with at most two non-zeros in each four along a row. The
result's T is a b operand.)";

/// Sets the result's memory, and gives what Python gets.
nb::object packed_result(Call& call, Factor& result, nb::handle out) {
  if (out.is_none())
    return nb::cast(Packed{call.new_result(result), result.packed.value_or(PackedShape{})});
  const Argument given = call.argument("out", out);
  const auto* own = as_instance<Packed>(out);
  if (own == nullptr) given.refuse(given.found_type(), "it must be a Packed");
  if (own->shape != result.packed) {
    given.refuse("is " + text_of(out), "it must have the format and the shape of the result");
  }
  static_cast<ArrayView&>(result) = call.given_result("out", own->data, {});
  return nb::borrow(out);
}

nb::object run_pack(Call& call, PackedFormat format, const Weights& weights, nb::handle out) {
  Factor bytes = pack_result(format, weights);
  nb::object result = packed_result(call, bytes, out);
  RunOptions options;
  call.run(options, [&] { pack(format, weights, bytes, options); });
  return result;
}

void define_integer_packer(nb::module_& module, const char* name, PackedFormat format,
                           const char* help) {
  const auto packer = [=](nb::handle q, nb::handle scale, nb::handle zero, nb::handle group,
                          nb::handle out) {
    Call call(name, "q", q);
    Weights weights{call.first_view(), call.view("scale", scale)};
    if (!zero.is_none()) weights.zero = call.view("zero", zero);
    weights.group = to_side(call.argument("group", group), Weights::whole_column);
    return run_pack(call, format, weights, out);
  };
  module.def(name, packer, any("q"), any("scale"), any("zero") = nb::none(), any("group") = 128,
             nb::kw_only(), any("out") = nb::none(), help);
}

/// The library takes e8m0 as uint8.
nb::object exponents_of(nb::handle scale) {
  if (find_kind(scale) == nullptr || !text_of(scale.attr("dtype")).ends_with("float8_e8m0fnu")) {
    return nb::borrow(scale);
  }
  return scale.attr("view")(find_kind(scale)->data_type(DataType::u8));
}

void define_fp4_packer(nb::module_& module, const char* name, PackedFormat format,
                       const char* help) {
  const auto packer = [=](nb::handle codes, nb::handle scale, nb::handle out) {
    Call call(name, "codes", codes);
    const nb::object own = format == PackedFormat::mxfp4 ? exponents_of(scale) : nb::borrow(scale);
    return run_pack(call, format, {call.first_view(), call.view("scale", own)}, out);
  };
  module.def(name, packer, any("codes"), any("scale"), nb::kw_only(), any("out") = nb::none(),
             help);
}

nb::object compress(nb::handle w, nb::handle out) {
  Call call("compress_2_4", "w", w);
  return run_pack(call, PackedFormat::sparse, {call.first_view()}, out);
}

nb::object unpack_all(nb::handle packed) {
  Call call("unpack", "the operand", packed, Call::first_is_factor);
  const Factor factor = call.first_factor();
  Weights parts = unpack_result(factor);
  nb::object q = call.new_result(parts.q);
  const nb::object scale = parts.scale ? call.new_result(*parts.scale) : nb::none();
  const nb::object zero = parts.zero ? call.new_result(*parts.zero) : nb::none();
  RunOptions options;
  call.run(options, [&] { unpack(factor, parts, options); });
  if (!parts.scale) return q;
  return parts.q.type == DataType::i8 ? nb::make_tuple(q, scale, zero) : nb::make_tuple(q, scale);
}

}  // namespace

void define_weights(nb::module_& module, nb::class_<Packed>& packed) {
  define_integer_packer(module, "pack_int4", PackedFormat::int4, int4_help);
  define_integer_packer(module, "pack_int8", PackedFormat::int8, "As pack_int4, for any int8.");
  define_fp4_packer(module, "pack_mxfp4", PackedFormat::mxfp4, mxfp4_help);
  define_fp4_packer(module, "pack_nvfp4", PackedFormat::nvfp4, nvfp4_help);
  module.def("compress_2_4", compress, any("w"), nb::kw_only(), any("out") = nb::none(),
             sparse_help);
  packed.def("unpack", unpack_all,
             "Return (q, scale, zero), or (codes, scale) for fp4, or w for a sparse matrix.");
}

}  // namespace estoc::python
