// One call of the kernels of `kernel/weights`: its arrays on their device, and its launches.
#pragma once

#include <optional>
#include <vector>

#include "estoc/kernel/weights/params.hpp"
#include "ops/array_rules.hpp"
#include "ops/workspace.hpp"

namespace estoc::ops {

/// A kernel `estoc_<name>` that calls `function`, of the header `<name>.hpp`, on its parameter.
runtime::KernelSource weights_source(const char* name, const char* params, int most_threads,
                                     const std::string& function, bool needs_formats);

/// The view must have at least two axes.
MatrixStack stack_of(const ArrayView& view);

/// Refuses a result that has not the type and the shape of `wanted`.
void check_result(const char* call, const Named& given, const ArrayView& wanted);

inline Named named(const char* name, const std::optional<ArrayView>& view) {
  return {name, view ? &*view : nullptr};
}

class Run {
 public:
  /// Checks the arrays' memory, and copies inputs on the host to the GPU.
  Run(const char* call, std::initializer_list<Named> inputs, std::initializer_list<Named> results,
      RunOptions options);

  /// One of those arrays, where kernels can reach it. They count from the first input.
  [[nodiscard]] const ArrayView& operator[](int index) const { return views_[index]; }

  [[nodiscard]] const runtime::DeviceInfo& info() const { return device_->info(); }

  /// A call may ask once.
  void* workspace(int64_t bytes);

  template <class Params>
  void launch(const runtime::KernelSource& source, int64_t blocks, int threads,
              const Params& params) const {
    launch_on_bytes(source, blocks, threads, std::as_bytes(std::span(&params, 1)));
  }

  /// Waits for the stream.
  void copy(void* to, const void* from, std::size_t bytes) const {
    device_->copy(to, from, bytes, options_.stream);
  }

  /// Copies the results back, if they are on the host.
  void finish() const;

 private:
  void launch_on_bytes(const runtime::KernelSource& source, int64_t blocks, int threads,
                       std::span<const std::byte> parameter) const;

  const char* call_;
  RunOptions options_;
  runtime::Device* device_ = nullptr;
  std::vector<ArrayView> views_;
  std::optional<runtime::StagedArrays> twins_;
  std::optional<Workspace> workspace_;
};

}  // namespace estoc::ops
