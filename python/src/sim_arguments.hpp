// Converts Python's values into the arguments of a simulated kernel.
#pragma once

#include "argument.hpp"
#include "estoc/sim.hpp"

namespace estoc::python {

/// A tensor map, which keeps its array alive.
struct SimulatedTensorMap {
  sim::Argument argument;
  nb::object array;
};

/// The elements of a NumPy array. It keeps the array's axes only if `keep_axes` is set.
sim::Region to_region(const Argument& array, bool keep_axes = false);

/// `depth` counts the tuples around it.
sim::Argument to_kernel_argument(const Argument& argument, int depth = 0);

}  // namespace estoc::python
