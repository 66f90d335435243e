// Packs weights into the bytes that `gemm` reads, unpacks them, and keeps them in files.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "estoc/factor.hpp"
#include "estoc/stream.hpp"

namespace estoc {

enum class PackedFormat : unsigned char { int4, int8, mxfp4, nvfp4, sparse };

/// Such as "int4", or "sparse_2_4".
ESTOC_API const char* name_of(PackedFormat format);

ESTOC_API PackedFormat format_of(const Packing& packing);

/// What packed weights are made of. All have the same batch axes, and any strides.
struct Weights {
  static constexpr int64_t whole_column = -1;

  ArrayView q;                          ///< K by N codes, or a sparse matrix of M by K.
  std::optional<ArrayView> scale = {};  ///< ceil(K / group) by N.
  std::optional<ArrayView> zero = {};   ///< The same. The scale's type must hold each exactly.
  /// Only for int4 and int8: 32, 64 or 128. Any other that is at least K is the whole column.
  int64_t group = 128;
};

/// Checks the types and shapes, and describes dense packed weights, with null `data`.
ESTOC_API Factor pack_result(PackedFormat format, const Weights& weights);

/// Fills `out`, which has the extents that `pack_result` gives, and returns it as an operand. If an
/// element could be wrong, it first waits for the stream and for a check of them all.
ESTOC_API Factor pack(PackedFormat format, const Weights& weights, const ArrayView& out,
                      const RunOptions& options = {});

/// A `b` worth `(q - zero) * scale`. `q` is int8, from -8 to 7. `scale` is fp16, bf16 or fp32.
inline Factor pack_int4(const Weights& weights, const ArrayView& out,
                        const RunOptions& options = {}) {
  return pack(PackedFormat::int4, weights, out, options);
}

/// The same, for any int8.
inline Factor pack_int8(const Weights& weights, const ArrayView& out,
                        const RunOptions& options = {}) {
  return pack(PackedFormat::int8, weights, out, options);
}

/// A `b` from one e2m1 code in each uint8, and one e8m0 scale, as uint8, for each 32 along K.
inline Factor pack_mxfp4(const ArrayView& codes, const ArrayView& scale, const ArrayView& out,
                         const RunOptions& options = {}) {
  return pack(PackedFormat::mxfp4, {codes, scale}, out, options);
}

/// The same, with one e4m3 scale for each 16. `scaled` adds the scale of the whole tensor.
inline Factor pack_nvfp4(const ArrayView& codes, const ArrayView& scale, const ArrayView& out,
                         const RunOptions& options = {}) {
  return pack(PackedFormat::nvfp4, {codes, scale}, out, options);
}

/// An `a` from 16-bit or 8-bit elements, with at most two non-zeros in each four along a row.
inline Factor compress_2_4(const ArrayView& w, const ArrayView& out,
                           const RunOptions& options = {}) {
  return pack(PackedFormat::sparse, {w}, out, options);
}

/// Describes row-major arrays for what was packed, with null `data`. They are transposed if
/// `packed` is. Zeros have the type of the scales.
ESTOC_API Weights unpack_result(const Factor& packed);

/// Fills arrays of those types and shapes, with any strides. It never synchronises.
ESTOC_API void unpack(const Factor& packed, const Weights& out, const RunOptions& options = {});

/// Packed weights on the host. To use them on a GPU, copy the bytes and set `data` and `place`.
struct LoadedWeights {
  Factor packed;  ///< A dense view of `memory`.
  std::shared_ptr<std::byte[]> memory;
};

/// Waits for the stream, and writes a file that appears whole or not at all.
ESTOC_API void save(const Factor& packed, const std::string& path, Stream stream = nullptr);

/// Refuses a file that is damaged, truncated, foreign or of a newer format.
ESTOC_API LoadedWeights load_packed(const std::string& path);

/// The same two, for a file's bytes in memory.
ESTOC_API std::string serialize(const Factor& packed, Stream stream = nullptr);
ESTOC_API LoadedWeights deserialize(std::string_view file);

}  // namespace estoc
