// Turns every exception into a status and a text.
#pragma once

#include "estoc/error.hpp"
#include "estoc/estoc.h"

namespace estoc::c_api {

/// A failure that the C API finds itself. `guarded` puts the function's name before its text.
struct Failure : Error {
  Failure(estoc_status failure_status, const Error& error) : Error(error), status(failure_status) {}

  estoc_status status;
};

/// Records the exception that is being handled as the thread's last error.
estoc_status record_exception(const char* function) noexcept;

/// The body of each function of the C API runs inside this.
estoc_status guarded(const char* function, const auto& body) noexcept {
  try {
    body();
    return ESTOC_SUCCESS;
  } catch (...) {
    return record_exception(function);
  }
}

}  // namespace estoc::c_api
