// Calls on square images with channels last, for tests that read no element.
#pragma once

#include "estoc/conv.hpp"

namespace estoc::testing {

inline constexpr std::array all_passes{ConvPass::forward, ConvPass::grad_input,
                                       ConvPass::grad_weight};

/// It is padded by half a filter.
struct Layer {
  int64_t images;
  int64_t inputs;
  int64_t size;
  int64_t outputs;
  int64_t taps = 3;
  int64_t stride = 1;
  int64_t groups = 1;

  /// Its views have no data.
  [[nodiscard]] ConvCall call(ConvPass pass, DataType type = DataType::bf16) const {
    const auto view = [&](int64_t count, int64_t channels, int64_t side) {
      ArrayView made = TensorView<float, 4>{nullptr,
                                            {count, channels, side, side},
                                            {side * side * channels, 1, side * channels, channels}};
      made.type = type;
      return made;
    };
    const ArrayView x = view(images, inputs, size);
    const ArrayView w = view(outputs, inputs / groups, taps);
    ConvCall made{
        ConvPass::forward, x, w, {}, {}, {.stride = stride, .padding = taps / 2, .groups = groups}};
    if (pass != ConvPass::forward) {
      const bool of_x = pass == ConvPass::grad_input;
      const auto& extents = (of_x ? x : w).extents;
      made = {pass, of_x ? w : x, conv_results(made)[0], {extents.begin(), extents.begin() + 4},
              {},   made.options};
    }
    made.out = conv_results(made);
    return made;
  }
};

}  // namespace estoc::testing
