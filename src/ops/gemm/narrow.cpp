// Decides how runs of K are promoted, and lays out the parameters of narrow operands.
#include "ops/gemm/narrow.hpp"

#include <numeric>

#include "ops/factor.hpp"
#include "ops/gemm/layouts.hpp"

namespace estoc::ops {
namespace {

constexpr int whole_side = 1 << 30;
/// Up to so many products of 8-bit integers cannot overflow an int32.
constexpr int64_t safe_integer_k = 1 << 15;

}  // namespace

void add_narrow_traits(GemmTraits& traits, const GemmProblem& problem) {
  int64_t block = 0;
  bool scaled = false;
  for (const int side : {0, 1}) {
    const Encoding& encoding = problem.encodings[side];
    InputTraits& input = traits.inputs[side];
    if (encoding.packing.code != Code::none) {
      const DataType other = (side == 0 ? problem.b : problem.a).view.type;
      input = {.format = {encoding.packing.sparse() ? encoding.packing.type : other},
               .matrices = input.matrices,
               .packing = encoding.packing};
    }
    if (!encoding.scale) continue;
    input.format.scale_lines = encoding.block_lines > 0 ? int(encoding.block_lines) : whole_side;
    block = std::gcd(block, encoding.block_k);
    scaled = true;
  }
  const DataType type = traits.inputs[0].format.type;
  const int64_t room = round_up<int64_t>(block, SpreadParams::sector);
  traits.whole = problem.fusion && problem.fusion->whole;
  if (scaled || (is_fp8(type) && problem.precision == Precision::full) ||
      (is_int8(type) && !traits.whole && problem.k() > safe_integer_k)) {
    traits.promotion = int(std::gcd<int64_t>(room, longest_run));
  }
  if (room != block) {
    traits.spacing = {Divisor(block), Divisor(room)};
    traits.size.k = traits.spacing(int(problem.k()));
  }
  const bool k_groups = problem.routing && problem.routing->axis == Groups::k;
  if (room != block || (k_groups && bits_of(type) == 8)) {
    for (InputTraits& input : traits.inputs) input.direct = false;
  }
}

void set_narrow_params(PlanBuilder& builder, NarrowParams& params, const GemmProblem& problem,
                       const GemmTraits& traits, const GemmConfig& config, const GemmGrid& grid) {
  const auto set_packed = [&](PackedParams& own, const Operand& weights) {
    const auto [data, extents, strides] = tensor(weights);
    const bool broadcast =
        (extents[0] > 1 && strides[0] == 0) || (extents[1] > 1 && strides[1] == 0);
    own = {.data = data,
           .strides = {strides[0], strides[1]},
           .panel_bytes = config.packing.panel_bytes(extents[3]),
           .code_bytes = config.packing.code_bytes(extents[3]),
           .panels = uint32_t(ceil_div<int64_t>(extents[2], Packing::panel_lines)),
           .read_once = grid.readers(true) == 1 && !broadcast};
    builder.bind(own.data, weights);
  };
  if (has_packed_a(config)) {
    set_packed(params.packed[0], problem.a);
    if (problem.second && config.swap) set_packed(params.packed[1], *problem.second);
  }
  params.k = int(traits.size.k);
  for (std::size_t side = 0; side < problem.encodings.size(); ++side) {
    const auto& [packing, scale, lines, k, structure] = problem.encodings[side];
    if (!scale) continue;
    const bool of_a = side == 0 || (side == 2 && config.swap);
    params.scales[side] = {.view = tensor(*scale).as<const void>(),
                           .block_lines = Divisor(lines > 0 ? lines : whole_side),
                           .block_k = Divisor(k > 0 ? traits.spacing(int(k)) : whole_side),
                           .lines = int((of_a ? problem.a : problem.b).view.extents[2])};
    builder.bind(params.scales[side].view.data, *scale);
  }
}

}  // namespace estoc::ops
