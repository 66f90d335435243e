// The registers that PTX predefines, such as `%tid.x`.
#pragma once

#include "syntax.hpp"

namespace estoc::sim {

/// Whether PTX predefines the name, though the simulator has no fixed value for it.
bool is_other_special(std::string_view name);

/// A `malformed` fault if there is no such register.
Binding::Getter special_register(const Term& term);

}  // namespace estoc::sim
