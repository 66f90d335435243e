// The kernel that copies 16-bit operands which TMA cannot address into aligned lines.
#pragma once

#include "estoc/isa/control.hpp"
#include "estoc/isa/memory.hpp"
#include "estoc/kernel/gemm/params.hpp"
#include "estoc/tile/realign.hpp"

namespace estoc {

/// Eight elements of a line. They are cut from the two aligned vectors that cover them, if those
/// lie within the line, or within lines that have no gaps between them. Otherwise they are gathered
/// one by one. Those past the line's end may be anything.
class LineReader {
 public:
  /// A reader past the end of the line, or of the lines, gives zeros.
  ESTOC_DEVICE void locate(const TensorView<const void, 4>& view, Coord<4, uint32_t> at) {
    first_ = &view.as<const uint16_t>()[at];
    stride_ = view.strides[3];
    left_ = at[0] < view.extents[0] && at[2] < view.extents[2] ? int(view.extents[3] - at[3]) : 0;
    const bool has_neighbours =
        view.strides[2] == view.extents[3] && at[2] >= 8 && at[2] + 16 < view.extents[2];
    inside_ = stride_ == 1 && (has_neighbours ? left_ > 0 : at[3] > 0 && left_ >= 16);
    if (left_ > 0) isa::prefetch_l2(first_);
  }

  ESTOC_DEVICE void start() {
    if (!inside_) return;
    const auto* aligned = reinterpret_cast<const Words*>(first_ - past_16(first_) / 2);
    low_ = aligned[0];
    high_ = aligned[1];
  }

  /// The line's last element repeats to fill the vector, so that the loads need no branches.
  ESTOC_DEVICE Words finish() const {
    if (inside_) return shifted(low_, high_, past_16(first_));
    if (left_ <= 0) return {};
    Vector<uint16_t, 8> elements;
    ESTOC_UNROLL
    for (int lane = 0; lane < 8; ++lane) elements[lane] = first_[lesser(lane, left_ - 1) * stride_];
    return bits_as<Words>(elements);
  }

 private:
  const uint16_t* first_;
  int64_t stride_;
  int left_;
  bool inside_;
  Words low_;
  Words high_;
};

ESTOC_DEVICE Coord<4, uint32_t> unit_place(const PadJob& job, uint32_t unit) {
  const auto [all_down, across] = job.units_across.divide(unit);
  const auto [matrix, down] = job.units_down.divide(all_down);
  const auto [outer, inner] = job.inner_batch.divide(matrix);
  return {outer, inner, down, across};
}

ESTOC_DEVICE void write_vector(const PadJob& job, Coord<4, uint32_t> at, Words vector) {
  const TensorView<uint16_t, 4> to = job.to.as<uint16_t>();
  if (to.contains(at)) *reinterpret_cast<Words*>(&to[at]) = vector;
}

/// Reads a thread's two vectors, with both loads in flight together.
ESTOC_DEVICE void read_vectors(const PadJob& job, const Coord<4, uint32_t> (&at)[2],
                               Words (&vectors)[2]) {
  LineReader first;
  LineReader second;
  first.locate(job.from, at[0]);
  second.locate(job.from, at[1]);
  isa::wait_for_previous_kernel();
  isa::allow_next_kernel();
  first.start();
  second.start();
  vectors[0] = first.finish();
  vectors[1] = second.finish();
}

ESTOC_DEVICE void pad_lines(const PadJob& job, uint32_t block) {
  const uint32_t unit = 2 * block * PadJob::threads + threadIdx.x;
  Coord<4, uint32_t> at[2] = {unit_place(job, unit), unit_place(job, unit + PadJob::threads)};
  at[0][3] *= 8;
  at[1][3] *= 8;
  Words vectors[2];
  read_vectors(job, at, vectors);
  write_vector(job, at[0], vectors[0]);
  write_vector(job, at[1], vectors[1]);
}

/// A thread reads from two neighbouring lines, so that it holds whole words of the new lines. They
/// cross in shared memory, where an XOR spreads both the writes and the reads over all banks.
ESTOC_DEVICE void pad_transposed(const PadJob& job, uint32_t block) {
  __shared__ Words square[PadJob::square][8];
  const auto [outer, inner, down, across] = unit_place(job, block).values;
  const uint32_t line = down * PadJob::square;
  const uint32_t position = across * PadJob::square;
  const uint32_t pair = threadIdx.x / 8;
  const uint32_t vector = threadIdx.x % 8;
  Words read[2];
  read_vectors(job,
               {{outer, inner, line + 2 * pair, position + 8 * vector},
                {outer, inner, line + 2 * pair + 1, position + 8 * vector}},
               read);
  ESTOC_UNROLL
  for (int lane = 0; lane < 8; ++lane) {
    square[8 * vector + lane][pair / 4 ^ vector][pair % 4] =
        __byte_perm(read[0][lane / 2], read[1][lane / 2], lane % 2 == 0 ? 0x5410 : 0x7632);
  }
  __syncthreads();
  ESTOC_UNROLL
  for (uint32_t half = 0; half < 2; ++half) {
    const uint32_t row = pair + 32 * half;
    write_vector(job, {outer, inner, position + row, line + 8 * vector},
                 square[row][vector ^ row / 8]);
  }
}

/// Each element keeps its place within 16 bytes, and zeros come before a row's first.
ESTOC_DEVICE void pad_heads(const PadJob& job, uint32_t block) {
  Coord<4, uint32_t> at = unit_place(job, block * PadJob::threads + threadIdx.x);
  const TensorView<const uint16_t, 4> from = job.from.as<const uint16_t>();
  const uint16_t* row = &from[Coord<4, uint32_t>{at[0], at[1], at[2], 0}];
  const bool exists =
      at[0] < from.extents[0] && at[2] + int{int(at[1]) >= job.full_batches} < from.extents[2];
  at[3] *= 8;
  const int first = int(at[3]) - int(past_16(row) / 2);
  isa::wait_for_previous_kernel();
  isa::allow_next_kernel();
  Vector<uint16_t, 8> elements{};
  ESTOC_UNROLL
  for (int lane = 0; lane < 8; ++lane) {
    if (exists && first + lane >= 0) elements[lane] = row[first + lane];
  }
  write_vector(job, at, bits_as<Words>(elements));
}

template <Pad Kind>
ESTOC_DEVICE void pad_block(const PadJob& job, uint32_t block) {
  if constexpr (Kind == Pad::lines) pad_lines(job, block);
  if constexpr (Kind == Pad::transpose) pad_transposed(job, block);
  if constexpr (Kind == Pad::heads) pad_heads(job, block);
}

/// Makes the copies for A and for B in one launch. Either job may have no blocks.
template <Pad A, Pad B>
ESTOC_DEVICE void pad_operands(const PadParams& params) {
  if (blockIdx.x < params.jobs[0].blocks) {
    pad_block<A>(params.jobs[0], blockIdx.x);
  } else {
    pad_block<B>(params.jobs[1], blockIdx.x - params.jobs[0].blocks);
  }
}

}  // namespace estoc
