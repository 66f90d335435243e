// A GEMM with the caller's own epilogue, from headers alone. Compile it with nvcc.
#pragma once

#ifndef __CUDACC__
#error "estoc/launch_gemm.hpp needs nvcc and a .cu file. Other compilers can use estoc/gemm.hpp."
#else

#include <type_traits>

#include "estoc/core/math.hpp"
#include "estoc/host/gemm_launch.hpp"

namespace estoc {

/// Queues `d = epilogue(a @ b)`. The views are on the GPU, and may have two batch axes. Their types
/// replace those in `config`. An operand whose layout is not the config's goes through a copy.
///
/// The epilogue is called on the device, in one of two ways:
/// - `float(float sum, int row, int column)`, with no side effects;
/// - `Vector<float, 2>(OutputFragment)`, once for each pair of sums, which may be outside.
template <GemmConfig config = GemmConfig{}, class A, int RankA, class B, int RankB, class D,
          int RankD, class Epilogue = Identity>
GemmCopies launch_gemm(const TensorView<A, RankA>& a, const TensorView<B, RankB>& b,
                       const TensorView<D, RankD>& d, const Epilogue& epilogue = {},
                       cudaStream_t stream = nullptr) {
  using namespace header_only;
  constexpr bool targeted = is_targeted<config>();
  constexpr bool numbers = is_element<A> && is_element<B> && is_element<D>;
  static_assert(numbers, "The views' elements must be f16, bf16 or float.");
  static_assert(!std::is_const_v<D>,
                "The result's view is of const elements, so it cannot be written.");
  static_assert(
      std::is_trivially_copyable_v<Epilogue>,
      "The epilogue is copied to the GPU, so it may hold only numbers, pointers and views.");
  static_assert(!config.paired, "Two b operands need launch_fused_gemm.");
  if constexpr (targeted && numbers) {
    constexpr GemmConfig full = typed(config, data_type_of<A>, data_type_of<B>, data_type_of<D>);
    if constexpr (accepted<full>) {
      Matrices left = batched(a);
      Matrices right = batched(b);
      const Matrices result = batched(d);
      check_operands(left, right, result, sizeof(A), sizeof(D));
      const CallersEpilogue<Epilogue> each{epilogue, int(result.extents[2]) - 1,
                                           int(result.extents[3]) - 1};
      return header_only::run<full, CallersEpilogue<Epilogue>>(
          left, right, {}, result, [&](const GemmGrid&) { return each; }, stream);
    }
  }
  return {};
}

template <GemmConfig config = GemmConfig{}, class A, class B, class D, class Epilogue = Identity>
GemmCopies launch_gemm(const A&, const B&, const D&, const Epilogue& = {}, cudaStream_t = nullptr) {
  static_assert(sizeof(A) == 0,
                "launch_gemm takes strided TensorViews, such as a Tensor's device() or "
                "row_major(pointer, rows, columns).");
  return {};
}

}  // namespace estoc

#endif
