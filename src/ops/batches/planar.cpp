// Checks planar complex operands, and multiplies interleaved copies of them.
#include "ops/array_rules.hpp"
#include "ops/batches/relocation.hpp"

namespace estoc {
namespace {

using ops::Named;
using ops::refuse;

constexpr const char* call = "planar_gemm";

void check_parts(const Named& real, const Named& imag) {
  using enum DataType;
  for (const Named& part : {real, imag}) {
    ops::check_layout(call, part);
    ops::check_type(call, part.name, part.view->type, {f16, bf16, f32, f64});
    ops::check_address(call, part);
  }
  const auto describe = [](const Named& part) {
    return runtime::text(part.name, " is ", runtime::shape_text(*part.view), " of ",
                         name_of(part.view->type));
  };
  if (real.view->type != imag.view->type || !runtime::same_shape(*real.view, *imag.view))
    refuse(call, describe(real), " but ", describe(imag), "; they must agree");
}

}  // namespace

void planar_gemm(const Planar& a, const Planar& b, const Planar& out,
                 const LinearOptions<Planar>& options) {
  std::vector<Named> parts;
  std::vector<ops::Scattered> operands;
  std::vector<ArrayView> memory;
  const auto add = [&](const Planar& operand, const char* real, const char* imag) {
    check_parts({real, &operand.real}, {imag, &operand.imag});
    parts.insert(parts.end(), {{real, &operand.real}, {imag, &operand.imag}});
    operands.push_back({real, {operand.real, operand.imag}, operand.conjugated});
    memory.insert(memory.end(), {operand.real, operand.imag});
  };
  add(a, "a.real", "a.imag");
  add(b, "b.real", "b.imag");
  add(out, "out.real", "out.imag");
  // The inputs are copied before any result is written, so they may overlap it.
  const std::span results = std::span(parts).last(2);
  for (const Named& result : results) ops::check_output(call, result);
  ops::check_apart(call, results[0], results[1]);
  if (options.c) add(*options.c, "c.real", "c.imag");

  const int place = ops::common_place(call, parts);
  GemmCall dense = ops::dense_call(call, operands, ops::gemm_options(options), place);
  if (runtime::is_empty(out.real)) return;
  ops::multiply_copies(call, ops::device_for(call, place), operands, std::move(dense),
                       std::move(memory));
}

}  // namespace estoc
