// The kernel that copies an operand into aligned lines along K, where `pad` is not enough. It can
// spread K out with zeros, so that no run spans two blocks or groups; fill in the other triangle of
// a structured matrix; and split float32 into the parts that `PartsStep` multiplies.
#pragma once

#include "estoc/core/complex.hpp"
#include "estoc/core/numbers.hpp"
#include "estoc/isa/control.hpp"
#include "estoc/kernel/gemm/params.hpp"
#include "estoc/tile/realign.hpp"

namespace estoc {

/// Which positions of a thread's run hold elements, and where its first lies in the operand.
struct RunSource {
  int k;
  int first;
  int end;
};

ESTOC_DEVICE RunSource run_source(const SpreadParams& params, int position) {
  RunSource found{0, 0, SpreadParams::sector};
  if (params.table != nullptr) {
    int group = 0;
    for (int count = params.groups; count > 1; count -= count / 2) {
      const int middle = group + count / 2;
      if (params.table->spans[middle].first / spread_k + middle <= position / spread_k)
        group = middle;
    }
    position -= group * spread_k;
    found.first = params.table->spans[group].first - position;
    found.end = params.table->spans[group].end - position;
  }
  const auto [block, inside] = params.spacing.room.divide(position);
  found.k = block * params.spacing.block.value + inside;
  found.end = lesser(found.end, lesser(int(params.spacing.block.value - inside),
                                       int(params.from.extents[3]) - found.k));
  return found;
}

/// `Length` neighbours along K.
template <class T, int Length, Other other>
struct Run {
  static constexpr int vectors = Length * sizeof(T) / 16;
  static constexpr int unit = 16 / sizeof(T);

  T values[Length];

  ESTOC_DEVICE Run(const SpreadParams& params, const TensorView<const T, 2>& matrix, int line,
                   RunSource source) {
    const auto [k, first, end] = source;
    const T* from = &matrix(line, k);
    const uint32_t shift = past_16(from);
    const bool stored = other == Other::given || (params.lower ? k + Length <= line : k > line);
    if (stored && matrix.strides[1] == 1 && first <= 0 && end >= Length &&
        (shift == 0 ||
         (other == Other::given && k >= unit && k + Length + unit <= matrix.extents[1]))) {
      const auto* aligned =
          reinterpret_cast<const Words*>(reinterpret_cast<const char*>(from) - shift);
      Words all[vectors + 1] = {};
      ESTOC_UNROLL
      for (int index = 0; index < vectors; ++index) all[index] = aligned[index];
      if (shift != 0) {
        all[vectors] = aligned[vectors];
        ESTOC_UNROLL
        for (int index = 0; index < vectors; ++index)
          all[index] = shifted(all[index], all[index + 1], shift);
      }
      memcpy(static_cast<void*>(values), all, sizeof(values));
    } else {
      ESTOC_UNROLL
      for (int index = 0; index < Length; ++index) {
        values[index] =
            index >= first && index < end ? element(params, matrix, line, k + index) : T{};
      }
    }
  }

 private:
  ESTOC_DEVICE static T element(const SpreadParams& params, const TensorView<const T, 2>& matrix,
                                int line, int k) {
    const bool stored = other == Other::given || (params.lower ? k <= line : k >= line);
    if (other == Other::unit && k == line) return T(1.0F);
    if (other <= Other::unit && !stored) return T{};
    T value = stored ? matrix(line, k) : matrix(k, line);
    if constexpr (other == Other::conjugates && is_complex(data_type_of<T>)) {
      value.imag = k == line ? 0 : stored ? value.imag : -value.imag;
    }
    return value;
  }
};

/// Three bfloat16 parts that sum to `value`, or two float16 ones that come near it.
template <int Parts>
ESTOC_DEVICE void split(Vector<float, 2> value, uint32_t (&parts)[Parts]) {
  using Part = Either<Parts == 3, bf16, f16>;
  Vector<float, 2> rest = value;
  ESTOC_UNROLL
  for (uint32_t& part : parts) {
    const Vector<Part, 2> rounded = convert<Part>(rest);
    rest -= convert<float>(rounded);
    part = bits_as<uint32_t>(rounded);
  }
  if constexpr (Parts == 3) {
    ESTOC_UNROLL
    for (int lane = 0; lane < 2; ++lane) {
      // Within this range, no product of parts overflows, or loses bits that count to underflow.
      const float size = ::fabsf(value[lane]);
      if (size == 0 || (size >= 0x1p-60F && size <= 0x1p60F)) continue;
      const uint32_t bits = bits_as<uint32_t>(value[lane]);
      parts[0] = __byte_perm(parts[0], bits, lane == 0 ? 0x3276 : 0x7610);
      parts[1] = __byte_perm(parts[1], bits, lane == 0 ? 0x3254 : 0x5410);
      parts[2] |= 0x7fc0U << 16 * lane;
    }
  }
}

/// Writes 16 bytes of each part, from every `Stride`th float.
template <int Parts, int Stride>
ESTOC_DEVICE void write_parts(uint16_t* to, const float* values, float factor) {
  Words all[Parts];
  ESTOC_UNROLL
  for (int word = 0; word < 4; ++word) {
    const Vector<float, 2> pair{values[2 * word * Stride], values[(2 * word + 1) * Stride]};
    uint32_t parts[Parts];
    split<Parts>(Parts == 2 ? pair * factor : pair, parts);
    ESTOC_UNROLL
    for (int part = 0; part < Parts; ++part) all[part][word] = parts[part];
  }
  ESTOC_UNROLL
  for (int part = 0; part < Parts; ++part) *reinterpret_cast<Words*>(to + 64 * part) = all[part];
}

/// A warp reads and writes whole sectors, whichever way the operand is stored.
template <class T, int Parts, Other other>
ESTOC_DEVICE void spread_operand(const SpreadParams& params) {
  constexpr int length = SpreadParams::run(sizeof(T), Parts);
  const uint32_t unit = blockIdx.x * SpreadParams::threads + threadIdx.x;
  const auto [slow, near] = params.near.divide(unit);
  const auto [slower, line] = params.lines.divide(slow);
  const auto [matrix, far] = params.far.divide(slower);
  const auto [outer, inner] = params.inner_batch.divide(matrix);
  const int number = far * params.near.value + near;
  const int position = number * length;
  isa::wait_for_previous_kernel();
  isa::allow_next_kernel();
  const int beyond = params.lower ? position - int(line) : int(line) - position;
  if (outer >= params.to.extents[0] || number >= params.runs || beyond > params.reach ||
      -beyond > params.stored_reach)
    return;

  const TensorView<const T, 4> all = params.from.as<const T>();
  const Run<T, length, other> run(params,
                                  {&all(outer, inner, 0, 0),
                                   {all.extents[2], all.extents[3]},
                                   {all.strides[2], all.strides[3]}},
                                  line, run_source(params, position));
  if constexpr (Parts == 1) {
    Words words[2];
    memcpy(words, run.values, sizeof(words));
    Words* to = reinterpret_cast<Words*>(&params.to.as<T>()(outer, inner, line, position));
    to[0] = words[0];
    to[1] = words[1];
  } else {
    constexpr int halves = sizeof(T) / 4;
    constexpr int step = 64 / halves;
    float values[length * halves];
    memcpy(values, run.values, sizeof(values));
    const float factor =
        Parts == 2 ? 1 / params.scales[uint64_t{matrix} * params.to.extents[2] + line] : 1;
    uint16_t* to = &params.to.as<uint16_t>()(
        outer, inner, line, int64_t{position} / step * 64 * Parts + position % step);
    ESTOC_UNROLL
    for (int half = 0; half < halves; ++half)
      write_parts<Parts, halves>(to + half * step, values + half, factor);
  }
}

/// For two parts: a power of two for each line, that brings its greatest finite element near the
/// top of float16's range. A block takes `near` lines, and a matrix has `far` blocks.
ESTOC_DEVICE void find_line_scales(const SpreadParams& params) {
  __shared__ uint32_t peaks[32];
  const auto [matrix, strip] = params.far.divide(blockIdx.x);
  const auto [outer, inner] = params.inner_batch.divide(matrix);
  const uint32_t lines = params.near.value;
  const uint32_t team = blockDim.x / lines;
  const uint32_t own = params.across_lines ? threadIdx.x % lines : threadIdx.x / team;
  const uint32_t first = params.across_lines ? threadIdx.x / lines : threadIdx.x % team;
  const uint32_t line = strip * lines + own;
  const TensorView<const uint32_t, 4> all = params.from.as<const uint32_t>();
  const uint32_t end = line < all.extents[2] ? uint32_t(all.extents[3]) : 0;
  if (first == 0) peaks[own] = 0;
  __syncthreads();
  isa::wait_for_previous_kernel();
  isa::allow_next_kernel();
  constexpr int together = 8;
  uint32_t peak = 0;
  ESTOC_NO_UNROLL
  for (uint32_t start = first; start < end; start += together * team) {
    uint32_t bits[together];
    ESTOC_UNROLL
    for (int index = 0; index < together; ++index)
      bits[index] = all(outer, inner, line, lesser(start + index * team, end - 1));
    // One more than the exponent's field, so that infinity and NaN wrap to zero.
    ESTOC_UNROLL
    for (const uint32_t each : bits) peak = greater(peak, (each + (1 << 23)) >> 23 & 0xff);
  }
  atomicMax(&peaks[own], peak);
  __syncthreads();
  if (first == 0 && line < all.extents[2]) {
    params.scales[uint64_t{matrix} * all.extents[2] + line] =
        bits_as<float>(greater(int(peaks[own]) - 15, 1) << 23);
  }
}

}  // namespace estoc
