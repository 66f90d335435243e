// From Python's arrays and keywords to the library's `GemmCall`, and the running of it.
#pragma once

#include "estoc/gemm.hpp"
#include "fusion.hpp"

namespace estoc::python {

/// Those of `gemm` and `grouped_gemm`. One that is left out is None, or for a scalar null.
struct GemmArguments {
  nb::handle a;
  nb::handle b;
  nb::handle c = Py_None;
  nb::handle alpha = {};
  nb::handle beta = {};
  nb::handle out = Py_None;
  nb::handle out_dtype = Py_None;
  nb::handle epilogue = Py_None;
  nb::handle args = Py_None;
  nb::handle ends = Py_None;
  nb::handle gather = Py_None;
  nb::handle scatter = Py_None;
  nb::handle precision = Py_None;
};

Precision to_precision(const Argument& precision);

/// Converts a Python or NumPy number, real or complex.
Scalar to_scalar(const Argument& scalar);

/// Runs a GEMM, or with `ends` a grouped one, and returns its result or a tuple of them.
nb::object call_gemm(const char* operation, const GemmArguments& given,
                     const GemmTuning& tuning = {});

/// `a` and `b` are lists, and so is what it returns.
nb::object call_gemm_list(const GemmArguments& given);

/// Allocates no result. Where `a` and `b` give none, the call has a stand-in, so that the library
/// names the cause as it would in any call.
GemmCall study_gemm(const char* operation, const GemmArguments& given);

}  // namespace estoc::python
