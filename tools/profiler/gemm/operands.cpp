// Fills a product's operands, copies them to a device, and finds each group in them.
#include "profiler/gemm/operands.hpp"

#include <random>

#include "runtime/views.hpp"

namespace estoc::profiler {
using runtime::slice;

HostOperands::HostOperands(const GemmProblem& gemm, const OperandViews& shapes)
    : a(gemm.form(false), shapes.a),
      b(gemm.form(true), shapes.b),
      second_b(gemm.form(true), shapes.second_b),
      c(gemm.beta == 0 ? gemm.d : gemm.c, shapes.c),
      bias({shapes.bias.type}, shapes.bias),
      d(gemm.d, shapes.d),
      ends(gemm.ends()) {}

HostOperands::HostOperands(const GemmProblem& gemm, const Distribution& distribution,
                           std::uint64_t seed)
    : HostOperands(gemm, gemm.dense_shapes()) {
  std::mt19937_64 seeds(seed);
  const auto fill = [&](auto&... inputs) { (inputs.fill(distribution, seeds()), ...); };
  fill(a, b, c, second_b, bias);
  if (gemm.blas) gemm.blas->spoil_unread(gemm.is_update() ? c : a.values);
}

DeviceOperands::DeviceOperands(runtime::Device& device, const GemmProblem& gemm,
                               const HostOperands& host)
    : views(gemm.shapes()) {
  const auto place = [&](ArrayView& view, std::span<const std::byte> bytes) {
    if (view.extents[0] == 0) return;
    view.data = memory_.emplace_back(upload(device, bytes)).get();
    view.place = runtime::place_of(view.data);
  };
  const auto place_factor = [&](Factor& factor, const HostFactor& own) {
    place(factor, factor.packed ? std::span(own.packed) : own.values.bytes());
    if (factor.scaling && factor.scaling->array) place(*factor.scaling->array, own.scales.bytes());
  };
  place_factor(views.a, host.a);
  place_factor(views.b, host.b);
  place_factor(views.second_b, host.second_b);
  place(views.c, host.c.bytes());
  place(views.bias, host.bias.bytes());
  place(views.d, host.d.bytes());
  place(views.ends, std::as_bytes(std::span(host.ends)));
}

std::vector<GroupViews> group_views(const GemmProblem& gemm, const OperandViews& views) {
  std::vector<GroupViews> all;
  if (!gemm.is_grouped()) all.push_back({views.a, views.b, views.d});
  int64_t first = 0;
  for (int64_t group = 0; const int64_t end : gemm.ends()) {
    const auto part = [&](const ArrayView& view, int axis) {
      return slice(view, axis, first, end);
    };
    if (gemm.arrangement == Arrangement::rows) {
      all.push_back({part(views.a, 1), slice(views.b, 0, group, group + 1), part(views.d, 1)});
    } else {
      all.push_back({part(views.a, 2), part(views.b, 1), slice(views.d, 0, group, group + 1)});
    }
    first = end;
    ++group;
  }
  std::erase_if(all, [](const GroupViews& group) { return runtime::is_empty(group.d); });
  return all;
}

}  // namespace estoc::profiler
