// Checks a result against values that the host computes in double precision.
#pragma once

#include <functional>

#include "profiler/expected.hpp"
#include "profiler/matrices.hpp"
#include "profiler/record.hpp"
#include "profiler/triangle.hpp"

namespace estoc::profiler {

struct Verdict {
  int64_t compared = 0;  ///< How many elements of the sample were right.
  std::string mistake;   ///< Empty if the result is right.
};

/// A record's remark on a right result.
std::string verified_text(int64_t compared, int64_t elements);

/// Computes a sample once, for all the kernels that run a problem.
class Reference {
 public:
  using Formula = std::function<Expected(Position)>;

  /// The sample is all of `result`, or if that has more than `sample_size` elements, its corners,
  /// the `landmarks` and random others. With a `triangle`, all else must stay unwritten.
  Reference(const Matrices& result, Formula formula, int64_t sample_size, std::uint64_t seed,
            std::span<const Position> landmarks, std::optional<TriangleFlags> triangle = {});

  /// How many elements have a value.
  [[nodiscard]] int64_t size() const { return size_; }

  /// Beyond the sample, it computes the most suspect element of each part of `found`: one that is
  /// NaN, or else the farthest from `peer`, which is another library's result or null.
  [[nodiscard]] Verdict check(const Matrices& found, const Matrices* peer,
                              const Tolerance& tolerance) const;

  /// The same with no peer, as a record's outcome.
  void judge(const Matrices& found, const Tolerance& tolerance, Record& record) const {
    const auto [compared, mistake] = check(found, nullptr, tolerance);
    record.judge(mistake, verified_text(compared, size_));
  }

  /// Whether most of the sample is near. Another library's sums may be less precise.
  [[nodiscard]] bool resembles(const Matrices& found) const;

 private:
  [[nodiscard]] bool has_value(Position at) const { return !triangle_ || triangle_->holds(at); }
  [[nodiscard]] std::vector<Position> suspects(const Matrices& found, const Matrices* peer) const;

  Formula formula_;
  std::optional<TriangleFlags> triangle_;
  int64_t size_;
  std::vector<std::pair<Position, Expected>> sample_;
};

}  // namespace estoc::profiler
