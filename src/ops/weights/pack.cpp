// Runs the kernels that pack and unpack, and names the first element that cannot be packed.
#include <charconv>
#include <utility>

#include "estoc/core/formats.hpp"
#include "estoc/host/with_type.hpp"
#include "ops/expression.hpp"
#include "ops/factor.hpp"
#include "ops/weights/formats.hpp"
#include "ops/weights/run.hpp"

namespace estoc {
namespace {

using ops::refuse;
using runtime::text;

/// The kernels move bits, so types that differ in nothing else share one.
std::string format_source(const Packing& format, bool converts) {
  DataType type = format.type;
  if (type == DataType::bf16 && !converts) type = DataType::f16;
  if (type == DataType::e5m2) type = DataType::e4m3;
  if (type == DataType::i8) type = DataType::u8;
  constexpr std::array codes{"none", "int4", "int8", "e2m1", "sparse"};
  return text("Packing{Code::", codes.at(int(format.code)), ", ", ops::type_source(type), "}");
}

runtime::KernelSource pack_source(const Packing& format, DataType zero) {
  const bool converts = zero != format.type;
  const std::string packing = format_source(format, converts);
  return ops::weights_source("pack", "PackParams", Packing::threads,
                             text("pack_weights<", packing, ", ",
                                  converts ? ops::type_source(zero) : packing + ".type", ">"),
                             converts && ops::is_fp8(zero));
}

/// `first` is the index in `run` of q, which scale and zero follow.
PackParams params_of(const PackedShape& shape, const ArrayView& bytes, const ops::Run& run,
                     int first) {
  const auto by_lines = [&](const ArrayView& view) {
    return ops::stack_of(shape.is_b ? runtime::swap_axes(view, view.rank - 2, view.rank - 1)
                                    : view);
  };
  const int64_t k = round_up<int64_t>(shape.k, Packing::k_multiple);
  return {.bytes = ops::stack_of(runtime::insert_axis(bytes, bytes.rank - 1)),
          .q = by_lines(run[first]),
          .scale = by_lines(run[first + 1]),
          .zero = by_lines(run[first + 2]),
          .format = shape.format,
          .panels = uint32_t(ceil_div<int64_t>(shape.lines, Packing::panel_lines)),
          .units = uint32_t(k / Packing::unit_k),
          .pieces = uint32_t(k / Packing::unit_k + shape.format.records(k)),
          .faults = nullptr};
}

void launch(const ops::Run& run, const runtime::KernelSource& source, const PackParams& params,
            const ArrayView& q) {
  run.launch(source, ops::count_matrices(q) * params.panels * params.pieces, Packing::threads,
             params);
}

struct Element {
  std::string place;  ///< Such as "[3, 7", with the bracket left open.
  int64_t column = 0;
  const char* address = nullptr;
};

Element element_at(const ArrayView& view, uint64_t index) {
  Element found{.place = "", .address = static_cast<const char*>(view.data)};
  found.column = int64_t(index % view.extents[view.rank - 1]);
  for (int axis = view.rank - 1; axis >= 0; index /= view.extents[axis--]) {
    const auto own = int64_t(index % view.extents[axis]);
    found.place = text(axis == 0 ? "[" : ", ", own, found.place);
    found.address += own * view.strides[axis] * bytes_of(view.type);
  }
  return found;
}

/// Such as "[3, 7] is 9".
std::string element_text(const ops::Run& run, const ArrayView& view, uint64_t index) {
  const Element element = element_at(view, index);
  int64_t bits = 0;
  run.copy(&bits, element.address, bytes_of(view.type));
  std::array<char, 32> digits{};
  if (view.type == DataType::i64) return text(element.place, "] is ", bits);
  with_type<f16, bf16, float, double, e4m3, e5m2, int8_t, uint8_t, int32_t>(
      view.type, [&]<class T>(T value) {
        std::memcpy(static_cast<void*>(&value), &bits, sizeof(T));
        using Printed = Either<is_same<T, float>, float, double>;
        std::to_chars(digits.data(), digits.data() + digits.size() - 1, convert<Printed>(value));
      });
  return text(element.place, "] is ", digits.data());
}

void refuse_faults(const ops::FormatRules& rules, const ops::Run& run, const PackFaults& faults) {
  const ArrayView& q = run[0];
  if (faults.q != PackFaults::none && rules.code == Code::sparse) {
    const Element first = element_at(q, faults.q);
    refuse(rules.call, rules.q_name, first.place, ":",
           std::min(first.column + 4, q.extents[q.rank - 1]),
           "] has more than two non-zeros; each four along a row may have at most two");
  }
  if (faults.q != PackFaults::none) {
    refuse(rules.call, rules.q_name, element_text(run, q, faults.q), "; it must be from ",
           rules.code == Code::int4 ? "-8 to 7" : "0 to 15");
  }
  if (faults.zero != PackFaults::none) {
    refuse(rules.call, "zero", element_text(run, run[2], faults.zero), "; ", name_of(run[1].type),
           ", the type of the scale, must hold it exactly");
  }
}

}  // namespace

Factor pack(PackedFormat format, const Weights& weights, const ArrayView& out,
            const RunOptions& options) {
  const ops::FormatRules& rules = ops::rules_of(format);
  Factor result = pack_result(format, weights);
  ops::check_result(rules.call, {"out", &out}, result);
  static_cast<ArrayView&>(result) = out;
  const PackedShape shape = ops::checked_packed(rules.call, "out", result);
  ops::Run run(rules.call,
               {{rules.q_name, &weights.q},
                ops::named("scale", weights.scale),
                ops::named("zero", weights.zero)},
               {{"out", &out}}, options);
  if (runtime::is_empty(out)) return result;

  const DataType zero = weights.zero ? weights.zero->type : shape.format.type;
  const runtime::KernelSource source = pack_source(shape.format, zero);
  PackParams params = params_of(shape, run[3], run, 0);
  if (format != PackedFormat::int8 || zero != shape.format.type) {
    PackFaults faults;
    params.faults = static_cast<PackFaults*>(run.workspace(sizeof faults));
    run.copy(params.faults, &faults, sizeof faults);
    launch(run, source, params, weights.q);
    run.copy(&faults, std::exchange(params.faults, nullptr), sizeof faults);
    refuse_faults(rules, run, faults);
  }
  launch(run, source, params, weights.q);
  run.finish();
  return result;
}

void unpack(const Factor& packed, const Weights& out, const RunOptions& options) {
  constexpr const char* call = "unpack";
  const PackedShape shape = ops::checked_packed(call, "the operand", packed);
  const Weights wanted = unpack_result(packed);
  const ops::Named q{"out.q", &out.q};
  const ops::Named scale = ops::named("out.scale", out.scale);
  const ops::Named zero = ops::named("out.zero", out.zero);
  ops::check_result(call, q, wanted.q);
  for (const auto& [given, own] : {std::pair{scale, wanted.scale}, {zero, wanted.zero}}) {
    if ((given.view != nullptr) != own.has_value()) {
      refuse(call, given.name, own ? " is missing" : " is given", "; these weights have ",
             own ? "one" : "none");
    }
    if (own) ops::check_result(call, given, *own);
  }
  const ops::Run run(call, {{"the operand", &packed}}, {q, scale, zero}, options);
  const std::string function = text("unpack_weights<", format_source(shape.format, false), ">");
  launch(run, ops::weights_source(call, "PackParams", Packing::threads, function, false),
         params_of(shape, run[0], run, 1), out.q);
  run.finish();
}

}  // namespace estoc
