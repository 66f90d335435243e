// What several operations ask of an array, beyond the checks that all of them make.
#pragma once

#include <algorithm>
#include <functional>
#include <numeric>

#include "ops/operands.hpp"

namespace estoc::ops {

/// Along the axes from `first` on, but for the last `skipped`.
inline int64_t count_elements(const ArrayView& view, int first = 0, int skipped = 0) {
  const auto* begin = view.extents.data();
  return std::reduce(begin + first, begin + std::max(first, view.rank - skipped), int64_t{1},
                     std::multiplies{});
}

inline int64_t count_matrices(const ArrayView& view) { return count_elements(view, 0, 2); }

/// Whether each row is made of aligned vectors of so many elements.
inline bool has_vectors(const ArrayView& view, int64_t lanes) {
  const int last = view.rank - 1;
  bool aligned = view.strides[last] == 1 && view.extents[last] % lanes == 0 &&
                 misalignment(view) % (lanes * bytes_of(view.type)) == 0;
  for (int axis = 0; axis < last; ++axis)
    aligned = aligned && (view.extents[axis] == 1 || view.strides[axis] % lanes == 0);
  return aligned;
}

inline void check_type(const char* call, const char* name, DataType type,
                       std::initializer_list<DataType> allowed) {
  if (std::ranges::count(allowed, type) > 0) return;
  std::string names;
  for (const DataType& own : allowed) {
    const char* before = &own + 1 == allowed.end() ? " or " : ", ";
    names += runtime::text(names.empty() ? "" : before, name_of(own));
  }
  refuse(call, name, " is ", name_of(type), "; it must be ", names);
}

/// Unless their shapes `agree`, refuses both with the parts of a rule.
void check_shapes(const char* call, const Named& a, const Named& b, bool agree,
                  const auto&... rule) {
  if (agree) return;
  refuse(call, a.name, " is ", runtime::shape_text(*a.view), " but ", b.name, " is ",
         runtime::shape_text(*b.view), "; ", rule...);
}

}  // namespace estoc::ops
