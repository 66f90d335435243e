// Checks and stages a call's arrays, and launches its kernels.
#include "ops/weights/run.hpp"

#include <limits>

#include "ops/expression.hpp"

namespace estoc::ops {

runtime::KernelSource weights_source(const char* name, const char* params, int most_threads,
                                     const std::string& function, bool needs_formats) {
  using runtime::text;
  return {text("estoc_", name),
          text(needs_formats ? formats_header : "", "#include \"estoc/kernel/weights/", name,
               ".hpp\"\nusing namespace estoc;\nextern \"C\" __global__ void __launch_bounds__(",
               most_threads, ") estoc_", name, "(const __grid_constant__ ", params,
               " params) {\n  ", function, "(params);\n}\n")};
}

MatrixStack stack_of(const ArrayView& view) {
  const int rows = view.rank - 2;
  MatrixStack stack{};
  stack.data = view.data;
  stack.extents = {view.extents[rows], view.extents[rows + 1]};
  stack.strides = {view.strides[rows], view.strides[rows + 1]};
  for (int axis = rows - 1; axis >= 0; --axis) {
    if (view.extents[axis] == 1) continue;
    stack.batch_extents[stack.batch_axes] = view.extents[axis];
    stack.batch_strides[stack.batch_axes++] = view.strides[axis];
  }
  return stack;
}

void check_result(const char* call, const Named& given, const ArrayView& wanted) {
  check_layout(call, given);
  if (given.view->type == wanted.type && runtime::same_shape(*given.view, wanted)) return;
  refuse(call, given.name, " is ", name_of(given.view->type), " and ",
         runtime::shape_text(*given.view), "; it must be ", name_of(wanted.type), " and ",
         runtime::shape_text(wanted));
}

Run::Run(const char* call, std::initializer_list<Named> inputs,
         std::initializer_list<Named> results, RunOptions options)
    : call_(call), options_(std::move(options)) {
  std::vector<Named> all(inputs);
  all.insert(all.end(), results);
  for (std::size_t index = 0; index < all.size(); ++index) {
    if (all[index].view == nullptr) continue;
    check_address(call, all[index]);
    if (index < inputs.size()) continue;
    check_output(call, all[index]);
    for (const Named& earlier : std::span(all).first(index)) {
      if (earlier.view != nullptr) check_apart(call, all[index], earlier);
    }
  }
  const int place = common_place(call, all);
  device_ = &runtime::device_at(place);
  if (place == ArrayView::on_host) options_.allocator = {};
  if (place == ArrayView::on_host && !info().simulated) twins_.emplace(*device_, options_.stream);
  for (const auto& [name, view] : all) {
    const bool is_input = views_.size() < inputs.size();
    ArrayView& own = views_.emplace_back(view != nullptr ? *view : TensorView<uint8_t, 2>{});
    own.writable = !is_input;
    if (twins_) own = twins_->add(own, is_input, !is_input);
  }
}

void* Run::workspace(int64_t bytes) {
  void* data =
      workspace_.emplace(call_, *device_, bytes, options_.allocator, options_.stream).data();
  views_.emplace_back(TensorView<uint8_t, 1>{static_cast<uint8_t*>(data), {bytes}, {1}});
  return data;
}

void Run::launch_on_bytes(const runtime::KernelSource& source, int64_t blocks, int threads,
                          std::span<const std::byte> parameter) const {
  if (blocks > std::numeric_limits<int32_t>::max()) {
    refuse(call_, "the arrays need ", blocks, " blocks of threads; the limit is 2^31 - 1");
  }
  if (blocks == 0) return;
  device_->kernel(source).launch({.blocks = unsigned(blocks), .threads = unsigned(threads)},
                                 parameter, options_.stream, views_);
}

void Run::finish() const {
  if (twins_) twins_->download();
}

}  // namespace estoc::ops
