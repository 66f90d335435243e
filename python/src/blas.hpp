// The BLAS routines: their Python functions, and their keywords for those that study a call.
#pragma once

#include "estoc/blas.hpp"
#include "gemm_call.hpp"

namespace estoc::python {

/// What a routine takes besides `GemmArguments`. A flag that is left out is null.
struct RoutineArguments {
  Routine routine;
  nb::handle lower = {};
  nb::handle left = {};
  nb::handle unit_diagonal = {};
};

nb::object call_routine(const RoutineArguments& own, const GemmArguments& given,
                        const GemmTuning& tuning = {});

/// Allocates no result.
GemmCall study_routine(const char* operation, const RoutineArguments& own,
                       const GemmArguments& given);

/// `syrk` to `hemm`.
void define_routines(nb::module_& module);

}  // namespace estoc::python
