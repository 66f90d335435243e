// An attention's arrays, under the numbers by which its plan knows them, and their checks.
#pragma once

#include "estoc/attention.hpp"
#include "ops/gemm/arrays.hpp"

namespace estoc::ops {

/// `out_buffer` and `workspace_buffer` lie between these.
enum AttentionBuffer : signed char {
  query_buffer = a_buffer,
  key_buffer = b_buffer,
  value_buffer = workspace_buffer + 1,
  lengths_buffer,
  lse_buffer,
  attention_buffers
};

enum AttentionScalar : unsigned char { rate_scalar, sign_scalar };

struct AttentionSizes {
  int64_t batches;
  int64_t heads;
  int64_t key_heads;
  int64_t queries;
  int64_t keys;
  int64_t dim;
  int64_t value_dim;

  [[nodiscard]] int64_t rows() const { return batches * heads * queries; }
  [[nodiscard]] int64_t group() const { return heads / key_heads; }
};

/// It points into the call.
struct AttentionArrays {
  static constexpr const char* call = "attention";

  explicit AttentionArrays(const AttentionCall& given);

  /// Null if the call has none.
  const ArrayView* operator[](int buffer) const { return slots.at(buffer).view; }

  [[nodiscard]] static bool is_result(int buffer) {
    return buffer == out_buffer || buffer == lse_buffer;
  }

  [[nodiscard]] AttentionSizes sizes() const;

  const AttentionOptions* options;
  std::array<Named, attention_buffers> slots;
};

/// Checks the inputs' layouts, and describes the results.
AttentionResults check_attention_inputs(const AttentionArrays& arrays,
                                        std::optional<DataType> out_type);

/// All the checks that depend only on layouts.
void check_attention(const AttentionArrays& arrays);

/// The others: of addresses, of overlaps and of the scale.
void check_attention_memory(const AttentionArrays& arrays);

/// In the order of `AttentionScalar`.
std::array<float, 2> attention_scalars(const AttentionArrays& arrays);

}  // namespace estoc::ops
