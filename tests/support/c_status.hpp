// Assertions about the C API's statuses.
#pragma once

#include <gmock/gmock.h>

#include <cstring>

#include "estoc/estoc.h"

namespace estoc::testing {

#define EXPECT_OK(call) EXPECT_EQ(call, ESTOC_SUCCESS) << estoc_last_error()

inline ::testing::AssertionResult failed(estoc_status found, estoc_status wanted,
                                         const char* text) {
  if (found == wanted && std::strstr(estoc_last_error(), text) != nullptr) {
    return ::testing::AssertionSuccess();
  }
  return ::testing::AssertionFailure() << estoc_status_name(found) << ", " << estoc_last_error();
}

}  // namespace estoc::testing
