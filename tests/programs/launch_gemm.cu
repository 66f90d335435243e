// The header-only GEMM, with each loop, split and kind of epilogue, on operands of every layout.
// Inputs are small whole numbers, so results are exact.
#include "estoc/launch_gemm.hpp"

#include "estoc/core/slices.hpp"
#include "estoc/host/compare.hpp"
#include "estoc/host/reference.hpp"

using namespace estoc;

namespace {

int failures = 0;

void expect(bool right, const char* what, const char* detail = "") {
  if (!right) std::printf("FAILED: %s %s\n", what, detail);
  failures += int{!right};
}

/// A batch of two matrices, inside poisoned memory.
template <class T>
struct Guarded {
  Tensor<T, 1> memory;
  TensorView<T, 3> shape;
  int64_t first;

  /// Bit 0 of `form` transposes, bit 1 breaks the alignment, and bit 2 reverses the lines.
  Guarded(int64_t rows, int64_t columns, int form)
      : memory({2 * (rows + 9) * (columns + 9) + 64}), first(form & 2 ? 17 : 16) {
    const int64_t pitch = round_up<int64_t>(form & 1 ? rows : columns, 8) + (form & 2) / 2;
    const int64_t lines = form & 1 ? columns : rows;
    const int64_t step = form & 4 ? -pitch : pitch;
    if (form & 4) first += pitch * greater<int64_t>(lines - 1, 0);
    shape = {
        nullptr, {2, rows, columns}, {pitch * lines, form & 1 ? 1 : step, form & 1 ? step : 1}};
  }

  TensorView<T, 3> at(T* base) const { return {base + first, shape.extents, shape.strides}; }
  TensorView<T, 3> host() { return at(memory.host().data); }
  TensorView<T, 3> device() { return at(memory.device().data); }

  void fill(int seed) {
    fill_with(host(),
              [&](Coord<3> at) { return (at[0] * seed + at[1] * at[2] + 3 * at[1]) % 5 - 2; });
  }
};

struct Terms {
  const float* by_row;
  const float* by_column;
  TensorView<const float, 2> matrix;
};

struct OfFragments : Terms {
  __device__ auto operator()(const auto& fragment) const {
    return fragment.values + fragment.by_row(by_row) + fragment.by_column(by_column) +
           fragment.load(matrix);
  }
};

struct OfElements : Terms {
  __device__ auto operator()(float sum, int row, int column) const {
    return sum + by_row[row] + by_column[column] + matrix(row, column);
  }
};

template <class In, class Out>
using Launcher = GemmCopies (*)(TensorView<In, 3>, TensorView<In, 2>, TensorView<Out, 3>, Terms);

template <GemmConfig config, class Epilogue, class In, class Out>
GemmCopies launcher(TensorView<In, 3> a, TensorView<In, 2> b, TensorView<Out, 3> d, Terms terms) {
  return launch_gemm<config>(a, b, d, Epilogue{terms});
}

template <class In, class Out>
GemmCopies check(const char* name, Launcher<In, Out> launch, Coord<3> size, Coord<3, int> forms) {
  const auto [m, n, k] = size;
  Guarded<In> a(m, k, forms[0]);
  Guarded<In> b(k, n, forms[1]);
  Guarded<Out> d(m, n, forms[2]);
  Guarded<Out> wanted(m, n, forms[2]);
  Tensor<float, 2> by_row({m, 1});
  Tensor<float, 1> by_column({n});
  Tensor<float, 2> matrix({m, n}, ColumnMajor{});
  a.fill(1);
  b.fill(2);
  fill_sequence(by_row);
  fill_sequence(by_column, 5, -1);
  fill_with(matrix, [](Coord<2> at) { return at[0] * at[1] % 7; });
  const GemmCopies copies =
      launch(a.device(), slice_at<0>(b.device(), 1), d.device(),
             {by_row.read_device().data, by_column.read_device().data, matrix.read_device()});
  Tensor<double, 3> product({2, m, n});
  reference::gemm(a.host(), slice_at<0>(b.host(), 1), product);
  reference::map(
      wanted.host(), [](auto... terms) { return (terms + ...); }, product, by_row, by_column,
      matrix);
  const auto comparison = compare(d.memory, wanted.memory, {.nans_match = true});
  expect(bool(comparison), name, comparison.text().c_str());
  return copies;
}

/// The config's own layouts need no copy, and every other works too.
template <class In, class Out>
void check_all(const char* name, Launcher<In, Out> launch, Coord<3, int> own = {0, 1, 0}) {
  const GemmCopies copies = check(name, launch, {136, 264, 328}, own);
  expect(!copies.a && !copies.b && !copies.d, name, "made a copy");
  check(name, launch, {1, 105, 107}, own);
  check(name, launch, {37, 1, 70}, {1, 0, 1});
  check(name, launch, {70, 33, 5}, {2, 3, 2});
  check(name, launch, {9, 40, 130}, {4, 5, 7});
  check(name, launch, {5, 16, 0}, own);
  check(name, launch, {0, 16, 8}, own);
}

__global__ void nothing() {}

void check_too_much_shared_memory() {
  try {
    launch(nothing, {.shared_bytes = 300000});
    expect(false, "no refusal of the shared memory");
  } catch (const Error& error) {
    expect(std::strstr(error.what(), "shared_bytes is 300000; on this GPU") != nullptr,
           error.what());
  }
}

void check_refusals_and_overlap() {
  constexpr GemmConfig config{.architecture = 86, .tile = {32, 32, 32}, .warps = {1, 1}};
  Tensor<float, 2> a({40, 40});
  const auto refuses = [&](const char* text, auto left, auto right, auto result) {
    try {
      launch_gemm<config>(left, right, result);
      expect(false, "no refusal:", text);
    } catch (const Error& error) {
      expect(std::strstr(error.what(), text) != nullptr, text, error.what());
    }
  };
  const auto whole = a.device();
  const auto part = whole.subview({}, {40, 30});
  refuses("a is 40x30 but b is 40x40", part, whole, whole);
  refuses("d is 40x30; it must be 40x40", whole, whole, part);
  refuses("b is not in the GPU's memory", whole, a.host(), whole);
  refuses("may not overlap", whole, whole, row_major(whole.data, 40, 40, 39));
  refuses("a has an extent of -1", row_major(whole.data, -1, 40), whole, whole);
  refuses("reach past any memory", whole, whole, row_major(whole.data, 40, 40, int64_t{1} << 62));
  refuses("a has a batch of 3", broadcast_to(whole, Coord{3, 40, 40}), whole, whole);

  Tensor<float, 2> squared({40, 40});
  fill_with(a, [](Coord<2> at) { return at[0] * 3 - at[1]; });
  reference::gemm(a, a, squared);
  const auto same = a.device();
  expect(launch_gemm<config>(same, same, same).d, "the result overlaps, but was not copied");
  expect(bool(compare(a, squared)), "squaring in place");
}

/// Adds a batch of matrices, and counts its calls on each element.
struct CountedSum {
  TensorView<const float, 4> c;
  TensorView<int, 4> calls;

  __device__ auto operator()(const auto& fragment) const {
    for (int lane = 0; lane < 2; ++lane) {
      if (fragment.inside(lane)) atomicAdd(&calls[fragment.at(lane)], 1);
    }
    return fragment.values + fragment.load(c);
  }
};

/// One tile more than a wave, of one step each, leaves no share for half of a wave's blocks. A's
/// lone row has a stride that is no multiple of 16 bytes.
void check_ragged_stream() {
  constexpr GemmConfig config{
      .architecture = 86, .tile = {16, 16, 32}, .warps = {1, 1}, .split = Split::stream};
  const int64_t batch = multiprocessors() + 1;
  Tensor<bf16, 2> a({1, 7}), b({7, 8});
  Tensor<float, 4> c({batch, 1, 1, 8}), d({batch, 1, 1, 8}), wanted({batch, 1, 1, 8});
  Tensor<int, 4> calls({batch, 1, 1, 8});
  fill_sequence(a);
  fill_sequence(b);
  fill_sequence(c);
  fill(calls, 0);
  launch_gemm<config>(a.device(), b.device(), d.device(), CountedSum{c.device(), calls.device()});
  reference::copy(c, wanted);
  reference::gemm(a, b, wanted, 1, 1);
  expect(bool(compare(d, wanted)), "a ragged stream");
  fill(wanted, 1);
  expect(bool(compare(calls, wanted)), "one call on each element");
}

}  // namespace

int main() try {
  check_all("multicast",
            launcher<GemmConfig{.tile = {128, 64}, .cluster = {2, 1}}, OfFragments, bf16, bf16>);
  check_all(
      "swapped, split in a cluster",
      launcher<GemmConfig{.tile = {64, 16}, .consumers = 1, .split = Split::cluster, .swap = true},
               OfElements, f16, float>,
      {0, 1, 1});
  check_all("streamed",
            launcher<GemmConfig{.tile = {64, 64}, .consumers = 1, .split = Split::stream},
                     OfElements, bf16, bf16>);
  check_all(
      "all threads, split in the workspace",
      launcher<
          GemmConfig{
              .architecture = 80, .tile = {64, 64}, .warps = {2, 2}, .split = Split::workspace},
          OfFragments, f16, float>);
  check_all(
      "float32",
      launcher<
          GemmConfig{
              .architecture = 86, .tile = {64, 64, 16}, .warps = {2, 2}, .b = {.k_major = false}},
          OfElements, float, float>,
      {0, 0, 0});
  check_refusals_and_overlap();
  check_too_much_shared_memory();
  check_ragged_stream();
  return failures == 0 ? 0 : 1;
} catch (const Error& error) {
  std::printf("%s\n", error.what());
  return 1;
}
