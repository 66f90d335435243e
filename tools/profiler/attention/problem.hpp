// An attention as the flags give it, and its operands.
#pragma once

#include "estoc/attention.hpp"
#include "profiler/field.hpp"
#include "profiler/verify.hpp"

namespace estoc::profiler {

/// Each is a batch with a matrix for each head of each sequence.
template <class Array>
struct AttentionOperands {
  Array q;
  Array k;
  Array v;
  Array out;

  static constexpr int first_result = 3;
  auto all() { return std::array{&q, &k, &v, &out}; }
};

struct AttentionProblem {
  explicit AttentionProblem(const Problem& flags);

  /// The least that it must read and write.
  [[nodiscard]] double bytes() const;
  [[nodiscard]] double flops() const;
  [[nodiscard]] std::string label() const;
  [[nodiscard]] Columns columns() const;

  /// Views that have no data.
  [[nodiscard]] AttentionOperands<ArrayView> shapes() const;
  [[nodiscard]] AttentionCall call(const AttentionTuning& tuning,
                                   const AttentionOperands<ArrayView>& views) const;

  DataType type = DataType::bf16;
  int64_t batch_count;
  int64_t heads;
  int64_t kv_heads;
  int64_t keys;
  int64_t queries;
  int64_t head_size;
  int64_t value_size;
  bool causal;
};

Reference attention_reference(const AttentionProblem& problem,
                              const AttentionOperands<Matrices>& host, std::uint64_t seed);

using AttentionField = Field<AttentionProblem, AttentionTuning>;

std::vector<AttentionField> attention_fields(const Session& session, const Problem& flags);
void run_attention(const Session& session, const Problem& flags, const Sink& sink);

}  // namespace estoc::profiler
