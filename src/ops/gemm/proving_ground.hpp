// Operands of a problem's layout on which its candidates are checked and timed.
#pragma once

#include <memory>

#include "ops/gemm/problem.hpp"
#include "runtime/plan.hpp"
#include "runtime/staging.hpp"

namespace estoc::ops {

/// The inputs are small whole numbers, so every order of summing gives the same result.
class ProvingGround {
 public:
  /// What `check` finds.
  struct Verdict {
    std::string mistake;          ///< In this plan's result.
    std::string earlier_mistake;  ///< In the result of every plan that has passed so far.
  };

  /// Throws if the piece is too large to tune.
  static void check_size(const GemmProblem& piece);

  /// `piece` has two batch axes. Its addresses give only the alignment.
  ProvingGround(runtime::Device& device, const GemmProblem& piece);

  /// The same problem in this memory.
  [[nodiscard]] const GemmProblem& problem() const { return problem_; }

  /// Successive turns take different copies of the operands, so that L2 does not hold them.
  void run(const runtime::Plan& plan, void* workspace, int turn, Stream stream) const;

  /// Runs the plan on a poisoned result. Every element must equal that of the plans before it, and
  /// the host computes a sample and each element in dispute. Nothing between them may be written.
  Verdict check(const runtime::Plan& plan, void* workspace);

 private:
  using Bytes = std::vector<unsigned char>;
  using Index = std::array<int64_t, 4>;

  /// All the memory that an operand spans, on the host and several times on the device.
  struct Span {
    ArrayView view;  ///< Its `data` is in the device's first copy.
    int64_t first = 0;
    Bytes bytes;
    std::unique_ptr<runtime::Scratch> memory;

    [[nodiscard]] int64_t offset(const Index& index) const;
    [[nodiscard]] double at(const Index& index) const;
  };

  Span make_span(Operand& operand, Buffer buffer);
  [[nodiscard]] std::string mistake_at(const Index& index, double found) const;

  runtime::Device& device_;
  GemmProblem problem_;
  int copies_ = 1;
  Span a_;
  Span b_;
  Span c_;
  Span out_;  ///< Its `bytes` are the result that has passed, if one has.
  bool has_passed_ = false;
};

}  // namespace estoc::ops
