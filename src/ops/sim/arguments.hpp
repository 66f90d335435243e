// Checks a launch's arguments against its kernel's parameters, and lays them out.
#pragma once

#include "estoc/sim.hpp"
#include "sim/simulator.hpp"

namespace estoc::sim {

/// Throws an `Error` that names the argument that does not fit.
std::vector<std::byte> lay_out(const std::vector<Argument>& arguments,
                               const std::vector<Parameter>& parameters, std::string_view kernel);

}  // namespace estoc::sim
