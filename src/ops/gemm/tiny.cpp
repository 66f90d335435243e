// Says which problems the kernel for tiny matrices takes, and writes out its source and parameter.
#include "ops/gemm/tiny.hpp"

#include "ops/expression.hpp"
#include "ops/gemm/candidates.hpp"
#include "ops/gemm/layouts.hpp"
#include "ops/gemm/pieces.hpp"
#include "ops/gemm/scientific.hpp"
#include "ops/gemm/sources.hpp"
#include "ops/gemm/tiny_design.hpp"
#include "runtime/simulated_device.hpp"

namespace estoc {
namespace {

using runtime::text;

/// Each shape compiles a kernel, which a few matrices do not repay.
constexpr int64_t least_unasked = 256;

bool is_tiny(const ops::GemmProblem& problem) {
  return std::max({problem.m(), problem.n(), problem.k()}) <= TinyConfig::longest;
}

/// A batch that shares one operand arrives merged into a long M or N. This cuts that side into
/// equal matrices again, if a batch axis is free for them.
ops::GemmProblem as_batch(ops::GemmProblem piece) {
  using ops::Role;
  const bool is_m = piece.m() > piece.n();
  const int64_t side = is_m ? piece.m() : piece.n();
  const auto& batches = piece.d.view.extents;
  if (side <= TinyConfig::longest || batches[0] > 1 ||
      batches[1] > ops::LaunchLimits{}.extent / side)
    return piece;
  int64_t lines = TinyConfig::longest;
  while (side % lines != 0) --lines;
  for (const auto& [operand, role] : piece.operands()) {
    ArrayView& view = operand->view;
    view = runtime::insert_axis(runtime::remove_axis(view, 0), 1, side / lines);
    if (role == (is_m ? Role::n_by_k : Role::m_by_k)) continue;
    const int axis = role == Role::m_by_n && !is_m ? 3 : 2;
    view.extents[axis] = lines;
    view.strides[1] = lines * view.strides[axis];
  }
  return piece;
}

std::string spelled(const TinySide& side) {
  return text("{", side.extent, ", ", side.tile, ", ", side.run, "}");
}

std::string spelled(const TinyOperand& operand) {
  return text("\n    {", ops::type_source(operand.type),
              ", Reach::", std::array{"dense", "strided", "pointers"}[int(operand.reach)], ", ",
              int{operand.turned}, ", ", int{operand.conjugated}, ", ", operand.lines, ", ",
              operand.length, ", ", operand.width, ", ", operand.group, ", ", operand.group_gap,
              ", ", operand.matrix_gap, ", ", operand.start, "}");
}

runtime::KernelSource tiny_source(const TinyConfig& config) {
  return ops::kernel(
      {"estoc_tiny", "tiny_kernel.hpp", text(config.threads), "TinyParams", "multiply_tiny<config>",
       text("constexpr TinyConfig config{", spelled(config.m), ", ", spelled(config.n), ", ",
            config.k, ", ", config.k_run, ", ", int{config.tensor_cores}, ", ", config.matrices,
            ", ", config.threads, ",", spelled(config.a), ",", spelled(config.b), ",",
            spelled(config.c), ",", spelled(config.d), "};\n")});
}

}  // namespace

OperationDescription TinyGemm::details(int /*architecture*/) const {
  using enum DataType;
  const std::vector types{f16, bf16, f32, f64, c64, c128};
  return {.types = types,
          .out_types = types,
          .layouts = {"rcr", "rcc", "rrr", "rrc", "ccr", "ccc", "crr", "crc"},
          .architectures = runtime::simulated_architectures(),
          .loop = "tiny"};
}

std::string ops::add_tiny(std::vector<GemmCandidate>& candidates, const TinyGemm& operation,
                          const GemmProblem* piece, const runtime::DeviceInfo& device,
                          const GemmTuning& tuning) {
  if (piece == nullptr) return "The kernel for tiny matrices shares no launch with other products.";
  if (piece->fusion || !piece->is_loose(0) || !piece->is_loose(1)) {
    return "The kernel for tiny matrices takes no epilogue, groups, second b, narrow format or "
           "triangle.";
  }
  const GemmProblem batch = as_batch(*piece);
  if (!is_tiny(batch)) {
    return text("The kernel for tiny matrices needs M, N and K of at most ", TinyConfig::longest,
                ".");
  }
  if (tuning.swap.value_or(false) || tuning.split_k > 1 || tuning.max_sms > 0) {
    return "The kernel for tiny matrices takes no swap, split of K or limit on multiprocessors.";
  }
  const int64_t matrices = piece->d.view.extents[0] * piece->d.view.extents[1] *
                           ceil_div<int64_t>(std::max(piece->m(), piece->n()), TinyConfig::longest);
  if (tuning.operation.empty() && matrices < least_unasked) {
    return text("It takes fewer than ", least_unasked, " matrices only by name.");
  }
  const TinyDesign design(batch, device.architecture);
  if (design.shared_bytes + reserved_shared_bytes > sm_shared_bytes(tuning.architecture))
    return "One product's matrices do not fit in shared memory.";
  candidates.push_back(untiled(operation, design.microseconds(device)));
  return "";
}

bool ops::takes_pointers(const GemmProblem& problem, const runtime::DeviceInfo& device,
                         GemmTuning tuning) {
  const TinyGemm operation;
  tuning.architecture = planned_architecture(tuning, device);
  std::vector<GemmCandidate> found;
  return (tuning.operation.empty() || tuning.operation == operation.name()) && problem.k() > 0 &&
         is_tiny(problem) && add_tiny(found, operation, &problem, device, tuning).empty();
}

void ops::add_tiny_launch(PlanBuilder& builder, const GemmProblem& piece, bool pointers) {
  const TinyDesign design(pointers ? piece : as_batch(piece),
                          builder.plan.device->info().architecture, pointers);
  const GemmProblem& problem = design.problem;
  TinyParams params{.a = tensor(problem.a).as<const void>(),
                    .b = tensor(problem.b).as<const void>(),
                    .d = tensor(problem.d).as<const void>(),
                    .linear = {},
                    .inner_batch = Divisor(problem.d.view.extents[1]),
                    .count = uint32_t(design.count)};
  set_wide_params(builder, params.linear, problem, false);
  builder.bind(params.a.data, problem.a);
  builder.bind(params.b.data, problem.b);
  builder.bind(params.d.data, problem.d);
  builder.emit(tiny_source(design.config),
               {.blocks = unsigned(design.blocks()),
                .threads = unsigned(design.config.threads),
                .shared_bytes = unsigned(design.shared_bytes)},
               builder.parameter(params));
}

}  // namespace estoc
