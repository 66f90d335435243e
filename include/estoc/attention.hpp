// Attention: `softmax(scale * q @ k.T) @ v` for each head of each sequence.
//
// Operands are batch by heads by length by head size, with any strides. `k` and `v` may have fewer
// heads than `q`: each then serves as many consecutive heads of `q`. `v` has its own head size.
#pragma once

#include "estoc/explain.hpp"
#include "estoc/manifest.hpp"

namespace estoc {

/// Overrides of the planner's choices. They change the speed, and the order of the sums.
struct AttentionTuning {
  std::string_view operation = {};  ///< A name from `attention_manifest()`.
  int splits = 0;                   ///< The number of blocks that share a query's keys.
  int packed_heads = 0;             ///< How many of a key head's query heads share each tile.
  int max_sms = 0;                  ///< Plan as if the GPU had only this many multiprocessors.
  int architecture = 0;             ///< As in `GemmTuning`.
};

struct AttentionOptions {
  /// The last query sees all of its sequence's keys, and each query before it sees one fewer.
  bool causal = false;
  std::optional<double> scale = {};  ///< By default, one over the root of `q`'s head size.
  /// How many keys each sequence has: a vector of int32 or int64 beside the operands. Each is
  /// clamped to `k`'s length. The keys and values after them may hold anything.
  std::optional<ArrayView> kv_lengths = {};
  /// A second result, of float32, batch by heads by queries: the natural logarithm of each
  /// softmax's denominator. For a query that sees no keys it is minus infinity, and `out` is zero.
  std::optional<ArrayView> lse = {};
  Stream stream = nullptr;
  WorkspaceAllocator allocator = {};  ///< By default, a stream-ordered pool of the library's.
  AttentionTuning tuning = {};
};

/// For functions that only study a call, a view with null `data` stands for aligned memory.
struct AttentionCall {
  ArrayView q;
  ArrayView k;
  ArrayView v;
  ArrayView out = {};
  AttentionOptions options = {};
};

/// The inputs are all float16 or all bfloat16, with head sizes up to 256. `out` has their type, or
/// float32. No result may overlap anything. GPU operands are queued on `options.stream`. Host
/// operands are copied to the GPU and back, or run in the simulator, before the call returns.
ESTOC_API void attention(const AttentionCall& call);

inline void attention(const ArrayView& q, const ArrayView& k, const ArrayView& v,
                      const ArrayView& out, const AttentionOptions& options = {}) {
  attention({q, k, v, out, options});
}

/// Dense row-major arrays, with null `data`.
struct AttentionResults {
  ArrayView out;
  ArrayView lse;
};

/// Checks a call's inputs, and describes its results. It reads neither `out` nor `options.lse`.
ESTOC_API AttentionResults attention_results(const AttentionCall& call,
                                             std::optional<DataType> out_type = {});

/// As `explain` for a GEMM. A candidate's `split_k` is its number of splits.
ESTOC_API Explanation explain(const AttentionCall& call, std::string_view gpu = {});

ESTOC_API const Manifest& attention_manifest();

/// An attention whose kernels are chosen and loaded. Copies are cheap, and threads may share one.
class ESTOC_API AttentionPlan {
 public:
  /// The operands must be on a GPU, or on the host for the simulator.
  explicit AttentionPlan(const AttentionCall& call);

  /// Queues a call of the planned mask and layouts, with its own arrays, scale and stream. It
  /// neither compiles, synchronises nor allocates GPU memory. `workspace` is as for a `GemmPlan`.
  void operator()(const AttentionCall& call, void* workspace) const;

  [[nodiscard]] std::size_t workspace_bytes() const;
  [[nodiscard]] std::string description() const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace estoc
