// The GEMM's keywords, for functions that study a call or override its choices.
#pragma once

#include <vector>

#include "blas.hpp"
#include "keywords.hpp"

namespace estoc::python {

/// Takes `epilogue`, `args`, `ends`, `gather` and `scatter`.
void take_fusion(Keywords& keywords, GemmArguments& given);

/// Takes `routine`, and if it is given, `lower`, `left` and `unit_diagonal`.
std::optional<RoutineArguments> take_routine(Keywords& keywords);

/// Takes `swap`, `in_place`, `split_k` and `max_sms`.
GemmTuning take_tuning(Keywords& keywords);

/// A problem given by arrays or by sizes, in a sequence and a dict. No result is allocated.
GemmCall to_gemm_call(const char* operation, nb::handle positional, nb::handle named);

/// An iterable of such sequences or dicts.
std::vector<GemmCall> to_gemm_calls(const Argument& problems);

}  // namespace estoc::python
