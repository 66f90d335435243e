// A problem's operands on the host, and the copies of them that launches take in turn.
#pragma once

#include <algorithm>

#include "profiler/measure.hpp"

namespace estoc::profiler {

/// A `Set` has `all()` of its arrays, of which those from `first_result` on are written.
template <template <class> class Set>
class OperandCopies {
 public:
  OperandCopies(runtime::Device& device, Set<Matrices> numbers, int count)
      : host(std::move(numbers)), copies(count), device_(device) {
    for (Set<ArrayView>& copy : copies) {
      for (int at = 0; const Matrices* own : host.all())
        *copy.all()[at++] = memory_.emplace_back(device, *own).view;
    }
  }

  /// The problem's call on each copy.
  [[nodiscard]] auto calls(const auto& problem, const auto& tuning) const {
    std::vector<decltype(problem.call(tuning, copies[0]))> all;
    all.reserve(copies.size());
    for (const Set<ArrayView>& views : copies) all.push_back(problem.call(tuning, views));
    return all;
  }

  /// The first copy's results start as NaN, and end in `host`.
  void run_once(const runtime::TimedLaunch& launch) {
    const auto for_results = [&](const auto& action) {
      for (std::size_t at = host.first_result; at < host.all().size(); ++at)
        action(host.all()[at]->bytes(), copies[0].all()[at]->data);
    };
    for_results([&](std::span<std::byte> bytes, void* data) {
      std::ranges::fill(bytes, std::byte{0xff});
      device_.copy(data, bytes.data(), bytes.size(), nullptr);
    });
    launch(0, nullptr);
    for_results([&](std::span<std::byte> bytes, const void* data) {
      device_.copy(bytes.data(), data, bytes.size(), nullptr);
    });
  }

  Set<Matrices> host;
  std::vector<Set<ArrayView>> copies;

 private:
  runtime::Device& device_;
  std::vector<DeviceMatrices> memory_;
};

/// Runs a plan on the calls in turn, with a workspace of its own.
runtime::TimedLaunch in_turn(runtime::Device& device, const auto& plan, auto calls) {
  const auto workspace = allocate(device, plan.workspace_bytes());
  return [plan, workspace, calls = std::move(calls)](int turn, Stream stream) mutable {
    auto& call = calls[turn % calls.size()];
    if constexpr (requires { call.in; }) {
      plan(call.in, call.out, workspace.get(), stream);
    } else {
      call.options.stream = stream;
      plan(call, workspace.get());
    }
  };
}

}  // namespace estoc::profiler
