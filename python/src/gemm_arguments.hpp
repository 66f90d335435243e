// From Python's arguments to the library's GEMM.
#pragma once

#include <vector>

#include "estoc/gemm.hpp"
#include "keywords.hpp"

namespace estoc::python {

nb::object call_gemm(nb::handle a, nb::handle b, nb::handle c, nb::handle alpha, nb::handle beta,
                     nb::handle out, nb::handle out_dtype, const GemmTuning& tuning);

/// Takes `swap`, `in_place` and `split_k`.
GemmTuning take_tuning(Keywords& keywords);

/// A problem given by arrays or by sizes, in a sequence and a dict. No result is allocated.
GemmCall to_gemm_call(const char* operation, nb::handle positional, nb::handle named);

/// An iterable of such sequences or dicts.
std::vector<GemmCall> to_gemm_calls(const Argument& problems);

}  // namespace estoc::python
