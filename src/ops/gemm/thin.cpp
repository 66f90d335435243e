// Says which problems the kernel for a short K takes, and builds its parameter.
#include "ops/gemm/thin.hpp"

#include <algorithm>

#include "estoc/kernel/gemm/thin_params.hpp"
#include "ops/gemm/epilogue.hpp"
#include "ops/gemm/layouts.hpp"
#include "ops/gemm/thin_design.hpp"
#include "runtime/simulated_device.hpp"

namespace estoc {

OperationDescription ThinGemm::details(int /*architecture*/) const {
  const std::vector types{DataType::f16, DataType::bf16};
  return {.types = types,
          .out_types = types,
          .layouts = {"rcr", "rcc", "rrr", "rrc", "ccr", "ccc", "crr", "crc"},
          .architectures = runtime::simulated_architectures(),
          .loop = "thin"};
}

std::string ops::add_thin(std::vector<GemmCandidate>& candidates, const ThinGemm& operation,
                          const GemmProblem* piece, const GemmTraits& traits,
                          const runtime::DeviceInfo& device, const GemmTuning& tuning) {
  const auto reason = [](const auto&... words) {
    return runtime::text("The kernel for a short K ", words..., ".");
  };
  if (traits.is_narrow() || traits.is_scientific() || bytes_of(traits.out_type) != 2)
    return reason("takes only inputs and results of 16 bits, with no triangle");
  if (traits.windows || traits.paired || traits.groups != Groups::none ||
      (traits.fused && traits.fused->needs_tiles()))
    return reason("takes no windows, groups, second b or reduction");
  if (piece == nullptr) return reason("shares no launch with other products");
  if (traits.size.k > ThinDesign::longest_k)
    return reason("needs a K of at most ", ThinDesign::longest_k);
  // It picks its own orientation and copies nothing, so even a `false` rules it out unless named.
  const bool named = !tuning.operation.empty();
  if ((tuning.swap && (*tuning.swap || !named)) ||
      (tuning.in_place && (*tuning.in_place || !named)) || tuning.split_k > 1 || tuning.max_sms > 0)
    return reason("takes no swap, in_place, split of K or limit on multiprocessors");
  // Its rates are fitted to single matrices.
  const auto is_tiny = [](const GemmCandidate& one) {
    return dynamic_cast<const TinyGemm*>(one.operation) != nullptr;
  };
  if (traits.size.batches > 1 && std::ranges::any_of(candidates, is_tiny))
    return reason("takes a batch of tiny matrices only by name");
  const ThinDesign design(*piece, traits, device);
  if (design.d.view.strides[3] != 1 && design.d.view.extents[3] > 1)
    return reason("needs a result whose rows or columns are contiguous");
  if (std::isinf(design.microseconds)) return reason("would need too many blocks");
  candidates.push_back(untiled(operation, design.microseconds));
  return "";
}

void ops::add_thin_launch(PlanBuilder& builder, const GemmProblem& piece,
                          const GemmTraits& traits) {
  using Params = ThinParams<AnyEpilogue>;
  const ThinDesign design(piece, traits, builder.plan.device->info());
  const ThinDesign::Share& share = design.share;
  Params params{.a = {tensor(design.a).as<const void>(), design.in_runs(design.a)},
                .b = {tensor(design.b).as<const void>(), design.in_runs(design.b)},
                .d = {tensor(design.d)},
                .warps = uint32_t(share.warps),
                .strips = Divisor(share.strips),
                .classes = Divisor(share.classes),
                .stretches = Divisor(share.stretches),
                .inner_batch = Divisor(design.d.view.extents[1]),
                .stretch_rows = uint32_t(16 * share.slabs * share.classes),
                .unit_mask = 2U * share.unit - 1,
                .epilogue = {}};
  builder.bind(params.a.view.data, design.a);
  builder.bind(params.b.view.data, design.b);
  builder.bind(params.d.view.data, design.d);
  const std::size_t bytes = set_epilogue(builder, params.epilogue, piece, {}, design.swap);
  // A strip starts at an odd column only where a row of the result starts inside a pair.
  const EpilogueSource epilogue =
      epilogue_source(piece, design.swap, has_whole_pairs(piece.d, design.swap));
  builder.emit(thin_source(piece.a.view.type, piece.d.view.type, share.quads, design.depth,
                           design.swap, epilogue),
               {.blocks = unsigned(ceil_div<int64_t>(share.warps, Params::threads / 32)),
                .threads = Params::threads},
               cut_to_size(builder, params, bytes));
}

}  // namespace estoc
