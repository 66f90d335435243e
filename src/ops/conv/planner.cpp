// Plans each method on a device that does nothing, and then the fastest on the real one.
#include "ops/conv/planner.hpp"

#include "estoc/gemm_manifest.hpp"
#include "ops/conv/methods.hpp"
#include "ops/conv/operations.hpp"
#include "ops/gemm/choice.hpp"
#include "runtime/dry_device.hpp"

namespace estoc::ops {
namespace {

using runtime::text;

/// As for a GEMM: below it, a split would be less accurate than fused multiply-adds.
constexpr int64_t least_split_products = 256;

struct Method {
  std::string name;
  std::function<void(ConvBuilder&, const Convolution&)> add;
};

std::vector<Method> implicit_methods(const Convolution& convolution, int architecture) {
  std::vector<Method> all{{"a plain GEMM", add_pointwise}};
  if (convolution.pass == ConvPass::grad_input)
    all.push_back({"a GEMM that is folded", add_folded});
  const auto add = [&](const char* name, Loop loop, int parts) {
    all.push_back({name, [=](ConvBuilder& builder, const Convolution& own) {
                     add_implicit(builder, own, loop, parts);
                   }});
  };
  const bool tf32 = convolution.arrays.takes_tf32() && !convolution.sums_weights();
  if (architecture == hopper && (convolution.images().view.type != DataType::f32 || tf32)) {
    add("windows by TMA", Loop::producer_consumer, 1);
  } else if (architecture == hopper && !convolution.sums_weights() &&
             double(convolution.taps() * convolution.read()) >=
                 least_split_products * count_phases(convolution)) {
    add("windows in parts", Loop::producer_consumer, 3);
  }
  add("windows by threads", Loop::all_threads, 1);
  return all;
}

/// Those that the overrides allow. It leaves in `tuning` only a name that they need to know.
std::vector<Method> methods_for(const Convolution& convolution, const char* call,
                                GemmTuning& tuning) {
  const std::string_view name = tuning.operation;
  const bool is_own = conv_manifest().find(name) != nullptr;
  if (!name.empty() && !is_own && gemm_manifest().find(name) == nullptr)
    refuse(call, "the operation is \"", std::string(name),
           "\"; it must be a name in the manifest of conv or of gemm");
  const Method plain{plain_operation, add_plain};
  const Method patches{"the patch kernels", add_patches};
  const Method halos{"the halo kernels", add_halos};
  const Method banded{"the banded kernels", add_banded};
  const Method sliding{"the sliding kernels", add_sliding};
  if (name == plain_operation || runtime::is_empty(convolution.arrays.a.view) ||
      runtime::is_empty(convolution.arrays.b.view))
    return {plain};
  if (name == halo_operation) return {halos};
  if (name == banded_operation) return {banded};
  if (name == sliding_operation) return {sliding};
  if (is_own && name != implicit_operation) return {patches};
  if (is_own) tuning.operation = {};
  std::vector<Method> all = implicit_methods(convolution, tuning.architecture);
  if (name.empty() && !tuning.swap && !tuning.in_place && tuning.split_k == 0)
    all.insert(all.end(), {halos, banded, patches, sliding, plain});
  return all;
}

}  // namespace

runtime::Plan plan_conv(runtime::Device& device, const ConvArrays& arrays,
                        Explanation* explanation) {
  check_gemm_device(device.info());
  const Convolution convolution = convolution_of(arrays);
  ConvBuilder builder(device, arrays.options->tuning, convolution);
  check_tuning(arrays.call, builder.tuning);
  const std::vector<Method> methods = methods_for(convolution, arrays.call, builder.tuning);
  if (runtime::is_empty(convolution.arrays.d.view)) {
    if (convolution.folds()) builder.finish(convolution);
    builder.plan.description = "nothing, as the result is empty";
    return builder.build();
  }
  const Method* best = nullptr;
  double least = 0;
  Explanation found;
  for (const Method& method : methods) {
    runtime::DryDevice dry(device.info());
    ConvBuilder trial(dry, builder.tuning, convolution);
    try {
      method.add(trial, convolution);
    } catch (const Error& unfit) {
      found.excluded.push_back({method.name, unfit.what()});
      continue;
    }
    const double others = trial.microseconds - trial.candidates[0].predicted_microseconds;
    for (Candidate& candidate : trial.candidates) candidate.predicted_microseconds += others;
    found.runners_up.insert(found.runners_up.end(), trial.candidates.begin(),
                            trial.candidates.end());
    if (best != nullptr && trial.microseconds >= least) continue;
    best = &method;
    least = trial.microseconds;
  }
  if (best == nullptr) {
    std::string reasons;
    for (const auto& [method, reason] : found.excluded)
      reasons += text(" As ", method, ": ", reason);
    refuse(arrays.call, "the overrides leave nothing that can run this problem.", reasons);
  }
  best->add(builder, convolution);
  builder.plan.description = builder.candidates[0].description;
  for (const std::string& copy : builder.copies)
    builder.plan.description += text(", a copy of ", copy);
  if (explanation != nullptr) {
    std::ranges::stable_sort(found.runners_up, {}, &Candidate::predicted_microseconds);
    found.chosen = found.runners_up.front();
    found.runners_up.erase(found.runners_up.begin());
    found.copies = builder.copies;
    *explanation = std::move(found);
  }
  return builder.build();
}

std::vector<float> conv_scalars(const ConvArrays& arrays) {
  std::vector<float> scalars;
  arrays.add_scalars(scalars);
  scalars[beta_scalar] = 1;
  if (arrays.epilogue == nullptr) return scalars;
  // From `untraced_scalars` on come those of an epilogue that has no arguments or constants.
  const std::size_t scales = scalars.size() - factor_buffers.size();
  scalars.insert(scalars.end(), {1, 1, scalars[scales], scalars[scales + 1]});
  return scalars;
}

}  // namespace estoc::ops
