// The checks that every operation makes of its operands.
#pragma once

#include <span>

#include "estoc/error.hpp"
#include "runtime/views.hpp"

namespace estoc::ops {

/// An operand under the name that messages give it. A null view is an operand left out.
struct Named {
  const char* name;
  const ArrayView* view;
};

/// Throws the parts as one message of the operation `call`.
template <class... Parts>
[[noreturn]] void refuse(const char* call, const Parts&... parts) {
  throw Error(runtime::text(call, ": ", parts...));
}

/// How far the data lies past a multiple of 16 bytes, which decides the kernels that can use it.
inline int64_t misalignment(const ArrayView& view) {
  return static_cast<int64_t>(reinterpret_cast<uintptr_t>(view.data) % 16);
}

/// The rank, the extents and the strides make sense, and no offset overflows.
void check_layout(const char* call, const Named& operand);

/// The address suits the type.
void check_address(const char* call, const Named& operand);

/// It may be written, and no two of its elements share memory.
void check_output(const char* call, const Named& output);

void check_apart(const char* call, const Named& output, const Named& input);

/// Unless no bytes are needed, it is there and aligned.
void check_workspace(const char* call, const void* workspace, int64_t bytes);

/// Such as "on GPU 0".
std::string place_text(int place);

/// The GPU that holds all the operands, or `ArrayView::on_host`.
int common_place(const char* call, std::span<const Named> operands);

/// It is there if the plan's was, with its layout, alignment and place.
void check_as_planned(const char* call, const Named& given, const Named& plans, int place);

/// A finite scalar must stay finite in fp32.
float checked_scalar(const char* call, const char* name, double value);

}  // namespace estoc::ops
