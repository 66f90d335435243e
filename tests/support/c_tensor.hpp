// Small tensors for the tests of the C API.
#pragma once

#include "estoc/estoc.h"
#include "support/test_array.hpp"

namespace estoc::testing {

/// A dense tensor on the host, which passes for a pointer to its description.
template <class T>
struct Dense {
  Dense(const Index& extents, std::vector<T> given = {}) : values(std::move(given)) {
    tensor.rank = int(extents.size());
    int64_t count = 1;
    for (int axis = tensor.rank - 1; axis >= 0; count *= extents[axis--]) {
      tensor.extents[axis] = extents[axis];
      tensor.strides[axis] = count;
    }
    values.resize(count, 77);
    tensor.data = values.data();
  }
  Dense(const Dense&) = delete;
  Dense& operator=(const Dense&) = delete;

  operator const estoc_tensor*() const { return &tensor; }  // NOLINT(*-explicit-*)

  std::vector<T> values;
  estoc_tensor tensor =
      estoc_matrix(nullptr, std::is_integral_v<T> ? ESTOC_I32 : ESTOC_F32, 0, 0, 0, 0);
};

}  // namespace estoc::testing
