// The way from a call's arrays to its launches: check once, plan once, find workspace, and run.
#pragma once

#include <algorithm>
#include <list>
#include <map>

#include "ops/gemm/arrays.hpp"
#include "runtime/dry_device.hpp"
#include "runtime/gpu_text.hpp"
#include "runtime/parallel.hpp"
#include "runtime/simulated_device.hpp"
#include "runtime/staging.hpp"

namespace estoc::ops {

/// `Kind::Arrays` has the name of the `call`, `slots` that are numbered as the plan's buffers,
/// `is_result(buffer)`, and `options` with a `stream` and an `allocator`. `Kind` has these, of
/// arrays:
///
/// - `add_form(arrays, key)` adds all that a plan depends on, except the slots' layouts.
/// - `check` makes the checks that depend on only those two, and `check_memory` the others.
/// - `plan(device, arrays)` and `scalars` give the plan, and the numbers for its holes.
/// - `products` counts the multiply-adds, so that the simulator can warn.
/// - `raise(device, arrays, workspace)`, if there is one, throws what the kernels found.
template <class Kind>
class Calls {
  using Arrays = typename Kind::Arrays;

 public:
  static void run(const Arrays& arrays) {
    thread_local PlanCache cache;
    PlanKey key;
    Kind::add_form(arrays, key);
    key.add(arrays.call, arrays.slots);
    // A plan under this key proves that the layouts passed their checks.
    std::shared_ptr<const runtime::Plan> plan = cache.find(key);
    if (plan != nullptr) {
      Kind::check_memory(arrays);
    } else {
      const int place = check(arrays);
      runtime::Device& device = runtime::device_at(place);
      if (place == ArrayView::on_host && !device.info().simulated)
        return run_from_host(device, arrays);
      plan = std::make_shared<runtime::Plan>(make_plan(device, arrays));
      if (place != ArrayView::on_host) cache.insert(key, plan);
    }
    run_with_workspace(*plan, arrays, arrays.options->allocator, [] {});
  }

  /// What a public plan holds beside its arrays.
  struct Planned {
    explicit Planned(const Arrays& arrays) : place(check(arrays)) {
      runtime::Device& device = runtime::device_at(place);
      for (int buffer = 0; buffer < std::ssize(arrays.slots); ++buffer) {
        const ArrayView* view = arrays.slots[buffer].view;
        if (place == ArrayView::on_host && !device.info().simulated && view != nullptr &&
            arrays.is_result(buffer) && !runtime::is_empty(*view))
          refuse(arrays.call, "the operands are on the host; a plan needs them on a GPU");
      }
      plan = make_plan(device, arrays);
    }

    /// `given` has the form of `planned`, and as many slots.
    void run(const Arrays& planned, const Arrays& given, void* workspace, Stream stream) const {
      const ArrayView scratch = plan.workspace_at(workspace);
      for (int buffer = 0; buffer < std::ssize(given.slots); ++buffer) {
        const Named& own = given.slots[buffer];
        check_as_planned(given.call, own, planned.slots[buffer], place);
        if (own.view == nullptr) continue;
        if (given.is_result(buffer) && !own.view->writable) check_output(given.call, own);
        if (plan.workspace_bytes > 0) check_apart(given.call, {"the workspace", &scratch}, own);
      }
      Kind::check_memory(given);
      check_workspace(given.call, workspace, plan.workspace_bytes);
      launch(plan, given, workspace, stream);
    }

    int place;
    runtime::Plan plan;
  };

  struct Rehearsal {
    std::string device;
    std::vector<std::string> kernels;
    runtime::Plan plan;  ///< It cannot run.
  };

  /// Calls `plan(device, arrays)` on a device that only notes its kernels. `gpu` is as for
  /// `explain`. A view with no data stands for aligned memory.
  static Rehearsal rehearse(Arrays arrays, std::string_view gpu, const auto& plan) {
    Kind::check(arrays);
    std::vector<Named> placed;
    std::list<ArrayView> stand_ins;
    for (Named& slot : arrays.slots) {
      if (slot.view == nullptr) continue;
      if (slot.view->data != nullptr || slot.view->place >= 0) placed.push_back(slot);
      if (slot.view->data != nullptr) continue;
      stand_ins.emplace_back(*slot.view).data = runtime::DryDevice::stand_in();
      slot.view = &stand_ins.back();
    }
    const int place = common_place(arrays.call, placed);
    runtime::DryDevice dry(gpu.empty() ? runtime::device_at(place).info()
                                       : runtime::parse_gpu(gpu));
    Rehearsal found{dry.info().name, {}, plan(dry, arrays)};
    for (const runtime::KernelSource& kernel : dry.kernels()) found.kernels.push_back(kernel.name);
    return found;
  }

 private:
  /// Makes every check that reads no element, and gives the operands' place.
  static int check(const Arrays& arrays) {
    Kind::check(arrays);
    const int place = common_place(arrays.call, arrays.slots);
    Kind::check_memory(arrays);
    return place;
  }

  /// A first pass finds the kernels, so that they compile side by side.
  static runtime::Plan make_plan(runtime::Device& device, const Arrays& arrays) {
    runtime::DryDevice dry(device.info());
    Kind::plan(dry, arrays);
    const auto& kernels = dry.kernels();
    if (kernels.size() > 1)
      runtime::in_parallel(kernels.size(), 0,
                           [&](std::size_t index) { device.kernel(kernels[index]); });
    if (device.info().simulated) runtime::warn_if_slow(Kind::products(arrays));
    return Kind::plan(device, arrays);
  }

  static void launch(const runtime::Plan& plan, const Arrays& arrays, void* workspace,
                     Stream stream) {
    static const ArrayView nothing = TensorView<float, 1>{nullptr, {0}, {1}};
    runtime::ShortList<ArrayView> buffers;
    for (int buffer = 0; buffer < std::ssize(arrays.slots); ++buffer) {
      const ArrayView* view = arrays.slots[buffer].view;
      buffers.emplace_back(view != nullptr ? *view : nothing).writable = arrays.is_result(buffer);
    }
    buffers[workspace_buffer] = plan.workspace_at(workspace);
    plan.run(buffers, Kind::scalars(arrays), stream);
  }

  /// `finish` runs before any failure is raised.
  static void run_with_workspace(const runtime::Plan& plan, const Arrays& arrays,
                                 const WorkspaceAllocator& allocator, const auto& finish) {
    const Stream stream = arrays.options->stream;
    std::optional<runtime::Scratch> scratch;
    void* workspace = plan.workspace_bytes > 0 && allocator && !plan.device->info().simulated
                          ? allocator(plan.workspace_bytes)
                          : scratch.emplace(*plan.device, plan.workspace_bytes, stream).data();
    check_workspace(arrays.call, workspace, plan.workspace_bytes);
    launch(plan, arrays, workspace, stream);
    finish();
    if constexpr (requires { Kind::raise; }) Kind::raise(*plan.device, arrays, workspace);
  }

  static void run_from_host(runtime::Device& device, Arrays arrays) {
    std::map<int, runtime::StagedArray> twins;
    for (int buffer = 0; buffer < std::ssize(arrays.slots); ++buffer) {
      const ArrayView*& view = arrays.slots[buffer].view;
      if (view == nullptr) continue;
      const auto& twin =
          twins.try_emplace(buffer, device, *view, arrays.options->stream).first->second;
      if (!arrays.is_result(buffer)) twin.upload();
      view = &twin.view();
    }
    run_with_workspace(make_plan(device, arrays), arrays, {}, [&] {
      for (const auto& [buffer, twin] : twins) {
        if (arrays.is_result(buffer)) twin.download();
      }
    });
  }
};

}  // namespace estoc::ops
