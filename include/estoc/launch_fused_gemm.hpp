// A GEMM with an expression as its epilogue, from headers alone. Compile it with nvcc.
#pragma once

#include "estoc/launch_gemm.hpp"
// After the checks of the compiler there.
#include "estoc/host/fused_launch.hpp"

namespace estoc {

/// Queues `out = function(a @ b, args...)`, as `launch_gemm` does its product. Each of `b`, `out`
/// and `args` is one, or a `std::tuple`.
///
/// `function` is `__host__ __device__`, and takes a float for each product and each argument. It
/// returns a float, a reduction from `expr`, or `expr::results` of those. An argument is a number,
/// a pointer to one on the GPU, a vector with an element for each column or `by_row`, or a matrix.
/// A reduction of all elements goes to a pointer.
template <GemmConfig config = GemmConfig{}, class A, int RankA, class B, class Out, class Function,
          class Args = std::tuple<>>
GemmCopies launch_fused_gemm(const TensorView<A, RankA>& a, const B& b, const Out& out,
                             const Function& function, const Args& args = {},
                             cudaStream_t stream = nullptr) {
  using namespace header_only;
  const auto factors = as_tuple(b);
  using Factors = decltype(as_tuple(b));
  using Epilogue =
      typename FusedOf<Function, Factors, decltype(as_tuple(out)), decltype(as_tuple(args))>::type;
  constexpr int count = std::tuple_size_v<Factors>;
  static_assert(count == 1 || count == 2, "There must be one b operand, or two.");
  static_assert(is_same<std::tuple_element_t<0, Factors>, std::tuple_element_t<count - 1, Factors>>,
                "The two b operands must be views of one type.");
  static_assert(is_element<A>, "The operands' elements must be f16, bf16 or float.");
  static_assert(Epilogue::results <= 8, "An epilogue may have at most 8 results.");
  constexpr GemmConfig full = fused_config<Epilogue>(
      config, data_type_of<A>, InputOf<std::tuple_element_t<0, Factors>>::type, count == 2);
  if constexpr (is_targeted<config>() && accepted<full>) {
    Matrices left = batched(a);
    Matrices right = batched(std::get<0>(factors));
    Matrices second = batched(std::get<count - 1>(factors));
    const auto batch = [&](int axis) {
      return left.extents[axis] == 1 ? right.extents[axis] : left.extents[axis];
    };
    const Matrices shape{nullptr, {batch(0), batch(1), left.extents[2], right.extents[3]}, {}};
    check_operands(left, right, shape, sizeof(A), 0);
    if constexpr (count == 2) check_operands(left, second, shape, sizeof(A), 0);
    FusedLaunch<full, Epilogue> own(function, shape.extents, stream);
    std::apply([&](const auto&... each) { (own.add_input(each), ...); }, as_tuple(args));
    std::apply([&](const auto&... each) { own.add_results(each...); }, as_tuple(out));
    for (const Matrices& factor : {left, right, second}) own.check_apart(factor);
    const GemmCopies copies = run<full, Epilogue>(
        left, right, second, own.staged(),
        [&](const GemmGrid& grid) { return own.epilogue_for(grid); }, stream);
    own.launch_folds();
    return copies;
  }
  return {};
}

}  // namespace estoc
