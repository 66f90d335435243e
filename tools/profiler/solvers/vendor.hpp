// A problem as calls of cuSOLVER and cuBLAS, which are loaded at run time.
#pragma once

#include "profiler/cublas.hpp"
#include "profiler/solvers/problem.hpp"

namespace estoc::profiler {

/// The vendor's routines work in place, on matrices stored by columns.
class VendorSolver {
 public:
  /// Throws `Error` if the libraries are missing, or have no routine for the problem.
  VendorSolver(runtime::Device& device, const SolverProblem& problem, const SolverViews& views);

  /// Queues copies of the inputs to where the routines overwrite them.
  void restore(Stream stream) const;

  /// Queues the routines, which leave their results in `out` and `line`.
  void run(Stream stream) const;

 private:
  /// A batch in the GPU's memory.
  struct Batch {
    char* first = nullptr;
    int64_t step = 0;  ///< In bytes.
    void* addresses = nullptr;

    [[nodiscard]] void* operator[](int index) const { return first + index * step; }
  };

  /// With null `data`, it allocates the batch.
  Batch batch_at(void* data, int64_t step);
  void run_batched(Stream stream) const;
  void run_one(int index, Stream stream) const;
  void triangular(const char* routine, Stream stream, void* a, void* b, auto... count) const;

  /// Each calls the routine of that name for the problem's type.
  void cublas(const char* routine, Stream stream, auto... arguments) const;
  void cusolver(const char* routine, Stream stream, auto... arguments) const;

  runtime::Device& device_;
  SolverProblem problem_;
  SolverViews views_;
  int rows_;
  int columns_;
  int sides_;
  int count_;
  bool batched_;
  std::vector<std::shared_ptr<void>> memory_;
  Batch a_;  ///< What the routine takes as A.
  Batch out_;
  Batch line_;
  Batch info_;
  void* workspace_ = nullptr;
  int workspace_elements_ = 0;
};

}  // namespace estoc::profiler
