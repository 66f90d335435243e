// Checks the views that `launch_gemm` is given, and stands aligned copies in for those that its
// kernel cannot use as they are.
#pragma once

#include "estoc/host/launch.hpp"
#include "estoc/host/tensor_map.hpp"

namespace estoc::header_only {

using Matrices = TensorView<void, 4>;

/// True if each axis steps over all that the shorter ones span, as in any slice of a dense array.
inline bool is_nested(const Matrices& view) {
  const auto step = [&](int axis) { return greater(view.strides[axis], -view.strides[axis]); };
  for (int axis = 0; axis < 4; ++axis) {
    int64_t span = 0;
    for (int other = 0; other < 4; ++other) {
      if (other != axis && view.extents[other] > 1 && step(other) <= step(axis)) {
        span += greater<int64_t>(step(other), 1) * (view.extents[other] - 1);
      }
    }
    if (view.extents[axis] > 1 && step(axis) <= span) return false;
  }
  return true;
}

[[gnu::noinline]] inline void check_view(const char* name, const Matrices& view,
                                         int element_bytes) {
  for (const int64_t extent : view.extents.values) {
    if (extent < 0 || extent > 1 << 30) {
      throw_error("launch_gemm: %s has an extent of %ld; each must be from 0 to 2^30", name,
                  extent);
    }
  }
  double span = 0;
  for (int axis = 0; axis < 4; ++axis) {
    if (view.extents[axis] == 0) return;
    span += ::fabs(double(view.strides[axis])) * double(view.extents[axis] - 1);
  }
  if (span >= 0x1p56) {
    throw_error(
        "launch_gemm: %s has the strides %ld, %ld, %ld and %ld, which reach past any memory", name,
        view.strides[0], view.strides[1], view.strides[2], view.strides[3]);
  }
  cudaPointerAttributes place{};
  check_cuda(cudaPointerGetAttributes(&place, view.data), "launch_gemm");
  if (place.devicePointer == nullptr)
    throw_error("launch_gemm: %s is not in the GPU's memory", name);
  if (reinterpret_cast<uint64_t>(view.data) % element_bytes != 0) {
    throw_error("launch_gemm: %s is at %p, which is no multiple of its element's size", name,
                view.data);
  }
}

/// `a` is M by K, `b` is K by N and `d` is M by N. Gives the inputs `d`'s batch axes. With no
/// `output_bytes`, `d` is only a shape.
[[gnu::noinline]] inline void check_operands(Matrices& a, Matrices& b, const Matrices& d,
                                             int input_bytes, int output_bytes) {
  check_view("a", a, input_bytes);
  check_view("b", b, input_bytes);
  if (output_bytes > 0) check_view("d", d, output_bytes);
  if (a.extents[3] != b.extents[2]) {
    throw_error("launch_gemm: a is %ldx%ld but b is %ldx%ld; a's columns must equal b's rows",
                a.extents[2], a.extents[3], b.extents[2], b.extents[3]);
  }
  if (d.extents[2] != a.extents[2] || d.extents[3] != b.extents[3]) {
    throw_error("launch_gemm: d is %ldx%ld; it must be %ldx%ld", d.extents[2], d.extents[3],
                a.extents[2], b.extents[3]);
  }
  // A lone line's stride may be anything, but `cp.async` wants aligned addresses even for zeros.
  for (int axis = 0; axis < 4; ++axis) {
    if (a.extents[axis] == 1) a.strides[axis] = 0;
    if (b.extents[axis] == 1) b.strides[axis] = 0;
  }
  for (int index = 0; index < 4; ++index) {
    Matrices& input = index < 2 ? a : b;
    const int axis = index % 2;
    if (input.extents[axis] != 1 && input.extents[axis] != d.extents[axis]) {
      throw_error("launch_gemm: %s has a batch of %ld; it must be 1, or d's %ld",
                  index < 2 ? "a" : "b", input.extents[axis], d.extents[axis]);
    }
    input.extents[axis] = d.extents[axis];
  }
  if (output_bytes > 0 && d.capacity() > 0 && !is_nested(d)) {
    throw_error("launch_gemm: d has the strides %ld, %ld, %ld and %ld; its axes may not overlap",
                d.strides[0], d.strides[1], d.strides[2], d.strides[3]);
  }
}

/// Whether the ranges of bytes that two views span meet.
[[gnu::noinline]] inline bool may_overlap(const Matrices& one, int one_bytes, const Matrices& other,
                                          int other_bytes) {
  const auto lowest = [](const Matrices& view, int bytes) {
    auto address = reinterpret_cast<int64_t>(view.data);
    for (int axis = 0; axis < 4; ++axis) {
      address += lesser<int64_t>(view.strides[axis], 0) * (view.extents[axis] - 1) * bytes;
    }
    return address;
  };
  const int64_t distance = lowest(other, other_bytes) - lowest(one, one_bytes);
  return distance < one.capacity() * one_bytes && -distance < other.capacity() * other_bytes;
}

/// Squares cross in shared memory, so that both sides are coalesced whichever axis is contiguous.
template <class Word>
__global__ void copy_matrices(TensorView<const Word, 4> from, TensorView<Word, 4> to) {
  __shared__ Word square[32][33];
  const int64_t across = ceil_div<int64_t>(to.extents[3], 32);
  const int64_t down = ceil_div<int64_t>(to.extents[2], 32);
  const auto batch = uint32_t(blockIdx.x / uint32_t(across * down));
  const auto inner = uint32_t(to.extents[1]);
  const Coord<4> corner{batch / inner, batch % inner,
                        blockIdx.x / uint32_t(across) % uint32_t(down) * 32,
                        blockIdx.x % uint32_t(across) * 32};
  const auto visit = [&](const auto& view, const auto& action) {
    const bool by_columns = view.strides[2] == 1;
    ESTOC_UNROLL
    for (int first = 0; first < 32; first += 4) {
      const int row = by_columns ? threadIdx.x : threadIdx.y + first;
      const int column = by_columns ? threadIdx.y + first : threadIdx.x;
      const Coord<4> at = corner + Coord<4>{0, 0, row, column};
      if (at[2] < to.extents[2] && at[3] < to.extents[3]) action(view[at], square[row][column]);
    }
  };
  visit(from, [](Word value, Word& slot) { slot = value; });
  __syncthreads();
  visit(to, [](Word& value, Word slot) { value = slot; });
}

/// Memory that lasts until the stream has done what is queued while this lives.
class Scratch {
 public:
  explicit Scratch(cudaStream_t stream) : stream_(stream) {}
  Scratch(const Scratch&) = delete;

  ~Scratch() {
    while (count_ > 0) cudaFreeAsync(blocks_[--count_], stream_);
  }

  void* reserve(int64_t bytes) {
    check_cuda(cudaMallocAsync(&blocks_[count_], bytes, stream_),
               "launch_gemm: allocating scratch");
    return blocks_[count_++];
  }

  /// Room for the distinct matrices of `like`, by rows that are multiples of 16 bytes apart.
  [[gnu::cold, gnu::noinline]] Matrices aligned(Matrices like, int element_bytes) {
    int64_t size = 1;
    for (int axis = 3; axis >= 0; --axis) {
      if (axis < 2 && like.strides[axis] == 0) continue;
      like.strides[axis] = size;
      size *=
          axis == 3 ? round_up<int64_t>(like.extents[3], 16 / element_bytes) : like.extents[axis];
    }
    like.data = reserve(size * element_bytes);
    return like;
  }

  /// Copies each distinct matrix.
  template <int Bytes>
  [[gnu::cold, gnu::noinline]] void copy(const Matrices& from, Matrices to) const {
    using Word = Either<Bytes == 2, uint16_t, uint32_t>;
    for (int axis = 0; axis < 2; ++axis)
      to.extents[axis] = to.strides[axis] == 0 ? 1 : to.extents[axis];
    const int64_t squares = ceil_div(to.extents, Coord<4>{1, 1, 32, 32}).product();
    if (squares >> 31 != 0)
      throw_error("launch_gemm: an operand that must be copied has over 2^31 squares of 32x32");
    launch(copy_matrices<Word>,
           {.blocks = unsigned(squares), .threads = {32, 4}, .stream = stream_},
           from.as<const Word>(), to.as<Word>());
  }

  /// `input` is rows by K. If the kernel cannot read it, it becomes a copy, and this gives true.
  template <int Bytes>
  [[gnu::noinline]] bool prepare(Matrices& input, bool k_major, DataType type) {
    const bool empty = input.extents[3] == 0;
    if (empty) input = {nullptr, {input.extents[0], input.extents[1], input.extents[2], 1}, {}};
    const Matrices lines = k_major ? input : input.transposed();
    if (!empty && tma_can_address(lines, type)) return false;
    const Matrices copied = aligned(lines, Bytes);
    if (empty) {  // One step of zeros gives the epilogue its sums.
      check_cuda(cudaMemsetAsync(copied.data, 0, copied.capacity() * Bytes, stream_),
                 "launch_gemm");
    } else {
      copy<Bytes>(lines, copied);
    }
    input = k_major ? copied : copied.transposed();
    return true;
  }

 private:
  cudaStream_t stream_;
  void* blocks_[8] = {};
  int count_ = 0;
};

}  // namespace estoc::header_only
