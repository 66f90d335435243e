// From a number format's run-time tag to its C++ type.
#pragma once

#include <string>

#include "estoc/core/data_type.hpp"
#include "estoc/error.hpp"

namespace estoc {

/// Calls `action` with a zero of the listed type that `type` names. Throws `Error` if none is.
template <class First, class... Rest, class Action>
auto with_type(DataType type, const Action& action) {
  if (type == data_type_of<First>) return action(First{});
  if constexpr (sizeof...(Rest) > 0) {
    return with_type<Rest...>(type, action);
  } else {
    throw Error(std::string("with_type: the type is ") + name_of(type) +
                "; it must be one of those listed");
  }
}

}  // namespace estoc
