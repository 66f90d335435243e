// Operands of a problem's layout on which its candidates are checked and timed.
#pragma once

#include <memory>

#include "ops/gemm/trial_arrays.hpp"
#include "runtime/plan.hpp"
#include "runtime/staging.hpp"

namespace estoc::ops {

/// Every order of summing gives the same products here, so all plans must give the same results.
class ProvingGround {
 public:
  /// What `check` finds.
  struct Verdict {
    std::string mistake;          ///< In this plan's results.
    std::string earlier_mistake;  ///< In the result of every plan that has passed so far.
  };

  /// Throws if the piece is too large to tune.
  static void check_size(const GemmProblem& piece);

  /// `piece` has two batch axes. Its addresses give only the alignment. `scalars` are its call's.
  ProvingGround(runtime::Device& device, const GemmProblem& piece, std::vector<float> scalars);

  /// The same problem in this memory.
  [[nodiscard]] const GemmProblem& problem() const { return problem_; }

  /// Whether the host can compute an element. If not, the first plan that passes is taken as right.
  [[nodiscard]] bool has_judge() const { return !problem_.fusion; }

  /// Successive turns take different copies of the operands, so that L2 does not hold them.
  void run(const runtime::Plan& plan, void* workspace, int turn, Stream stream) const;

  /// Runs the plan on poisoned results. Every element must agree with that of the plans before it,
  /// and a judge computes a sample and each element in dispute. Nothing between them may be
  /// written.
  Verdict check(const runtime::Plan& plan, void* workspace);

 private:
  using Bytes = TrialArray::Bytes;
  using Index = TrialArray::Index;

  /// Its `view` is in the first of several copies on the device. A result's `bytes` are those that
  /// have passed, if any have.
  struct Placed : TrialArray {
    std::unique_ptr<runtime::Scratch> memory;
    double slack = 0;  ///< By how much a right result may differ from them.
  };

  void place(TrialArray array);
  [[nodiscard]] const Placed& placed(int buffer) const;
  [[nodiscard]] double exact_element(const Index& index) const;
  [[nodiscard]] double share_of_slack(const Placed& result) const;
  [[nodiscard]] std::string mistake_at(const Placed& result, const Index& index,
                                       const Bytes& found) const;
  Verdict compare(Placed& result, const Bytes& found) const;

  runtime::Device& device_;
  GemmProblem problem_;
  std::vector<float> scalars_;
  int copies_ = 1;
  std::vector<Placed> arrays_;
  bool has_passed_ = false;
};

}  // namespace estoc::ops
