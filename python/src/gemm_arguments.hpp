// The GEMM's keywords, for functions that study a call or override its choices.
#pragma once

#include <vector>

#include "gemm_call.hpp"
#include "keywords.hpp"

namespace estoc::python {

/// Takes `epilogue`, `args`, `ends`, `gather` and `scatter`.
void take_fusion(Keywords& keywords, GemmArguments& given);

/// Takes `swap`, `in_place`, `split_k` and `max_sms`.
GemmTuning take_tuning(Keywords& keywords);

/// A problem given by arrays or by sizes, in a sequence and a dict. No result is allocated.
GemmCall to_gemm_call(const char* operation, nb::handle positional, nb::handle named);

/// An iterable of such sequences or dicts.
std::vector<GemmCall> to_gemm_calls(const Argument& problems);

}  // namespace estoc::python
