// The C API's version, status names and last error.
#include "c_api/status.hpp"

#include <array>
#include <new>

#include "estoc/linalg.hpp"

namespace estoc::c_api {
namespace {

/// An `Error` holds any text without throwing, even when no memory is left.
Error& last_error() {
  thread_local Error error("");
  return error;
}

estoc_status record(estoc_status status, const char* function, const char* text) {
  std::array<char, 1024> line{};
  std::snprintf(line.data(), line.size(), "%s: %s", function, text);
  last_error() = Error(line.data());
  return status;
}

}  // namespace

estoc_status record_exception(const char* function) noexcept {
  try {
    throw;
  } catch (const Failure& failure) {
    return record(failure.status, function, failure.what());
  } catch (const linalg::MatrixFailure& failure) {
    last_error() = failure;
    return ESTOC_MATRIX_FAILURE;
  } catch (const Error& error) {
    last_error() = error;
    return ESTOC_ERROR;
  } catch (const std::bad_alloc&) {
    return record(ESTOC_OUT_OF_MEMORY, function, "the host is out of memory");
  } catch (const std::exception& error) {
    return record(ESTOC_INTERNAL_ERROR, function, error.what());
  } catch (...) {
    return record(ESTOC_INTERNAL_ERROR, function, "an exception of an unknown type was thrown");
  }
}

}  // namespace estoc::c_api

#define ESTOC_QUOTED(words) #words
#define ESTOC_DOTTED(major, minor, patch) \
  ESTOC_QUOTED(major) "." ESTOC_QUOTED(minor) "." ESTOC_QUOTED(patch)

const char* estoc_version() {
  return ESTOC_DOTTED(ESTOC_VERSION_MAJOR, ESTOC_VERSION_MINOR, ESTOC_VERSION_PATCH);
}

const char* estoc_status_name(int status) {
  constexpr std::array names{"ESTOC_SUCCESS",       "ESTOC_BAD_ARGUMENT",   "ESTOC_ERROR",
                             "ESTOC_OUT_OF_MEMORY", "ESTOC_INTERNAL_ERROR", "ESTOC_MATRIX_FAILURE"};
  static_assert(names.size() == ESTOC_MATRIX_FAILURE + 1);
  return status >= 0 && status <= ESTOC_MATRIX_FAILURE ? names[status] : "an unknown status";
}

const char* estoc_last_error() { return estoc::c_api::last_error().what(); }
