// An attention's sizes, its counts of work, and its exact result.
#include "profiler/attention/problem.hpp"

#include <algorithm>
#include <cmath>

#include "estoc/core/limits.hpp"
#include "profiler/gemm/reference.hpp"
#include "profiler/text.hpp"

namespace estoc::profiler {
namespace {

Expected attend_exactly(const AttentionProblem& problem, const AttentionOperands<Matrices>& host,
                        Position at) {
  const int64_t matrix = at.batch / (problem.heads / problem.kv_heads);
  const int64_t seen = problem.keys - (problem.causal ? problem.queries - 1 - at.row : 0);
  if (seen <= 0) return {0, 0};
  const double scale = 1 / std::sqrt(double(problem.head_size));
  std::vector<double> query(problem.head_size);
  std::vector<double> key(problem.head_size);
  std::vector<double> scores(seen);
  host.q.read(host.q.index_of({at.batch, at.row, 0}), 1, query);
  double largest = 0;
  for (int64_t row = 0; row < seen; ++row) {
    host.k.read(host.k.index_of({matrix, row, 0}), 1, key);
    double size = 0;
    for (std::size_t column = 0; column < key.size(); ++column) {
      scores[row] += scale * query[column] * key[column];
      size += scale * std::abs(query[column] * key[column]);
    }
    largest = std::max(largest, size);
  }
  // A weight is rounded to the operands' type, in which it may be subnormal.
  const Limits limits = limits_of(problem.type);
  const double relative = limits.epsilon / 2 + 0x1p-20 * (largest + std::sqrt(double(seen)) + 4);
  const double top = std::ranges::max(scores);
  double total = 0;
  Expected sum{0, 0};
  for (int64_t row = 0; row < seen; ++row) {
    const double weight = std::exp(scores[row] - top);
    const double value = host.v.at({matrix, row, at.column});
    total += weight;
    sum.value += weight * value;
    sum.slack += (relative * weight + limits.smallest / 2) * std::abs(value);
  }
  return {sum.value / total, sum.slack / total};
}

}  // namespace

AttentionProblem::AttentionProblem(const Problem& flags)
    : batch_count(integer_or(flags, "batch_count", 1)),
      heads(integer_or(flags, "heads", 1)),
      kv_heads(integer_or(flags, "kv_heads", heads)),
      keys(integer_or(flags, "keys", integer_or(flags, "queries", 1024))),
      queries(integer_or(flags, "queries", keys)),
      head_size(integer_or(flags, "head_size", 128)),
      value_size(integer_or(flags, "value_size", head_size)),
      causal(says(flags, "mask", "causal")) {
  if (flags.contains("type")) type = type_named(flags.at("type"));
}

double AttentionProblem::bytes() const {
  return 2.0 * double(batch_count) * double(head_size + value_size) *
         (double(heads) * double(queries) + double(kv_heads) * double(keys));
}

double AttentionProblem::flops() const {
  const auto rows = double(causal ? std::min(queries, keys) : queries);
  const double pairs = rows * double(keys) - (causal ? rows * (rows - 1) / 2 : 0);
  return 2 * double(batch_count * heads) * pairs * double(head_size + value_size);
}

std::string AttentionProblem::label() const {
  return text(batch_count, " of ", heads, "/", kv_heads, " heads ", queries, "x", keys, "x",
              head_size, value_size != head_size ? text("/", value_size) : "", " ", to_string(type),
              causal ? " causal" : "");
}

Columns AttentionProblem::columns() const {
  return {{"batch_count", text(batch_count)},
          {"heads", text(heads)},
          {"kv_heads", text(kv_heads)},
          {"queries", text(queries)},
          {"keys", text(keys)},
          {"head_size", text(head_size)},
          {"value_size", text(value_size)},
          {"mask", causal ? "causal" : "none"},
          {"type", to_string(type)}};
}

AttentionOperands<ArrayView> AttentionProblem::shapes() const {
  if (bytes() > 1e15) fail("the operands take over a petabyte");
  return {dense_shape({type}, batch_count * heads, queries, head_size),
          dense_shape({type}, batch_count * kv_heads, keys, head_size),
          dense_shape({type}, batch_count * kv_heads, keys, value_size),
          dense_shape({type}, batch_count * heads, queries, value_size)};
}

AttentionCall AttentionProblem::call(const AttentionTuning& tuning,
                                     const AttentionOperands<ArrayView>& views) const {
  const auto by_heads = [&](const ArrayView& matrices) {
    ArrayView view = runtime::insert_axis(matrices, 0, batch_count);
    view.extents[1] /= batch_count;
    view.strides[0] = view.extents[1] * view.strides[1];
    return view;
  };
  return {by_heads(views.q),
          by_heads(views.k),
          by_heads(views.v),
          by_heads(views.out),
          {.causal = causal, .tuning = tuning}};
}

Reference attention_reference(const AttentionProblem& problem,
                              const AttentionOperands<Matrices>& host, std::uint64_t seed) {
  return {host.out,
          [&problem, &host](Position at) { return attend_exactly(problem, host, at); },
          std::max<int64_t>(most_sampled_products / (problem.keys * problem.head_size), 64),
          seed,
          {}};
}

}  // namespace estoc::profiler
