// The toolkit in kernels that are no templates, where nvcc checks execution spaces more strictly
// than NVRTC does.
#include "estoc/host/compare.hpp"
#include "estoc/host/launch.hpp"
#include "estoc/host/reference.hpp"
#include "estoc/tile/copy.hpp"
#include "estoc/tile/fragment_math.hpp"

using namespace estoc;

constexpr ThreadMap rows = striped_map({4, 32}, 32, 4);
constexpr ThreadMap single = striped_map({4, 8}, 32);

/// As the manual prints it, but negated.
__global__ void softmax(TensorView<const float, 2> from, TensorView<float, 2> to) {
  const auto scores = global_tiles<rows, 1, 4>(from, {0, 0}).load(-INFINITY);
  auto weights = transform(scores - reduce<1>(scores, Maximum{}), [](float x) { return expf(x); });
  weights /= reduce<1>(weights, Add{});
  global_tiles<rows, 1, 4>(to, {0, 0}).store(-weights);
}

/// Elements of 12 bytes go into three tiles of shared memory, backwards, and leave squared.
using Triple = Vector<float, 3>;
template <const ThreadMap& map>
using Triples = RegularTileIterator<Triple, map, Layout::row_major(4, 24)>;

__global__ void square_backwards(TensorView<const Triple, 2> from, TensorView<Triple, 2> to) {
  __shared__ __align__(16) Triple memory[4 * 24];
  Triples<single> shared(memory);
  for (int tile = 2; tile >= 0; --tile) {
    shared.advance(-1);
    copy_async(global_tiles<single>(from, {0, 8 * tile}), shared);
  }
  isa::commit_copies();
  isa::wait_for_copies<0>();
  for (int tile = 0; tile < 3; ++tile, ++shared) {
    const auto values = shared.load();
    values.for_each([&](Triple value, Place at) {
      to(at[0], at[1] + 8 * tile) = lanewise([](float x) { return x * x; }, value);
    });
  }
}

bool report(const char* name, const Comparison<2>& comparison) {
  std::printf("%s: %s\n", name, comparison.text().c_str());
  return bool(comparison);
}

bool check_softmax() {
  Tensor<float, 2> scores({3, 29}), found({3, 29});
  Tensor<double, 2> wanted({3, 29}), totals({3, 1});
  fill_normal(scores, 1);
  launch(softmax, {.threads = 32}, scores.read_device(), found.device());
  reference::map(wanted, [](double x) { return std::exp(x); }, scores);
  reference::reduce(wanted, totals, 0.0, [](double a, double b) { return a + b; });
  reference::map(wanted, [](double x, double total) { return -x / total; }, wanted, totals);
  return report("softmax", compare(found, wanted, {.relative = 2e-6}));
}

bool check_squares() {
  Tensor<float, 2> given({4, 72}), found({4, 72}), wanted({4, 72});
  fill_sequence(given);
  const auto triples = [](auto& all) {
    return row_major(reinterpret_cast<Triple*>(all.device().data), 4, 24);
  };
  launch(square_backwards, {.threads = 32}, triples(given), triples(found));
  reference::map(wanted, [](double x) { return x * x; }, given);
  return report("squares", compare(found, wanted));
}

int main() try { return check_softmax() && check_squares() ? 0 : 1; } catch (const Error& error) {
  std::printf("%s\n", error.what());
  return 1;
}
