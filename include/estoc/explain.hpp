// Which kernel a call would take, and why.
#pragma once

#include <vector>

#include "estoc/gemm.hpp"

namespace estoc {

/// One way to run a problem: an operation, in one orientation and with one split of K.
struct Candidate {
  std::string operation;
  bool swap = false;
  bool in_place = false;
  int split_k = 1;
  double predicted_microseconds = 0;
  std::string description;  ///< The first four in one line.
  std::string config;       ///< The kernel's whole config as C++, if the operation has one.

  /// The overrides that make a call take it. They refer to `operation`.
  [[nodiscard]] GemmTuning tuning() const {
    return {.operation = operation, .swap = swap, .in_place = in_place, .split_k = split_k};
  }
};

struct Exclusion {
  std::string operation;
  std::string reason;
};

/// A problem that needs several pieces is explained by its first.
struct ESTOC_API Explanation {
  std::string device;
  std::string problem;  ///< Its key in a tuning file.
  /// "override", "tuning file" or "cost model"; or "none" if there is no product to compute.
  std::string source;
  std::string reason;
  std::optional<Candidate> chosen;
  std::vector<Candidate> runners_up;  ///< Every other candidate, the fastest first.
  std::vector<Exclusion> excluded;
  std::vector<std::string> copies;   ///< Such as "a padded".
  std::vector<std::string> kernels;  ///< The library's kernels that the call needs.
  std::size_t pieces = 0;
  std::size_t workspace_bytes = 0;
  std::string description;  ///< As `GemmPlan` gives it.

  /// For reading. It shows five runners-up, and groups the exclusions by reason.
  [[nodiscard]] std::string text() const;
};

/// Compiles and launches nothing, and reads no element. Throws where the call would. `gpu` is empty
/// for the device that the call would use, an architecture such as "90", or a `gpu_description`.
ESTOC_API Explanation explain(const GemmCall& call, std::string_view gpu = {});

inline Explanation explain(const Factor& a, const Factors& b, const ArrayViews& out,
                           const GemmOptions& options = {}) {
  return explain({a, b, out, options});
}

/// One line with all that choices depend on, so that another machine can make the same ones.
ESTOC_API std::string gpu_description(int place = ArrayView::on_host);

}  // namespace estoc
